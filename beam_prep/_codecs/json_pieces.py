"""Reading a large JSON object piece by piece, so that its text is never in memory as a whole.

The object is cut between the records of its lists, and each piece is made a document of its own:

    {"images": [A, B], "annotations": [C, D]}
    {"images": [A]}    {"images": [B], "annotations": [C]}    {"annotations": [D]}

A cut is only guessed. The parser confirms it, as a piece that is cut anywhere else is not valid.
"""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TypeVar

import msgspec
from msgspec import Raw

from .. import _storage
from .._errors import DataError
from .._model.reference import File
from . import documents, limits

T = TypeVar("T")
Piece = dict[str, Raw]

_PIECE = 4 << 20
_SEARCHED = 1 << 18
"""The bytes at the end of a piece in which a cut is looked for."""
_GUESSES = 128
_BETWEEN_RECORDS = re.compile(rb"\}[ \t\r\n]*,[ \t\r\n]*\{")
_FAULTS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_decode = msgspec.json.Decoder(Piece).decode


def parse_in_pieces(file: File, parse: Callable[[Piece], T]) -> Iterator[T]:
    """`parse` of each piece. A small file is one piece."""
    if not _PIECE < file.size <= limits.DATASET_ANNOTATION_BYTES:
        yield parse(documents.parse_json(file, documents.read_bytes(file), Piece))
        return
    try:
        yield from map(parse, split(_storage.read_pieces(file, _PIECE)))
    except (DataError, *_FAULTS):
        # Only the whole gives the true place of the fault.
        parse(documents.parse_json(file, documents.read_bytes(file), Piece))
        raise


def split(chunks: Iterable[bytes]) -> Iterator[Piece]:
    text, next_try = bytearray(), 0
    for chunk in chunks:
        text += chunk if text else chunk.removeprefix(codecs.BOM_UTF8)
        if len(text) >= next_try:
            if cut := _last_cut(text):
                piece, rest = cut
                text = bytearray(b"{%b:[" % msgspec.json.encode([*piece][-1])) + rest
                yield piece
            next_try = 2 * len(text)  # Or text with no place to cut would take quadratic time.
    yield _decode(text)


def _last_cut(text: bytearray) -> tuple[Piece, bytearray] | None:
    """What lies before the cut, and the text after it."""
    gaps = [gap.span() for gap in _BETWEEN_RECORDS.finditer(text, max(0, len(text) - _SEARCHED))]
    for end, following in reversed(gaps[-_GUESSES:]):
        with suppress(*_FAULTS):
            return _decode(text[: end + 1] + b"]}"), text[following - 1 :]
    return None
