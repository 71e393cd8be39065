"""Scene-text LMDB: `num-samples`, then `image-%09d` and `label-%09d`, numbered from 1."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain

import lmdb
from msgspec.structs import replace

from ..._errors import DataError, UsageError
from ..._model.reference import File, Reference, Skip
from ..._output.formats.text_lmdb import COUNT, IMAGE, KEY, LABEL
from ..._storage import paths
from ..._storage.archives import databases
from ..common import probing, splits
from ..common.base import Listing, Part, Request
from .pickled_index import read_index

SUPPLIES = frozenset({"text"})
OPTIONS = frozenset({"index"})

_RECORDS_IN_PART = 16384


def _databases(request: Request, folder: str) -> list[str]:
    found = probing.given(request, ".mdb", ".lmdb") or request.tree.files_below(folder, (".mdb",))
    return [path for path in found if paths.name(path) != "lock.mdb"]


def fits(request: Request) -> bool:
    return bool(_databases(request, request.input))


def read(request: Request) -> Listing:
    split, folders = splits.choose(request, splits.folders_in(request, request.input))
    files = [request.tree.file(path) for folder in folders for path in _databases(request, folder)]
    if not files:
        raise DataError(f"{request.input} is not an LMDB: it holds no data.mdb; check --input")
    _take(request, files)
    if request.index is None:
        parts = (_parts(file, partial(_labels, file, _prefix(request, file))) for file in files)
        return Listing(split=split, _parts=chain.from_iterable(parts))
    if len(files) > 1:
        raise UsageError(
            f"--index numbers the records of one LMDB, but {request.input} has several"
        )
    _count(files[0])
    return Listing(split=split, _parts=_index_parts(files[0], request.tree.given(request.index)))


def own_parts(request: Request, files: Sequence[tuple[File, str]]) -> Iterator[Part]:
    """Of databases that we wrote, which hold their samples' keys. Each comes with its prefix."""
    _take(request, [file for file, _ in files])
    for file, prefix in files:
        yield from _parts(file, partial(_with_own_keys, file, prefix, _prefix(request, file)))


def _take(request: Request, files: Sequence[File]) -> None:
    if zipped := [file.path for file in files if file.extent]:
        raise DataError(
            f"{zipped[0]} is an LMDB, which cannot be read inside a zip; "
            "unpack it, and pass the folder"
        )
    request.used.add(*(file.path for file in files))
    if odd := [file.path for file in files if not paths.is_utf8(file.path)]:
        raise DataError(f"the name of the database {odd[0]!a} is not UTF-8; rename it")


def _count(database: File) -> int:
    def has(number: int) -> bool:
        keys = LABEL % number, IMAGE % number
        return any(databases.read_record(database, key) is not None for key in keys)

    stated = databases.read_record(database, COUNT)
    if stated is None or not stated.strip().isdigit() or len(stated) > 18:
        fact = (
            "has no num-samples record" if stated is None else f"has num-samples = {stated[:20]!r}"
        )
        raise DataError(f"{database.path} {fact}; store the number of samples there, as text")
    count = int(stated)
    if has(0) or has(count + 1) or (count and not has(count)):
        wrong = 0 if has(0) else count + has(count + 1)
        raise DataError(
            f"{database.path} has num-samples = {count}, but record {wrong} "
            f"{'exists' if has(wrong) else 'is missing'}; records must run from 1 to num-samples"
        )
    return count


def _prefix(request: Request, database: File) -> str:
    prefix = request.relative(database.path).removesuffix("data.mdb")
    return prefix if prefix.endswith("/") or not prefix else f"{prefix}/"


def _parts(database: File, load: Callable[[range], Iterable[Reference]]) -> Iterator[Part]:
    records = range(1, _count(database) + 1)
    for start in range(0, len(records), _RECORDS_IN_PART):
        yield Part(records[start : start + _RECORDS_IN_PART], load)


def _with_own_keys(
    database: File, prefix: str, own_prefix: str, records: Iterable[int]
) -> Iterator[Reference]:
    """A record that someone has added keeps its number."""
    for reference in _labels(database, own_prefix, records):
        if key := databases.read_record(database, KEY % reference.record):
            reference.key = prefix + key.decode(errors="replace")
        yield reference


def _index_parts(database: File, index: File) -> Iterator[Part]:
    entries = read_index(index)
    for start in range(0, len(entries), _RECORDS_IN_PART):
        yield Part(entries[start : start + _RECORDS_IN_PART], partial(_entries, database, start))


def _entries(database: File, start: int, records: Iterable[int]) -> Iterator[Reference]:
    # An index repeats records, so the key also says which entry this is.
    for entry, reference in enumerate(_labels(database, "", records), start):
        yield replace(reference, key=f"{reference.key}#{entry}")


def _labels(database: File, prefix: str, records: Iterable[int]) -> Iterator[Reference]:
    try:
        with databases.environment(database).begin() as transaction:
            labels = [(record, transaction.get(LABEL % record)) for record in records]
    except lmdb.Error as error:
        raise databases.unreadable(database, error) from None
    for record, label in labels:
        reference = Reference(f"{prefix}{record:09d}", database, record=record)
        if label is None:
            detail = f"{database.path} has no record label-{record:09d}"
            reference.skip = Skip("missing_record", detail)
        else:
            try:
                reference.text = label.decode()
            except UnicodeDecodeError:
                detail = f"{database.path}: label-{record:09d} is not UTF-8"
                reference.skip = Skip("bad_annotation", detail)
        yield reference
