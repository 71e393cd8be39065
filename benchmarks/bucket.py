"""How much of its local speed a job on small images keeps when each request takes 20 ms more.

    python -m benchmarks.bucket [--images N] [--delay MS] [--repeats N] [--side PIXELS]

Needs the aws extra. The input and the output are both in the bucket, and the whole command is
timed. The bucket is a small S3 stand-in on loopback, because a real server would take its share
of the same cores; it checks no signatures.
"""

import argparse
import asyncio
import multiprocessing
import os
import resource
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from bisect import bisect_right
from pathlib import Path
from typing import cast
from urllib.parse import parse_qsl, unquote

import cv2
import numpy as np

PAGE = 1000
DISTINCT_PICTURES = 200


def write_images(folder: Path, count: int, side: int) -> None:
    rng, pictures = np.random.default_rng(0), []
    for _ in range(DISTINCT_PICTURES):
        coarse = rng.integers(0, 256, (12, 16, 3), np.uint8)
        smooth = cv2.resize(coarse, (side, side * 3 // 4), interpolation=cv2.INTER_CUBIC)
        grainy = (smooth + rng.normal(0, 6, smooth.shape)).clip(0, 255).astype(np.uint8)
        pictures.append(cv2.imencode(".jpg", grainy, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes())
    for number in range(count):
        path = folder / f"class{number % 10}" / f"{number:07d}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pictures[number % DISTINCT_PICTURES])


class SlowBucket(asyncio.Protocol):
    """One connection to as much of S3 as a job uses, with every answer held back."""

    def __init__(self, objects: dict[str, bytes], parts: dict[str, bytes], delay: float) -> None:
        self._objects, self._parts, self._delay = objects, parts, delay
        self._received, self._head, self._length = bytearray(), "", 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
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
                "Last-Modified: Thu, 01 Jan 2026 00:00:00 GMT\r\n\r\n"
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
            return 200, self._page(query["prefix"], query.get("continuation-token", ""))
        if "uploads" in query:
            return 200, b"<Result><UploadId>0</UploadId></Result>"
        if "partNumber" in query:
            self._parts[f"{key}#{query['partNumber']:0>5}"] = body
        elif "uploadId" in query:
            names = sorted(name for name in self._parts if name.startswith(f"{key}#"))
            self._objects[key] = b"".join(map(self._parts.pop, names))
        elif method == "PUT":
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
        keys = sorted(key for key in self._objects if key.startswith(prefix))
        keys = keys[bisect_right(keys, after) :]
        listed = "".join(
            f"<Contents><Key>{key}</Key><Size>{len(self._objects[key])}</Size>"
            "<LastModified>2026-01-01T00:00:00.000Z</LastModified></Contents>"
            for key in keys[:PAGE]
        )
        if len(keys) > PAGE:
            listed += "<IsTruncated>true</IsTruncated>"
            listed += f"<NextContinuationToken>{keys[PAGE - 1]}</NextContinuationToken>"
        return f"<ListBucketResult>{listed}</ListBucketResult>".encode()


def serve(listener: socket.socket, images: Path, delay: float) -> None:
    objects = {f"in/{p.relative_to(images)}": p.read_bytes() for p in sorted(images.rglob("*.jpg"))}
    parts: dict[str, bytes] = {}

    async def forever() -> None:
        server = await asyncio.get_running_loop().create_server(
            lambda: SlowBucket(objects, parts, delay), sock=listener, backlog=1024
        )
        await server.serve_forever()

    asyncio.run(forever())


def timed(*arguments: str) -> tuple[float, float]:
    """The seconds and the CPU seconds of one run."""

    def clocks() -> tuple[float, float]:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter(), usage.ru_utime + usage.ru_stime

    environment = {name: value for name, value in os.environ.items() if "AWS_" not in name}
    environment |= {"AWS_EC2_METADATA_DISABLED": "true", "no_proxy": "127.0.0.1"}
    command = [sys.executable, "-P", "-m", "beam_prep", "run", *arguments]
    before = clocks()
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    after = clocks()
    if result.returncode:
        sys.exit(result.stderr)
    return after[0] - before[0], after[1] - before[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--images", type=int, default=20_000)
    parser.add_argument("--side", type=int, default=500, help="the images' width; 4:3")
    parser.add_argument("--delay", type=float, default=20, help="milliseconds for each request")
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    job = ["tf-classification", "--set=size=224"]

    with tempfile.TemporaryDirectory() as scratch, socket.create_server(("127.0.0.1", 0)) as door:
        images = Path(scratch, "in")
        write_images(images, options.images, options.side)
        server = multiprocessing.Process(target=serve, args=(door, images, options.delay / 1000))
        server.start()
        flags = [f"--s3_endpoint_url=http://127.0.0.1:{door.getsockname()[1]}"]
        flags += ["--s3_access_key_id=dummy", "--s3_secret_access_key=dummy"]
        disk, bucket = [], []
        try:
            timed(*job, f"--input={images}", f"--output={scratch}/warm", "--limit=1")
            for turn in range(options.repeats):
                disk.append(timed(*job, f"--input={images}", f"--output={scratch}/out"))
                shutil.rmtree(f"{scratch}/out")
                bucket.append(
                    timed(*job, "--input=s3://data/in", f"--output=s3://data/{turn}", *flags)
                )
        finally:
            server.kill()
            server.join()
        size = next(images.rglob("*.jpg")).stat().st_size

    print(
        f"{' '.join(job)}: {options.images:,} JPEGs of {options.side}x{options.side * 3 // 4} "
        f"({size // 1000} kB), median of {options.repeats}\n"
    )
    print(f"{'storage':16}{'seconds':>9}{'images/s':>10}{'CPU ms/image':>14}{'of local':>10}")
    local = statistics.median(seconds for seconds, _ in disk)
    for name, runs in ("local disk", disk), (f"s3 +{options.delay:g} ms", bucket):
        seconds, cpu = map(statistics.median, zip(*runs, strict=True))
        print(
            f"{name:16}{seconds:9.1f}{options.images / seconds:10,.0f}"
            f"{1000 * cpu / options.images:14.2f}{local / seconds:10.0%}"
        )


if __name__ == "__main__":
    main()
