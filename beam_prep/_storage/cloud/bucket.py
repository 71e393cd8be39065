"""What S3 and GCS share: one client for each process, and uploads that appear only when whole."""

import os
import sys
import threading
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from importlib.metadata import version
from typing import Any, TypeVar

from ..._errors import UsageError
from ..._model.reference import File
from .bucket_settings import BucketSettings, bucket_settings
from .key_ranges import KeyRange, Page, list_ranges
from .plain_http import Answer, Request
from .retrying import Fault, Retrier

T = TypeVar("T")

EXTRAS = {"s3": "aws", "gs": "gcp"}
PART = 16 << 20
# Cloudflare R2 wants parts of one size, and S3 takes 10,000 of up to 5 GiB. So they stay equal for
# 140 GiB, and only then double now and then.
_EQUAL_PARTS, _PARTS_PER_DOUBLING = 9000, 50
_LARGEST_PART = 4 << 30

_MODULES = {"s3": ".s3", "gs": ".gcs"}
_lock = threading.Lock()
_clients: dict[str, tuple[Any, "Buckets"]] = {}


def client_for(scheme: str) -> "Buckets":
    """The same one for as long as Beam's options are the same."""
    options = _beam_options()
    with _lock:
        if scheme not in _clients or _clients[scheme][0] is not options:
            try:
                module = import_module(_MODULES[scheme], __package__)
            except ImportError:
                raise missing_extra(f"{scheme}://", EXTRAS[scheme]) from None
            _clients[scheme] = options, _connect(module, options)
        return _clients[scheme][1]


def _connect(module: Any, options: Any) -> "Buckets":
    settings = bucket_settings(options)
    try:
        client: Buckets = module.connect(options, settings)
    except Exception as error:  # Each library has many kinds, for faults in its own settings.
        raise OSError(str(error).strip().partition("\n")[0]) from None
    return client


def missing_extra(purpose: str, extra: str) -> UsageError:
    return UsageError(
        f"{purpose} needs the {extra} extra: "
        f'pip install "apache-beam[{extra}]=={version("apache-beam")}"'
    )


def _beam_options() -> Any:
    """A reader that has not imported Beam has no options, and need not wait for it."""
    module = sys.modules.get("apache_beam.io.filesystems")
    return getattr(getattr(module, "FileSystems", None), "_pipeline_options", None)


def _forget_clients() -> None:
    """A forked process, such as a data loader's, must not share its parent's connections."""
    global _lock
    _lock = threading.Lock()
    _clients.clear()


os.register_at_fork(after_in_child=_forget_clients)


def split(path: str) -> tuple[str, str]:
    bucket, _, key = path.partition("://")[2].partition("/")
    return bucket, key


def byte_range(start: int, length: int | None) -> dict[str, str]:
    if length is None:
        return {"range": f"bytes={start}-"} if start else {}
    return {"range": f"bytes={start}-{start + length - 1}"}


def modified_stamp(seconds: float, version: str) -> int:
    """For `File.modified`: whole seconds, on which a listing and a look-up agree, in nanoseconds.

    The ETag or generation stands in for the fraction, so that two uploads in one second differ.
    """
    return int(seconds) * 10**9 + zlib.crc32(version.strip('"').encode()) % 10**9


