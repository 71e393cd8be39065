"""From references to samples: fetch the bytes, decode them, and check the labels against them."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from .._cache.cache import Cache
from .._cache.files import CachedFile
from .._cache.pictures import decoded_once
from .._codecs import documents, limits
from .._codecs.images import Decoded
from .._codecs.jpeg import Jpeg, open_image
from .._errors import BadSample, SampleError
from .._model.reference import Dataset, File, Reference
from .._output.formats.text_lmdb import IMAGE
from .._storage import paths
from .._storage.archives import databases
from ..transforms._deferred import pixels_of, size_of
from ..transforms._kernels.geometry import turn_picture
from ..transforms._sample import Original, Sample
from . import tiles
from .annotations import with_annotations
from .masks import mask_rules, read_mask
from .origins import conventions, needs_of, with_merged_classes


class Fetched(NamedTuple):
    """A reference whose bytes are on their way."""

    reference: Reference
    image: Callable[[], bytes]
    mask: Callable[[], bytes] | None
    is_shared: bool = False
    may_stop_early: bool = False
    """These two say how a JPEG is to be decoded; see `Jpeg`."""


def fetch(reference: Reference, needs: frozenset[str], cache: Cache | None = None) -> Fetched:
    def start(file: File) -> Callable[[], bytes]:
        read_later = partial(_read_later, reference)
        return CachedFile(cache, read_later, file, reference.record) if cache else read_later(file)

    mask = reference.mask if "mask" in needs and not reference.record else None
    return Fetched(reference, start(reference.image), start(mask) if mask else None)


def _read_later(reference: Reference, file: File) -> Callable[[], bytes]:
    if reference.record:
        return partial(_image_record, reference)
    # A tile's image may be decoded already, for the tile before it.
    read = tiles.read_on_demand if reference.window else documents.read_later
    return read(file, limits.IMAGE_FILE_BYTES)


def _image_record(reference: Reference) -> bytes:
    key = IMAGE % reference.record
    if (data := databases.read_record(reference.image, key)) is None:
        raise BadSample("missing_record", f"{reference.image.path} has no record {key.decode()}")
    return data


def decode_sample(fetched: Fetched, dataset: Dataset, needs: frozenset[str]) -> Sample:
    """With all of its pixels. Raises `BadSample` if it cannot be used."""
    sample = open_sample(fetched, dataset, needs)
    finish_decoding(sample, with_pixels=True)
    return sample


def finish_decoding(sample: Sample, *, with_pixels: bool) -> None:
    """Go through all of its file. Without the pixels, a JPEG takes less than half the time."""
    try:
        if with_pixels:
            pixels_of(sample._picture)
        if sample.original:
            sample.original.check()
    except SampleError as error:
        raise BadSample(error.reason, error.detail) from None


def open_sample(fetched: Fetched, dataset: Dataset, needs: frozenset[str]) -> Sample:
    """The same sample, but a JPEG's pixels wait until they are wanted.

    Damage among them is then raised as a `SampleError`, at the latest by `original.check()`.
    """
    reference = fetched.reference
    own, needs = conventions(dataset, reference), needs_of(dataset, reference, needs)
    if reference.window is None:
        sample = _open_picture(fetched, own, needs)
    else:
        whole_needs = needs & ({"label", "mask"} if reference.mask else {"label"})
        source = reference.image, reference.record, reference.mask, own, whole_needs
        whole = tiles.last_picture(source, partial(_open_picture, fetched, own, whole_needs))
        sample = tiles.cut(whole, reference, reference.window)
        sample = with_annotations(
            sample, reference, own, Decoded(sample.image, 1, "", False), needs
        )
    return with_merged_classes(sample, dataset, reference)


def _open_picture(fetched: Fetched, dataset: Dataset, needs: frozenset[str]) -> Sample:
    reference, key = fetched.reference, fetched.reference.key
    path, file_name = reference.image.path, reference.key
    if reference.record:
        path = f"{path} record {reference.record}"
    elif not file_name.endswith(name := paths.name(path)):
        file_name = name
    file = _bytes_unless_cached(fetched.image)
    how = dataset.image_bits, dataset.max_pixels
    stored = _decoded(file, partial(_open_image, fetched, path, dataset), how, key)
    picture = turn_picture(stored.picture, stored.orientation)
    mask, notes = None, stored.notes
    if fetched.mask:
        frame = size_of(stored.picture), stored.orientation
        decode = partial(read_mask, reference, dataset, *frame)
        how_mask = mask_rules(reference, dataset), frame
        ids = _decoded(_bytes_unless_cached(fetched.mask), decode, how_mask, key)
        mask, notes = ids.picture, notes + ids.notes
    if "label" in needs:
        for label in reference.labels if dataset.is_multi_label else [reference.label]:
            if not 0 <= label < len(dataset.classes):
                raise BadSample("unknown_class", f"{path} has the label {label}, which is no class")
    sample = Sample(
        reference.key,
        picture,
        mask,
        text=reference.text,
        label=reference.label,
        image_id=reference.index if reference.image_id is None else reference.image_id,
        file_name=file_name,
        mask_path=paths.relative(reference.mask.path, dataset.root) if reference.mask else "",
        corner_boxes=dataset.boxes.endswith("corners"),
        original=Original(picture, stored.format, file, stored.is_plain, reference.original_size),
        notes=notes,
        metadata=reference.metadata,
        labels=reference.labels,
    )
    if reference.to_original:
        sample = sample.replace(to_original=np.reshape(reference.to_original, (2, 3)))
    return with_annotations(sample, reference, dataset, stored, needs)


def _open_image(fetched: Fetched, path: str, dataset: Dataset, data: bytes) -> Decoded:
    reference = fetched.reference
    stored = open_image(data, path, reference.key, dataset.image_bits, dataset.max_pixels)
    if isinstance(stored.picture, Jpeg):
        stored.picture.is_shared = fetched.is_shared or reference.window is not None
        stored.picture.may_stop_early = fetched.may_stop_early
    else:
        stored.pixels.setflags(write=False)  # The file's bytes are passed on while this array is.
    return stored


def _bytes_unless_cached(read: Callable[[], bytes]) -> bytes | CachedFile:
    return read if isinstance(read, CachedFile) else read()


def _decoded(
    file: bytes | CachedFile, decode: Callable[[bytes], Decoded], how: object, key: str
) -> Decoded:
    """`how` holds all that `decode` goes by besides the bytes."""
    if isinstance(file, CachedFile):
        return decoded_once(file, decode, ascii(how), key)
    return decode(file)
