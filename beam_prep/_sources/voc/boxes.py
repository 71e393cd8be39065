"""PASCAL VOC boxes: one XML file for each image, in a folder of their own or beside it."""

import dataclasses
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ..._codecs import documents
from ..._codecs.images import SUFFIXES
from ..._errors import BadSample, DataError
from ..._model.reference import Reference
from ..._storage import paths
from ..common import class_lists, image_lookup, outside, probing, splits, unused_files
from ..common.base import Listing, Notes, Request, counted, rejected, unpaired
from ..common.box_units import Units
from ..common.class_files import BACKGROUND
from . import layout, masks, record
from .record import Record

SUPPLIES = frozenset({"boxes", "segments", "corners"})
OPTIONS = frozenset({"images", "classes", "mask_values", "label_frame"})

_XML = (".xml",)
_ROOT_TAG = re.compile(r"<(?![?!])([\w:.-]+)")


class _Split(NamedTuple):
    annotations: str
    pictures: str
    ids: list[str] | None = None
    """None for all that are there."""


def _splits(request: Request) -> dict[str, _Split]:
    tree = request.tree
    folder = layout.find_folder(request, "Annotations", ".xml")
    if folder and _holds_voc(request, folder):
        base = paths.parent(folder)
        whole = _Split(folder, layout.picture_folder(request, base, folder, _XML))
        if lists := layout.split_lists(request, base, "Main"):
            return {name: whole._replace(ids=ids) for name, ids in lists.items()}
        pairs = image_lookup.pairs_by_split(request, image_lookup.Pair(folder, whole.pictures))
        return {name: _Split(*pair) for name, pair in pairs.items()}

    def split_in(base: str) -> _Split | None:
        folder = tree.first_folder(base, ["Annotations"]) or base
        if not tree.files(folder, _XML) or not _holds_voc(request, folder):
            return None
        named = request.images or tree.first_folder(base, ["JPEGImages", "images"])
        if named or folder == base:
            return _Split(folder, named or base)
        return _Split(folder, layout.picture_folder(request, base, folder, _XML, base))

    bases = splits.folders_in(request, request.input, lambda base: split_in(base) is not None)
    found = {name: split for name, base in bases.items() if (split := split_in(base))}
    if any(tree.has_files(split.pictures, SUFFIXES) for split in found.values()):
        return found
    # Without their images, XML files are the dataset only where the user points at them.
    return _under_other_names(request) or ({} if request.wrapper else found)


def _under_other_names(request: Request) -> dict[str, _Split]:
    def holds_labels(labels: str, _: str) -> bool:
        return not request.tree.has_files(labels, SUFFIXES) and _holds_voc(request, labels)

    pairs = image_lookup.only_pairs(
        request, image_lookup.paired_folders(request, _XML, holds_labels)
    )
    found = {name: _Split(pair.labels, pair.pictures) for name, pair in pairs.items()}
    if list(found) == [""] and (lists := layout.split_lists(request, request.root, "Main")):
        return {name: found[""]._replace(ids=ids) for name, ids in lists.items()}
    return found


def _holds_voc(request: Request, folder: str) -> bool:
    """Unless the files are plainly XML of another kind. A damaged one is named later."""
    heads = (probing.head(request, path) for path in probing.first_files(request, folder, _XML))
    tags = (_ROOT_TAG.search(re.sub(r"(?s)<!--.*?-->", "", head)) for head in heads)
    return not request.is_guessed or any(not tag or tag[1] == "annotation" for tag in tags)


def fits(request: Request) -> bool:
    return bool(_splits(request))


def missing(request: Request) -> str | None:
    files = list(request.tree.files_below(request.input, _XML))
    if not files:
        return None
    seen = unused_files.describe(request, files, most=1)
    if not _holds_voc(request, paths.parent(files[0])):
        return f"There are {seen}, but they do not start with VOC's <annotation>"
    return (
        f"There are {seen}, but no folder beside them holds images of the same names: "
        "give their folder as --input, and that of the images as --images"
    )


def label_files(request: Request) -> list[str]:
    """The files that `read` parses. The class list depends on them, so a job parses them first."""
    request = dataclasses.replace(request, notes=Notes())
    found = _splits(request)
    _, chosen = splits.choose(request, found)
    return _label_files(request, found.values() if _listed(request, found) is None else chosen)


def _label_files(request: Request, needed: Iterable[_Split]) -> list[str]:
    folders = dict.fromkeys(split.annotations for split in needed)
    return [path for folder in folders for path in request.tree.files_below(folder, _XML)]


