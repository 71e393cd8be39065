"""Packed groups: a runner pays for each element that it shuffles, so references travel in bulk."""

import pickle
from typing import Any

import zstandard


def pack(value: object) -> bytes:
    return zstandard.compress(pickle.dumps(value, pickle.HIGHEST_PROTOCOL), 1)


def unpack(packed: bytes) -> Any:
    """Only ever given what `pack` made earlier in the same job."""
    return pickle.loads(zstandard.decompress(packed))
