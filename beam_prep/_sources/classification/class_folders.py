"""One folder of images for each class, as in ImageNet."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

from ..._codecs.images import SUFFIXES
from ..._errors import DataError, UsageError
from ..._model import split_names
from ..._model.reference import Reference, Skip
from ..._storage import paths
from ..common import picture_tables, splits, unused_files
from ..common.base import Listing, Request
from ..common.image_lookup import PICTURE_WORDS, match_names

SUPPLIES = frozenset({"label"})
OPTIONS = frozenset({"classes"})

_NO_CLASS = PICTURE_WORDS | {"unknown", "unlabeled", "unlabelled"}
_NO_CLASS_WORDS = frozenset(
    "image images img imgs rgb depth disparity instance instances semantic panoptic".split()
)


class _Split(NamedTuple):
    classes: dict[str, str]
    """Each class's folder. Empty if the split's images are not sorted into any."""
    folder: str | None = None
    """None where each class has the split within it."""


def _children(request: Request, folder: str) -> dict[str, str]:
    """The folders in `folder`, less those with only documents or labels."""
    tree = request.tree

    def may_be_class(child: str) -> bool:
        if tree.has_files(child, SUFFIXES) or tree.has_files(child, unused_files.UNREADABLE):
            return True
        return tree.is_empty(child)

    return {paths.name(child): child for child in tree.folders(folder) if may_be_class(child)}


def _splits(request: Request) -> dict[str, _Split]:
    top = _children(request, request.input)
    named = splits.folders_in(request, request.input)
    if "" not in named and _are_splits(request, named, top):
        found = {name: _unwrapped(request, folder) for name, folder in named.items()}
        known = {name for split in found.values() for name in split.classes}
        others = {name: _unwrapped(request, f) for name, f in top.items() if name not in found}
        # A split may be called anything, if it has the classes of the others.
        found |= {name: one for name, one in others.items() if known.intersection(one.classes)}
        return {name: _unsorted(name, found) for name in sorted(found)}
    inner = {name: _children(request, folder) for name, folder in top.items()}
    is_nested = len(top) > 1 and not any(request.tree.files(f, SUFFIXES) for f in top.values())
    if is_nested and all(
        own and len(split_names.splits_among(own)) == len(own) for own in inner.values()
    ):
        names = sorted({name for own in inner.values() for name in own})
        return {
            split: _Split({name: own[split] for name, own in inner.items() if split in own})
            for split in names
        }
    shared = Counter(name for own in inner.values() for name in own)
    if is_nested and request.is_guessed and sum(count > 1 for count in shared.values()) > 1:
        if not request.only_splits:
            raise UsageError(
                f"the folders {', '.join(list(top)[:5])} in {request.input} hold folders of the "
                "same names; if they are splits, choose one with --split, and if they are the "
                "classes, pass --source class-folders"
            )
        return {name: _Split(inner[name], folder) for name, folder in top.items()}
    return {"": _Split(top, request.input)}


def _are_splits(request: Request, named: Mapping[str, str], top: Mapping[str, str]) -> bool:
    """A folder of images called `train` is a class, as in vehicle datasets."""
    tree = request.tree
    if not any(tree.folders(folder) for folder in named.values()):
        return False
    is_one_of_many = len(named) == 1 < len(top) and named.keys().isdisjoint(request.named_splits)
    return not (is_one_of_many and all(tree.files(folder, SUFFIXES) for folder in top.values()))


def _unwrapped(request: Request, folder: str) -> _Split:
    """Downloads often have the classes one folder further down: seg_train/seg_train/forest/."""
    classes = _children(request, folder)
    if len(classes) == 1 and request.is_guessed and not request.tree.files(folder, SUFFIXES):
        [(name, only)] = classes.items()
        is_wrapper = not request.tree.files(only, SUFFIXES) and len(_children(request, only)) > 1
        if is_wrapper or name == paths.name(folder):
            return _unwrapped(request, only)
    return _Split(classes, folder)


def _unsorted(name: str, found: Mapping[str, _Split]) -> _Split:
    """val/images/ is no class, unless another split has it among others."""
    split = found[name]
    elsewhere = {one for other in found.values() if len(other.classes) > 1 for one in other.classes}
    is_unsorted = len(split.classes) == 1 and all(
        one not in elsewhere and (one.lower() in _NO_CLASS or split_names.is_split(one))
        for one in split.classes
    )
    return split._replace(classes={}) if is_unsorted else split


def _names(found: Mapping[str, _Split]) -> set[str]:
    return {name for split in found.values() for name in split.classes}


def has_splits(request: Request) -> bool:
    """Whether there are split folders with several class folders in them."""
    named = splits.folders_in(request, request.input) if not request.is_file else {"": ""}
    return "" not in named and any(len(_unwrapped(request, f).classes) > 1 for f in named.values())


def has_classes(request: Request) -> bool:
    """Whether there are several folders of images that are no splits."""
    names = [] if request.is_file else list(_children(request, request.input))
    if len(names) == 1:
        return has_classes(request.within(f"{request.input}/{names[0]}"))
    return len(names) > 1 and not _look_like_splits(names)


def is_evident(request: Request) -> bool:
    """Whether several folders hold images themselves, so that none needs to be searched."""
    if request.is_file:
        return False
    folders = _children(request, request.input).values()
    is_flat = sum(not request.tree.suffixes(f).isdisjoint(SUFFIXES) for f in folders) > 1
    return has_splits(request) or (is_flat and has_classes(request))


def has_layout_names(request: Request) -> bool:
    """Whether a class would be called `images`, `JPEGImages` or the like."""
    words = (split_names.words(name) for name in _names(_splits(request)))
    return any(not {"images", "imgs", "img"}.isdisjoint(own) for own in words)


def _look_like_splits(names: Collection[str]) -> bool:
    return 2 * len(split_names.splits_among(names)) > len(names)


def fits(request: Request) -> bool:
    found = _splits(request)
    folders = (folder for split in found.values() for folder in split.classes.values())
    if not any(request.tree.has_files(folder, SUFFIXES) for folder in folders):
        return False
    classes = _names(found)
    is_enough = bool(request.required) or len(classes) > 1
    return not request.is_guessed or (is_enough and not _look_like_splits(classes))


def missing(request: Request) -> str | None:
    classes = sorted(_names(_splits(request))) if "label" in request.required else []
    if not classes or not _look_like_splits(classes):
        return None
    return (
        f"Its folders ({', '.join(classes)}) look like splits, with neither class folders nor a "
        "table of labels: pass --source class-folders if they are the classes"
    )


def read(request: Request) -> Listing:
    found = _splits(request)
    split, chosen = splits.choose_names(request, found)
    for name in (name for name in found if name not in chosen):
        request.used.add(*found[name].classes.values(), *filter(None, [found[name].folder]))
    # Names come from every split, so that all splits agree on the ids.
    names = sorted(_names(found))
    if odd := [name for name in names if not paths.is_utf8(name)]:
        raise DataError(f"the name of the class folder {odd[0]!a} is not UTF-8; rename it")
    classes = request.classes or names
    positions = {name: position for position, name in enumerate(classes)}
    looked_up = {
        name: _look_up(request, name, positions) for name in chosen if not found[name].classes
    }
    is_labelled = all(looked_up.values())
    if "label" in request.needs and request.is_guessed:
        _refuse_views(request, found[chosen[0]])
    if "label" in request.needs:
        _doubt(request, found, names)
    if not is_labelled and "label" in request.required and request.is_guessed:
        raise DataError(
            f"the images of the split {split!r} in {request.input} lie in no class folders, and "
            "no table gives their classes; add a CSV file with each image's name and class"
        )
    references = (
        reference
        for name in chosen
        for reference in _references(request, found[name], positions, looked_up.get(name))
    )
    if metadata := _metadata(request, found, looked_up):
        references = (replace(one, metadata=metadata.get(one.image.path, {})) for one in references)
    is_labelled |= "label" in request.required
    return Listing(references, classes, split, labels=SUPPLIES if is_labelled else ())


def _refuse_views(request: Request, split: _Split) -> None:
    """Folders such as image_2/ and depth/ hold two views of each sample, not two classes."""
    tree = request.tree
    for name, folder in split.classes.items():
        if _NO_CLASS_WORDS.isdisjoint(split_names.words(name)):
            continue
        own = set(map(paths.stem, tree.files_below(folder, SUFFIXES)))
        for other in (other for other in split.classes.values() if other != folder):
            stems = [paths.stem(path) for path in tree.files_below(other, SUFFIXES)]
            if stems and 2 * len(match_names(sorted(own), stems)) > max(len(own), len(stems)):
                raise DataError(
                    f"{request.relative(folder)}/ and {request.relative(other)}/ in {request.top} "
                    "hold files of the same names, so they seem to be images and their depth maps, "
                    "instance maps or other views, which are not supported. If the second holds "
                    "class masks, give it as --input, with --images; if both are classes, pass "
                    "--source class-folders"
                )


def _metadata(
    request: Request, found: Mapping[str, _Split], looked_up: Collection[str]
) -> dict[str, dict[str, Any]]:
    """By path, from the tables beside the folders. A column that repeats the class is left out."""
    if looked_up or not request.needs:
        return {}
    read = (picture_tables.read(request, path) for path in _tables_beside(request, found))
    tables = [table for table in read if table and table.header and not table.has_boxes]
    metadata: dict[str, dict[str, Any]] = {}
    for table in tables:
        labels = [n for n in table.others if set(table.values(n)) <= _names(found)]
        metadata_of = picture_tables.metadata_reader(table, tables, labels)
        request.used.add(table.path)
        for row in table.rows:
            path = request.tree.spelt(row.picture) or row.picture
            metadata[path] = metadata.get(path, {}) | metadata_of(row)
    return metadata


def _tables_beside(request: Request, found: Mapping[str, _Split]) -> list[str]:
    folders = dict.fromkeys([request.root, *filter(None, (one.folder for one in found.values()))])
    return picture_tables.candidates(request, folders)


def _doubt(request: Request, found: Mapping[str, _Split], names: list[str]) -> None:
    tree = request.tree
    folders = [item for split in found.values() for item in split.classes.items()]
    if len(names) == 1:
        request.warn(f"there is only one class, {names[0]!r}; check --input")
    if empty := sorted(set(names) - {name for name, f in folders if tree.has_files(f, SUFFIXES)}):
        request.warn(f"the class {empty[0]!r} has no images; remove its folder if it is no class")
    nested = {
        name for name, f in folders if len(tree.folders(f)) > 1 and not tree.files(f, SUFFIXES)
    }
    if len(named := split_names.splits_among(names)) > 1:
        request.warn(f"the classes {' and '.join(map(repr, named[:2]))} look like splits")
    if nested:
        request.warn(
            f"the class {min(nested)!r} holds only folders; point --input at it if those are the "
            "classes"
        )


def _look_up(request: Request, split: str, classes: Collection[str]) -> dict[str, str]:
    """Each image's class, from a table with a column that holds the other splits' classes."""
    for path in picture_tables.candidates(request) if "label" in request.needs else ():
        own = splits.of_file(request, path)
        if split_names.is_split(own) and not split_names.same_split(own, split):
            continue
        if (table := picture_tables.read(request, path, split)) is None:
            continue
        for column in table.others:
            # ImageNet's LOC_val_solution.csv has boxes after the class.
            values = [v if v in classes else v.partition(" ")[0] for v in table.values(column)]
            if 2 * sum(value in classes for value in values) > len(values):
                request.used.add(path)
                pictures = (request.tree.spelt(row.picture) or row.picture for row in table.rows)
                return dict(zip(pictures, values, strict=True))
    return {}


def _references(
    request: Request, split: _Split, positions: Mapping[str, int], table: Mapping[str, str] | None
) -> Iterator[Reference]:
    tree = request.tree
    if table is not None:
        pictures = tree.files_below(str(split.folder), SUFFIXES)
        named = ((path, table.get(path)) for path in pictures)
    else:
        loose = tree.files(split.folder, SUFFIXES) if split.folder else []
        folders = [
            (None, loose),
            *((n, tree.files_below(f, SUFFIXES)) for n, f in split.classes.items()),
        ]
        named = ((path, name) for name, pictures in folders for path in pictures)
    is_unlabelled = "label" not in request.required and table == {}
    for path, name in named:
        reference = Reference(request.relative(path), tree.file(path))
        if name is not None and name in positions:
            reference.label = positions[name]
        elif not is_unlabelled:
            fact = (
                "has no known class in the table"
                if table
                else "is not in the folder of a known class"
            )
            reference.skip = Skip("unknown_class", f"{path} {fact}")
        yield reference
