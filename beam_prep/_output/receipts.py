"""Receipts: the proof, left after a shard's files, that the shard is finished."""

from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor

import msgspec
from msgspec import Struct

from .. import _storage
from .._errors import RunError
from .._model.reference import Finding
from .._storage.staged import crc32c
from .._storage.tree import OWN_FOLDER
from .formats.base import FileEntry, write_file
from .integrity import file_faults

RECEIPTS = f"{OWN_FOLDER}/receipts"
_READERS = 16


class Receipt(Struct):
    fingerprint: str
    """Of everything that decided the shard's bytes."""
    files: list[FileEntry]
    written: int
    padded: int
    shapes: dict[str, list[int | None]]
    findings: list[Finding]


def receipt_name(shard: int) -> str:
    return f"{RECEIPTS}/{shard:05d}.json"


def leave_receipt(output: str, shard: int, receipt: Receipt) -> int:
    """Returns the receipt's checksum."""
    return write_file(output, receipt_name(shard), [msgspec.json.encode(receipt)]).crc32c


def reusable_receipt(output: str, shard: int, fingerprint: str) -> int | None:
    """The checksum of the shard's receipt, if the shard was made from the same and is whole."""
    data = _storage.read_if_present(f"{output}/{receipt_name(shard)}") or b""
    receipt = _parsed(data)
    if receipt is None or receipt.fingerprint != fingerprint:
        return None
    return None if any(file_faults(output, receipt.files)) else crc32c(data)


def receipted_files(output: str, receipts: Iterable[str]) -> set[FileEntry]:
    found = (_parsed(_storage.read(f"{output}/{name}")) for name in receipts)
    return {file for receipt in found if receipt for file in receipt.files}


def _parsed(data: bytes) -> Receipt | None:
    try:
        return msgspec.json.decode(data, type=Receipt)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


def load_receipts(output: str, checksums: Mapping[int, int]) -> Iterator[Receipt]:
    """The very receipts that this run made or chose to keep, several at a time from a bucket."""
    with ThreadPoolExecutor(_READERS) as pool:
        started = (pool.submit(_load_receipt, output, *shard) for shard in checksums.items())
        yield from (receipt.result() for receipt in _storage.ahead(started))


def _load_receipt(output: str, shard: int, checksum: int) -> Receipt:
    data = _storage.read_if_present(f"{output}/{receipt_name(shard)}")
    if data is None or crc32c(data) != checksum:
        raise RunError(
            f"another run changed shard {shard} of {output} meanwhile; let it end, then run again"
        )
    return msgspec.json.decode(data, type=Receipt)


def merge_shapes(
    seen: dict[str, list[int | None]], new: dict[str, list[int | None]]
) -> dict[str, list[int | None]]:
    """A side that differs becomes None."""
    return {
        name: [a if a == b else None for a, b in zip(shape, seen.get(name, shape), strict=True)]
        for name, shape in new.items()
    }
