"""The steps that find the links between related images, for `check` and for the edits."""

import uuid
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from .. import _storage
from .._duplicates.fingerprints import FINGERPRINT
from .._duplicates.links import Prints, cells_of, link_cell
from .._duplicates.names import NAME, name_of
from .._job.job import Job, output_of
from .._model.reference import Dataset, File, Reference
from .._output.formats.base import staging_folder
from .._samples.tiles import picture_of
from .._storage.staged import staged
from .executor import Executor, Values

_CHUNKS_AT_ONCE = 200
_MOST_SHUFFLED_BYTES = 1 << 20
"""Of one batch. A local runner holds all that is shuffled, so more goes by way of a file."""


def link(run: Executor, job: Job, prints: Values) -> Values:
    """From `Prints` to blobs for `links_from`."""
    batches = run.batch("Buffer", prints, _CHUNKS_AT_ONCE)
    step = _spool_by_cell if run.writes and job.output else _by_cell
    return run.map("Link", _link_cell, run.group("ByCell", step, batches))


def prints_of(dataset: Dataset, references: Sequence[Reference], fingerprints: bytes) -> Prints:
    """`fingerprints` are those of `references`, end to end. They get those samples' indexes."""
    records = np.frombuffer(fingerprints, FINGERPRINT).copy()
    records["number"] = [one.index for one in references]
    basis_samples = dataset.origins[0].basis_samples
    names = [
        name_of(
            one.key,
            one.image.path,
            dataset.listed_as(one).split,
            may_be_frame=not basis_samples and picture_of(one.key) is None,
        )
        for one in references
    ]
    total = basis_samples or sum(origin.samples for origin in dataset.origins)
    return Prints(records, np.array(names, NAME), total)


def _cells(batch: list[Prints]) -> Iterator[tuple[int, bytes]]:
    fingerprints, names, totals = zip(*batch, strict=True)
    whole = Prints(np.concatenate(fingerprints), np.concatenate(names), totals[0])
    return ((cell, records.tobytes()) for cell, records in cells_of(whole))


def _by_cell(_: Job, batch: list[Prints]) -> Iterator[tuple[int, File]]:
    return ((cell, File.holding(data, "fingerprints")) for cell, data in _cells(batch))


def _spool_by_cell(job: Job, batch: list[Prints]) -> Iterator[tuple[int, File]]:
    if sum(one.fingerprints.nbytes for one in batch) <= _MOST_SHUFFLED_BYTES:
        yield from _by_cell(job, batch)
        return
    cells, folder, offset = dict(_cells(batch)), staging_folder(output_of(job)), 0
    file = staged(f"{folder}/{uuid.uuid4().hex}.fingerprints", folder, cells.values())
    file.commit()
    for cell, data in cells.items():
        yield cell, _storage.member(File(file.path, file.size), str(cell), offset, len(data))
        offset += len(data)


def _link_cell(_: Job, group: tuple[int, Iterable[File]]) -> Iterator[bytes]:
    cell, files = group
    records = b"".join(read() for read in _storage.ahead(map(_storage.read_later, files)))
    yield link_cell(cell, records).tobytes()
