"""Whole samples: an image's file with all of its labels, for formats and recipes to come."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from .._affine import IDENTITY
from .._checks import check_side
from .._kernels.encoding import decode_png_mask, encode_image, encode_png
from .._kernels.geometry import Placement, reframe
from .._labels import KINDS, ON_OBJECTS
from .._record import Record, decode_record, encode_record, object_columns, objects_of
from .._sample import Sample
from .._scene import Scene, with_classes
from .base import Arrangement, Columns, Context, Field, Need


@dataclass(frozen=True)
class Pack(Arrangement):
    """Each image as its file's own bytes, unless it was changed, with every label that it has.

    `size` caps the long side. `labels` keeps only those kinds.
    """

    size: int | None = None
    labels: str | tuple[str, ...] | None = None

    image_field: ClassVar[None] = None
    encoded_field: ClassVar[str] = "image"

    def __post_init__(self) -> None:
        if self.size is not None:
            check_side(size=self.size)
        if unknown := set(self._chosen()).difference(KINDS):
            raise ValueError(f"labels must be among {', '.join(KINDS)}, got {min(unknown)!r}")

    def _chosen(self) -> Sequence[str]:
        return self.labels.split(",") if isinstance(self.labels, str) else self.labels or ()

    def needs(self) -> frozenset[Need]:
        chosen = frozenset(kind for kind in KINDS if kind in self._chosen())
        return chosen | {"boxes"} if chosen & ON_OBJECTS else chosen

    def wants(self) -> frozenset[Need]:
        return frozenset(KINDS if self.labels is None else ())

    def fields(self) -> dict[str, Field]:
        return {
            "image": Field("bytes", nesting=1),
            "mask": Field("bytes", nesting=1),
            "label": Field("int64"),
            "text": Field("str", nesting=1),
            "json": Field("str", nesting=1),
        }

    def __call__(self, samples: Sequence[Sample], context: Context) -> Columns:
        return self._collate([self._row(sample, context) for sample in samples])

    def to_scene(self, scene: Scene, columns: Columns, slot: int, context: Context) -> Scene:
        record, mask = decode_record(columns["json"][slot]), columns["mask"][slot]
        scene = scene.replace(
            objects=objects_of(record),
            mask=decode_png_mask(mask) if mask else None,
            text=record.text or None,
            label=record.label,
        )
        return with_classes(scene, dict.fromkeys(record.labels, 1.0)) if record.labels else scene

    def _capped(self, sample: Sample) -> Sample:
        longest = max(sample.size)
        if self.size is None or longest <= self.size:
            return sample
        height, width = (max(1, round(side * self.size / longest)) for side in sample.size)
        return reframe(sample, Placement((height, width), (height, width)), filter="fast")

    def _row(self, given: Sample, context: Context) -> dict[str, Any]:
        sample, kinds = self._capped(given), self.needs() | self.wants()
        way_back = sample.to_original if context.has_cut_pictures else None
        knows_source = given.is_untouched or way_back is not None
        source_height, source_width = given.original_size if knows_source else sample.size
        image, format = _picture(sample, context)
        record = Record(
            key=sample.key,
            file_name=sample.file_name,
            image_id=sample.image_id,
            format=format,
            width=sample.size[1],
            height=sample.size[0],
            source_width=source_width,
            source_height=source_height,
            label=sample.label if "label" in kinds else -1,
            text=sample.text if "text" in kinds else "",
            mask_path=sample.mask_path,
            objects=object_columns(sample.objects, context.attributes),
            empty_boxes=sum(note.reason == "empty_box" for note in sample.notes),
        )
        if context.is_multi_label and "label" in kinds:
            record.labels = list(sample.labels)
        if context.metadata:
            record.metadata = {name: sample.metadata.get(name) for name in context.metadata}
        if context.has_cut_pictures:
            record.to_original = np.ravel(IDENTITY if way_back is None else way_back).tolist()
        return {
            "image": image,
            "mask": b"" if sample.mask is None else encode_png(sample.mask),
            "label": record.label,
            "text": record.text,
            "json": encode_record(record).decode(),
        }


def _picture(sample: Sample, context: Context) -> tuple[bytes, str]:
    """The bytes and their format. A changed image is a JPEG if it was one, and else a PNG."""
    original, asked = sample.original, context.image_format
    if original and sample.is_untouched:
        if asked is None:
            return original.file, original.format
        if asked == original.format and original.data:
            return original.data, asked
    format = asked or ("jpeg" if original and original.format == "jpeg" else "png")
    return encode_image(sample.image, format, context.jpeg_quality), format
