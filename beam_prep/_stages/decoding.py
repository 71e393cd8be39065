"""From references to samples: fetch the bytes, decode them, and check the labels against them."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import cv2

from .. import _documents, _limits, _storage
from .._batch import Batch
from .._cityscapes_labels import LABEL_ID_COUNT, TRAIN_IDS
from .._errors import REJECT_REMEDY, BadSample, DataError
from .._images import Decoded, decode_image, decode_mask
from .._reference import Dataset, File, Reference
from .._storage import databases, paths
from ..transforms._geometry import turn_pixels
from ..transforms._sample import IGNORE, Array, Original, Sample
from .annotations import with_objects

_READ_AHEAD_BYTES = 64 << 20


class Fetched(NamedTuple):
    """A reference whose bytes are on their way."""

    reference: Reference
    image: Callable[[], bytes]
    mask: Callable[[], bytes] | None


def fetch(reference: Reference, needs: frozenset[str]) -> Fetched:
    if reference.record:
        return Fetched(reference, partial(_image_record, reference), None)
    image = _documents.read_later(reference.image, _limits.IMAGE_FILE_BYTES)
    if reference.mask is None or "mask" not in needs:
        return Fetched(reference, image, None)
    return Fetched(
        reference, image, _documents.read_later(reference.mask, _limits.IMAGE_FILE_BYTES)
    )


def _image_record(reference: Reference) -> bytes:
    key = b"image-%09d" % reference.record
    if (data := databases.read_record(reference.image, key)) is None:
        raise BadSample("missing_record", f"{reference.image.path} has no record {key.decode()}")
    return data


def decode_sample(fetched: Fetched, dataset: Dataset, needs: frozenset[str]) -> Sample:
    """Raises `BadSample` if it cannot be used."""
    reference, data = fetched.reference, fetched.image()
    path, file_name = reference.image.path, reference.key
    if reference.record:
        path = f"{path} record {reference.record}"
    elif not file_name.endswith(name := paths.name(path)):
        file_name = name
    stored = decode_image(data, path)
    image = turn_pixels(stored.pixels, stored.orientation)
    image.setflags(write=False)  # The file's bytes are passed on for as long as this array is.
    mask = None
    if fetched.mask and reference.mask:
        mask = _upright_mask(
            decode_mask(fetched.mask(), reference.mask.path), stored, image, reference.mask
        )
        mask = _class_ids(mask, reference.mask, reference.cityscapes_ids, len(dataset.classes))
    if "label" in needs and not 0 <= reference.label < len(dataset.classes):
        raise BadSample(
            "unknown_class", f"{path} has the label {reference.label}, which is no class"
        )
    sample = Sample(
        reference.key,
        image,
        mask,
        text=reference.text,
        label=reference.label,
        image_id=reference.index if reference.image_id is None else reference.image_id,
        file_name=file_name,
        mask_path=paths.relative(reference.mask.path, dataset.root) if reference.mask else "",
        corner_boxes=dataset.boxes.endswith("corners"),
        original=Original(image, stored.format, data if stored.is_plain else None),
    )
    if "boxes" not in needs:
        return sample
    return with_objects(sample, reference, dataset, stored, outlined="segments" in needs)


def _upright_mask(mask: Decoded, stored: Decoded, image: Array, file: File) -> Array:
    ids = turn_pixels(mask.pixels, mask.orientation)
    if ids.shape == image.shape[:2]:
        return ids
    if ids.shape == stored.pixels.shape[:2]:  # It was drawn on the picture as stored.
        return turn_pixels(ids, stored.orientation)
    sizes = (f"{pixels.shape[1]}x{pixels.shape[0]}" for pixels in (ids, image))
    raise BadSample("size_mismatch", "mask {} is {} but the image is {}".format(file.path, *sizes))


def _class_ids(mask: Array, file: File, is_cityscapes: bool, class_count: int) -> Array:
    known = LABEL_ID_COUNT if is_cityscapes else class_count
    if known and mask.max() >= known and len(unknown := mask[(mask >= known) & (mask != IGNORE)]):
        raise BadSample(
            "unknown_class",
            f"mask {file.path} holds the id {unknown[0]}, but only 0 to {known - 1} and {IGNORE} "
            f"are known{'' if is_cityscapes else ' (--classes names other classes)'}",
        )
    return cv2.LUT(mask, TRAIN_IDS) if is_cityscapes else mask


class BatchDecoder:
    """Decodes batches in order, holding a few back while a bucket fetches their files."""

    def __init__(self, needs: frozenset[str]) -> None:
        self._needs = needs
        self._waiting: deque[tuple[Batch, list[Fetched]]] = deque()

    def add(self, batch: Batch) -> Iterator[Batch]:
        references = (*batch.references, *batch._partners)
        self._waiting.append((batch, [fetch(reference, self._needs) for reference in references]))
        while self._waiting and self._is_far_enough_ahead():
            yield self._decode(*self._waiting.popleft())

    def finish(self) -> Iterator[Batch]:
        while self._waiting:
            yield self._decode(*self._waiting.popleft())

    def _is_far_enough_ahead(self) -> bool:
        first, _ = self._waiting[0]
        if not any(not r.record and not paths.is_local(r.image.path) for r in first.references[:1]):
            return True
        ahead = [one.reference.image.size for _, later in list(self._waiting)[1:] for one in later]
        return len(ahead) >= _storage.READ_AHEAD or sum(ahead) >= _READ_AHEAD_BYTES

    def _decode(self, batch: Batch, fetched: list[Fetched]) -> Batch:
        samples = []
        for one in fetched:
            try:
                samples.append(decode_sample(one, batch._plan.dataset, self._needs))
            except BadSample as problem:
                raise DataError(f"{one.reference.key}: {problem.detail}. {REJECT_REMEDY}") from None
        own, partners = samples[: len(batch.references)], samples[len(batch.references) :]
        if partners:
            own = [one.replace(partner=partner) for one, partner in zip(own, partners, strict=True)]
        return batch.replace(samples=own)


def decode(batch: Batch, needs: frozenset[str]) -> Batch:
    decoder = BatchDecoder(needs)
    [decoded] = [*decoder.add(batch), *decoder.finish()]
    return decoded
