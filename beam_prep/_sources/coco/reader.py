"""COCO JSON, beside the pictures or in annotations/."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

from msgspec.structs import replace

from ..._errors import BadSample, DataError, UsageError
from ..._model import split_names
from ..._model.reference import Change, File, Reference, Skip
from ..._storage import paths
from ..common import class_numbers, image_lookup, probing, splits
from ..common.base import Listing, Request, numeric_id, rejected, stated_size
from .document import Class, Document, Summary, classes_of, numbered, read_document, read_summary
from .objects import ObjectReader, point_names

SUPPLIES = frozenset({"boxes", "segments", "keypoints"})

_LISTS = re.compile(r'"(images|annotations|categories)"\s*:\s*\[')
_LABELME = re.compile(r'"shapes"\s*:\s*\[')
_KEYPOINTS = "person_keypoints_"
_OTHER_TASKS = ("captions_", "panoptic_", "stuff_")


def _files(request: Request) -> list[str]:
    if given := probing.given(request, ".json"):
        return [path for path in given if not _LABELME.search(probing.head(request, path))]
    found = [
        path
        for path in probing.candidates(request, ".json")
        if not paths.name(path).startswith(_OTHER_TASKS)
        and _LISTS.search(probing.head(request, path))
    ]
    with_points = [path for path in found if paths.name(path).startswith(_KEYPOINTS)]
    others = [path for path in found if path not in with_points]
    return (with_points or others) if "keypoints" in request.required else (others or with_points)


def fits(request: Request) -> bool:
    return bool(_files(request))


def read(request: Request) -> Listing:
    if not (files := _files(request)):
        raise DataError(f"{request.input} holds no COCO JSON file; check --input")
    by_split = _one_dataset(request, splits.files_by_name(request, files))
    split, chosen = splits.choose(
        request, {"": files[0]} if [*by_split] == ["annotations"] else by_split
    )
    documents = {path: read_document(request.tree.file(path)) for path in chosen}
    others = {p: read_summary(request.tree.file(p)) for p in by_split.values() if p not in chosen}
    related = _related(request, {**documents, **others}, chosen[0])
    # Every split's categories, training first, so that all splits agree on the ids.
    ids: dict[Class, str] = {}
    for path, document in related.items():
        for category_id, one in classes_of(document.categories, path).items():
            ids.setdefault(one, category_id)
    classes = list(ids) if request.classes is None else numbered(request.classes)
    categories = [one for document in related.values() for one in document.categories]
    points = point_names(categories, list(documents.values()))
    present = {
        "boxes": any(one.objects for one in documents.values()) or not _is_unlabelled(chosen),
        "segments": any(one.has_outlines for one in documents.values()),
        "keypoints": bool(points),
    }
    _warn_of_text_ids(request, documents)
    positions = {one: position for position, one in enumerate(classes)}
    return Listing(
        _all_references(request, documents, others, positions, points),
        [name for name, _ in classes],
        split,
        "extents",
        labels=[kind for kind, is_there in present.items() if is_there],
        keypoint_names=points,
        _class_ids=class_numbers.shifted_ids([ids.get(one) for one in classes]),
    )


def _is_unlabelled(files: Sequence[str]) -> bool:
    return all(paths.name(path).startswith("image_info") for path in files)


def _family(path: str) -> str:
    """What the files of one dataset's splits have in common: their name less the split."""
    stem = paths.stem(path)
    return stem.replace(split_names.split_in(stem), "", 1)


def _one_dataset(request: Request, by_split: dict[str, str]) -> dict[str, str]:
    """Two files for one split, such as COCO's and LVIS's, belong to different datasets."""
    stated = {path: splits.of_file(request, path) for path in by_split.values()}
    rivals = {
        frozenset((_family(one), _family(other)))
        for one, other in combinations(stated, 2)
        if split_names.is_split(stated[one]) and split_names.same_split(stated[one], stated[other])
    }
    wanted = request.wanted_split
    meant = [path for path, name in stated.items() if wanted and split_names.find(wanted, [name])]
    meant = meant or [by_split[name] for name in split_names.find(wanted or "", by_split)]
    for one, other in combinations(meant, 2):
        if _family(one) != _family(other) and {_family(one), _family(other)} in rivals:
            raise UsageError(f"both {one} and {other} describe {wanted!r}; give one as --input")
    own = {_family(path) for path in meant}
    foreign = {family for pair in rivals if pair & own for family in pair} - own
    return {name: path for name, path in by_split.items() if _family(path) not in foreign}


