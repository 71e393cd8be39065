"""ICDAR's text detection: a `gt_*.txt` for each image, with a word's corners and text a line."""

import re
from collections.abc import Iterator

from ..._codecs import documents
from ..._errors import DataError
from ..._model.reference import File
from ..._storage import paths
from ..annotation_tools import layouts
from ..common import shapes
from ..common.base import Listing, Request
from ..common.named_labels import NamedSample

SUPPLIES = frozenset({"boxes", "segments", "corners"})
OPTIONS = frozenset({"images", "classes"})

_NUMBER = r"[-+]?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?"
_GAP = r" *[,;\t]"
_FORMS = [
    re.compile(form)
    for form in (
        # 2013's boxes. Then curved text, as far as a word that is a number can be told from it.
        rf'(?P<numbers>(?:{_NUMBER}[\s,]+){{4}})(?P<text>".*")',
        rf"(?P<numbers>(?:{_NUMBER}\s*,\s*{_NUMBER}\s*,\s*){{6,}})(?:####)?(?P<text>.+)",
        rf"(?P<numbers>(?:{_NUMBER}{_GAP} *){{7}}{_NUMBER})(?:{_GAP}(?:####(?=.))?(?P<text>.*))?",
        rf'(?P<numbers>(?:{_NUMBER}\s+){{8}})(?P<text>".*")',
    )
]
_SCRIPT = re.compile(r"(Latin|Arabic|Chinese|Japanese|Korean|Bangla|Hindi|Symbols|Mixed|None),(.*)")
"""The multilingual sets name it before the text."""
_DOTA_FOLDER = re.compile(r"label_?txt|annfiles", re.IGNORECASE)


def _match(line: str) -> re.Match[str] | None:
    return next(filter(None, (form.fullmatch(line) for form in _FORMS)), None)


def _files(request: Request) -> list[str]:
    def holds_labels(folder: str, lines: list[str]) -> bool:
        texts = [match["text"] or "" for match in map(_match, lines) if match]
        if not request.is_guessed or request.tree.files(folder, (".txt",))[0].startswith(
            f"{folder}/gt_"
        ):
            return bool(texts) or any(re.match(r"([^,]*,){8}", line) for line in lines)
        # Tracking sets have only numbers, and DOTA has a class and a difficulty.
        is_dota = _DOTA_FOLDER.match(paths.name(folder)) or all(
            re.search(r",\s*[012]$", t) for t in texts
        )
        has_words = any(re.search(r"[^\d\s.,+-]", text) for text in texts)
        return 2 * len(texts) >= len(lines) and has_words and not is_dota

    return layouts.find_label_files(request, holds_labels)


def fits(request: Request) -> bool:
    return bool(_files(request))


def read(request: Request) -> Listing:
    if not (files := _files(request)):
        raise DataError(f"{request.input} holds no label files in ICDAR's form; check --input")
    found = layouts.read_label_files(
        request, layouts.by_folder_name(request, files), _shapes, "gt_"
    )
    return found.listing(request, request.classes)


def _shapes(_: NamedSample, file: File, data: bytes) -> Iterator[shapes.Shape]:
    for number, line in documents.parse_lines(file, data):
        try:
            if not (match := _match(line)):
                raise ValueError
            numbers = shapes.checked(map(float, re.findall(_NUMBER, match["numbers"])))
        except ValueError:
            raise layouts.bad_line(file, number, line, "x1,y1,x2,y2,x3,y3,x4,y4,text") from None
        form = shapes.rectangle(*numbers) if len(numbers) == 4 else shapes.quadrilateral(numbers)
        text = (match["text"] or "").strip()
        if script := _SCRIPT.fullmatch(text):
            text = script[2]
        if len(text) > 1 and text[0] == text[-1] == '"':
            text = re.sub(r'\\(["\\])', r"\1", text[1:-1])
        shape = shapes.word(form, text)
        shape.attributes |= {"script": script[1]} if script else {}
        yield shape
