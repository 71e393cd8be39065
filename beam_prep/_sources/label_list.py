"""Label lists such as gt.txt: a path, then a tab or spaces, then the text."""

import re
from collections.abc import Iterator

from .._codecs import documents
from .._errors import DataError
from .._model.reference import Reference
from .._storage import paths
from .base import Listing, Request, unpaired
from .list_lines import IMAGE_SUFFIX, split_path

SUPPLIES = frozenset({"text"})

_LINE = re.compile(rf'{IMAGE_SUFFIX}(?:[ \t]|, ?")')
_ICDAR_LINE = re.compile(rf'([^\t]+?{IMAGE_SUFFIX}), ?"(.*)"')


def _lists(request: Request) -> list[str]:
    return request.given(".txt", ".tsv") or [
        path for path in request.candidates(".txt", ".tsv") if _LINE.search(request.head(path))
    ]


def fits(request: Request) -> bool:
    # Any list of pictures looks like this, so only a need for text makes it one.
    return "text" in request.needs and bool(_lists(request))


def read(request: Request) -> Listing:
    if not (lists := _lists(request)):
        raise DataError(f"{request.input} holds no label list; check --input")
    split, chosen = request.choose(request.by_split(lists))
    return Listing((r for path in chosen for r in _references(request, path)), split=split)


def _references(request: Request, path: str) -> Iterator[Reference]:
    lines = [_path_and_text(line) for _, line in documents.read_lines(request.tree.file(path))]
    beside = paths.parent(path)
    folders = [request.images] if request.images else [beside, request.root, f"{beside}/images"]
    locate = request.tree.locator([name for name, _ in lines], folders)
    for name, text in lines:
        image = locate(name)
        key = request.relative(image.path)
        if image.exists and not text and "text" in request.needs:
            yield unpaired(key, image, "text")
        else:
            yield Reference(key, image, text=text)


def _path_and_text(line: str) -> tuple[str, str]:
    if quoted := _ICDAR_LINE.fullmatch(line):
        return quoted[1], re.sub(r'\\(["\\])', r"\1", quoted[2])
    return split_path(line)
