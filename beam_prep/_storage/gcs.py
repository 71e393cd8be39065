"""Google Cloud Storage."""

import os
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from google.api_core.exceptions import GoogleAPICallError, NotFound, RequestRangeNotSatisfiable
from google.cloud.storage import Client
from google.cloud.storage.fileio import BlobWriter
from google.cloud.storage.retry import DEFAULT_RETRY

from .._model.reference import File
from .bucket import PART, Buckets, PartedUpload, listed_file, split
from .plain_http import Origin, Request

_DELETES_AT_ONCE = 100
_LISTED_FIELDS = "items(name,size,updated),nextPageToken"


def connect(options: Any) -> "Gcs":
    with Gcs.asking():
        if os.environ.get("STORAGE_EMULATOR_HOST"):
            return Gcs(Client.create_anonymous_client())
        if options is None:
            return Gcs(Client(project=None))
        from apache_beam.io.gcp.gcsio import create_storage_client

        return Gcs(create_storage_client(options))


class Gcs(Buckets):
    def __init__(self, client: Any) -> None:
        self._client = client
        self._origin = Origin(client.api_endpoint)

    def _plain_request(self, path: str) -> Request | None:
        (bucket, key), credentials = split(path), self._client._credentials
        if not credentials.valid:  # The library's request renews them.
            return None
        target = f"/download/storage/v1/b/{quote(bucket)}/o/{quote(key, safe='')}?alt=media"
        request = Request(self._origin, target, {})
        credentials.apply(request.headers)
        return request

    def _read_with_library(self, path: str, start: int, length: int | None) -> bytes:
        end = None if length is None else start + length - 1
        try:
            return bytes(self._blob(path).download_as_bytes(start=start or None, end=end))
        except RequestRangeNotSatisfiable:
            return b""

    def upload(self, path: str) -> PartedUpload:
        with self.asking():
            return _Upload(self, self._blob(path))

    def delete(self, paths: list[str]) -> None:
        for start in range(0, len(paths), _DELETES_AT_ONCE):
            some = paths[start : start + _DELETES_AT_ONCE]
            with self.asking():
                for path in self._left_by_batch(some):
                    with suppress(NotFound):
                        self._blob(path).delete(retry=DEFAULT_RETRY)

    def stat(self, path: str) -> File:
        bucket, key = split(path)
        with self.asking():
            blob = self._client.bucket(bucket).get_blob(key) if key else None
        return (
            File(path) if blob is None else listed_file(path, blob.size, blob.updated.timestamp())
        )

    def walk(self, folder: str) -> list[File]:
        bucket, prefix = split(f"{folder}/")
        with self.asking():
            return [
                listed_file(f"gs://{bucket}/{blob.name}", blob.size, blob.updated.timestamp())
                for blob in self._client.list_blobs(bucket, prefix=prefix, fields=_LISTED_FIELDS)
                if not blob.name.endswith("/")
            ]

    @staticmethod
    def as_os_error(error: Exception) -> OSError:
        if isinstance(error, NotFound):
            return FileNotFoundError("there is no such bucket or object (404)")
        if isinstance(error, GoogleAPICallError):
            # The rest repeats the request's URL, which for an upload grants access to it.
            reason = error.errors[0].get("message") if error.errors else None
            return OSError(f"{reason or type(error).__name__} ({error.code})".replace("\n", " "))
        return OSError(str(error).strip().partition("\n")[0].partition("upload_id=")[0])

    def _blob(self, path: str) -> Any:
        bucket, key = split(path)
        return self._client.bucket(bucket).blob(key)

    def _left_by_batch(self, paths: list[str]) -> list[str]:
        """A batch is never retried, so what it fails to delete is asked for singly."""
        try:
            with self._client.batch(raise_exception=False) as batch:
                for path in paths:
                    self._blob(path).delete()
        except (GoogleAPICallError, OSError, ValueError):
            return paths
        answers = zip(paths, batch._responses, strict=True)
        return [path for path, answer in answers if answer.status_code not in (200, 204, 404)]


class _Writer(BlobWriter):
    def __del__(self) -> None:
        """A file that is dropped gets closed, which here would publish half an object."""


class _Upload(PartedUpload):
    def __init__(self, client: Gcs, blob: Any) -> None:
        super().__init__(client)
        self._blob = blob
        self._writer = _Writer(blob, chunk_size=PART, retry=DEFAULT_RETRY)

    def _put(self, whole: bytearray) -> None:
        self._blob.upload_from_string(bytes(whole), "application/octet-stream", retry=DEFAULT_RETRY)

    def _send(self, part: bytearray) -> None:
        self._writer.write(part)

    def _finish(self) -> None:
        self._writer.close()

    def _abort(self) -> None:
        self._writer.terminate()
