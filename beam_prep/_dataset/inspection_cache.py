"""Inspections, kept in the output so that a rerun decodes only the samples that are new to it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b

import msgspec
import numpy as np

from .. import _storage
from .._job.job import Job
from .._model.reference import Inspection
from .._output.folder import INSPECTIONS, remove
from .._output.formats.base import write_file
from .._storage import paths
from ..transforms._sample import Array

_decode = msgspec.msgpack.Decoder(dict[int, Inspection]).decode


@dataclass(frozen=True)
class Known:
    """Which file has each key: 12 bytes a sample, where an inspection takes hundreds."""

    files: Sequence[str] = ()
    keys: Array = field(default_factory=lambda: np.empty(0, np.uint64))
    """Sorted."""
    file_numbers: Array = field(default_factory=lambda: np.empty(0, np.int32))

    def look_up(self, keys: Collection[int]) -> dict[int, Inspection]:
        if not self.files or not len(self.keys):
            return {}
        wanted = np.fromiter(keys, np.uint64)
        places = np.searchsorted(self.keys, wanted).clip(max=len(self.keys) - 1)
        numbers = set(self.file_numbers[places[self.keys[places] == wanted]].tolist())
        found: dict[int, Inspection] = {}
        for path in (self.files[number] for number in numbers):
            found |= _entries(path, _storage.read_if_present(path) or b"")
        return found


def recall(*outputs: str | None) -> Known:
    files = [file for one in outputs if one for file in _storage.walk(f"{one}/{INSPECTIONS}")]
    if not files:
        return Known()
    contents = zip(files, _storage.ahead(map(_storage.read_later, files)), strict=True)
    keys = [np.fromiter(_entries(file.path, read()), np.uint64) for file, read in contents]
    numbers = np.repeat(np.arange(len(files), dtype=np.int32), list(map(len, keys)))
    order = np.argsort(joined := np.concatenate(keys))
    return Known([file.path for file in files], joined[order], numbers[order])


def keep(output: str, inspections: Mapping[int, Inspection]) -> str:
    data = msgspec.msgpack.encode(inspections)
    name = f"{INSPECTIONS}/{len(inspections)}-{_digest(data)}"
    if _storage.read_if_present(f"{output}/{name}") != data:
        write_file(output, name, [data])
    return name


def forget_others(job: Job, kept: Iterable[str]) -> list[None]:
    if job.output and (names := set(kept)):
        files = _storage.walk_own(f"{job.output}/{INSPECTIONS}").files
        remove(job.output, {paths.relative(file.path, job.output) for file in files} - names)
    return []


def _entries(path: str, data: bytes) -> dict[int, Inspection]:
    """A file is named after its content, so a damaged one costs only a miss."""
    return _decode(data) if path.endswith(_digest(data)) else {}


def _digest(data: bytes) -> str:
    return blake2b(data, digest_size=12).hexdigest()


def samples_in_names(folder: str) -> int:
    """For progress: the sum of the counts that its files' names start with."""
    counts = (paths.name(file.path).partition("-")[0] for file in _storage.walk(folder))
    return sum(int(count) for count in counts if count.isdecimal())
