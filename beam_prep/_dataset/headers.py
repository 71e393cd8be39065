"""An image's size and its objects in pixels, found without decoding it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from .. import _storage
from .._codecs.images import Decoded, stored_size_and_orientation
from .._errors import BadSample
from .._model.reference import Annotation, Dataset, Reference
from .._samples.annotations import with_annotations
from .._samples.decoding import fetch
from .._samples.origins import conventions
from .._samples.tiles import blank
from ..transforms._sample import Sample, Size

_HEADER_BYTES = 256 << 10


class Header(NamedTuple):
    stored_size: Size
    orientation: int

    @property
    def size(self) -> Size:
        """Once it is upright."""
        height, width = self.stored_size
        return (width, height) if self.orientation > 4 else (height, width)


def header_of(reference: Reference, max_pixels: int | None) -> Header:
    """Raises `BadSample` if the image cannot be read."""
    file = reference.image
    if file.size > _HEADER_BYTES and not file.extent and file.data is None and not reference.record:
        start = _storage.read(file.path, 0, _HEADER_BYTES)
        with suppress(BadSample):  # A TIFF may say its size only at its end.
            return Header(*stored_size_and_orientation(start, file.path, max_pixels))
    data = fetch(reference, frozenset()).image()
    return Header(*stored_size_and_orientation(data, file.path, max_pixels))


def blank_samples(
    reference: Reference, dataset: Dataset, header: Header, needs: frozenset[str]
) -> Iterator[Sample]:
    """The objects as decoding would give them, a few at a time, on images that take no memory."""
    own = conventions(dataset, reference)
    sample = Sample(reference.key, blank(header.size))
    stored = Decoded(blank(header.stored_size), header.orientation, "", False)
    # Whether objects were marked on the turned image is judged from all of them together.
    is_whole = header.orientation != 1 or "segments" not in needs or not reference.objects
    for run in [reference.objects] if is_whole else _runs(reference.objects):
        yield with_annotations(sample, replace(reference, objects=run), own, stored, needs)


def _runs(annotations: Sequence[Annotation]) -> Iterator[tuple[Annotation, ...]]:
    """An object with a bitmap comes alone, as that is as large as the scene."""
    for has_bitmap, run in groupby(annotations, _has_bitmap):
        if has_bitmap:
            yield from ((one,) for one in run)
        else:
            yield tuple(run)


def _has_bitmap(annotation: Annotation) -> bool:
    return isinstance(annotation.segmentation, bytes) and b"{" in annotation.segmentation[:16]
