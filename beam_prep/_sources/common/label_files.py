"""Label files, one for each picture, that must all be parsed before a dataset can be listed.

Most sources leave such files to `Listing.complete`. That will not do where the class list depends
on them. Such a source has `label_files(request)`, and a job parses those on all workers first.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Generic, NamedTuple, TypeVar

from ... import _storage
from ..._codecs import documents
from ..._errors import BadSample
from ..._model.reference import File

T = TypeVar("T")


class LabelFiles(NamedTuple, Generic[T]):
    paths: list[str]
    parse: Callable[[File, bytes], T]
    """It must be importable by name, and may raise `BadSample`."""

    def records(
        self, file_at: Callable[[str], File], parsed: Mapping[str, Any]
    ) -> dict[str, T | BadSample]:
        """By path. What is not `parsed` yet is read here."""
        rest = parse_files(self.parse, (file_at(one) for one in self.paths if one not in parsed))
        return {path: parsed[path] for path in self.paths if path in parsed} | rest


def parse_files(
    parse: Callable[[File, bytes], T], files: Iterable[File]
) -> dict[str, T | BadSample]:
    records: dict[str, T | BadSample] = {}
    for file, content in _storage.ahead((file, documents.read_later(file)) for file in files):
        try:
            records[file.path] = parse(file, content())
        except BadSample as problem:
            records[file.path] = problem.with_traceback(None)
    return records
