"""The binary cells of a Parquet file as files, so that an image is read without its row group.

Importing this module imports pyarrow.
"""

import json
from typing import Any

import pyarrow as pa

from ..._model.reference import Extent, File
from .members import cells, located, opened
from .parquet_columns import reading, table_of

__all__ = ["cell", "cells", "column_kinds", "features", "located", "open_table", "reading"]


def open_table(file: File) -> Any:
    """A `pyarrow.parquet.ParquetFile`. Use it within `reading(file)`."""
    return table_of(file, opened(file))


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
