"""PASCAL VOC's palette masks: SegmentationClass/ beside JPEGImages/."""

import dataclasses

from msgspec.structs import replace

from ..._errors import DataError
from ..._model import split_names
from ..._storage import paths
from ..common import outside, splits
from ..common.base import Listing, Request
from ..common.box_classes import MASKS_NOT_HELD
from ..common.class_lists import mask_classes
from . import layout

SUPPLIES = frozenset({"mask"})
OPTIONS = frozenset({"images", "classes", "mask_values"})


def fits(request: Request) -> bool:
    return layout.find_folder(request, "SegmentationClass", ".png") is not None


def read(request: Request) -> Listing:
    masks = layout.find_folder(request, "SegmentationClass", ".png")
    if masks is None:
        raise DataError(f"{request.input} has no SegmentationClass/ folder of PNG masks")
    base = paths.parent(masks)
    every_id = layout.by_id(request.tree.files_below(masks, (".png",)), masks)
    lists = layout.split_lists(request, base, "Segmentation")
    split, chosen = splits.choose(request, lists or {"": list(every_id)})
    pictures = layout.Pictures(request, layout.picture_folder(request, base, masks, (".png",)))
    outside.name(request, "masks", every_id.values())
    outside.name(request, "images", pictures.paths)
    for name in (name for ids in lists.values() if ids not in chosen for name in ids):
        pictures.use(name)
        request.used.add_file(every_id.get(name, ""))
    references = (
        replace(pictures.reference(name), mask=request.tree.file(f"{masks}/{name}.png"))
        for names in chosen
        for name in names
    )
    return Listing(references, _classes(request, base), split)


def _classes(request: Request, base: str) -> tuple[str, ...]:
    return mask_classes(request, base, request.root) or ("background", *layout.CLASSES)


def added_to(request: Request, boxes: Listing) -> Listing:
    """The listing of a set's boxes, with the mask of each image that has one in that split."""
    folder = layout.find_folder(request, "SegmentationClass", ".png")
    if folder is None or "mask" in request.required:  # Not every image with boxes has a mask.
        return boxes
    if "mask" not in request.needs:
        return dataclasses.replace(boxes, labels={*(boxes.labels or ()), "mask"})
    if not request.keeps_masks:
        request.warn(MASKS_NOT_HELD)
        return boxes
    base = paths.parent(folder)
    masks = _of_chosen_split(request, folder)
    references = list(boxes.references)
    if alone := masks.keys() - {reference.key for reference in references}:
        request.warn(
            f"{len(alone):,} of the split's {len(masks):,} masks, such as {min(alone)}, are left "
            "out, since their images are not among those with boxes; "
            "--source voc-masks reads every mask in place of the boxes"
        )
    for reference in references:
        if reference.key in masks:
            reference.mask = request.tree.file(masks[reference.key])
    if not any(reference.mask for reference in references):
        return dataclasses.replace(boxes, references=references)
    return dataclasses.replace(
        boxes,
        references=references,
        classes=_classes(request, base),
        labels={*(boxes.labels or ()), "mask"},
        _box_classes=boxes.classes,
    )


def _of_chosen_split(request: Request, folder: str) -> dict[str, str]:
    """Masks by their id. They have lists of their own, and those of other splits stay there."""
    every_id = layout.by_id(request.tree.files_below(folder, (".png",)), folder)
    base = paths.parent(folder)
    lists = layout.split_lists(request.within(base), base, "Segmentation")
    names = [name for chosen in request.notes.chosen for name in split_names.find(chosen, lists)]
    if not names:
        return every_id
    own = {one: f"{folder}/{one}.png" for name in names for one in lists[name]}
    for one in {one for ids in lists.values() for one in ids} - own.keys():
        request.used.add_file(every_id.get(one, ""))
    return own
