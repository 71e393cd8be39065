"""What S3 and GCS share: one client for each process, and uploads that appear only when whole."""

import os
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from importlib import import_module
from importlib.metadata import version
from typing import Any

from .._errors import UsageError
from .._model.reference import File
from .plain_http import Answer, Request

EXTRAS = {"s3": "aws", "gs": "gcp"}
PART = 16 << 20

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
            _clients[scheme] = options, module.connect(options)
        return _clients[scheme][1]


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


def listed_file(path: str, size: int, seconds: float) -> File:
    # A listing may give a finer time than a look-up does, and the two must agree.
    return File(path, size, int(seconds) * 10**9)


class Buckets(ABC):
    """A client of one service. Its methods raise OSError, as a disk's do."""

    def read(self, path: str, start: int, length: int | None) -> bytes:
        if length == 0:
            return b""
        with self.asking():
            if request := self._plain_request(path):
                body = request.origin.get(
                    request.target, request.headers | byte_range(start, length)
                )
                if body is not None:
                    return body
            return self._read_with_library(path, start, length)

    def ask(self, path: str) -> Answer | None:
        """Start reading a small file, if that can be done without waiting."""
        with self.asking():
            request = self._plain_request(path)
        return request.origin.ask(request.target, request.headers) if request else None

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
    def walk(self, folder: str) -> list[File]: ...

    @staticmethod
    @abstractmethod
    def as_os_error(error: Exception) -> OSError: ...

    @contextmanager
    def create(self, path: str) -> Iterator["PartedUpload"]:
        upload = self.upload(path)
        try:
            yield upload
            upload.commit()
        except BaseException:
            upload.discard()
            raise

    @classmethod
    @contextmanager
    def asking(cls) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except Exception as error:
            raise cls.as_os_error(error) from None


class PartedUpload(ABC):
    """Goes straight to its final name, where the service shows nothing until `commit`.

    A small object is one request. A large one is sent in parts, each while the next is made.
    """

    def __init__(self, client: Buckets) -> None:
        self._asking = client.asking
        self._buffer = bytearray()
        self._sender = ThreadPoolExecutor(1)
        self._sending: Future[None] | None = None

    def write(self, data: bytes | memoryview) -> None:
        self._buffer += data
        if len(self._buffer) >= PART:
            with self._asking():
                if self._sending:
                    self._sending.result()
            self._sending = self._sender.submit(self._send, self._buffer)
            self._buffer = bytearray()

    def commit(self) -> None:
        with self._asking():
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
            with suppress(OSError), self._asking():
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
