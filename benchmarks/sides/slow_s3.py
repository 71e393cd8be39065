"""A stand-in for S3 that holds every answer back: `slow_s3 SOCKET_HANDLE FOLDER SECONDS`.

A real server would take its share of the same cores. This one serves the folder's files as
s3://data/in, checks no signatures, and keeps only a shard's size: the manifest has its checksum.
"""

import asyncio
import socket
import sys
from collections.abc import Callable
from pathlib import Path
from typing import cast
from urllib.parse import parse_qsl, unquote

PAGE = 1000


class SlowBucket(asyncio.Protocol):
    """One connection to as much of S3 as a job uses, with every answer held back."""

    def __init__(self, objects: dict[str, bytes], delay: float) -> None:
        self._objects, self._delay = objects, delay
        self._received, self._head, self._length = bytearray(), "", 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if ".tfrecord" in self._head:
            self._length -= len(data)
        else:
            self._received += data
        if not self._head:
            if (end := self._received.find(b"\r\n\r\n")) < 0:
                return
            self._head, self._received = self._received[:end].decode(), self._received[end + 4 :]
            self._length = int(self._header("content-length") or 0)
            if self._header("expect"):
                self._send_later(b"HTTP/1.1 100 Continue\r\n\r\n")
        if len(self._received) >= self._length:
            method, target, _ = self._head.split(" ", 2)
            status, body = self._answer(method, target, bytes(self._received))
            head = (
                f'HTTP/1.1 {status} -\r\nContent-Length: {len(body)}\r\nETag: "0"\r\n'
                "Last-Modified: Thu, 01 Jan 2026 00:00:00 GMT\r\nServer: AmazonS3\r\n\r\n"
            )
            self._send_later(head.encode() + (b"" if method == "HEAD" else body))
            self._received, self._head = bytearray(), ""

    def _send_later(self, data: bytes) -> None:
        asyncio.get_running_loop().call_later(self._delay, self._transport.write, data)

    def _header(self, name: str) -> str:
        return self._head.lower().partition(f"\r\n{name}: ")[2].partition("\r\n")[0]

    def _answer(self, method: str, target: str, body: bytes) -> tuple[int, bytes]:
        path, _, text = target.partition("?")
        key = unquote(path).removeprefix("/data").removeprefix("/")
        query = dict(parse_qsl(text, keep_blank_values=True)) if text else {}
        if "list-type" in query:
            return 200, self._page(
                query["prefix"], query.get("continuation-token") or query.get("start-after", "")
            )
        if "uploads" in query:
            return 200, b"<Result><UploadId>0</UploadId></Result>"
        if method in ("PUT", "POST") and key.endswith(".tfrecord"):
            size = int(self._header("content-length")) if method == "PUT" else 0
            # Zeros take no memory until they are read. Each part adds to those before it.
            self._objects[key] = bytes(len(self._objects.get(key, b"")) + size)
        elif method in ("PUT", "POST"):
            self._objects[key] = body
        elif key not in self._objects:
            return 404, b"<Error><Code>NoSuchKey</Code></Error>"
        elif wanted := self._header("range"):
            start, _, last = wanted.removeprefix("bytes=").partition("-")
            return 206, self._objects[key][int(start) : int(last) + 1 if last else None]
        else:
            return 200, self._objects[key]
        return 200, b"<Result/>"

    def _page(self, prefix: str, after: str) -> bytes:
        keys = sorted(key for key in self._objects if key.startswith(prefix) and key > after)
        return page([entry(key, len(self._objects[key])) for key in keys[:PAGE]], keys[: PAGE + 1])


def entry(key: str, size: int) -> str:
    return (
        f"<Contents><Key>{key}</Key><LastModified>2026-01-01T00:00:00.000Z</LastModified>"
        f"<ETag>&quot;{'0' * 32}&quot;</ETag><Size>{size}</Size>"
        "<StorageClass>STANDARD</StorageClass></Contents>"
    )


def page(entries: list[str], keys: list[str]) -> bytes:
    """`keys` are those of the entries, and one more if there is any."""
    listed = "".join(entries)
    if len(keys) > len(entries):
        listed += "<IsTruncated>true</IsTruncated>"
        listed += f"<NextContinuationToken>{keys[-2]}</NextContinuationToken>"
    return f"<ListBucketResult>{listed}</ListBucketResult>".encode()


async def serve(listener: socket.socket, connection: Callable[[], SlowBucket]) -> None:
    server = await asyncio.get_running_loop().create_server(connection, sock=listener, backlog=1024)
    await server.serve_forever()


def main(handle: int, folder: Path, delay: float) -> None:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    objects = {f"in/{path.relative_to(folder)}": path.read_bytes() for path in files}
    asyncio.run(serve(socket.socket(fileno=handle), lambda: SlowBucket(objects, delay)))


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]), float(sys.argv[3]))
