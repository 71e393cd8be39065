"""Google Cloud Storage."""

import gzip
import os
from contextlib import suppress
from datetime import datetime
from typing import Any
from urllib.parse import quote

import google.auth
import requests
import urllib3
from google.api_core.exceptions import (
    GoogleAPICallError,
    NotFound,
    RequestRangeNotSatisfiable,
    RetryError,
)
from google.api_core.retry import Retry
from google.auth.credentials import AnonymousCredentials
from google.auth.exceptions import DefaultCredentialsError, GoogleAuthError, TransportError
from google.cloud.storage import Batch, Client
from google.cloud.storage.exceptions import DataCorruption, InvalidResponse
from google.cloud.storage.fileio import BlobWriter

from ..._model.reference import File
from .bucket import PART, Buckets, PartedUpload, modified_stamp, split
from .bucket_settings import GCS_BILLING_PROJECT, BucketSettings
from .key_ranges import KeyRange, Page
from .plain_http import Origin, Request
from .retrying import TRANSIENT_STATUSES, Fault

_DELETES_AT_ONCE = 100
_LISTED_FIELDS = "items(name,size,updated,generation),nextPageToken"
_BROKEN_ANSWER = (
    ConnectionError,
    DataCorruption,
    requests.exceptions.ChunkedEncodingError,
    requests.exceptions.ContentDecodingError,
    requests.Timeout,
    urllib3.exceptions.HTTPError,
)


def connect(options: Any, settings: BucketSettings) -> "Gcs":
    if (credentials := _default_credentials()) is None:
        return Gcs(Client.create_anonymous_client(), AnonymousCredentials(), settings)
    if options is None:
        return Gcs(Client(None, credentials), credentials, settings)
    from apache_beam.internal.gcp.auth import get_service_credentials
    from apache_beam.io.gcp.gcsio import create_storage_client

    credentials = get_service_credentials(options).get_google_auth_credentials()
    return Gcs(create_storage_client(options), credentials, settings)


def _is_emulated() -> bool:
    return bool(os.environ.get("STORAGE_EMULATOR_HOST"))


def _default_credentials() -> Any:
    """None will do for a public bucket. Beam would look five times, with pauses in between."""
    if _is_emulated():
        return None
    try:
        return google.auth.default(Client.SCOPE)[0]
    except DefaultCredentialsError:
        if os.environ.get("GOOGLE_APPLICATION_CREDENTIALS"):
            raise
        return None


