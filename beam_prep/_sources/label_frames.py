"""Which image the labels were drawn on, where that is not the one that is decoded.

It may have been resized since, or shown without its EXIF orientation.
"""

import dataclasses
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, islice

import msgspec
import numpy as np
from msgspec.structs import replace

from .. import _storage
from .._codecs import documents, limits
from .._codecs.images import jpeg_header
from .._errors import BadSample
from .._model.reference import Annotation, Reference, Skip
from .common.base import Listing
from .common.probing import probes

_FIRST_SAMPLES = 256
_POLYGONS = msgspec.json.Decoder(list[list[float]] | None, strict=False)


def settle(listing: Listing, option: str | None) -> Listing:
    """`option` is `--label-frame`."""
    frame = option or listing._label_frame
    if frame == "image":
        return listing.followed_by(_without_stated_size)
    if frame == "stated" and listing.boxes != "fractions":
        return dataclasses.replace(listing.followed_by(_to_fractions), boxes="fractions")
    rest = iter(listing.references)
    first = list(islice(rest, _FIRST_SAMPLES))
    listing = dataclasses.replace(listing, references=chain(first, rest))
    if not _are_on_stored_images(first, listing.boxes == "fractions"):
        return listing
    if listing.boxes.endswith("corners"):
        return dataclasses.replace(listing, boxes="stored_corners")
    if listing.boxes == "fractions":
        listing = listing.followed_by(_to_pixels)
    return dataclasses.replace(listing, boxes="stored_extents")


def _are_on_stored_images(references: Sequence[Reference], are_fractions: bool) -> bool:
    """A photo that lies on its side shows it, by its stated size. One upside down does not."""
    sized = probes([one for one in references if one.stated_size and one.objects and _is_jpeg(one)])
    reads = (documents.read_later(one.image, limits.IMAGE_FILE_BYTES) for one in sized)
    verdicts = set()
    for reference, read in zip(sized, _storage.ahead(reads), strict=True):
        with suppress(BadSample):  # It is named when its turn comes.
            header = jpeg_header(read(), reference.image.path)
            if header and header.orientation > 4 and header.size[0] != header.size[1]:
                height, width = header.size
                boxes = (one.box for one in reference.objects)
                fit = are_fractions or all(x <= width and y <= height for _, _, x, y in boxes)
                verdicts.add(fit and reference.stated_size == header.size)
    return verdicts == {True}


def _is_jpeg(reference: Reference) -> bool:
    """Or it may be, as an image in a shard need have no name."""
    image = reference.image
    is_named_so = image.path.lower().endswith((".jpg", ".jpeg"))
    return image.size > 0 and (is_named_so or "." not in image.path.rpartition("/")[2])


def _without_stated_size(reference: Reference) -> Reference:
    return replace(reference, stated_size=None)


def _to_fractions(reference: Reference) -> Reference:
    return _scaled(reference, -1)


def _to_pixels(reference: Reference) -> Reference:
    return _scaled(reference, 1)


def _scaled(reference: Reference, power: int) -> Reference:
    if not reference.objects or reference.skip:
        return reference
    if reference.stated_size is None:
        detail = (
            f"{reference.image.path} has no stated width and height, as the others do; add them"
        )
        return replace(reference, skip=Skip("bad_annotation", detail))
    height, width = (float(side) ** power for side in reference.stated_size)
    objects = (_scaled_object(one, width, height) for one in reference.objects)
    return replace(reference, objects=tuple(objects))


def _scaled_object(one: Annotation, x: float, y: float) -> Annotation:
    def scaled(values: Sequence[float], *factors: float) -> list[float]:
        result: list[float] = (np.resize(factors, len(values)) * values).tolist()
        return result

    x1, y1, x2, y2 = one.box
    is_in_box_units = one.area and one.area <= 1.05 * (x2 - x1) * (y2 - y1)
    outline = one.segmentation
    with suppress(msgspec.DecodeError):  # Run lengths are resized when they are decoded.
        rings = _POLYGONS.decode(outline) if isinstance(outline, bytes) else outline
        outline = [scaled(ring, x, y) for ring in rings or ()]
    return replace(
        one,
        box=(x1 * x, y1 * y, x2 * x, y2 * y),
        area=one.area * x * y if one.area and is_in_box_units else one.area,
        segmentation=outline,
        keypoints=tuple(scaled(one.keypoints, x, y, 1)),
        corners=tuple(scaled(one.corners, x, y)),
    )
