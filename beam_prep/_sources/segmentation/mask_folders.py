"""Masks that are named after their images: in a folder beside them, or among them."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from PIL import Image

from ... import _storage
from ..._codecs.images import SUFFIXES
from ..._errors import DataError
from ..._model import split_names
from ..._model.reference import File, Reference, Skip
from ..._storage import paths
from ...transforms._sample import IGNORE
from ..common import image_lookup, probing, splits
from ..common.base import Listing, Request, unpaired
from ..common.class_lists import mask_classes
from ..common.image_lookup import Pair
from .colour_tables import read_colour_table

SUPPLIES = frozenset({"mask"})
OPTIONS = frozenset({"images", "classes", "mask_values"})

_IMAGE_FOLDERS = ("images", "image", "imgs", "img", "img_dir")
_MASK_FOLDERS = ("masks", "mask", "labels", "label", "annotations", "ann_dir")
_MASK_WORDS = frozenset(
    "mask masks label labels annotation annotations annot annots anno ann gt gts groundtruth truth "
    "seg segs segmentation segmentations semantic manual trimap trimaps target targets".split()
)
_OTHER_VIEWS = frozenset(
    "color colors colour colours rgb vis viz visualization preview overlay instance instances "
    "object objects panoptic edge edges".split()
)
_MASK_ENDING = re.compile(rf"[_.-](?:{'|'.join(sorted(_MASK_WORDS))})(?:[_-]?\d+)?$", re.IGNORECASE)
_LOSSY = (".jpg", ".jpeg")


def _splits(request: Request) -> dict[str, Pair]:
    usual = _under_usual_names(request)
    if usual and request.is_guessed and "mask" in request.required:
        _refuse_rivals(request, usual)
    if usual or request.is_file or (request.is_guessed and "mask" not in request.needs):
        return usual
    found = image_lookup.paired_folders(
        request, SUFFIXES, lambda *pair: _holds_masks(request, *pair)
    )
    plain = {name: _plain_views(pairs) for name, pairs in found.items()}
    return image_lookup.only_pairs(request, plain) or _among_pictures(request)


def _under_usual_names(request: Request) -> dict[str, Pair]:
    """Either <split>/images or images/<split>; with --images, the input may be the masks."""
    tree, pairs = request.tree, {}

    def pair_in(base: str) -> Pair | None:
        pictures = request.images or tree.first_folder(base, _IMAGE_FOLDERS)
        named = (tree.first_folder(base, [name]) for name in _MASK_FOLDERS)
        masks = next(
            (folder for folder in named if folder and tree.has_files(folder, SUFFIXES)), None
        )
        if masks is None and request.images and not request.images.startswith(f"{request.input}/"):
            masks = request.input if tree.has_files(request.input, SUFFIXES) else None
        return Pair(pictures, _innermost(request, masks, pictures)) if pictures and masks else None

    bases = splits.folders_in(request, request.input, lambda base: pair_in(base) is not None)
    for outer, base in bases.items():
        if whole := pair_in(base):
            for inner, pair in image_lookup.pairs_by_split(request, whole).items():
                pairs[inner or outer] = pair
    return pairs


def _innermost(request: Request, masks: str, pictures: str) -> str:
    """The masks of one flat folder of images may lie a level down, as annotations/trimaps/."""
    tree = request.tree
    if tree.folders(pictures) or not tree.suffixes(masks).isdisjoint(SUFFIXES):
        return masks
    inner = [folder for folder in tree.folders(masks) if tree.has_files(folder, SUFFIXES)]
    return inner[0] if len(inner) == 1 and not split_names.is_split(paths.name(inner[0])) else masks


def _refuse_rivals(request: Request, usual: dict[str, Pair]) -> None:
    """DRIVE's mask/ holds the field of view, and its 1st_manual/ the vessels."""

    def is_rival(labels: str, _: str) -> bool:
        words = split_names.words(paths.name(labels))
        is_usual = any(f"{pair.labels}/".startswith(f"{labels}/") for pair in usual.values())
        return not is_usual and _is_named_so(labels) and _OTHER_VIEWS.isdisjoint(words)

    found = image_lookup.paired_folders(request, SUFFIXES, is_rival)
    rivals = {
        name: [pair, *(one for one in found.get(name, ()) if one.pictures == pair.pictures)]
        for name, pair in usual.items()
    }
    image_lookup.only_pairs(request, rivals)


def _plain_views(pairs: list[Pair]) -> list[Pair]:
    def is_plain(pair: Pair) -> bool:
        own = set(split_names.words(pair.labels)) - set(split_names.words(pair.pictures))
        return _OTHER_VIEWS.isdisjoint(own)

    return list(filter(is_plain, pairs)) or pairs


def _is_named_so(folder: str) -> bool:
    name = paths.name(folder).lower()
    words = split_names.words(paths.name(folder))
    return not _MASK_WORDS.isdisjoint(words) or name.endswith(("annot", "masks", "labels"))


