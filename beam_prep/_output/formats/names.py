"""Names for the files of single samples: their own where that is safe, and never one twice."""

import re
from hashlib import blake2b

import numpy as np

from ..._codecs.images import SUFFIXES
from ..._storage import paths
from ..._storage.folder_cache import folded

NAMING_FORMATS = ("coco", "yolo")
"""Those with a file for each picture."""

_UNSAFE = re.compile(r'[\x00-\x1f\x7f<>:"\\|?*]|^[. ]')
_LONGEST_STEM = 200
_SPELLINGS = {"jpeg": (".jpg", ".jpeg"), "tiff": (".tif", ".tiff"), "jpeg2000": (".jp2",)}


def stem_of(key: str) -> str:
    name = paths.name(key)
    stem = paths.stem(name) if paths.suffix(name) in SUFFIXES else name
    return _UNSAFE.sub("_", stem).encode()[:_LONGEST_STEM].decode(errors="ignore") or "_"


def suffix_of(format: str, file_name: str = "") -> str:
    """The file's own, if that is true to its bytes."""
    spellings = _SPELLINGS.get(format, (f".{format}",))
    if paths.suffix(file_name) in spellings:
        return file_name[file_name.rindex(".") :]
    return spellings[0]


def name_digest(key: str) -> bytes:
    """Equal for keys whose files would have one name on a disk that ignores case."""
    return blake2b(folded(stem_of(key)).encode(), digest_size=8).digest()


def are_distinct(digests: bytes | bytearray) -> bool:
    numbers = np.frombuffer(digests, np.uint64)
    return 0 < len(numbers) == len(np.unique(numbers))
