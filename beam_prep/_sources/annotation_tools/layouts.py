"""The two ways in which tools lay out their labels: documents that name their images, or a file
that is named after each image. A source gives the sign of its files, and parses one."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ... import _storage
from ..._codecs import documents, limits
from ..._errors import BadSample, DataError
from ..._model import split_names
from ..._model.reference import File, Reference
from ..._storage import paths
from ..common import probing, shapes, splits, unused_files
from ..common.base import Listing, Request, rejected, unpaired
from ..common.class_files import is_class_file
from ..common.image_lookup import ImagesByStem, locator
from ..common.named_labels import NamedSample, NamedSet, to_listing

_FEW_FILES = 32
"""A folder with more has one for each image, and is judged by some of them."""


class Found(NamedTuple):
    """The samples of all splits, and which of those are to be read."""

    samples: NamedSet
    split: str
    chosen: list[str]

    def listing(self, request: Request, classes: Sequence[str] | None) -> Listing:
        """`classes` are those of a class file, which is for the objects, or of `--classes`."""
        self.samples.classes = classes
        if request.classes is None:
            tags = {str(tag) for sample in self.samples for tag in sample.tags}
            self.samples.tag_classes = sorted(tags)
        return to_listing(request, *self)


def _folders(request: Request) -> list[str]:
    tops = dict.fromkeys([request.root, *splits.folders_in(request, request.root).values()])
    children = [child for top in tops for child in request.tree.folders(top)]
    inner = (
        one for child in children[:_FEW_FILES] for one in splits.folders_in(request, child).values()
    )
    return list(dict.fromkeys([*tops, *children, *inner]))


def find_documents(request: Request, suffixes: Sequence[str], sign: re.Pattern[str]) -> list[str]:
    def has_sign(path: str) -> bool:
        return bool(sign.search(probing.head(request, path)))

    if request.is_file:
        return [
            p for p in probing.given(request, *suffixes) if has_sign(p) or not request.is_guessed
        ]
    found: list[str] = []
    for folder in _folders(request):
        files = request.tree.files(folder, suffixes)
        if len(files) <= _FEW_FILES or any(map(has_sign, probing.probes(files, 3))):
            found += filter(has_sign, files)
    return found if splits.describes_root(request, found) else []


def read_documents(
    request: Request,
    files: Sequence[str],
    parse: Callable[[File, bytes], Iterable[NamedSample]],
    tool: str,
) -> Found:
    """`parse` gives each sample its image's name as its key."""
    if not files:
        raise DataError(f"{request.input} holds no file of {tool}; check --input")
    request.used.add(*files)
    by_split = _by_split(request, files)
    split, chosen = splits.choose_names(request, by_split)
    found = NamedSet()
    for name, own in by_split.items():
        by_folder: dict[str, list[NamedSample]] = defaultdict(list)
        for file, content in _contents(request, own, limits.DATASET_ANNOTATION_BYTES):
            by_folder[paths.parent(file.path)] += parse(file, content())
        for folder, samples in by_folder.items():
            _find_images(request, samples, folder, name)
        found.by_split[name] = [sample for own in by_folder.values() for sample in own]
    return Found(found, split, chosen)


def _contents(
    request: Request, files: Iterable[str], limit: int
) -> Iterator[tuple[File, Callable[[], bytes]]]:
    listed = map(request.tree.file, files)
    return _storage.ahead((file, documents.read_later(file, limit)) for file in listed)


def _by_split(request: Request, files: Sequence[str]) -> dict[str, list[str]]:
    """By the folders that they lie in, or else by their names."""
    grouped = splits.files_by_folder(request, files)
    if list(grouped) == [""] and len(files) <= _FEW_FILES:
        names = [split_names.split_in(paths.stem(path)) for path in files]
        if all(names):
            pairs = list(zip(names, files, strict=True))
            return {name: [path for own, path in pairs if own == name] for name in names}
    return _with_all_named(grouped)


