"""What an image's name says about its relatives: Roboflow's original, and a frame's video."""

import re
from functools import lru_cache
from hashlib import blake2b

import numpy as np

from .._model.split_names import is_split

NAME = np.dtype(
    [
        ("original", "<u8"),  # Of the name that Roboflow made it from, or 0.
        ("stem", "<u8"),  # Of the file's name without its number, or 0 if it has none.
        ("folder", "<u4"),  # Of its folders, less those that are splits.
        ("place", "<u4"),  # Of all its folders, and its split.
        ("frame", "<i8"),
    ]
)
Name = tuple[int, int, int, int, int]

_ROBOFLOW_NAME = re.compile(r"([^/]+)\.rf\.[0-9a-f]{8,}(?:\.\w+)?$")
# The last number that is not the start of a word, as the 8 of `leftImg8bit` is.
_NUMBERED = re.compile(r"(.*\D|)(\d{1,18})(?![^\W_])(.*)", re.DOTALL)
IMAGE_SUFFIX = re.compile(r"[._](jpe?g|png|bmp|tiff?|webp|jp2|p[bgp]m)$", re.IGNORECASE)


def roboflow_original(name: str) -> str:
    """Roboflow exports each augmented copy of `cat.jpg` as `cat_jpg.rf.<hash>.jpg`."""
    match = _ROBOFLOW_NAME.search(name)
    return match[1] if match else ""


def name_of(key: str, path: str = "", split: str = "", *, may_be_frame: bool = True) -> Name:
    """One NAME record. A pack keeps the file's name only in the key."""
    original = roboflow_original(path) or roboflow_original(key)
    folder, _, name = key.rpartition("/")
    relative = hash_of(original.encode()) if original else 0
    if not may_be_frame or not (
        match := _NUMBERED.fullmatch(IMAGE_SUFFIX.sub("", original or name))
    ):
        return relative, 0, 0, 0, 0
    stem = hash_of(f"{match[1]}/{match[3]}".encode())
    return relative, stem, *_folder_hashes(folder, split), int(match[2])


@lru_cache(1024)
def _folder_hashes(folder: str, split: str) -> tuple[int, int]:
    shared = "/".join(name for name in folder.split("/") if not is_split(name))
    return hash_of(shared.encode(), 4), hash_of(f"{split}/{folder}".encode(), 4)


def hash_of(data: bytes, size: int = 8) -> int:
    return int.from_bytes(blake2b(data, digest_size=size).digest(), "little")
