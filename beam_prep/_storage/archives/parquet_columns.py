"""Where the values of a Parquet file's binary columns lie. Importing this imports pyarrow."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from ..._errors import DataError
from ..._model.reference import File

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


def table_of(file: File, stream: IO[bytes]) -> Any:
    with reading(file):
        return pq.ParquetFile(stream, pre_buffer=False, page_checksum_verification=True)


def places(
    file: File, table: Any, row_group: int, column: str, read: Callable[[int, int], bytes]
) -> tuple[bool, list[tuple[int, int, int] | None]]:
    """Whether the values lie in the file as they are, and each one's row, offset and length.

    If they do not, the offsets are those in the values joined end to end. A null has none.
    """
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
        start = chunk.dictionary_page_offset or chunk.data_page_offset
        stored = read(start, min(chunk.total_compressed_size, file.size))
    else:
        start, stored = 0, b""
    first = sum(table.metadata.row_group(number).num_rows for number in range(row_group))
    found: list[tuple[int, int, int] | None] = []
    end = 0
    for row, value in enumerate(values(file, table, row_group, column), first):
        if value is None:
            found.append(None)
            continue
        offset = _place(value, stored, end) if is_in_place else end
        found.append((row, start + offset, len(value)))
        end = max(end, offset + len(value))
    if len(found) != group.num_rows:
        raise ValueError(f"{column} has {len(found):,} values for {group.num_rows:,} rows")
    return is_in_place, found


def _place(value: bytes, stored: bytes, end: int) -> int:
    """Any place that holds these bytes will do, so the page headers need no parsing."""
    if stored.startswith(value, end + _LENGTH_PREFIX):
        return end + _LENGTH_PREFIX
    later = stored.find(value, end)
    return later if later >= 0 else stored.index(value)  # A dictionary holds a repeat only once.


def values(file: File, table: Any, row_group: int, column: str) -> Iterator[bytes | None]:
    with reading(file):
        for rows in table.iter_batches(_ROWS_AT_ONCE, [row_group], [column], use_threads=False):
            array = rows.column(0)
            while pa.types.is_struct(array.type):
                [array] = array.flatten()
            yield from array.to_pylist()
