"""The binary cells of a Parquet file as files, so that a picture is read without its row group.

Importing this module imports pyarrow.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from msgspec.structs import replace

from ..._errors import DataError
from ..._model.reference import Extent, File
from .members import decoded, member, opened, read_range

COLUMN_BYTES = 4 << 30
"""One column of one row group."""
_ROWS_AT_ONCE = 64
_LENGTH_PREFIX = 4


@contextmanager
def reading(file: File) -> Iterator[None]:
    """Report what pyarrow finds wrong with `file` as a fault of the input."""
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, IndexError) as error:
        fact = str(error).strip().partition("\n")[0]
        raise DataError(
            f"{file.path} is not a whole Parquet file ({fact}); copy or download it again"
        ) from None


def open_table(file: File) -> Any:
    """A `pyarrow.parquet.ParquetFile`. Use it within `reading(file)`."""
    with reading(file):
        return pq.ParquetFile(opened(file), pre_buffer=False, page_checksum_verification=True)


def features(table: Any) -> dict[str, Any]:
    """Hugging Face's types for the columns, if the file has them."""
    try:
        found = json.loads(table.schema_arrow.metadata[b"huggingface"])["info"]["features"]
    except (TypeError, KeyError, ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


def column_kinds(table: Any) -> dict[str, str]:
    """Each column as a `file` (a struct with bytes), `binary`, `nested` or `plain`."""

    def is_binary(type: Any) -> bool:
        return bool(pa.types.is_binary(type) or pa.types.is_large_binary(type))

    def kind(type: Any) -> str:
        if pa.types.is_struct(type) and any(f.name == "bytes" and is_binary(f.type) for f in type):
            return "file"
        return "binary" if is_binary(type) else "nested" if pa.types.is_nested(type) else "plain"

    return {field.name: kind(field.type) for field in table.schema_arrow}


def cell(file: File, row_group: int, row: int, column: str, path: str) -> File:
    """A cell by its row, which costs nothing to name and the whole row group to read."""
    return File(
        path, 0, file.modified, Extent(file.path, row_group, row, f"row:{column}", outer=file)
    )


def located(named: File) -> File | None:
    """A `cell` by its bytes; None if it is null."""
    if (extent := named.extent) is None or extent.outer is None:
        raise ValueError(f"{named.path} is not a cell")
    column = extent.encoding.removeprefix("row:")
    found = cells(extent.outer, extent.offset, column)[extent.length]
    return found and replace(found, path=named.path)


@lru_cache(maxsize=8)
def cells(file: File, row_group: int, column: str) -> list[File | None]:
    """A file for each row of a binary column, such as `image.bytes`; None where it is null.

    An uncompressed column holds its values as they are, and they are read in place. Those of any
    other are read from an unpacked copy.
    """
    with reading(file):
        return _cells(file, open_table(file), row_group, column)


def _cells(file: File, table: Any, row_group: int, column: str) -> list[File | None]:
    group = table.metadata.row_group(row_group)
    paths = [table.schema.column(number).path for number in range(len(table.schema))]
    chunk = group.column(paths.index(column))
    if chunk.total_uncompressed_size > COLUMN_BYTES:
        raise DataError(
            f"{file.path}: {column} takes {chunk.total_uncompressed_size:,} bytes in one row "
            f"group, and the limit is {COLUMN_BYTES:,}; write it with smaller row groups"
        )
    is_in_place = chunk.compression == "UNCOMPRESSED" and "DELTA_BYTE_ARRAY" not in chunk.encodings
    if is_in_place:
        container, start = file, chunk.dictionary_page_offset or chunk.data_page_offset
        stored = read_range(file, start, min(chunk.total_compressed_size, file.size))
    else:
        container, start, stored = decoded(file, row_group, f"parquet:{column}"), 0, b""
    first = sum(table.metadata.row_group(number).num_rows for number in range(row_group))
    found: list[File | None] = []
    end = 0
    for row, value in enumerate(_column(file, table, row_group, column), first):
        if value is None:
            found.append(None)
            continue
        offset = _place(value, stored, end) if is_in_place else end
        found.append(member(container, f"{column}/{row}", start + offset, len(value)))
        end = max(end, offset + len(value))
    if len(found) != group.num_rows:
        raise ValueError(f"{column} has {len(found):,} values for {group.num_rows:,} rows")
    return found


def _place(value: bytes, stored: bytes, end: int) -> int:
    """Any place that holds these bytes will do, so the page headers need no parsing."""
    if stored.startswith(value, end + _LENGTH_PREFIX):
        return end + _LENGTH_PREFIX
    later = stored.find(value, end)
    return later if later >= 0 else stored.index(value)  # A dictionary holds a repeat only once.


def values(file: File, row_group: int, column: str) -> Iterator[bytes]:
    return (value for value in _column(file, open_table(file), row_group, column) if value)


def _column(file: File, table: Any, row_group: int, column: str) -> Iterator[bytes | None]:
    with reading(file):
        for rows in table.iter_batches(_ROWS_AT_ONCE, [row_group], [column], use_threads=False):
            array = rows.column(0)
            while pa.types.is_struct(array.type):
                [array] = array.flatten()
            yield from array.to_pylist()
