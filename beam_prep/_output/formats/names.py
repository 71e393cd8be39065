"""Names for the files of single samples: their own where that is safe, and never one twice."""

import re
from collections.abc import Callable, Sequence
from hashlib import blake2b

import numpy as np

from ..._codecs.images import SUFFIXES
from ..._storage import paths
from ..._storage.folder_cache import folded

_UNSAFE = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*]|^[. ]')
_CROP = re.compile(r"_object\d{5,9}$")
_LONGEST_STEM = 200
_SPELLINGS = {"jpeg": (".jpg", ".jpeg"), "tiff": (".tif", ".tiff"), "jpeg2000": (".jp2",)}


def stem_of(key: str) -> str:
    """The key `a/b.jpg` gives `b`, and that of its first crop `b_object00001`."""
    name = paths.name(key)
    crop = found[0] if (found := _CROP.search(name)) else ""
    name = name.removesuffix(crop)
    return safe_name(paths.stem(name) if paths.suffix(name) in SUFFIXES else name) + crop


def safe_name(name: str) -> str:
    return _UNSAFE.sub("_", name).encode()[:_LONGEST_STEM].decode(errors="ignore") or "_"


def distinct_names(names: Sequence[str], compared: Callable[[str], str] = str) -> list[str]:
    """The second `fish` becomes `fish (2)`."""
    given, taken, distinct = set(map(compared, names)), set[str](), []
    for name in names:
        own, number = name, 1
        while compared(own) in taken or (number > 1 and compared(own) in given):
            number += 1
            own = f"{name} ({number})"
        taken.add(compared(own))
        distinct.append(own)
    return distinct


def suffix_of(format: str, file_name: str = "") -> str:
    """The file's own, if that is true to its bytes."""
    spellings = _SPELLINGS.get(format, (f".{format}",))
    if paths.suffix(file_name) in spellings:
        return file_name[file_name.rindex(".") :]
    return spellings[0]


def name_digest(key: str, folder: int) -> bytes:
    """Equal for keys whose files would have one path on a disk that ignores case."""
    return blake2b(f"{folder}/{folded(stem_of(key))}".encode(), digest_size=8).digest()


def are_distinct(digests: bytes | bytearray) -> bool:
    numbers = np.frombuffer(digests, np.uint64)
    return 0 < len(numbers) == len(np.unique(numbers))
