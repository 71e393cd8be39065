"""CNN-CTC's training index: a pickled list of record numbers, read without running any code."""

import io
import pickle
import re
from array import array
from collections.abc import Sequence
from typing import NoReturn

from ..._codecs import documents
from ..._errors import DataError
from ..._model.reference import File

# The opcodes that a list of integers takes, in any protocol. Of the others, even one that runs no
# code can make the unpickler fill gigabytes.
_INTEGER = rb"K.|M..|J....|\x8a(?:\x05.{5}|\x06.{6}|\x07.{7}|\x08.{8})|[IL]-?\d{1,19}L?\n"
_STRUCTURE = rb"[]()aelt\x85-\x87\x94]|\x80.|\x95.{8}|q.|p\d\n"
_ONLY_INTEGERS = re.compile(rb"(?:%b|%b)*+\." % (_INTEGER, _STRUCTURE), re.DOTALL)


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        # Everything that a pickle can call comes through here.
        raise pickle.UnpicklingError(f"it asks for {module}.{name}")


def read_index(file: File) -> Sequence[int]:
    data = documents.read_bytes(file)
    try:
        if not _ONLY_INTEGERS.match(data):
            raise pickle.UnpicklingError("it holds something else, or is cut off")
        entries = _PlainUnpickler(io.BytesIO(data)).load()
        if not isinstance(entries, list | tuple) or not set(map(type, entries)) <= {int}:
            raise pickle.UnpicklingError("it holds something else")
        return array("q", entries)
    except Exception as error:
        raise DataError(
            f"{file.path} is not a pickled list of plain integers ({error}); "
            "write it with pickle.dump([int(n) for n in index], file)"
        ) from None
