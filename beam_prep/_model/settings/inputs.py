"""The settings that say how an input is read."""

import re
from dataclasses import dataclass

from .declaration import option, require

MASK_RULES = ("ids", "binary", "zero-ignored")
BOX_FORMATS = ("xywh", "xyxy", "cxcywh")
LABEL_FRAMES = ("stated", "image")


@dataclass(frozen=True)
class InputSettings:
    split: str | None = option(
        None,
        "the split to read, or several as one; needed if the recipe implies none",
        "NAME[,NAME]",
        recorded="always",
    )
    source: str | None = option(
        None,
        "the dataset's format, if two fit; or your own reader, as module:function",
        "KIND",
        recorded="always",
        per_input=True,
    )
    images: str | None = option(
        None,
        "the folder of images, if the annotations do not lead to it",
        "DIR",
        accepts="PathLike",
        is_path=True,
        per_input=True,
    )
    classes: str | tuple[str, ...] | None = option(
        None,
        "class names, one a line; in Python, also a list",
        "FILE",
        accepts="PathLike | Sequence[str]",
        is_path=True,
        per_input=True,
    )
    mask_values: str | None = option(
        None,
        f"what mask pixels mean: {', '.join(MASK_RULES)}, or a table of colours or grey levels",
        "RULE|FILE",
        accepts="PathLike",
        is_path=True,
        per_input=True,
    )
    input_boxes: str | None = option(
        None,
        "what the four numbers of the input's `bbox` are, where the data leaves that open",
        "|".join(BOX_FORMATS),
        per_input=True,
    )
    label_frame: str | None = option(
        None,
        "for resized images: labels are for the size that the annotation states, or for the image",
        "|".join(LABEL_FRAMES),
        per_input=True,
    )
    image_bits: int | None = option(
        None, "the bits that 16-bit images really use", "N", recorded="always", least=8, most=16
    )
    max_pixels: int | None = option(
        None, "the most in one image, in place of 170,000,000", "N", recorded="never", least=1
    )
    index: str | None = option(
        None,
        "a pickled list of LMDB record numbers, to follow in order",
        "FILE",
        accepts="PathLike",
        is_path=True,
    )
    limit: int | None = option(
        None,
        "take only N samples: the first listed, or with --shuffle a seeded random sample",
        "N",
        recorded="always",
        least=1,
    )
    max_rejected: int | str = option(
        0, "bad samples to skip before failing", "N|P%", recorded="never"
    )

    def check_inputs(self) -> None:
        is_amount = re.fullmatch(r"\d+|(\d+\.?\d*|\.\d+)%", str(self.max_rejected))
        rules = {
            "--max-rejected must be a count or a percentage, such as 10 or 0.5%": is_amount,
            f"--input-boxes takes {', '.join(BOX_FORMATS)}": self.input_boxes
            in (None, *BOX_FORMATS),
            "--label-frame takes stated or image": self.label_frame in (None, *LABEL_FRAMES),
        }
        require(rules)

    @property
    def tolerates_bad_samples(self) -> bool:
        return float(str(self.max_rejected).rstrip("%")) > 0

    def rejections_allowed(self, listed: int) -> int:
        text = str(self.max_rejected)
        return int(float(text[:-1]) * listed / 100 + 1e-9) if text.endswith("%") else int(text)
