"""How much of its local speed a job keeps in a bucket whose every request takes 20 ms more."""

import pickle
import shutil
import socket
import subprocess
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import wraps
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

from tests.support import PROJECT

from .inputs import Inputs
from .measure import beam_prep, markdown, measure, python_of, side, spread

_DELAY_SECONDS = 0.02
_PICTURES = {
    "COCO photos, 160 kB": ("coco/*/*.jpg", 8000),
    "ImageNet thumbnails, 3 kB": ("image_folder_imagenet10/*/*/*", 40_000),
}
_KEYS = "--s3_access_key_id=dummy", "--s3_secret_access_key=dummy"

Table = Callable[[Inputs, int], list[str]]


def offline(table: Table) -> Table:
    """Make a table with Amazon's client installed, and nothing but loopback for it to reach."""

    @wraps(table)
    def isolated(inputs: Inputs, runs: int) -> list[str]:
        inner = side("offline", table.__module__, table.__name__, python=python_of("aws"))
        ended = subprocess.run(
            [PROJECT / "scripts/offline.sh", *map(str, inner)],
            input=pickle.dumps((inputs, runs)),
            stdout=subprocess.PIPE,
        )
        if ended.returncode:
            raise SystemExit(ended.returncode)
        return ended.stdout.decode().splitlines()

    return isolated


@offline
def table(inputs: Inputs, runs: int) -> list[str]:
    rows = (
        [name, *_row(inputs, runs, pattern, inputs.count(count))]
        for name, (pattern, count) in _PICTURES.items()
    )
    return markdown(("Input", "Samples", "Local, s", "Bucket, s", "Share of local speed"), rows)


def _row(inputs: Inputs, runs: int, pattern: str, count: int) -> list[str]:
    output = inputs.folder / "out"
    pictures, local, remote = inputs.class_folders(count, pattern), [], []

    def seconds(*flags: str) -> float:
        return measure(beam_prep("run", "tf-classification", "--set=size=224", *flags)).seconds

    with serving(pictures) as port:
        server = f"--s3_endpoint_url=http://127.0.0.1:{port}", *_KEYS
        for turn in range(runs):
            local.append(seconds(f"--input={pictures}", f"--output={output}"))
            remote.append(seconds("--input=s3://data/in", f"--output=s3://data/{turn}", *server))
            if _get(port, f"{turn}/manifest.json") != (output / "manifest.json").read_bytes():
                raise SystemExit("the bucket's output differs from the local one")
            shutil.rmtree(output)
    shares = [a / b for a, b in zip(local, remote, strict=True)]
    return [f"{count:,}", f"{median(local):.1f}", f"{median(remote):.1f}", spread(shares)]


@contextmanager
def serving(pictures: Path) -> Iterator[int]:
    with stand_in("slow_s3", pictures, _DELAY_SECONDS) as port:
        yield port


@contextmanager
def stand_in(module: str, *arguments: object) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as door:
        command = map(str, side(module, door.fileno(), *arguments))
        with subprocess.Popen([*command], pass_fds=[door.fileno()], cwd=PROJECT) as server:
            try:
                _get(port := door.getsockname()[1], "ready")
                yield port
            finally:
                server.kill()


def _get(port: int, key: str) -> bytes:
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", f"/data/{key}")
        return connection.getresponse().read()
