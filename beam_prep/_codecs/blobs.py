"""Blobs: a runner pays for each element that it shuffles, so references travel in bulk."""

import pickle
from typing import Any

import zstandard


def to_blob(value: object) -> bytes:
    return zstandard.compress(pickle.dumps(value, pickle.HIGHEST_PROTOCOL), 1)


def from_blob(blob: bytes) -> Any:
    """Only ever given what `to_blob` made earlier in the same job."""
    return pickle.loads(zstandard.decompress(blob))
