"""Opening LMDB databases: read-only, once for each process, and from a local copy if remote."""

import fcntl
import hashlib
import os
import shutil
import tempfile
import threading

import lmdb

from ..._errors import DataError, RunError
from ..._model.reference import File
from .. import failing_to, local, paths, read_pieces

_lock = threading.Lock()
_by_file: dict[File, lmdb.Environment] = {}
# LMDB refuses to open one inode twice in a process, under whatever path.
_by_inode: dict[tuple[int, int], tuple[int, lmdb.Environment]] = {}


def read_record(database: File, key: bytes) -> bytes | None:
    try:
        with environment(database).begin() as transaction:
            return transaction.get(key)
    except lmdb.Error as error:
        raise unreadable(database, error) from None


def unreadable(database: File, cause: object) -> DataError:
    fact = str(cause).removeprefix(f"{database.path}: ")
    return DataError(f"{database.path} is not a whole LMDB ({fact}); copy or build it again")


def environment(database: File) -> lmdb.Environment:
    """The shared environment of `database`, a data.mdb file."""
    with _lock:
        if database not in _by_file:
            _by_file[database] = _open(database)
        return _by_file[database]


def _open(database: File) -> lmdb.Environment:
    path = database.path if paths.is_local(database.path) else _local_copy(database)
    with failing_to("read", path):
        status = os.stat(local.native(path))
    inode = status.st_dev, status.st_ino
    if inode in _by_inode:
        modified, known = _by_inode[inode]
        if modified == status.st_mtime_ns:
            return known
        known.close()
    try:
        opened = lmdb.open(
            local.native(path), subdir=False, readonly=True, lock=False, readahead=False
        )
    except lmdb.Error as error:
        raise unreadable(database, error) from None
    # Touching a page past the end of a cut-off file would kill the process.
    if (opened.info()["last_pgno"] + 1) * opened.stat()["psize"] > status.st_size:
        opened.close()
        raise unreadable(database, "the file is cut off")
    _by_inode[inode] = status.st_mtime_ns, opened
    return opened


def _local_copy(database: File) -> str:
    """LMDB maps its file into memory, so each host needs one copy on its own disk."""
    folder = os.path.join(tempfile.gettempdir(), f"beam_prep-lmdb-{os.getuid()}")
    copy = os.path.join(folder, hashlib.sha256(repr(database).encode()).hexdigest()[:32])
    with failing_to("copy a database to", folder):
        os.makedirs(folder, mode=0o700, exist_ok=True)
        if os.lstat(folder).st_uid != os.getuid():
            raise PermissionError("it belongs to another user, so point TMPDIR elsewhere")
        with open(f"{copy}.lock", "wb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not os.path.exists(copy):
                _download(database, copy)
    return copy


def _download(database: File, copy: str) -> None:
    folder = os.path.dirname(copy)
    with open(f"{copy}.part", "wb") as part:
        if (free := shutil.disk_usage(folder).free) < database.size:
            raise RunError(
                f"{database.path} takes {database.size:,} bytes, but {folder} has {free:,} free; "
                "give the workers a larger disk, or point TMPDIR at one"
            )
        try:
            part.writelines(read_pieces(database))
        except BaseException:
            os.remove(part.name)
            raise
    os.replace(f"{copy}.part", copy)
