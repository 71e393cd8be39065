"""CNN-CTC's training index: a pickled list of record numbers, read without running any code."""

import io
import pickle
from array import array
from collections.abc import Sequence
from typing import NoReturn

from .. import _documents
from .._errors import DataError
from .._reference import File


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        # Everything that a pickle can call comes through here.
        raise pickle.UnpicklingError(f"it asks for {module}.{name}")


def read_index(file: File) -> Sequence[int]:
    data = _documents.read_bytes(file)
    try:
        entries = _PlainUnpickler(io.BytesIO(data)).load()
        if not isinstance(entries, list | tuple) or not set(map(type, entries)) <= {int}:
            raise pickle.UnpicklingError("it holds something else")
        return array("q", entries)
    except Exception as error:
        raise DataError(
            f"{file.path} is not a pickled list of plain integers ({error}); "
            "write it with pickle.dump([int(n) for n in index], file)"
        ) from None
