"""The wire form of `tf.train.Example`.

Protobuf's own classes would copy every tensor twice on the way out and twice on the way in. The
message is three nested levels of length-prefixed fields, so it is laid around the arrays instead.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .._storage.staged import Buffer
from .base import Damaged
from .framing import byte_count

Feature = list[Buffer]
_BYTES, _FLOATS, _INTS = 1, 2, 3
_VARINT, _DELIMITED, _FIXED32 = 0, 2, 5


def _varint(number: int) -> bytes:
    if 0 <= number < 0x80:
        return bytes((number,))
    number &= 2**64 - 1
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes((*encoded, number))


def _field(number: int, parts: Sequence[Buffer]) -> list[Buffer]:
    header = bytes((number << 3 | _DELIMITED,)) + _varint(byte_count(parts))
    if len(parts) == 1 and isinstance(parts[0], bytes) and len(parts[0]) < 4096:
        return [header + parts[0]]
    return [header, *parts]


def bytes_feature(values: Iterable[Buffer]) -> Feature:
    return _field(_BYTES, [part for value in values for part in _field(1, [value])])


def float_feature(values: Any) -> Feature:
    packed = np.asarray(values, "<f4").tobytes()
    return _field(_FLOATS, _field(1, [packed]) if packed else [])


def int_feature(values: Iterable[int]) -> Feature:
    packed = b"".join(map(_varint, values))
    return _field(_INTS, _field(1, [packed]) if packed else [])


def encode_example(features: Mapping[str, Feature]) -> list[Buffer]:
    """The message, in parts. Names are sorted, as a map's order is otherwise free."""
    entries = (
        _field(1, [*_field(1, [name.encode()]), *_field(2, features[name])])
        for name in sorted(features)
    )
    return _field(1, [part for entry in entries for part in entry])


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
