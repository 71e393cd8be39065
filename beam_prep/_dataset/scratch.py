"""A folder in which workers leave results, for the command that ran them to put together."""

from collections.abc import Iterator

import msgspec

from .. import _storage
from .._errors import RunError
from .._output.formats.base import write_file
from .inspection_cache import samples_in_names

_MARK = "started"


class Scratch:
    def __init__(self, folder: str) -> None:
        self._folder = folder

    def start(self) -> None:
        write_file(self._folder, _MARK, [b"beam-prep"])

    def check_shared(self) -> None:
        """Otherwise a worker's results would be lost without a word."""
        if not _storage.stat(f"{self._folder}/{_MARK}").exists:
            raise RunError(
                f"a worker cannot see {self._folder}; give --temp_location a bucket or a folder "
                "that this machine and all workers share"
            )

    def note_progress(self, number: int, samples: int) -> None:
        """`number` tells this run of samples from the others, also when it is tried again."""
        self.write(f"done/{samples}-{number}", None)

    def progress(self) -> int:
        """How many samples are done so far."""
        return samples_in_names(f"{self._folder}/done")

    def write(self, name: str, value: object) -> None:
        write_file(self._folder, name, [msgspec.msgpack.encode(value)])

    def read_all(self, part: str) -> Iterator[bytes]:
        """In the order of their names."""
        files = sorted(_storage.walk(f"{self._folder}/{part}"), key=lambda file: file.path)
        return (read() for read in _storage.ahead(map(_storage.read_later, files)))

    def clear(self) -> None:
        _storage.delete(file.path for file in _storage.walk(self._folder))
