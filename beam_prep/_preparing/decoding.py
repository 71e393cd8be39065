"""From references to samples: fetch the bytes, decode them, and check the labels against them."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from math import ceil
from typing import NamedTuple

from .. import _storage
from .._codecs import documents, limits
from .._codecs.images import decode_image
from .._errors import REJECT_REMEDY, BadSample, DataError
from .._model.batch import Batch
from .._model.reference import Dataset, Reference
from .._recipes.recipe import Recipe
from .._storage import databases, paths
from ..transforms._kernels.geometry import turn_pixels
from ..transforms._sample import Original, Sample
from .annotations import with_objects
from .masks import read_mask

_READ_AHEAD_BYTES = 64 << 20
_BURST = 32
"""Requests cost far less processor time in a row than one by one between pictures."""


class Fetched(NamedTuple):
    """A reference whose bytes are on their way."""

    reference: Reference
    image: Callable[[], bytes]
    mask: Callable[[], bytes] | None


def fetch(reference: Reference, needs: frozenset[str]) -> Fetched:
    if reference.record:
        return Fetched(reference, partial(_image_record, reference), None)
    image = documents.read_later(reference.image, limits.IMAGE_FILE_BYTES)
    if reference.mask is None or "mask" not in needs:
        return Fetched(reference, image, None)
    return Fetched(reference, image, documents.read_later(reference.mask, limits.IMAGE_FILE_BYTES))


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
    stored = decode_image(data, path, dataset.image_bits)
    image = turn_pixels(stored.pixels, stored.orientation)
    image.setflags(write=False)  # The file's bytes are passed on for as long as this array is.
    mask, notes = None, stored.notes
    if fetched.mask and reference.mask:
        stored_size = stored.pixels.shape[0], stored.pixels.shape[1]
        mask, mask_notes = read_mask(
            fetched.mask(), reference, dataset, stored_size, stored.orientation
        )
        notes += mask_notes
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
        notes=notes,
    )
    if "boxes" not in needs:
        return sample
    return with_objects(sample, reference, dataset, stored, outlined="segments" in needs)


class _Waiting(NamedTuple):
    """A batch that is held back until that many files or bytes have been asked for."""

    batch: Batch
    fetched: list[Fetched]
    until_files: int
    until_bytes: int


class BatchDecoder:
    """Decodes batches in order, holding a few back while a bucket fetches their files."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._waiting: deque[_Waiting] = deque()
        self._files = self._bytes = 0  # Of all batches so far.

    def add(self, batch: Batch) -> Iterator[Batch]:
        references = (*batch.references, *batch._partners)
        needs = self._recipe.labels_from(batch._plan.dataset)
        fetched = [fetch(reference, needs) for reference in references]
        self._files += len(references)
        self._bytes += sum(reference.image.size for reference in references)
        self._waiting.append(_Waiting(batch, fetched, *self._due_at(batch)))
        while self._waiting and self._is_due(self._waiting[0]):
            yield self._decode_next()

    def finish(self) -> Iterator[Batch]:
        while self._waiting:
            yield self._decode_next()

    def _due_at(self, batch: Batch) -> tuple[int, int]:
        if all(one.record or paths.is_local(one.image.path) for one in batch.references[:1]):
            return 0, 0
        bursts = ceil((self._files + _storage.READ_AHEAD) / _BURST)
        return bursts * _BURST, self._bytes + _READ_AHEAD_BYTES

    def _is_due(self, waiting: _Waiting) -> bool:
        return self._files >= waiting.until_files or self._bytes >= waiting.until_bytes

    def _decode_next(self) -> Batch:
        waiting = self._waiting.popleft()
        batch = waiting.batch
        needs = self._recipe.labels_from(batch._plan.dataset)
        samples = []
        for one in waiting.fetched:
            try:
                samples.append(decode_sample(one, batch._plan.dataset, needs))
            except BadSample as problem:
                raise DataError(f"{one.reference.key}: {problem.detail}. {REJECT_REMEDY}") from None
        own, partners = samples[: len(batch.references)], samples[len(batch.references) :]
        if partners:
            own = [one.replace(partner=partner) for one, partner in zip(own, partners, strict=True)]
        return batch.replace(samples=own)


def decode(batch: Batch, recipe: Recipe) -> Batch:
    decoder = BatchDecoder(recipe)
    [decoded] = [*decoder.add(batch), *decoder.finish()]
    return decoded
