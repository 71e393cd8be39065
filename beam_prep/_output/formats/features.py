"""How fields map to the features of a `tf.train.Example`, for a whole batch or for one sample."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ...transforms._arrangements.base import Columns, Field
from .columns import TEXT_TYPES, Flat, flatten, restore
from .example import Feature, bytes_feature, float_feature, int_feature

Features = dict[str, Feature]
Parsed = Mapping[str, Any]


def batch_features(keys: list[str], columns: Columns, fields: Mapping[str, Field]) -> Features:
    features = {"key": bytes_feature(key.encode() for key in keys)}
    for name, field in fields.items():
        flat = flatten(columns[name], field)
        features[name] = bytes_feature(flat.values)
        features[f"{name}/shape"] = int_feature(flat.shapes)
        if field.nesting:
            features[f"{name}/lengths"] = int_feature(flat.lengths)
    return features


def batch_columns(record: Parsed, fields: Mapping[str, Field]) -> tuple[list[str], Columns]:
    columns = {}
    for name, field in fields.items():
        shapes = record[f"{name}/shape"].tolist()
        lengths = record[f"{name}/lengths"].tolist() if field.nesting else []
        columns[name] = restore(Flat(record[name], shapes, lengths), field)
    return [str(key, "utf-8") for key in record["key"]], columns


def sample_features(
    keys: list[str], columns: Columns, fields: Mapping[str, Field]
) -> Iterator[Features]:
    for slot, key in enumerate(keys):
        features = {name: _typed(columns[name][slot], field) for name, field in fields.items()}
        yield features | {"key": bytes_feature([key.encode()])}


def _typed(value: Any, field: Field) -> Feature:
    if field.dtype in TEXT_TYPES:
        values = value if field.nesting > 1 else [value]
        return bytes_feature(one.encode() if field.dtype == "str" else one for one in values)
    if field.dtype == "float32":
        return float_feature(value)
    return int_feature(value.tolist() if field.nesting else [int(value)])


def sample_columns(
    records: Sequence[Parsed], fields: Mapping[str, Field]
) -> tuple[list[str], Columns]:
    columns: Columns = {}
    for name, field in fields.items():
        rows = [record[name] for record in records]
        if field.dtype in TEXT_TYPES:
            rows = [
                [str(v, "utf-8") if field.dtype == "str" else bytes(v) for v in row] for row in rows
            ]
            columns[name] = rows if field.nesting > 1 else [row[0] for row in rows]
        else:
            columns[name] = rows if field.nesting else np.concatenate(rows)
    return [str(record["key"][0], "utf-8") for record in records], columns
