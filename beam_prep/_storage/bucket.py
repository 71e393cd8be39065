"""Buckets, and any other store that Beam's FileSystems knows."""

from typing import IO

from apache_beam.io.filesystem import CompressionTypes
from apache_beam.io.filesystems import FileSystems

from .._reference import File


def read(path: str, start: int, length: int | None) -> bytes:
    with FileSystems.open(path, compression_type=CompressionTypes.UNCOMPRESSED) as file:
        file.seek(start)
        data: bytes = file.read() if length is None else file.read(length)
    return data


def create(path: str) -> IO[bytes]:
    file: IO[bytes] = FileSystems.create(path, compression_type=CompressionTypes.UNCOMPRESSED)
    return file


def rename(source: str, target: str) -> None:
    FileSystems.rename([source], [target])


def delete(paths: list[str]) -> None:
    FileSystems.delete([path for path in paths if FileSystems.exists(path)])


def stat(path: str) -> File:
    if not FileSystems.exists(path):
        return File(path)
    found = FileSystems.get_filesystem(path).metadata(path)
    return File(path, found.size_in_bytes, int(found.last_updated_in_seconds * 1e9))


def walk(folder: str) -> list[File]:
    # `match` would take brackets in the folder's name for a pattern.
    listed = FileSystems.get_filesystem(folder)._list(folder + "/")
    return [
        File(found.path, found.size_in_bytes, int(found.last_updated_in_seconds * 1e9))
        for found in listed
        if not found.path.endswith("/")
    ]
