"""12-megapixel JPEGs to 640 pixels, beside a pool over Pillow with `draft`."""

from functools import partial
from itertools import cycle, product
from pathlib import Path

from PIL import Image

from beam_prep import read

from .comparisons import SAME_ALLOCATOR, compare, distance
from .inputs import Inputs
from .measure import Command, side

_WIDTH, _HEIGHT, _DISTINCT = 4000, 3000, 8
_PATCH = 500, 375
_JOBS = {
    "pack": ("image", "BILINEAR", ()),
    "tf-classification": ("image/encoded", "BICUBIC", ("--set=fit=inside",)),
}


def table(inputs: Inputs, runs: int) -> list[str]:
    count, lines = inputs.count(400), []
    photos = _photos(inputs, count)
    megabytes = (photos / "0/0.jpg").stat().st_size / 1e6
    for recipe, (field, kernel, flags) in _JOBS.items():
        ours = recipe, "--input", photos, "--set=size=640", *flags
        sides = {"Pillow's pool": partial(_pool, kernel, photos)}
        lines += ["", f"`{recipe}`, on files of {megabytes:.1f} MB:", ""]
        lines += compare(inputs, count, runs, ours, sides, partial(_check, field))
    return lines


def _pool(kernel: str, photos: Path, output: Path) -> Command:
    return *SAME_ALLOCATOR, *side("pillow_pool", kernel, photos, output)


def _check(field: str, name: str, ours: Path, theirs: Path) -> None:
    mine = {
        Path(key).name: picture
        for batch in read(ours)
        for key, picture in zip(batch["key"], batch[field], strict=True)
    }
    other = {path.name: path for path in theirs.iterdir()}
    if mine.keys() != other.keys() or distance(mine["0.jpg"], other["0.jpg"].read_bytes()) > 2:
        raise SystemExit(f"our images are unlike those of {name}")


def _photos(inputs: Inputs, count: int) -> Path:
    """Patchworks of real photos at their own resolution, so that every pixel holds detail."""
    patches = cycle(sorted(inputs.data.glob("coco/*/*.jpg")))
    for number in range(_DISTINCT):
        photo = Image.new("RGB", (_WIDTH, _HEIGHT))
        for corner in product(range(0, _WIDTH, _PATCH[0]), range(0, _HEIGHT, _PATCH[1])):
            photo.paste(Image.open(next(patches)), corner)
        photo.save(inputs.folder / f"{number}.jpg", quality=90)
    root = inputs.folder / "photos"
    for number in range(count):
        (root / str(number % 2)).mkdir(parents=True, exist_ok=True)
        (root / f"{number % 2}/{number}.jpg").symlink_to(
            inputs.folder / f"{number % _DISTINCT}.jpg"
        )
    return root