def _holds_masks(request: Request, masks: str, pictures: str) -> bool:
    """By its name; or else, if the recipe needs masks, by having one channel to their three."""
    is_required = "mask" in request.required
    mask, picture = (next(probing.first_files(request, f, SUFFIXES), "") for f in (masks, pictures))
    words = (set(split_names.words(paths.name(folder))) for folder in (masks, pictures))
    if _is_named_so(masks) and (not _is_named_so(pictures) or _MASK_WORDS & set.difference(*words)):
        # A class may be called `mask`.
        return is_required or paths.suffix(mask) not in _LOSSY
    if not is_required or _is_named_so(pictures) or paths.suffix(mask) in _LOSSY:
        return False
    return _channels(request, mask) == 1 and (
        _channels(request, picture) > 1 or paths.suffix(picture) in _LOSSY
    )


def _channels(request: Request, path: str) -> int:
    start = io.BytesIO(_storage.read_start(request.tree.file(path), 1 << 16))
    with suppress(OSError, ValueError, Image.DecompressionBombError), Image.open(start) as image:
        return len(image.getbands())
    return 0


def _among_pictures(request: Request) -> dict[str, Pair]:
    """As in `a.jpg` beside `a_mask.png`."""

    def has_pairs(folder: str) -> bool:
        pictures, masks = _sorted_out(request, Pair(folder, folder))
        return bool(masks) and 2 * len(image_lookup.match_names([*pictures], [*masks])) > len(
            pictures
        )

    def is_flat(folder: str) -> bool:
        return bool(request.tree.files(folder, SUFFIXES)) or len(request.tree.folders(folder)) > 1

    folders = splits.folders_in(request, request.input)
    return {name: Pair(f, f) for name, f in folders.items() if is_flat(f) and has_pairs(f)}


def _sorted_out(request: Request, pair: Pair) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """The images and the masks, each by their stem."""
    pictures: dict[str, list[str]] = {}
    masks: dict[str, list[str]] = {}
    is_shared = pair.pictures == pair.labels
    for path in request.tree.files_below(pair.pictures, SUFFIXES):
        stem = image_lookup.stem_in(path, pair.pictures)
        is_mask = is_shared and _MASK_ENDING.search(stem)
        (masks if is_mask else pictures).setdefault(stem, []).append(path)
    for path in () if is_shared else request.tree.files_below(pair.labels, SUFFIXES):
        masks.setdefault(image_lookup.stem_in(path, pair.labels), []).append(path)
    return pictures, masks


def fits(request: Request) -> bool:
    return bool(_splits(request))


def missing(request: Request) -> str | None:
    if "mask" not in request.required:
        return None
    return (
        "No folder of masks lies beside images of the same names: give the masks' folder as "
        "--input, and that of the images as --images"
    )


def read(request: Request) -> Listing:
    if not (found := _splits(request)):
        raise DataError(f"{request.root} has no images/ folder beside a masks/ folder")
    split, chosen = splits.choose(request, found)
    references = (reference for pair in chosen for reference in _references(request, pair))
    has_masks = any(request.tree.has_files(pair.labels, SUFFIXES) for pair in chosen)
    labels = SUPPLIES if has_masks else frozenset()
    classes = mask_classes(request, request.root) or _pixel_classes(request, found.values())
    return Listing(references, classes, split, labels=labels)


def _pixel_classes(request: Request, pairs: Iterable[Pair]) -> tuple[str, ...]:
    """From Roboflow's _classes.csv, which gives each grey level's class, in every split."""
    files = (request.tree.file(f"{pair.labels}/_classes.csv") for pair in pairs)
    names: dict[int, str] = {}
    for file in (file for file in files if file.exists):
        request.used.add(file.path)
        for colour, name in read_colour_table(file).items():
            if names.setdefault(colour & 0xFF, name) != name:
                raise DataError(
                    f"{file.path} numbers {name!r} otherwise than another split's file; "
                    "make the masks of all splits agree"
                )
    last = max(names.keys() - {IGNORE}, default=-1)
    return tuple(names.get(level, str(level)) for level in range(last + 1))


def _references(request: Request, pair: Pair) -> Iterator[Reference]:
    tree = request.tree
    pictures, masks = _sorted_out(request, pair)
    matches = image_lookup.match_names(list(pictures), list(masks))
    for name, path in ((name, path) for name, found in pictures.items() for path in found):
        found = _likeliest(name, matches.get(name, ()))
        mask = tree.file(masks[found[0]][-1]) if found else File(f"{pair.labels}/{name}.png")
        reference = Reference(
            paths.without_suffix(request.relative(path)), tree.file(path), mask=mask
        )
        if len(found) > 1 and "mask" in request.needs:
            both = " and ".join(masks[one][-1] for one in found)
            reference.skip = Skip("bad_mask", f"{both} are all named after it; keep one of them")
        yield reference
    paired = {one for found in matches.values() for one in found}
    for name in masks if "mask" in request.needs else ():
        if name not in paired:
            yield unpaired(request.relative(masks[name][-1]), tree.file(masks[name][-1]), "image")


def _likeliest(name: str, masks: Sequence[str]) -> Sequence[str]:
    """Of the masks that are named after one image, those with the best claim."""
    if len(masks) < 2:
        return masks

    def claim(mask: str) -> tuple[bool, bool, bool]:
        ending = mask[len(name) :]
        words = split_names.words(ending)
        return not ending, _OTHER_VIEWS.isdisjoint(words), not _MASK_WORDS.isdisjoint(words)

    best = max(map(claim, masks))
    return [mask for mask in masks if claim(mask) == best]