def read(request: Request) -> Listing:
    if not (found := _splits(request)):
        raise DataError(f"{request.input} holds no VOC XML files; check --input")
    split, chosen = splits.choose(request, found)
    listed = _listed(request, found)
    files = _label_files(request, found.values() if listed is None else chosen)
    records = {path: request.parsed[path] for path in files if path in request.parsed}
    records |= record.parse_files(request.tree.file(one) for one in files if one not in records)
    sound = {path: one for path, one in records.items() if isinstance(one, Record)}
    classes = _classes(request, listed, list(sound.values()))
    positions = {name: position for position, name in enumerate(classes)}
    # Splits with folders of their own may use the same ids.
    is_joined = len({one.annotations for one in chosen}) > 1
    others = [one for one in found.values() if one not in chosen]

    def references() -> Iterator[Reference]:
        for one in chosen:
            prefix = f"{request.relative(one.annotations)}/" if is_joined else ""
            yield from _references(request, one, others, records, positions, prefix)

    own = [sound[path] for one in chosen for path in _files_of(request, one) if path in sound]
    units = Units()
    for one in own if "boxes" in request.needs else ():
        one.add_units(units)
    present = {
        "boxes": True,
        "segments": any(one.has_outlines for one in sound.values()),
        "corners": any(one.has_turned_boxes for one in sound.values()),
    }
    for each in chosen:
        outside.name(request, "labels", probing.first_files(request, each.annotations, _XML))
        outside.name(request, "images", probing.first_files(request, each.pictures, SUFFIXES))
    listing = Listing(
        references(),
        classes,
        split,
        "fractions" if units.are_fractions(request) else "corners",
        labels={kind for kind, is_there in present.items() if is_there},
        left_out=counted(Counter(what for one in own for what in one.left_out)),
    )
    return masks.added_to(request, listing)


def _files_of(request: Request, split: _Split) -> Iterable[str]:
    if split.ids is None:
        return request.tree.files_below(split.annotations, _XML)
    return (f"{split.annotations}/{name}.xml" for name in split.ids)


def _listed(request: Request, found: Mapping[str, _Split]) -> tuple[str, ...] | None:
    """The names in the class files of all splits."""
    names = {}
    for name, split in found.items():
        base = paths.parent(split.annotations)
        is_inside = split.annotations != request.root
        inside = (f"{base}/ImageSets/Main", base) if is_inside else ()
        if (own := class_lists.class_file(request, *inside, request.root)) is not None:
            names[name] = own
    if len(set(names.values())) == 1:
        return next(iter(names.values()))
    return class_lists.class_list(request, names) if names else None


def _classes(
    request: Request, listed: tuple[str, ...] | None, records: Sequence[Record]
) -> tuple[str, ...]:
    # Without a class file, names come from every split, so that all splits agree on the ids.
    used = {name for record in records for name in record.names}
    if listed is None:
        files = [
            file
            for file in class_lists.class_files_below(
                request,
            )
            if used.intersection(file.names)
        ]
        by_folder = {request.relative(file.path): file.names for file in files}
        if files and used <= set(merged := class_lists.class_list(request, by_folder)):
            request.used.add(*(file.path for file in files))
            listed = merged
    if listed is None:
        is_official = used <= set(layout.CLASSES) and any(r.is_official for r in records)
        return layout.CLASSES if is_official else tuple(sorted(used))
    has_background = listed[:1] and listed[0] in BACKGROUND and listed[0] not in used
    return listed[1:] if has_background else listed


def _references(
    request: Request,
    split: _Split,
    others: Sequence[_Split],
    records: Mapping[str, Record | BadSample],
    positions: Mapping[str, int],
    prefix: str,
) -> Iterator[Reference]:
    tree, pictures = request.tree, layout.Pictures(request, split.pictures)
    every_id = layout.by_id(tree.files_below(split.annotations, _XML), split.annotations)
    used = set()
    for name in every_id if split.ids is None else split.ids:
        file = tree.file(f"{split.annotations}/{name}.xml")
        record = records.get(file.path) or BadSample("missing_file", f"{file.path} does not exist")
        file_name = record.file_name if isinstance(record, Record) else ""
        found = pictures.reference(name, file_name)
        # Renaming a pair leaves `filename` stale, so the XML's own name comes first.
        if not found.image.exists and file_name and paths.stem(file_name) not in every_id:
            named = pictures.reference(paths.stem(file_name), file_name)
            found = named if named.image.exists else found
        used.add(found.image.path)
        key = f"{prefix}{name}"
        yield _reference(replace(found, key=key, annotation=file), record, positions, request)
    for path in pictures.paths if split.ids is None else ():
        if path not in used:
            yield unpaired(request.relative(path), tree.file(path), "annotation")
    for name in (name for other in others for name in other.ids or ()):
        pictures.use(name)
        request.used.add_file(every_id.get(name, ""))


def _reference(
    bare: Reference, record: Record | BadSample, positions: Mapping[str, int], request: Request
) -> Reference:
    if isinstance(record, BadSample):
        return rejected(bare, record)
    file = bare.annotation or bare.image
    for number, name in enumerate(record.names):
        if name not in positions:
            line = documents.xml_line(file, "object", number)
            fact = f"class {name!r} is not in the class list; add it there, or pass --classes"
            return rejected(bare, BadSample("unknown_class", f"{file.path} line {line}: {fact}"))
    objects = record.objects(positions, outlined="segments" in request.needs)
    return replace(bare, objects=objects, image_id=record.image_id, stated_size=record.size)
