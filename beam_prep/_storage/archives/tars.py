"""The members of a tar file, found from its headers alone."""

import tarfile
from collections.abc import Iterator

from ..._errors import DataError
from ..._model.reference import File
from .members import gunzipped, member, opened


def members(tar: File) -> Iterator[File]:
    """Its files in order, each with the path `<tar>/<name>`. Links and folders are left out."""
    content = gunzipped(tar)
    try:
        with opened(content) as stream, tarfile.TarFile(fileobj=stream, encoding="utf-8") as listed:
            while entry := listed.next():
                listed.members.clear()  # type: ignore[attr-defined]  # It would keep them all.
                if entry.issparse() or entry.size < 0:
                    raise tarfile.ReadError(f"{entry.name!r} is not stored in one piece")
                if entry.isfile():
                    name = entry.name.removeprefix("./")
                    yield member(content, name, entry.offset_data, entry.size)
            # `tarfile` takes a damaged or missing header for the end.
            stream.seek(listed.offset)
            if stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                raise tarfile.ReadError(f"it breaks off at byte {listed.offset:,}")
    except (tarfile.TarError, ValueError, OverflowError, RecursionError) as error:
        raise DataError(
            f"{tar.path} is not a whole tar file ({error}); copy or download it again"
        ) from None
