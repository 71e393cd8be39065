"""XML that describes a whole dataset, read one top-level element at a time."""

import codecs
from collections.abc import Iterator
from typing import NoReturn
from xml.etree.ElementTree import Element
from xml.parsers import expat

from .. import _storage
from .._errors import BadSample
from .._model.reference import File
from . import limits

ELEMENT_BYTES = 64 << 20
"""One child of the root. The file as a whole has the limit of a COCO file."""
_PIECE = 1 << 20


def top_elements(file: File) -> Iterator[tuple[int, Element]]:
    """Each child of the root, with the line on which it opens."""
    if file.size > limits.DATASET_ANNOTATION_BYTES:
        fact = f"has {file.size:,} bytes; the limit is {limits.DATASET_ANNOTATION_BYTES:,}"
        raise BadSample("too_large", f"{file.path} {fact}")
    builder, size = _Builder(file), 0
    try:
        for piece in _storage.read_pieces(file, _PIECE):
            text = piece if size else piece.removeprefix(codecs.BOM_UTF8).lstrip()
            size += len(text)
            builder.parser.Parse(text)
            if size - builder.last_end > ELEMENT_BYTES:
                builder.past_limit(f"an element of more than {ELEMENT_BYTES:,} bytes")
            yield from builder.finished
            builder.finished.clear()
        builder.parser.Parse(b"", True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        fact = f"is not well-formed XML in UTF-8 ({error}); export it again"
        raise BadSample("bad_annotation", f"{file.path} {fact}") from None
    yield from builder.finished


class _Builder:
    def __init__(self, file: File) -> None:
        self.finished: list[tuple[int, Element]] = []
        self.last_end = 0
        self._file = file
        self._open: list[Element] = []
        self._line = self._values = 0
        self.parser = parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._text
        parser.StartDoctypeDeclHandler = self._doctype

    def past_limit(self, what: str) -> NoReturn:
        place = f"{self._file.path} line {self.parser.CurrentLineNumber}"
        raise BadSample("too_large", f"{place} passes a limit, with {what}")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        element = Element(tag, attributes)
        if len(self._open) == 1:
            self._line, self._values = self.parser.CurrentLineNumber, 0
        elif self._open:
            self._open[-1].append(element)
        self._open.append(element)
        self._values += 1 + len(attributes)
        if len(self._open) > limits.NESTING:
            self.past_limit(f"more than {limits.NESTING} levels")
        if self._values > limits.DOCUMENT_NODES:
            self.past_limit(f"more than {limits.DOCUMENT_NODES:,} values in one element")

    def _end(self, _: str) -> None:
        element = self._open.pop()
        if len(self._open) == 1:
            self.finished.append((self._line, element))
            self.last_end = self.parser.CurrentByteIndex

    def _text(self, text: str) -> None:
        if len(self._open) > 1 and not len(element := self._open[-1]):
            element.text = (element.text or "") + text

    def _doctype(self, _: str, system: str | None, public: str | None, declares: bool) -> None:
        if declares:
            fact = "declares XML entities, which are never expanded; remove them"
            raise BadSample("bad_annotation", f"{self._file.path} {fact}")
