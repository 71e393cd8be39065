"""beam_prep beside the originals, the peers and a bare process pool."""

import io
import shutil
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from filecmp import cmp
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image

from beam_prep import read
from beam_prep._preparing.processes import WORKER_ENVIRONMENT

from .inputs import Inputs
from .measure import Command, Run, beam_prep, draining, markdown, measure, python_of, side, spread

Side = Callable[[Path], Command]
"""Given an output folder, the command that fills it."""
Check = Callable[[str, Path, Path], None]

_LETTERBOX = "tf-detection", "--set", "size=416", "--set", "fit=letterbox"
# The peers look for outside hosts by default.
OFFLINE = "unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"
_SAME_ALLOCATOR = "env", *(f"{name}={value}" for name, value in WORKER_ENVIRONMENT.items())


def compare(
    inputs: Inputs, samples: int, runs: int, ours: Command, sides: Mapping[str, Side], check: Check
) -> list[str]:
    """Sides take turns. One whose name ends in `*` is only for context, and runs once."""
    outputs = inputs.folder / "outputs"
    mine, theirs = outputs / "ours", outputs / "theirs"
    results: dict[str, list[Run]] = {name: [] for name in ("beam_prep", *sides)}

    def time(name: str, command: Command) -> None:
        with draining(outputs) if inputs.drain else nullcontext():
            results[name].append(measure(command))

    for turn in range(runs):
        time("beam_prep", beam_prep("run", *ours, "--output", mine))
        for name in (name for name in sides if not (turn and name.endswith("*"))):
            time(name, sides[name](theirs))
            if not inputs.drain and not turn:
                check(name, mine, theirs)
            shutil.rmtree(theirs)
        shutil.rmtree(mine)

    def row(name: str, own: list[Run]) -> list[str]:
        ratios = [a.seconds / b.seconds for a, b in zip(own, results["beam_prep"], strict=False)]
        seconds = median(run.seconds for run in own)
        memory = max(run.largest for run in own)
        return [
            name,
            f"{seconds:.1f}",
            f"{samples / seconds:,.1f}",
            f"{memory:,.0f}",
            spread(ratios) * (name in sides),
        ]

    header = f"{samples:,} samples", "s", "samples/s", "Largest process, MB", "beam_prep's speed-up"
    return markdown(header, (row(*result) for result in results.items()))


def _identical(name: str, ours: Path, theirs: Path) -> None:
    mine, other = (
        {p.relative_to(f) for p in f.rglob("*") if p.suffix in (".bin", ".tfrecord")}
        for f in (ours, theirs)
    )
    if not mine or mine != other or not all(cmp(ours / p, theirs / p, shallow=False) for p in mine):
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
                np.concatenate([np.memmap(p, "f4", "r")[::101] for p in f]) for f in (mine, other)
            )
            agrees = max(abs(a.mean() - b.mean()), abs(a.std() - b.std())) < 0.15 * b.std()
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
    return _beside_original(inputs, runs, "ocrnet", inputs.cityscapes(count), count, _identical)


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
        inputs, runs, "ctc-test", inputs.words(count), count, _identical, "--remainder", "drop"
    )


def peers(inputs: Inputs, runs: int) -> list[str]:
    count, python = inputs.count(6000), python_of("peers")
    photos = inputs.coco(count)
    engines = {"LitData": "litdata", "Ray Data": "ray"}

    def command(engine: str, function: str, source: Path, target: Path) -> Command:
        allocator = _SAME_ALLOCATOR if function == "ours" else ()
        quiet = "env", "RAY_USAGE_STATS_ENABLED=0"
        return (
            *OFFLINE,
            *allocator,
            *quiet,
            *side("peer", engine, function, source, target, python=python),
        )

    def check(name: str, ours: Path, theirs: Path) -> None:
        first = inputs.folder / "first"
        measure(command(engines[name.split(",")[0]], "first", theirs, first))
        stored, _, picture = first.read_bytes().partition(b"\n")
        a, b = (
            np.asarray(Image.open(io.BytesIO(one)), int)
            for one in (picture, next(read(ours))["image/encoded"][0])
        )
        if int(stored) != count or abs(a - b).mean() > 2:
            raise SystemExit(f"our pictures are unlike those of {name}")

    sides = {
        f"{name}, {label}": lambda output, e=engine, f=function: command(e, f, photos, output)
        for function, label in (("pillow", "Pillow"), ("ours", "our function*"))
        for name, engine in engines.items()
    }
    return compare(inputs, count, runs, (*_LETTERBOX, "--input", photos), sides, check)


def pool(inputs: Inputs, runs: int) -> list[str]:
    count = inputs.count(26_000)
    photos = inputs.coco(count)
    sides = {"a bare pool": lambda output: (*_SAME_ALLOCATOR, *side("pool", photos, output))}
    return compare(inputs, count, runs, (*_LETTERBOX, "--input", photos), sides, _identical)


ROWS = {row.__name__: row for row in (ocrnet, danet, yolov3, ctc, peers, pool)}
