"""Label lists such as gt.txt: a path, then a tab or spaces, then the text."""

import re
from collections.abc import Callable, Iterator

from ..._codecs import documents
from ..._errors import DataError
from ..._model.reference import File, Reference
from ..._storage import paths
from ..common import probing, splits
from ..common.base import Listing, Request, unpaired
from ..common.list_lines import IMAGE_SUFFIX, list_locator, split_path, use_other_lists
from ..common.probing import probes

SUPPLIES = frozenset({"text"})
OPTIONS = frozenset({"images"})

LINE = re.compile(rf'{IMAGE_SUFFIX}(?:[ \t]+\S|, ?")')
_ICDAR_LINE = re.compile(rf'([^\t]+?{IMAGE_SUFFIX}), ?"(.*)"')

_Line = tuple[str, str]
"""An image's name, and its text."""


def _lists(request: Request) -> list[str]:
    return probing.given(request, ".txt", ".tsv") or [
        path
        for path in probing.candidates(request, ".txt", ".tsv")
        if LINE.search(probing.head(request, path))
    ]


def fits(request: Request) -> bool:
    # Any list of images looks like this, so only a need for text makes it one.
    lists = _lists(request) if "text" in request.needs else []
    if "text" not in request.required:  # PaddleOCR's lists for detection are not texts.
        lists = [path for path in lists if "\t[{" not in probing.head(request, path)]
    return bool(lists)


def read(request: Request) -> Listing:
    if not (lists := _lists(request)):
        raise DataError(f"{request.input} holds no label list; check --input")
    split, chosen = splits.choose(request, splits.files_by_name(request, lists))
    lines = {path: _lines(request, path) for path in chosen}
    locators = {p: list_locator(request, p, [name for name, _ in lines[p]]) for p in chosen}

    def references() -> Iterator[Reference]:
        for path in chosen:
            yield from _references(request, locators[path], lines.pop(path))
        use_other_lists(request, [path for path in lists if path not in chosen])

    return Listing(references(), split=split)


def _lines(request: Request, path: str) -> list[_Line]:
    lines = [_path_and_text(line) for _, line in documents.read_lines(request.tree.file(path))]
    if "text" not in request.needs or not lines:
        return lines
    if all(text.isdecimal() and len(text) < 10 for _, text in lines):
        return _from_lexicon(request, path, lines)
    if request.is_guessed and all(text.startswith("[{") for _, text in probes(lines)):
        raise DataError(
            f"{path} gives each image a JSON list, as for text detection, and not one text; "
            "pass --source label-list if those are the texts"
        )
    return lines


def _from_lexicon(request: Request, path: str, lines: list[_Line]) -> list[_Line]:
    """MJSynth's lists hold line numbers in lexicon.txt, and its names the word: `7_river_2.jpg`."""
    tree, some = request.tree, probes(lines)
    places = (f"{folder}/lexicon.txt" for folder in (paths.parent(path), request.root))
    lexicon = next(filter(None, map(tree.spelt, places)), None)
    is_named_so = all(re.search(rf"_[^\W\d_].*_{text}\.\w+$", name) for name, text in some)
    if lexicon and (is_named_so or request.is_guessed):
        words = {number - 1: word for number, word in documents.read_lines(tree.file(lexicon))}
        if is_named_so or not all(text in words.values() for _, text in some):
            if lost := next((text for _, text in lines if int(text) not in words), None):
                raise DataError(f"{path} refers to word {lost}, which {lexicon} lacks; add it")
            if not is_named_so:
                request.warn(
                    f"the numbers in {request.relative(path)} are taken for lines of lexicon.txt, "
                    "counted from 0; pass --source label-list if they are the texts"
                )
            request.used.add(lexicon)
            return [(name, words[int(text)]) for name, text in lines]
    if is_named_so and request.is_guessed:
        raise DataError(
            f"the texts in {path} seem to be line numbers in a lexicon.txt, which is missing; put "
            "it beside the list, or pass --source label-list if the numbers are the texts"
        )
    numbers = [int(text) for _, text in lines]
    if (
        len(lines) > 1
        and numbers[0] < 2
        and numbers == [*range(numbers[0], numbers[0] + len(lines))]
    ):
        request.warn(f"the texts in {request.relative(path)} only count its lines")
    return lines


def _references(
    request: Request, locate: Callable[[str], File], lines: list[_Line]
) -> Iterator[Reference]:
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
