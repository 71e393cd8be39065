"""Any store that Beam's FileSystems knows, and for which we have no client of our own."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

from apache_beam.io.filesystem import BeamIOError, CompressionTypes
from apache_beam.io.filesystems import FileSystems

from .._errors import UsageError
from .._model.reference import File


@contextmanager
def _system_of(path: str) -> Iterator[Any]:
    """Each file system raises errors of its own; they leave here as OSError."""
    try:
        system = FileSystems.get_filesystem(path)
    except ValueError:
        raise UsageError(
            f"{path}: Beam has no file system for {path.partition(':')[0]}://; "
            "use a local path, s3:// or gs://, or install the package that supplies it"
        ) from None
    except BeamIOError as error:
        raise OSError(_cause(error)) from None
    try:
        yield system
    except Exception as error:
        raise OSError(_cause(error)) from None


def _cause(error: Exception) -> str:
    details = getattr(error, "exception_details", None) or {"": error}
    return str(next(iter(details.values()))).strip().partition("\n")[0]


def read(path: str, start: int, length: int | None) -> bytes:
    with (
        _system_of(path) as system,
        system.open(path, compression_type=CompressionTypes.UNCOMPRESSED) as file,
    ):
        if start:
            file.seek(start)
        data: bytes = file.read() if length is None else file.read(length)
    return data


def create(path: str) -> IO[bytes]:
    with _system_of(path) as system:
        file: IO[bytes] = system.create(path, compression_type=CompressionTypes.UNCOMPRESSED)
    return file


def rename(source: str, target: str) -> None:
    with _system_of(source) as system:
        with suppress(OSError):  # HDFS needs the folder, and complains if it is there.
            system.mkdirs(target.rpartition("/")[0])
        try:
            system.rename([source], [target])
        except OSError:
            if not (system.exists(source) and system.exists(target)):
                raise
            system.delete([target])  # Nor does it rename onto a file.
            system.rename([source], [target])


def delete(paths: list[str]) -> None:
    with _system_of(paths[0]) as system:
        system.delete([path for path in paths if system.exists(path)])


def stat(path: str) -> File:
    with _system_of(path) as system:
        if not system.exists(path) or (system.has_dirs() and _is_folder(system, path)):
            return File(path)
        return _file(path, system.metadata(path))


def _is_folder(system: Any, path: str) -> bool:
    """Beam cannot be asked; but only a folder has something below it."""
    try:
        return any(found.path.rstrip("/") != path for found in system._list(path + "/"))
    except OSError:
        return False


def walk(folder: str) -> list[File]:
    with _system_of(folder) as system:
        if system.has_dirs() and not system.exists(folder):
            return []
        # `match` would take brackets in the folder's name for a pattern.
        listed = system._list(folder + "/")
        return [_file(found.path, found) for found in listed if not found.path.endswith("/")]


def _file(path: str, found: Any) -> File:
    return File(path, found.size_in_bytes, int(found.last_updated_in_seconds * 1e9))
