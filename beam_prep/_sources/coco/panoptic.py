"""COCO panoptic: a JSON file lists each image's segments, and a PNG's colours give their pixels."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import msgspec
import numpy as np
from msgspec import Raw, Struct
from msgspec.structs import replace

from ... import _storage
from ..._codecs import documents, limits
from ..._codecs.mask_images import decode_mask_colours
from ..._errors import BadSample, DataError
from ..._model.reference import Annotation, File, Reference
from ..._storage import paths
from ...transforms._sample import Array
from ..common import outside, shapes
from ..common.base import Listing, Request, rejected
from ..common.fields import value_of
from . import files, reader
from .document import Id, Object, decode, read_objects

SUPPLIES = frozenset({"boxes", "segments"})
OPTIONS = frozenset({"images", "classes", "label_frame"})


class _Image(Struct):
    image_id: Id
    file_name: str
    segments_info: list[dict[str, Any]]


def _files(request: Request) -> list[str]:
    return [path for path in files.candidates(request) if files.is_panoptic(request, path)]


def fits(request: Request) -> bool:
    return bool(_files(request))


def read(request: Request) -> Listing:
    if not (found := _files(request)):
        raise DataError(f"{request.input} holds no COCO file with `segments_info`; check --input")
    folders = {path: _mask_folder(request, path) for path in found}
    request.used.add(*folders.values())
    outside.name(
        request,
        "masks",
        (p for f in folders.values() for p in request.tree.files(f, (".png",))[:1]),
    )
    listing = reader.read_files(request, found, partial(_objects, folders))
    if "segments" not in request.needs:
        return listing
    references = map(partial(_with_mask_file, request), listing.references)
    return dataclasses.replace(listing, references=references, complete=_with_outlines)


def _mask_folder(request: Request, path: str) -> str:
    """It has the file's name, and lies beside it or beside annotations/."""
    places = (f"{folder}/{paths.stem(path)}" for folder in (paths.parent(path), request.root))
    return next(filter(None, map(request.tree.folder, places)), paths.without_suffix(path))


def _objects(folders: dict[str, str], file: File, text: Raw) -> Sequence[Object]:
    """Until `_with_outlines`, an outline is the PNG's path and the segment's id."""
    records = [
        segment
        | {
            "image_id": image.image_id,
            "segmentation": [
                paths.join(folders[file.path], image.file_name),
                value_of(str(segment.get("id"))),
            ],
        }
        for image in decode(file, "annotations", text, list[_Image])
        for segment in image.segments_info
    ]
    return read_objects(file, Raw(msgspec.json.encode(records)))


def _place(one: Annotation) -> Any:
    return msgspec.json.decode(one.segmentation)  # type: ignore[arg-type]


def _with_mask_file(request: Request, reference: Reference) -> Reference:
    if reference.objects:
        reference.annotation = request.tree.file(_place(reference.objects[0])[0])
    return reference


def _with_outlines(references: list[Reference]) -> Iterator[Reference]:
    masks = [reference.annotation or File("") for reference in references]
    reads = _storage.ahead(documents.read_later(mask, limits.IMAGE_FILE_BYTES) for mask in masks)
    for reference, mask, read in zip(references, masks, reads, strict=True):
        try:
            if reference.objects:
                colours = decode_mask_colours(read(), mask.path).colours.pixels
                ids = colours.astype(np.int32) @ np.array([1, 1 << 8, 1 << 16], np.int32)
                objects = _outlined(reference.objects, ids, mask.path)
                reference = replace(reference, objects=tuple(objects))
        except BadSample as problem:
            reference = rejected(replace(reference, objects=()), problem)
        yield reference


def _outlined(objects: Iterable[Annotation], ids: Array, name: str) -> Iterator[Annotation]:
    size = ids.shape[0], ids.shape[1]
    for one in objects:
        if not (pixels := ids == (number := _place(one)[1])).any():
            raise BadSample("bad_mask", f"{name} has no pixel of its segment {number}")
        yield replace(one, segmentation=shapes.segmentation([shapes.bitmap(pixels, 0, 0)], size))
