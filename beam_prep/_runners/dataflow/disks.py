"""How much of a job's input a worker copies or unpacks to its disk, and keeps there.

Samples are spread over all workers, so each may come to hold all of it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from ... import _storage
from ..._errors import DataError
from ..._job.job import Job, locations_of
from ..._model.reference import File
from ..._storage.archives import members, zips
from ..._storage.cloud import bucket

_CONTAINER = re.compile(r"(?i).*\.(mdb|zip|parquet|gz|tgz|tar|tfrecords?|record)(-\d+-of-\d+)?")
_GROWTH = 2
"""When unpacked. JPEG and PNG hardly grow, so this leaves room for BMP, TIFF and nested files."""


def kept_bytes(job: Job) -> int:
    kinds = defaultdict[tuple[str, str], list[File]](list)
    for path in locations_of(job).values():
        for kind, file in _containers(path):
            kinds[path, kind].append(file)
    sizes: dict[str, int] = {}  # By path, as --input and --images may lead to the same file.
    for (_, kind), files in kinds.items():
        factor = _factor(kind, files[0])  # A dataset's shards are written alike.
        sizes |= {file.path: file.size * factor for file in files}
    return sum(sizes.values())


def _containers(path: str) -> Iterator[tuple[str, File]]:
    file = zips.holding(path) or _storage.stat(path)
    for files in [[file]] if file.exists else _pages(path):
        found = [
            (name[1].lower(), one) for one in files if (name := _CONTAINER.fullmatch(one.path))
        ]
        if files and not found:
            return  # Millions of loose images are not worth listing twice.
        yield from found


def _pages(folder: str) -> Iterator[list[File]]:
    with _storage.failing_to("list", folder):
        if isinstance(store := _storage.store_of(folder), bucket.Buckets):
            root = "/".join(folder.split("/")[:3])
            for page in store.pages(folder):
                listed = zip(page.keys, page.sizes, strict=True)
                yield [File(f"{root}/{key}", size) for key, size in listed]


def _factor(kind: str, file: File) -> int:
    """How many times its size a container takes. 0 if it is read where it is."""
    if kind == "mdb":
        return 1
    if kind == "parquet":
        return _GROWTH if _is_compressed_table(file) else 0
    is_packed = kind in ("zip", "gz", "tgz") or members.gunzipped(file) is not file
    return _GROWTH if is_packed else 0


def _is_compressed_table(file: File) -> bool:
    """Whether its largest column is, which is that of the images."""
    from ..._storage.archives import parquet  # It imports pyarrow, which few jobs need.

    try:
        with parquet.reading(file):
            group = parquet.open_table(file).metadata.row_group(0)
    except DataError:
        return True  # The job names it, if it is one that the job reads.
    columns = map(group.column, range(group.num_columns))
    return bool(
        max(columns, key=lambda one: one.total_compressed_size).compression != "UNCOMPRESSED"
    )
