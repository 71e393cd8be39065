"""Cutting an image's reference into one for each object. As with tiles, the pixels wait."""

import math
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from .._errors import BadSample, DataError, UsageError
from .._model.label_counts import IGNORE_REGION, SINGLE_POINT
from .._model.reference import Annotation, Change, Dataset, Reference, Skip, Window
from .._model.settings import Settings
from .._recipes.recipe import Recipe
from .._samples.listed import annotations_of
from .._samples.tiles import window_suffix
from ..transforms._kernels import quads
from ..transforms._kernels.boxes import describe_box
from ..transforms._labels import ON_OBJECTS, in_words
from ..transforms._sample import Array, Objects, Sample, Size, box_corners
from .classes import draws_mask, with_drawn_classes
from .cutting import ROUNDING, cut_objects, picture_changes
from .headers import blank_samples, header_of

_TEXT = "text"
_VERTICAL = 1.5
"""A word that is this many times as high as wide is turned on its side, as PaddleOCR turns it."""
_NO_OBJECTS = Skip("no_objects", "it has no object to crop", bad=False)


class Cropper:
    """A crop has its object's class and text as labels, and its attributes as metadata."""

    def __init__(self, recipe: Recipe, settings: Settings, listed: Dataset) -> None:
        if "boxes" not in listed.labels:
            raise DataError("the input has no objects for --crop-objects to cut out; leave it out")
        self._settings, self._listed, self._needs = settings, listed, recipe.needs
        self._is_for_text = _TEXT in recipe.needs or settings.format == "lmdb"
        read = recipe.labels_from(listed)
        self._read = (read | {"segments"} if recipe.draws_masks(listed) else read) - {"mask"}
        reads_objects = not (recipe.needs | recipe.wants).isdisjoint({"boxes", "mask"})
        self._keeps_objects = reads_objects and settings.format != "lmdb"
        self.dataset = self._of_crops(listed)

    def _of_crops(self, listed: Dataset) -> Dataset:
        labels = {*ON_OBJECTS, "boxes", *(self._needs & {"mask"})}.intersection(listed.labels)
        lost = [kind for kind in listed.labels if kind not in labels]
        if self._is_for_text:
            labels = {_TEXT, *(labels if self._keeps_objects else ())}
        is_all_text = labels == {_TEXT} and len(listed.classes) == 1 and "label" not in self._needs
        if "mask" not in self._needs and not is_all_text:
            labels.add("label")
        return replace(
            listed,
            labels=tuple(sorted(labels)),
            is_multi_label=False,
            origins=tuple(replace(origin, is_cropped=True) for origin in listed.origins),
            left_out=(
                *listed.left_out,
                *(f"the whole images' {in_words([kind])}" for kind in lost),
            ),
        )

    def cut(self, reference: Reference) -> list[Reference]:
        """A skipped image stays one reference, and so does one that proves bad or empty."""
        if reference.skip:
            return [reference]
        if reference.window:
            raise UsageError(f"{reference.key} is already a tile or a crop; pack it, and crop that")
        changes: list[Change] = []
        try:
            crops = list(self._crops(reference, changes))
        except BadSample as problem:
            return [replace(reference, skip=Skip(problem.reason, problem.detail))]
        crops = crops or [replace(reference, skip=_NO_OBJECTS, objects=())]
        crops[0].changes = (*reference.changes, *picture_changes(changes))
        return crops

    def _crops(self, reference: Reference, changes: list[Change]) -> Iterator[Reference]:
        if not reference.objects:
            return
        header = header_of(reference, self._settings.max_pixels)
        is_drawn = draws_mask(self._listed, reference)
        positions = self._listed.origins[reference.origin].positions
        number = 0
        for sample in blank_samples(reference, self._listed, header, self._read):
            changes += (Change(*note) for note in sample.notes if note.reason != "no_outline")
            for row, label in enumerate(sample.objects.classes.tolist()):
                if not is_drawn or positions[label] >= 0:
                    alone = sample.replace(objects=sample.objects[row : row + 1])
                    crop = self._crop(reference, alone, number := number + 1)
                    yield with_drawn_classes(crop, self._listed) if is_drawn else crop

    def _crop(self, picture: Reference, sample: Sample, number: int) -> Reference:
        """`sample` has the one object."""
        objects = sample.objects
        attributes = {} if objects.attributes is None else dict(objects.attributes[0])
        text = "" if (given := attributes.pop(_TEXT, None)) is None else str(given)
        window = self._straight_window(sample, text) or self._upright_window(sample)
        window = replace(window, number=number)
        skip = self._skip(objects, attributes, text)
        return replace(
            picture,
            key=picture.key + window_suffix(window),
            skip=skip,
            window=window,
            label=int(objects.classes[0]) if "label" in self.dataset.labels else -1,
            labels=(),
            text=text,
            mask=picture.mask if "mask" in self._needs else None,
            objects=(self._within(sample, window),) if self._keeps_objects and not skip else (),
            metadata=picture.metadata | attributes,
            stated_size=None,
            is_in_pixels=True,
            changes=(),
            mask_classes=(),
        )

    def _skip(self, objects: Objects, attributes: dict[str, object], text: str) -> Skip | None:
        if objects.crowd[0] or attributes.get(IGNORE_REGION):
            reason, fact = "crowd", "is a crowd, or text that cannot be read"
        elif attributes.get(SINGLE_POINT):
            reason, fact = "single_point", "is only a point"
        elif self._is_for_text and not text:
            reason, fact = "no_text", "has no text"
        elif "keypoints" in self._needs and not _has_points(objects):
            reason, fact = "no_keypoints", "has no keypoints"
        else:
            return None
        return Skip(reason, f"{describe_box(objects.boxes[0])} {fact}", bad=False)

    def _upright_window(self, sample: Sample) -> Window:
        """Whole pixels around the box and any keypoints, as far as the image goes."""
        objects, points = sample.objects, sample.objects.boxes[0].reshape(2, 2)
        if objects.keypoints is not None:
            [own] = objects.keypoints
            points = np.concatenate([points, own[own[:, 2] > 0, :2]])
        low, high, size = points.min(axis=0), points.max(axis=0), np.array(sample.size[::-1])
        margin = (high - low) * self._settings.crop_margin - ROUNDING
        start = np.floor(low - margin).clip(0, size - 1)
        sides = np.ceil(high + margin).clip(start + 1, size) - start
        return Window(*start.astype(int).tolist(), *sides.astype(int).tolist())

    def _straight_window(self, sample: Sample, text: str) -> Window | None:
        """For an oriented box that is all there is to its object."""
        objects = sample.objects
        if objects.corners is None or "mask" in self._needs or _has_points(objects):
            return None
        if len(outline := objects.segments[0]) and not np.array_equal(outline, objects.corners):
            return None
        if (corners := quads.clockwise(objects.corners[0])) is None:
            return None
        height, width = quads.straight_size(corners)
        if len(text) > 1 and height >= _VERTICAL * width:
            corners = np.roll(corners, -1, axis=0)
        if np.array_equal(corners, box_corners(objects.boxes)[0]):
            return None
        corners = quads.widened(corners, self._settings.crop_margin)
        size = quads.straight_size(corners)
        if quads.clockwise(corners) is None or max(size) > _longest_side(sample.size):
            return None
        return Window(0, 0, size[1], size[0], corners=tuple(corners.ravel().tolist()))

    def _within(self, sample: Sample, window: Window) -> Annotation:
        """The object in the crop's own pixels."""
        if not window.corners:
            objects = cut_objects(sample, window)[0]
            return replace(annotations_of(objects)[0], attributes={})
        [whole], margin = annotations_of(sample.objects), self._settings.crop_margin
        sides = np.array([window.width, window.height])
        inset = sides * margin / (1 + 2 * margin)
        box: Array = np.concatenate([inset, sides - inset])
        corners = box_corners(box[None]).ravel().tolist()
        return replace(
            whole,
            box=tuple(box.tolist()),
            area=None,
            segmentation=[corners] if whole.segmentation else b"",
            keypoints=(),
            corners=tuple(corners),
            attributes={},
        )


def _has_points(objects: Objects) -> bool:
    return objects.keypoints is not None and bool(objects.keypoints[..., 2].any())


def _longest_side(picture: Size) -> float:
    """Of a straightened crop. Corners far outside would give a huge one, and OpenCV has a limit."""
    return min(4 * math.hypot(*picture), 20_000)
