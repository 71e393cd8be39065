"""PASCAL VOC's palette masks: SegmentationClass/ beside JPEGImages/."""

from msgspec.structs import replace

from .._errors import DataError
from .._storage import paths
from . import voc_layout
from .base import Listing, Request
from .numbered_classes import mask_classes

SUPPLIES = frozenset({"mask"})


def fits(request: Request) -> bool:
    return voc_layout.find_folder(request, "SegmentationClass", ".png") is not None


def read(request: Request) -> Listing:
    masks = voc_layout.find_folder(request, "SegmentationClass", ".png")
    if masks is None:
        raise DataError(f"{request.input} has no SegmentationClass/ folder of PNG masks")
    base = paths.parent(masks)
    every_id = voc_layout.by_id(request.tree.files_below(masks, (".png",)), masks)
    lists = voc_layout.split_lists(request, base, "Segmentation")
    split, chosen = request.choose(lists or {"": list(every_id)})
    pictures = voc_layout.Pictures(
        request, voc_layout.picture_folder(request, base, masks, (".png",))
    )
    for name in (name for ids in lists.values() if ids not in chosen for name in ids):
        pictures.use(name)
        request.tree.use_file(every_id.get(name, ""))
    references = (
        replace(pictures.reference(name), mask=request.tree.file(f"{masks}/{name}.png"))
        for names in chosen
        for name in names
    )
    classes = mask_classes(request, base, request.root) or ("background", *voc_layout.CLASSES)
    return Listing(references, classes, split)