class Buckets(ABC):
    """A client of one service. Its methods raise OSError, as a disk's do."""

    def __init__(self, settings: BucketSettings, attempts: int | None = None) -> None:
        self.settings = settings
        self.retrier = Retrier(self.classify, settings.retry_seconds, attempts, self._tell_user)

    def _tell_user(self, error: Exception) -> None:
        print(
            f"A bucket keeps failing: {self.as_os_error(error)}; "
            f"trying each request for up to {self.settings.retry_seconds} s",
            file=sys.stderr,
        )

    def request(self, send: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
        """Call the vendor's library, again and again while the fault is one that passes."""
        with self.asking():
            return self.retrier.call(partial(send, *arguments, **keywords))

    def read(self, path: str, start: int, length: int | None) -> bytes:
        if length == 0:
            return b""
        if plain := self._shortcut(path):
            body = plain.origin.get(plain.target, plain.headers | byte_range(start, length))
            if body is not None:
                return body
        return self.request(self._read_with_library, path, start, length)

    def ask(self, path: str) -> Answer | None:
        """Start reading a small file, if that can be done without waiting."""
        plain = self._shortcut(path)
        return plain.origin.ask(plain.target, plain.headers) if plain else None

    def _shortcut(self, path: str) -> Request | None:
        if not self.settings.is_fast or self.retrier.is_holding_back:
            return None
        with self.asking():
            return self._plain_request(path)

    def walk(self, folder: str) -> list[File]:
        _, prefix = split(f"{folder}/")
        return [
            File(f"{folder}/{key.removeprefix(prefix)}", size, modified)
            for page in self.pages(folder)
            for key, size, modified in zip(page.keys, page.sizes, page.modified, strict=True)
            if not key.endswith("/")
        ]

    def pages(self, folder: str) -> Iterator[Page]:
        """The listing of everything below `folder`, in no set order."""
        bucket, prefix = split(f"{folder}/")
        return list_ranges(partial(self.list_page, bucket), [KeyRange(prefix)])

    @abstractmethod
    def _plain_request(self, path: str) -> Request | None: ...

    @abstractmethod
    def _read_with_library(self, path: str, start: int, length: int | None) -> bytes: ...

    @abstractmethod
    def upload(self, path: str) -> "PartedUpload": ...

    @abstractmethod
    def delete(self, paths: list[str]) -> None: ...

    @abstractmethod
    def stat(self, path: str) -> File: ...

    @abstractmethod
    def list_page(self, bucket: str, key_range: KeyRange) -> Page: ...

    @abstractmethod
    def classify(self, error: Exception) -> Fault: ...

    @abstractmethod
    def as_os_error(self, error: Exception) -> OSError: ...

    @contextmanager
    def create(self, path: str) -> Iterator["PartedUpload"]:
        upload = self.upload(path)
        try:
            yield upload
            upload.commit()
        except BaseException:
            upload.discard()
            raise

    @contextmanager
    def asking(self) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except Exception as error:
            raise self.as_os_error(error) from None


class PartedUpload(ABC):
    """Goes straight to its final name, where the service shows nothing until `commit`.

    A small object is one request. A large one is sent in parts, each while the next is made.
    """

    def __init__(self, client: Buckets) -> None:
        self._client = client
        self._parts_begun = 0
        self._buffer = bytearray()
        self._sender = ThreadPoolExecutor(1)
        self._sending: Future[None] | None = None

    def write(self, data: bytes | memoryview) -> None:
        self._buffer += data
        while len(self._buffer) >= (size := self._part_size()):
            self._parts_begun += 1
            if self._sending:
                self._sending.result()
            self._sending = self._sender.submit(self._send, self._buffer[:size])
            del self._buffer[:size]

    def _part_size(self) -> int:
        doublings = max(0, (self._parts_begun - _EQUAL_PARTS) // _PARTS_PER_DOUBLING + 1)
        return min(PART << doublings, _LARGEST_PART)

    def commit(self) -> None:
        if self._sending is None:
            self._put(self._buffer)
        else:
            self._sending.result()
            if self._buffer:
                self._send(self._buffer)
            self._finish()
        self._release()

    def discard(self) -> None:
        if self._sending:
            wait([self._sending])
            with suppress(OSError), self._client.asking():
                self._abort()
        self._release()

    def _release(self) -> None:
        self._buffer, self._sending = bytearray(), None
        self._sender.shutdown(wait=False)

    @abstractmethod
    def _put(self, whole: bytearray) -> None: ...

    @abstractmethod
    def _send(self, part: bytearray) -> None: ...

    @abstractmethod
    def _finish(self) -> None: ...

    @abstractmethod
    def _abort(self) -> None: ...