class Gcs(Buckets):
    """The library's own retries are off, so that one policy covers both clouds."""

    def __init__(self, client: Any, credentials: Any, settings: BucketSettings) -> None:
        super().__init__(settings)
        self._client, self._credentials = client, credentials
        self._origin = Origin(client.api_endpoint, os.environ.get("REQUESTS_CA_BUNDLE"))
        self._last_unzipped: tuple[object, bytes] = None, b""

    def _plain_request(self, path: str) -> Request | None:
        # The library's request renews the credentials.
        if self.settings.gcs_billing_project or not self._credentials.valid:
            return None
        bucket, key = split(path)
        target = f"/download/storage/v1/b/{quote(bucket)}/o/{quote(key, safe='')}?alt=media"
        request = Request(self._origin, target, {})
        self._credentials.apply(request.headers)
        return request

    def _read_with_library(self, path: str, start: int, length: int | None) -> bytes:
        blob, end = self._blob(path), None if length is None else start + length
        try:
            # Raw, because the library would try to unzip a range from the middle of a stream.
            stored = blob.download_as_bytes(
                start=start or None, end=end and end - 1, raw_download=True, retry=None
            )
        except RequestRangeNotSatisfiable:
            blob.reload(retry=None)
            stored = b""
        if blob.content_encoding != "gzip":
            return bytes(stored)
        return self._unzipped(blob)[start:end] if start or end else gzip.decompress(stored)

    def _unzipped(self, blob: Any) -> bytes:
        """An object with `Content-Encoding: gzip` has no ranges, so keep it for the next one."""
        version, data = self._last_unzipped
        if version != (wanted := (blob.path, blob.generation)):
            data = gzip.decompress(blob.download_as_bytes(raw_download=True, retry=None))
            self._last_unzipped = wanted, data
        return data

    def upload(self, path: str) -> PartedUpload:
        with self.asking():
            return _Upload(self, self._blob(path))

    def delete(self, paths: list[str]) -> None:
        for start in range(0, len(paths), _DELETES_AT_ONCE):
            for path in self.request(self._left_by_batch, paths[start : start + _DELETES_AT_ONCE]):
                with suppress(FileNotFoundError):
                    self.request(self._blob(path).delete, retry=None)

    def stat(self, path: str) -> File:
        bucket, key = split(path)
        blob = self.request(self._bucket(bucket).get_blob, key, retry=None) if key else None
        if blob is None:
            return File(path)
        return File(path, blob.size, _modified(blob.updated, blob.generation))

    def list_page(self, bucket: str, key_range: KeyRange) -> Page:
        def fetch() -> Any:
            listing = self._bucket(bucket).list_blobs(
                prefix=key_range.prefix,
                start_offset=key_range.start or None,
                page_token=key_range.token,
                fields=_LISTED_FIELDS,
                retry=None,
            )
            return next(listing.pages).raw_page  # A Blob for each would be most of the time.

        answer = self.request(fetch)
        items = answer.get("items", ())
        return Page(
            [one["name"] for one in items],
            [int(one["size"]) for one in items],
            [
                _modified(datetime.fromisoformat(one["updated"]), one.get("generation"))
                for one in items
            ],
            answer.get("nextPageToken"),
            self.settings.is_fast and not _is_emulated(),
        )

    def classify(self, error: Exception) -> Fault:
        if isinstance(error, requests.ConnectionError | TransportError):
            return Fault.UNREACHABLE
        is_token_late = isinstance(error, GoogleAuthError) and error.retryable
        if is_token_late or isinstance(error, _BROKEN_ANSWER):
            return Fault.TRANSIENT
        return Fault.TRANSIENT if _status(error) in TRANSIENT_STATUSES else Fault.LASTING

    def as_os_error(self, error: Exception) -> OSError:
        if isinstance(error, NotFound):
            return FileNotFoundError("there is no such bucket or object (404)")
        if isinstance(error, RetryError):
            return self.as_os_error(error.cause)
        status = _status(error)
        # After a 401, the library fails in trying to renew the credentials that it does not have.
        is_refused = status in (401, 403) or isinstance(error, GoogleAuthError)
        if is_refused and isinstance(self._credentials, AnonymousCredentials):
            return PermissionError(
                "access is denied, and no Google credentials were found; "
                "run `gcloud auth application-default login`"
            )
        if not status:
            return OSError(str(error).strip().partition("\n")[0].partition("upload_id=")[0])
        # The rest repeats the request's URL, which for an upload grants access to it.
        details = getattr(error, "errors", None) or [{}]
        fact = f"{details[0].get('message') or type(error).__name__} ({status})".replace("\n", " ")
        if "requester pays" in str(error).lower():
            return PermissionError(f"the requester pays; set {GCS_BILLING_PROJECT} to your project")
        return OSError(fact)

    def _bucket(self, name: str) -> Any:
        return self._client.bucket(name, user_project=self.settings.gcs_billing_project)

    def _blob(self, path: str) -> Any:
        bucket, key = split(path)
        return self._bucket(bucket).blob(key)

    def _left_by_batch(self, paths: list[str]) -> list[str]:
        """What a batch fails to delete is asked for singly."""
        try:
            with _Batch(self._client, raise_exception=False) as batch:
                for path in paths:
                    self._blob(path).delete(retry=None)
        except (GoogleAPICallError, ValueError):
            return paths
        answers = zip(paths, batch.answers, strict=True)
        return [path for path, answer in answers if answer.status_code not in (200, 204, 404)]


def _status(error: Exception) -> Any:
    if isinstance(error, InvalidResponse):
        return error.response.status_code
    return error.code if isinstance(error, GoogleAPICallError) else None


class _Batch(Batch):
    def finish(self, raise_exception: bool = True) -> None:
        self.answers = super().finish(raise_exception)


class _Writer(BlobWriter):
    def __del__(self) -> None:
        """A file that is dropped gets closed, which here would publish half an object."""


class _Upload(PartedUpload):
    def __init__(self, client: Gcs, blob: Any) -> None:
        super().__init__(client)
        self._blob = blob
        # Only the library can repeat a chunk, so here it retries, on our terms.
        retry = Retry(
            lambda error: client.classify(error) is not Fault.LASTING,
            initial=client.retrier.first_pause,
            maximum=client.retrier.longest_pause,
            timeout=client.retrier.seconds,
        )
        self._writer = _Writer(blob, chunk_size=PART, retry=retry)

    def _put(self, whole: bytearray) -> None:
        upload = self._blob.upload_from_string
        self._client.request(upload, bytes(whole), "application/octet-stream", retry=None)

    def _send(self, part: bytearray) -> None:
        with self._client.asking():
            self._writer.write(part)

    def _finish(self) -> None:
        with self._client.asking():
            self._writer.close()

    def _abort(self) -> None:
        self._writer.terminate()


def _modified(updated: datetime, generation: object) -> int:
    return modified_stamp(updated.timestamp(), str(generation))
