"""Unpacked copies of the containers that cannot be read from the middle.

Shuffled samples come from all over a gzip stream or a compressed Parquet column. Inflating up to
each would take quadratic time, so a host inflates it once, into a folder that its processes share.
Each of them holds a shared lock on the folder, and the last to leave empties it.
"""

import atexit
import fcntl
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import IO

from ..._model.reference import File
from ..stores import failing_to

_held: dict[str, IO[bytes]] = {}
_IN_USE = "in-use"


def _folder() -> str:
    return os.path.join(tempfile.gettempdir(), f"beam_prep-unpacked-{os.getuid()}")


def copy_of(file: File, content: Callable[[File], Iterable[bytes]]) -> str:
    """The path of a local file that holds `content(file)`."""
    folder = _folder()
    copy = os.path.join(folder, hashlib.sha256(ascii(file).encode()).hexdigest()[:32])
    with failing_to(f"unpack {file.path} into TMPDIR, at", folder):
        if folder not in _held:
            _hold(folder)
        if not os.path.exists(copy):
            with open(f"{copy}.lock", "wb") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not os.path.exists(copy):
                    _write(copy, content(file))
                fcntl.flock(lock, fcntl.LOCK_UN)  # Closing would not, if a child was forked.
    return copy


def _hold(folder: str) -> None:
    os.makedirs(folder, mode=0o700, exist_ok=True)
    if os.lstat(folder).st_uid != os.getuid():
        raise PermissionError("it belongs to another user, so point TMPDIR elsewhere")
    lock = open(os.path.join(folder, _IN_USE), "wb")  # noqa: SIM115 - It is held until the exit.
    fcntl.flock(lock, fcntl.LOCK_SH)
    if _held.setdefault(folder, lock) is not lock:
        lock.close()


def _write(copy: str, pieces: Iterable[bytes]) -> None:
    try:
        with open(f"{copy}.part", "wb") as part:
            part.writelines(pieces)
        os.replace(f"{copy}.part", copy)
    finally:
        with suppress(FileNotFoundError):
            os.remove(f"{copy}.part")


@atexit.register
def remove_unless_in_use() -> None:
    """Also run by a driver that made no copy, for workers that end without running exit hooks."""
    while _held:
        _held.popitem()[1].close()
    with suppress(OSError), open(os.path.join(_folder(), _IN_USE), "rb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.lstat(_folder()).st_uid == os.getuid():
            for name in set(os.listdir(_folder())) - {_IN_USE}:
                os.remove(os.path.join(_folder(), name))
