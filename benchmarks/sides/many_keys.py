"""A slow S3 that only lists, at little cost: `many_keys SOCKET_HANDLE KEYS_FILE SECONDS`."""

import asyncio
import socket
import sys
from bisect import bisect_left, bisect_right
from pathlib import Path

from .slow_s3 import PAGE, SlowBucket, entry, page, serve


def main(handle: int, keys: list[str], delay: float) -> None:
    entries = [entry(key, 100_000 + number % 50_000) for number, key in enumerate(keys)]

    class ManyKeys(SlowBucket):
        def _page(self, prefix: str, after: str) -> bytes:
            start = max(bisect_left(keys, prefix), bisect_right(keys, after))
            end = max(start, bisect_left(keys, f"{prefix}\U0010ffff"))
            return page(
                entries[start : min(end, start + PAGE)], keys[start : min(end, start + PAGE + 1)]
            )

    asyncio.run(serve(socket.socket(fileno=handle), lambda: ManyKeys({}, delay)))


if __name__ == "__main__":
    main(int(sys.argv[1]), sorted(Path(sys.argv[2]).read_text().splitlines()), float(sys.argv[3]))