def _related(
    request: Request, parsed: Mapping[str, Document | Summary], chosen: str
) -> dict[str, Document | Summary]:
    """Training first, and without files that are named otherwise and have other classes."""
    names = {path: {str(c.name) for c in document.categories} for path, document in parsed.items()}

    def is_foreign(path: str) -> bool:
        own, other = names[chosen], names[path]
        are_splits = all(split_names.split_in(paths.stem(one)) for one in (path, chosen))
        is_alike = own <= other or other <= own or 2 * len(own & other) >= len(own | other)
        is_read = isinstance(parsed[path], Document)
        return are_splits and _family(path) != _family(chosen) and not is_alike and not is_read

    def rank(path: str) -> tuple[bool, bool, str, str]:
        name, folder = request.relative(path), paths.parent(path)
        return "train" not in name.lower(), folder != request.root, folder, name

    return {path: parsed[path] for path in sorted(parsed, key=rank) if not is_foreign(path)}


def _warn_of_text_ids(request: Request, documents: Mapping[str, Document]) -> None:
    for path, document in documents.items():
        odd = (one.id for one in document.pictures if numeric_id(str(one.id)) is None)
        if (first := next(odd, None)) is not None:
            request.warn(
                f"{request.relative(path)} has image ids that are no numbers, such as {first!r}; "
                "such a picture is numbered by its position, and its id is in the findings"
            )


def _all_references(
    request: Request,
    documents: dict[str, Document],
    others: Mapping[str, Summary],
    positions: Mapping[Class, int],
    points: Sequence[str],
) -> Iterator[Reference]:
    is_joined = len(documents) > 1  # Two splits may use the same file names.
    for path in list(documents):
        document = documents.pop(path)
        reader = ObjectReader(path, document.categories, positions, points, request.needs)
        for reference in _references(request, path, document, reader):
            yield _keyed_by_path(request, reference) if is_joined else reference
    for path, summary in others.items():
        image_lookup.use_listed(request, summary.names(), _picture_folders(request, path))


def _keyed_by_path(request: Request, reference: Reference) -> Reference:
    path = request.relative(reference.image.path)
    is_orphan = reference.skip and not reference.skip.bad
    return replace(reference, key=f"{path} {reference.key}" if is_orphan else path)


def _references(
    request: Request, path: str, document: Document, reader: ObjectReader
) -> Iterator[Reference]:
    names = [picture.name for picture in document.pictures]
    folders = _picture_folders(request, path)
    locate = image_lookup.locator(request, names, folders, splits.of_file(request, path))
    uses = Counter(str(picture.id) for picture in document.pictures)
    for picture, name in zip(document.pictures, names, strict=True):
        number = str(picture.id)
        reference = Reference(
            name.replace("\\", "/"),
            locate(name),
            image_id=numeric_id(number),
            stated_size=stated_size(picture.height, picture.width),
        )
        if reference.image_id is None:
            detail = f"its id in {path} is {number!r}, which is no number; its position stands in"
            reference.changes = (Change("id_replaced", detail),)
        own = document.objects.pop(number, ())
        try:
            if uses[number] > 1:
                raise BadSample("bad_annotation", f"{path} gives the id {number} to several images")
            if "boxes" in request.needs:
                reference.objects = tuple(map(reader.annotation, own))
        except BadSample as problem:
            reference = rejected(reference, problem)
        yield reference
    for number, lost in document.objects.items():
        detail = f"{path} has {len(lost)} annotations for image id {number}, but no such image"
        yield Reference(f"image_id {number}", File(path), skip=Skip("no_image", detail, bad=False))


def _picture_folders(request: Request, path: str) -> list[str]:
    if request.images:
        return [request.images]
    beside = paths.parent(path)
    root = paths.parent(beside) if paths.name(beside).lower() == "annotations" else beside
    split = splits.of_file(request, path)
    names = [paths.stem(path).removeprefix("instances_"), split, split.replace("-dev", "")]
    if not request.is_file:
        near = (f for top in (root, f"{root}/images") for f in request.tree.folders(top))
        names += (n for n in map(paths.name, near) if split and split_names.same_split(split, n))
    below = [*(p for n in names for p in (n, f"images/{n}", f"{n}/images")), "", "images", "data"]
    return [*dict.fromkeys((*(paths.join(root, name) for name in below), beside, request.root))]
