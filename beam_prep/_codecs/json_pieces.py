"""Reading a large JSON object piece by piece, so that its text is never in memory as a whole.

The object is cut between the records of its lists, and each piece is made a document of its own:

    {"images": [A, B], "annotations": [C, D]}
    {"images": [A]}    {"images": [B], "annotations": [C]}    {"annotations": [D]}

So an ordinary parser reads the pieces, and they are all valid only if the whole is.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np

from .. import _storage
from .._errors import DataError
from .._model.reference import File
from . import documents, limits

T = TypeVar("T")

_PIECE = 4 << 20
_NEXT_RECORD = re.compile(rb"[ \t\r\n]*,[ \t\r\n]*\{")
_IN_A_LIST = 2  # The depth between records: in the document's braces, and a list's brackets.


def parse_in_pieces(file: File, parse: Callable[[bytes], T]) -> Iterator[T]:
    """`parse` of each piece. A small file is one piece."""
    if not _PIECE < file.size <= limits.DATASET_ANNOTATION_BYTES:
        yield parse(documents.read_bytes(file))
        return
    try:
        yield from map(parse, split(_storage.read_pieces(file, _PIECE)))
    except DataError:
        parse(documents.read_bytes(file))  # Only the whole gives the true place of the fault.
        raise


def split(chunks: Iterable[bytes]) -> Iterator[bytes]:
    text, next_try = bytearray(), 0
    for chunk in chunks:
        text += chunk
        if len(text) < next_try:
            continue
        if cut := _last_cut(text):
            end, name, start = cut
            yield bytes(text[:end]) + b"]}"
            text[:start] = b"{" + name + b":["
        next_try = 2 * len(text)  # Or text with no place to cut would take quadratic time.
    yield bytes(text)


def _last_cut(text: bytearray) -> tuple[int, bytearray, int] | None:
    """Where a record ends, the quoted name of its list, and where the next record starts."""
    unescaped = text.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b"\\" in text else text
    codes = np.frombuffer(unescaped, np.uint8)
    as_braces = codes | (ord("{") - ord("["))
    places = np.flatnonzero((codes == ord('"')) | (as_braces == ord("{")) | (as_braces == ord("}")))
    is_quote = codes[places] == ord('"')
    is_in_string = np.logical_xor.accumulate(is_quote)
    quotes, brackets = places[is_quote], places[~(is_quote | is_in_string)]
    if not len(brackets) or text[brackets[0]] != ord("{"):
        return None
    opens = as_braces[brackets] == ord("{")
    is_in_list = np.cumsum(np.where(opens, 1, -1)) == _IN_A_LIST
    list_starts = brackets[is_in_list & opens]
    # The last record may have no other after it yet.
    for end in reversed((brackets[is_in_list & ~opens][-2:] + 1).tolist()):
        if (following := _NEXT_RECORD.match(text, end)) and len(list_starts):
            list_start = list_starts[np.searchsorted(list_starts, end) - 1]
            if len(name := quotes[quotes < list_start][-2:]) == 2:
                return end, text[name[0] : name[1] + 1], following.end() - 1
    return None
