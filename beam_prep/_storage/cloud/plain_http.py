"""A bare HTTP GET over kept connections.

The cloud libraries spend longer on one request than it takes to decode a small image. This handles
only the plain case: a whole answer of known length, stored and sent as it is, that matches its
checksum. It leaves everything else to them.
"""

import hashlib
import re
import socket
import ssl
import zlib
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass
from weakref import WeakSet

import google_crc32c

try:
    from awscrt import checksums  # type: ignore[import-not-found,import-untyped,unused-ignore]
except ImportError:  # It comes with the aws extra, and only S3 needs it.
    checksums = None

_TIMEOUT_SECONDS = 60
_FIRST_READ = 64 << 10
_FAILURES_ALLOWED = 256
_MOST_BUSY = 96
_DIGESTS = "sha1", "sha256", "sha512"
_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)")
_ENCODED = re.compile(rb"(?:transfer|content)-encoding: *(?! |identity)")
_CHECKSUM = re.compile(
    rb"(?i)\r\nx-(?:goog-hash:[^\r]*(?=crc32c=)|amz-checksum-(?!type:))(\w+)[=:] *([\w+/=-]+)"
)

Answer = Callable[[], bytes | None]
"""Waits for the body. It may raise OSError."""


class Request(NamedTuple):
    origin: "Origin"
    target: str
    headers: dict[str, str]


class Origin:
    """One server, for any number of threads."""

    def __init__(self, url: str, certificates: str | None = None) -> None:
        parts = urlsplit(url)
        is_secure = parts.scheme == "https"
        self._address = parts.hostname or "", parts.port or (443 if is_secure else 80)
        self.host = parts.netloc.removesuffix(":443" if is_secure else ":80")
        self._tls = ssl.create_default_context(cafile=certificates) if is_secure else None
        self._idle: list[socket.socket] = []
        self._busy: WeakSet[socket.socket] = WeakSet()
        self._failures_in_a_row = 0
        self._is_proxied = bool({parts.scheme, "all"} & getproxies().keys()) and not proxy_bypass(
            self.host
        )

    def get(self, target: str, headers: dict[str, str]) -> bytes | None:
        """None unless all went well; the caller then asks its library, which can explain."""
        if self._is_proxied or self._failures_in_a_row > _FAILURES_ALLOWED:
            return None
        try:
            # The server may have closed an idle connection, so a new one gets a try as well.
            body = self._send(self._idle.pop(), target, headers)()
        except (IndexError, OSError):
            try:
                body = self._send(self._connect(), target, headers)()
            except OSError:
                body = None
        self._failures_in_a_row = self._failures_in_a_row + 1 if body is None else 0
        return body

    def ask(self, target: str, headers: dict[str, str]) -> Answer | None:
        """Send now, if a connection is free, and leave the answer with the kernel until it is due.

        For small files this is far cheaper than a thread that waits.
        """
        if len(self._busy) < _MOST_BUSY:
            with suppress(IndexError, OSError):
                return self._send(self._idle.pop(), target, headers)
        return None

    def __del__(self) -> None:
        for connection in getattr(self, "_idle", ()):
            connection.close()

    def _connect(self) -> socket.socket:
        plain = socket.create_connection(self._address, _TIMEOUT_SECONDS)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return (
            self._tls.wrap_socket(plain, server_hostname=self._address[0]) if self._tls else plain
        )

    def _send(self, connection: socket.socket, target: str, headers: dict[str, str]) -> Answer:
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        try:
            connection.sendall(
                f"GET {target} HTTP/1.1\r\nhost: {self.host}\r\n{lines}\r\n".encode()
            )
        except OSError:
            connection.close()
            raise
        self._busy.add(connection)
        return partial(self._answer, connection, b"206" if "range" in headers else b"200")

    def _answer(self, connection: socket.socket, status: bytes) -> bytes | None:
        is_reusable = False
        try:
            received = b""
            while b"\r\n\r\n" not in received and len(received) < _FIRST_READ:
                received += _receive(connection, _FIRST_READ)
            headers, _, start = received.partition(b"\r\n\r\n")
            head = headers.lower()
            length = _LENGTH.search(head)
            if head[9:12] != status or not length or _ENCODED.search(head):
                return None
            pieces, missing = [start], int(length[1]) - len(start)
            while missing > 0:
                pieces.append(_receive(connection, min(missing, 1 << 20)))
                missing -= len(pieces[-1])
            is_reusable = head.startswith(b"http/1.1") and b"\r\nconnection: close" not in head
            body = b"".join(pieces)
            # A checksum is the whole object's, and says nothing about a range.
            return body if status == b"206" or _matches_checksum(body, headers) else None
        finally:
            self._busy.discard(connection)
            if is_reusable:
                self._idle.append(connection)
            else:
                connection.close()


def _matches_checksum(body: bytes, headers: bytes) -> bool:
    """False also for a kind of checksum that only the library may know."""
    # One that ends in a dash and a number is made from those of an upload's parts.
    if not (stated := _CHECKSUM.search(headers)) or b"-" in stated[2]:
        return True
    checksum = _checksum(stated[1].lower().decode(), body)
    return checksum is not None and b64encode(checksum) == stated[2]


def _checksum(algorithm: str, body: bytes) -> bytes | None:
    if algorithm == "crc32":
        return zlib.crc32(body).to_bytes(4)
    if algorithm == "crc32c":
        return int(google_crc32c.value(body)).to_bytes(4)
    if algorithm == "crc64nvme" and checksums:
        return int(checksums.crc64nvme(body)).to_bytes(8)
    return hashlib.new(algorithm, body).digest() if algorithm in _DIGESTS else None


def _receive(connection: socket.socket, most: int) -> bytes:
    if not (data := connection.recv(most)):
        raise ConnectionResetError
    return data
