"""Files in memory that all of a user's processes can find, and that end with the last of them.

A file in /dev/shm would outlive a killed process, and a container may limit that folder to 64 MB.
So the file has no path. Each process that holds it says so in the name of an abstract socket, which
Linux lists and which ends with its process, and the next one opens it through /proc.
"""

import errno
import os
import re
import socket
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .._storage.local import nameless_file

NAME_BYTES = 64
"""The file starts with its name, and its content follows."""

_LONGEST_WAIT_SECONDS = 1


class SharedFile:
    """Opens the file of that name if some process holds one, and else makes it, of `size` zeros."""

    def __init__(self, name: str, size: int) -> None:
        self._name, self._size = name, size
        with _turn_to_create(name):
            found = _open(name)
            self.descriptor = _create(name, size) if found is None else found
            notice = _announce(name, self.descriptor)
        weakref.finalize(self, _let_go, self.descriptor, notice)

    def __reduce__(self) -> tuple[type, tuple[str, int]]:
        return SharedFile, (self._name, self._size)

    @contextmanager
    def reopened(self, flags: int = 0) -> Iterator[int]:
        """A descriptor with a position and a lock of its own, which no thread or fork shares."""
        own = os.open(f"/proc/self/fd/{self.descriptor}", os.O_RDWR | flags)
        try:
            yield own
        finally:
            os.close(own)


def memory_held() -> int:
    """The bytes in all of this user's shared files."""
    sizes = {status.st_ino: status.st_blocks * 512 for _, status in _held("[^/]+")}
    return sum(sizes.values())


def _prefix() -> str:
    return f"beam_prep/{os.getuid()}"


def _held(name_pattern: str) -> Iterator[tuple[str, os.stat_result]]:
    """The path and status of each file that is announced, once for each."""
    try:
        sockets = Path("/proc/net/unix").read_text("latin-1")
    except OSError:
        return
    seen = set()
    pattern = rf" @{_prefix()}/{name_pattern}/(\d+)/(\d+/fd/\d+)$"
    for inode, place in re.findall(pattern, sockets, re.MULTILINE):
        if inode not in seen:
            with suppress(OSError):
                if _is_as_announced(status := os.stat(f"/proc/{place}"), int(inode)):
                    seen.add(inode)
                    yield f"/proc/{place}", status


def _is_as_announced(status: os.stat_result, inode: int) -> bool:
    """Anyone can name a socket, and a fork may keep one whose file was closed."""
    return (status.st_ino, status.st_uid, status.st_nlink) == (inode, os.geteuid(), 0)


def _open(name: str) -> int | None:
    for path, status in _held(re.escape(name)):
        with suppress(OSError), open(path, "r+b", buffering=0) as file:
            is_same = _is_as_announced(os.fstat(file.fileno()), status.st_ino)
            if is_same and file.read(NAME_BYTES) == _start(name):
                return os.dup(file.fileno())
    return None


def _create(name: str, size: int) -> int:
    descriptor = nameless_file()
    os.write(descriptor, _start(name))
    os.ftruncate(descriptor, size)
    return descriptor


def _start(name: str) -> bytes:
    return name.encode().ljust(NAME_BYTES)


def _announce(name: str, descriptor: int) -> socket.socket:
    notice = socket.socket(socket.AF_UNIX)
    with suppress(OSError):  # Then others make a file of their own.
        process, inode = os.readlink("/proc/self"), os.fstat(descriptor).st_ino
        notice.bind(f"\0{_prefix()}/{name}/{inode}/{process}/fd/{descriptor}")
    return notice


@contextmanager
def _turn_to_create(name: str) -> Iterator[None]:
    """Ranks start at the same moment. Only one socket at a time can have a given name."""
    deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
    with socket.socket(socket.AF_UNIX) as turn:
        while _is_taken(turn, f"\0{_prefix()}/{name}") and time.monotonic() < deadline:
            time.sleep(0.001)
        yield


def _is_taken(turn: socket.socket, address: str) -> bool:
    try:
        turn.bind(address)
    except OSError as error:
        return error.errno == errno.EADDRINUSE
    return False


def _let_go(descriptor: int, notice: socket.socket) -> None:
    notice.close()
    os.close(descriptor)
