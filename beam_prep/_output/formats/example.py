"""The wire form of `tf.train.Example`.

Protobuf's own classes would copy every tensor twice on the way out and twice on the way in. The
message is three nested levels of length-prefixed fields, so it is laid around the arrays instead.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from ..._storage.staged import Buffer
from .base import Damaged, byte_count
from .framing import SMALL_PART

Feature = list[Buffer]
_BYTES, _FLOATS, _INTS = 1, 2, 3
_VARINT, _DELIMITED, _FIXED32 = 0, 2, 5


@lru_cache(maxsize=4096)
def _varint(number: int) -> bytes:
    number &= 2**64 - 1
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes((*encoded, number))


@lru_cache(maxsize=4096)
def _header(number: int, size: int) -> bytes:
    return _varint(number << 3 | _DELIMITED) + _varint(size)


def _field(number: int, parts: list[Buffer]) -> list[Buffer]:
    size = byte_count(parts)
    parts = [_header(number, size), *parts]
    # Copying a small field costs less than carrying its parts through every level.
    return [b"".join(parts)] if size < SMALL_PART else parts  # type: ignore[arg-type]


def _packed(kind: int, values: bytes) -> Feature:
    body = values and _header(1, len(values)) + values
    return [_header(kind, len(body)) + body]


def bytes_feature(values: Iterable[Buffer]) -> Feature:
    return _field(_BYTES, [part for one in values for part in (_header(1, byte_count([one])), one)])


def float_feature(values: Any) -> Feature:
    return _packed(_FLOATS, np.asarray(values, "<f4").tobytes())


def int_feature(values: Iterable[int]) -> Feature:
    return _packed(_INTS, b"".join(map(_varint, values)))


def encode_example(features: Mapping[str, Feature]) -> list[Buffer]:
    """The message, in parts. Names are sorted, as a map's order is otherwise free."""
    entries: list[Buffer] = []
    for name in sorted(features):
        key, feature = name.encode(), features[name]
        size = byte_count(feature)
        start = _header(1, len(key)) + key + _header(2, size)
        entries += _header(1, len(start) + size) + start, *feature
    return _field(1, entries)


def decode_example(message: memoryview) -> dict[str, Any]:
    """Each feature, as a list of views of `message` or as a float32 or int64 array."""
    features = {}
    try:
        for _, body in _fields(message):
            for _, entry in _fields(body):
                parts = dict(_fields(entry))
                features[str(parts[1], "utf-8")] = _feature(parts.get(2, memoryview(b"")))
    except (IndexError, KeyError, ValueError):
        raise Damaged("a record is not a tf.train.Example") from None
    return features


def _feature(message: memoryview) -> Any:
    for kind, body in _fields(message):
        values = [value for _, value in _fields(body)]
        if kind == _FLOATS:
            return np.frombuffer(b"".join(values), "<f4").copy()
        if kind == _INTS:
            return np.array(list(_varints(memoryview(b"".join(values)))), np.uint64).view(np.int64)
        return values
    return []


def _fields(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    position = 0
    while position < len(message):
        tag, start = _read_varint(message, position)
        wire = tag & 7
        if wire == _DELIMITED:
            length, start = _read_varint(message, start)
            position = start + length
        elif wire in (_VARINT, _FIXED32):
            position = start + 4 if wire == _FIXED32 else _read_varint(message, start)[1]
        if position > len(message) or wire not in (_VARINT, _DELIMITED, _FIXED32):
            raise ValueError("malformed field")
        yield tag >> 3, message[start:position]


def _varints(packed: memoryview) -> Iterator[int]:
    position = 0
    while position < len(packed):
        number, position = _read_varint(packed, position)
        yield number


def _read_varint(data: memoryview, position: int) -> tuple[int, int]:
    number = 0
    for offset in range(10):
        byte = data[position + offset]
        number |= (byte & 0x7F) << 7 * offset
        if byte < 0x80:
            return number & 2**64 - 1, position + offset + 1
    raise ValueError("varint is too long")
