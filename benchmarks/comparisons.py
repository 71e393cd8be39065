"""beam_prep beside the originals, the peers and a bare process pool."""

import io
import shutil
from collections.abc import Callable, Mapping
from filecmp import cmp
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image

from beam_prep import read
from beam_prep._pool.processes import WORKER_ENVIRONMENT

from .inputs import Inputs
from .measure import (
    Command,
    Run,
    beam_prep,
    draining,
    is_spared,
    markdown,
    measure,
    python_of,
    side,
    spread,
)

Side = Callable[[Path], Command]
"""Given an output folder, the command that fills it."""
Check = Callable[[str, Path, Path], None]

_LETTERBOX = "tf-detection", "--set", "size=416", "--set", "fit=letterbox"
# The peers look for outside hosts by default.
OFFLINE = "unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"
SAME_ALLOCATOR = "env", *(f"{name}={value}" for name, value in WORKER_ENVIRONMENT.items())


def compare(
    inputs: Inputs, samples: int, runs: int, ours: Command, sides: Mapping[str, Side], check: Check
) -> list[str]:
    """Sides take turns."""
    mine, theirs = inputs.folder / "ours", inputs.folder / "theirs"
    results: dict[str, list[Run]] = {name: [] for name in ("beam_prep", *sides)}

    def time(name: str, command: Command, output: Path) -> None:
        with draining(output):
            results[name].append(measure(command))

    for turn in range(runs):
        time("beam_prep", beam_prep("run", *ours, "--output", mine), mine)
        for name, command in sides.items():
            time(name, command(theirs), theirs)
            if turn == 0:
                check(name, mine, theirs)
            shutil.rmtree(theirs)
        shutil.rmtree(mine)

    def row(name: str, own: list[Run]) -> list[str]:
        ratios = [a.seconds / b.seconds for a, b in zip(own, results["beam_prep"], strict=True)]
        seconds = median(run.seconds for run in own)
        memory = max(run.largest for run in own)
        return [
            name,
            f"{seconds:.1f}",
            f"{samples / seconds:,.1f}",
            f"{memory:,.0f}",
            spread(ratios) if name in sides else "",
        ]

    header = f"{samples:,} samples", "s", "samples/s", "Largest process, MB", "beam_prep's speed-up"
    return markdown(header, (row(*result) for result in results.items()))


def identical(name: str, ours: Path, theirs: Path) -> None:
    mine, other = (
        {p.relative_to(f) for p in f.rglob("*") if p.suffix in (".bin", ".tfrecord")}
        for f in (ours, theirs)
    )
    is_equal = (cmp(ours / p, theirs / p, shallow=False) for p in filter(is_spared, mine))
    if not mine or mine != other or not all(is_equal):
        raise SystemExit(f"our output differs from that of {name}")


def _alike(name: str, ours: Path, theirs: Path) -> None:
    """The draws differ, so: files of one size, nearly as many, and like pixel statistics."""
    for field in theirs.iterdir():
        mine, other = sorted((ours / field.name).iterdir()), sorted(field.iterdir())
        agrees = (
            len({p.stat().st_size for p in mine + other}) == 1 and 1 <= len(mine) / len(other) < 1.2
        )
        if agrees and field.name.startswith("image"):
            a, b = (
                np.concatenate([np.memmap(p, "f4", "r")[::101] for p in filter(is_spared, files)])
                for files in (mine, other)
            )
            agrees = max(abs(a.mean() - b.mean()), abs(a.std() - b.std())) < 0.25 * b.std()
        if not agrees:
            raise SystemExit(f"our {field.name} is unlike that of {name}")


def _beside_original(
    inputs: Inputs,
    runs: int,
    recipe: str,
    input: Path,
    samples: int,
    check: Check,
    *options: object,
) -> list[str]:
    ours = recipe, "--input", input, "--format", "bin", *options
    sides = {"the original": lambda output: side("original", recipe, input, output)}
    return compare(inputs, samples, runs, ours, sides, check)


def ocrnet(inputs: Inputs, runs: int) -> list[str]:
    count = inputs.count(320)
    return _beside_original(inputs, runs, "ocrnet", inputs.cityscapes(count), count, identical)


def danet(inputs: Inputs, runs: int) -> list[str]:
    count = inputs.count(416, 2)
    return _beside_original(
        inputs, runs, "danet-train", inputs.cityscapes(count, train_ids=True), count, _alike
    )


def yolov3(inputs: Inputs, runs: int) -> list[str]:
    count = inputs.count(1024, 32)
    options = "--set", "input_shape=[416, 416]", "--set", "size_offsets=[0]"
    return _beside_original(
        inputs, runs, "yolov3-train", inputs.keras_list(count), count, _alike, *options
    )


def ctc(inputs: Inputs, runs: int) -> list[str]:
    count = inputs.count(100_000)
    return _beside_original(
        inputs, runs, "ctc-test", inputs.words(count), count, identical, "--remainder", "drop"
    )


def peers(inputs: Inputs, runs: int) -> list[str]:
    count, python = inputs.count(6000), python_of("peers")
    photos = inputs.coco(count)
    engines = {"LitData": "litdata", "Ray Data": "ray"}

    def command(engine: str, action: str, source: Path, target: Path) -> Command:
        peer = side("peer", engine, action, source, target, python=python)
        return *OFFLINE, *SAME_ALLOCATOR, "RAY_USAGE_STATS_ENABLED=0", *peer

    def check(name: str, ours: Path, theirs: Path) -> None:
        first = inputs.folder / "first"
        measure(command(engines[name], "first", theirs, first))
        stored, _, picture = first.read_bytes().partition(b"\n")
        if int(stored) != count or distance(picture, next(read(ours))["image"][0]) > 2:
            raise SystemExit(f"our images are unlike those of {name}")

    sides = {name: partial(command, engine, "pack", photos) for name, engine in engines.items()}
    return compare(inputs, count, runs, ("pack", "--set=size=416", "--input", photos), sides, check)


def distance(first: bytes, second: bytes) -> float:
    """Between two images' files, in grey levels on average."""
    a, b = (np.asarray(Image.open(io.BytesIO(one)), int) for one in (first, second))
    return float(abs(a - b).mean())


def pool(inputs: Inputs, runs: int) -> list[str]:
    count = inputs.count(18_000)
    photos = inputs.coco(count)
    sides = {"a bare pool": lambda output: (*SAME_ALLOCATOR, *side("pool", photos, output))}
    return compare(inputs, count, runs, (*_LETTERBOX, "--input", photos), sides, identical)


ROWS = {row.__name__: row for row in (ocrnet, danet, yolov3, ctc, peers, pool)}