def _with_all_named(by_split: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """Beside others, a split without a name could never be chosen."""
    return {
        name or ("unassigned" if len(by_split) > 1 else ""): own for name, own in by_split.items()
    }


def _find_images(request: Request, samples: Sequence[NamedSample], beside: str, split: str) -> None:
    tops = [request.images] if request.images else [beside, request.root]
    below = [*([split, f"images/{split}", f"{split}/images"] if split else []), "", "images"]
    folders = list(dict.fromkeys(paths.join(top, name) for top in tops for name in below))
    locate = locator(request, [sample.reference.key for sample in samples], folders, split)
    for reference in (sample.reference for sample in samples):
        reference.image = locate(reference.key)
        reference.key = request.relative(reference.image.path)


def sample_of(
    request: Request,
    file: File,
    name: str,
    drawn: Iterable[shapes.Shape],
    size: tuple[int, int] | None = None,
) -> NamedSample:
    """`drawn` may be lazy. A shape that cannot be read makes the sample a bad one."""
    sample = NamedSample(Reference(name, File(name), annotation=file, stated_size=size))
    try:
        sample.objects = shapes.to_objects(list(drawn), size, "segments" in request.needs)
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        fact = str(error) if isinstance(error, ValueError) else "a value is of the wrong kind"
        fact = f"it lacks {error}" if isinstance(error, KeyError) else fact
        detail = f"{file.path}: a shape of {name} cannot be read ({fact}); correct it"
        sample.fault = BadSample("bad_annotation", detail)
    return sample


def find_label_files(request: Request, holds_labels: Callable[[str, list[str]], bool]) -> list[str]:
    """`holds_labels` judges a folder by the first lines of some of its text files."""
    found: list[str] = []
    for folder in [] if request.is_file else _folders(request):
        files = unused_files.data_files(request.tree.files(folder, (".txt",)))
        lines = (
            probing.first_line(request, p) for p in probing.probes(files) if _is_for_an_image(p)
        )
        if (first_lines := list(filter(None, lines))) and holds_labels(folder, first_lines):
            found += filter(_is_for_an_image, files)
    return found if splits.describes_root(request, found) else []


def _is_for_an_image(path: str) -> bool:
    return not is_class_file(path) and not split_names.is_split(paths.stem(path))


def read_label_files(
    request: Request,
    by_split: Mapping[str, Sequence[str]],
    parse: Callable[[NamedSample, File, bytes], Iterable[shapes.Shape]],
    prefix: str = "",
) -> Found:
    """`parse` may add metadata to the sample. A file's name may start with `prefix`."""
    split, chosen = splits.choose_names(request, by_split)
    images, found = ImagesByStem(request), NamedSet()
    for name, own in by_split.items():
        found.by_split[name] = []
        for file, content in _contents(request, own, limits.SAMPLE_ANNOTATION_BYTES):
            sample = _unlabelled(request, images, file, prefix)
            try:
                drawn = list(parse(sample, file, content()))
                sample.objects = shapes.to_objects(drawn, None, "segments" in request.needs)
            except BadSample as problem:
                sample.fault = problem.with_traceback(None)
            found.by_split[name].append(sample)
    for name in chosen:
        found.by_split[name] += list(images.unlabelled(found, name))
    return Found(found, split, chosen)


def by_folder_name(request: Request, files: Sequence[str]) -> dict[str, list[str]]:
    """Label files by their split, which may be only a word in their folder's name."""
    grouped = defaultdict(list)
    for name, own in splits.files_by_folder(request, files).items():
        for path in own:
            grouped[splits.word_on_path(request, path) or name].append(path)
    return _with_all_named(grouped)


def _unlabelled(request: Request, images: ImagesByStem, file: File, prefix: str) -> NamedSample:
    key = paths.without_suffix(request.relative(file.path))
    try:
        path = images.find(file.path) or images.find(
            file.path, paths.name(file.path).removeprefix(prefix)
        )
    except BadSample as problem:
        return NamedSample(rejected(Reference(key, file, annotation=file), problem))
    if path is None:
        return NamedSample(unpaired(key, file, "image"))
    key = paths.without_suffix(request.relative(path))
    return NamedSample(Reference(key, request.tree.file(path), annotation=file))


def bad_line(file: File, number: int, line: str, form: str) -> BadSample:
    return BadSample("bad_annotation", f"{file.path} line {number}: {line[:60]!r} is not `{form}`")
