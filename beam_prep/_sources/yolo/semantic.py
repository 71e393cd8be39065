"""Ultralytics' semantic segmentation: a YAML file, with masks/ in place of labels/."""

import re
from contextlib import suppress
from typing import Any

from ..._codecs.images import SUFFIXES
from ..._errors import DataError, UsageError
from ..._model import split_names
from ..._model.reference import File, Reference
from ..._storage import paths
from ...transforms._sample import IGNORE
from ..common import outside, probing, splits
from ..common.base import Listing, Request
from . import label_files, ultralytics
from .ultralytics import Description

SUPPLIES = frozenset({"mask"})
OPTIONS = frozenset({"images", "classes", "mask_values"})

_LAST_IMAGES = re.compile(r"^(.*)/images(?=/|$)", re.IGNORECASE | re.DOTALL)
_MASK_SUFFIXES = (".png", ".bmp", ".tif", ".tiff")


def _in_masks(description: Description, path: str) -> str:
    name = str(description.document.get("masks_dir") or "masks").strip("/")
    return _LAST_IMAGES.sub(lambda match: f"{match[1]}/{name}", path)


def _mask_of(request: Request, description: Description, image: str) -> File:
    start = paths.without_suffix(_in_masks(description, image))
    masks = (request.tree.file(start + suffix) for suffix in _MASK_SUFFIXES)
    return next(
        (mask for mask in masks if mask.exists and mask.path != image), File(f"{start}.png")
    )


def fits(request: Request) -> bool:
    if not ultralytics.fits(request):
        return False
    with suppress(DataError, UsageError):  # Reading it as `ultralytics` says what is wrong.
        description = ultralytics.describe(request)
        places = description.places(request, description.entries)
        some = [one for place in places for one in probing.first_files(request, place, SUFFIXES)]
        has_labels = any(label_files.label_file(request, image) for image in some)
        has_masks = any(_mask_of(request, description, image).exists for image in some)
        is_declared = bool(description.document.get("masks_dir"))
        return (is_declared or has_masks) and ("mask" in request.required or not has_labels)
    return False


def read(request: Request) -> Listing:
    description = ultralytics.describe(request)
    split, chosen = splits.choose_names(request, description.entries)
    own = dict.fromkeys(place for name in chosen for place in description.locate(request, name))
    request.used.add(description.path)
    for place in description.places(request, description.entries):
        if not any(paths.is_within(mine, place) for mine in own):
            request.used.add(place, _in_masks(description, place))
    images = [image for place in own for image in label_files.images_of(request, place)]
    references = [
        Reference(
            paths.without_suffix(request.relative(image.path)),
            image,
            mask=_mask_of(request, description, image.path),
        )
        for image in images
    ]
    masks = [one.mask.path for one in references if one.mask and one.mask.exists]
    if references and not masks and split_names.standard_name(split) != "test":
        expected = _mask_of(request, description, images[0].path).path
        raise DataError(
            f"{description.path} leads to no mask, such as {expected}; check `masks_dir`"
        )
    outside.name(request, "masks", masks)
    classes = description.classes(request)
    return Listing(
        references,
        ("background", *classes) if len(classes) == 1 else classes,
        split,
        labels=SUPPLIES if masks else (),
        _mask_ids=_mapping(description.document.get("label_mapping"), description.path),
    )


def _mapping(given: Any, path: str) -> dict[int, int]:
    """Cityscapes' also maps -1, which no mask can hold."""
    ignored = ("ignore_label", "", "null", "~")
    try:
        ids = {
            int(old): IGNORE if new in ignored else int(new) for old, new in (given or {}).items()
        }
        if all(0 <= new <= IGNORE for new in ids.values()):
            return {old: new for old, new in ids.items() if old >= 0}
    except (AttributeError, TypeError, ValueError):
        pass
    raise DataError(f"{path}: `label_mapping` must map each id to a class id or to ignore_label")
