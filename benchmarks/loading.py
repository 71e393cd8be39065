"""`beam_prep.load` beside other loaders, from a pack, from a slow bucket, and at scale."""

import json
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from statistics import median
from typing import Any

from beam_prep._pool.processes import WORKER_ENVIRONMENT
from tests.formats.packs import big_pack

from .bucket import serving
from .comparisons import OFFLINE
from .inputs import Inputs
from .measure import Command, beam_prep, markdown, measure, python_of, side, spread

_STEADY_SECONDS = 15
_PHOTOS = "coco/val2017/*.jpg"
# Every side may reuse its memory pages, as our workers do.
_ALLOCATOR = [f"{name}={value}" for name, value in WORKER_ENVIRONMENT.items() if "MALLOC" in name]

Report = dict[str, Any]


def classify(inputs: Inputs, runs: int) -> list[str]:
    photos = inputs.class_folders(inputs.count(4000, 128), _PHOTOS)
    small = _pack(photos, inputs.folder / "small", "--set=size=384")
    sides = {
        "beam_prep, classify-train": side("loader", "classify", photos),
        "DALI on the CPU": _peer(inputs, "dali", photos),
        "torchvision ImageFolder": _peer(inputs, "image_folder", photos),
        "tf.data": _peer(inputs, "tf_data", photos),
        "beam_prep, from a pack with size=384": side("loader", "classify", small),
    }
    return _compare(inputs, runs, sides)


def mosaic(inputs: Inputs, runs: int) -> list[str]:
    dataset = _yolo_dataset(inputs, inputs.count(1024, 32))
    sides = {
        "beam_prep, mosaic-train": side("loader", "mosaic", dataset),
        "Ultralytics": _peer(inputs, "ultralytics", dataset),
    }
    return _compare(inputs, runs, sides)


def yolov3(inputs: Inputs, runs: int) -> list[str]:
    listing = inputs.keras_list(inputs.count(4096, 64))
    sides = {
        "beam_prep, yolov3-train": side("loader", "yolov3", listing),
        "The original generator": ("env", *_ALLOCATOR, *side("loader", "yolov3_original", listing)),
    }
    return _compare(inputs, runs, sides)


def bucket(inputs: Inputs, runs: int) -> list[str]:
    photos = inputs.class_folders(inputs.count(4000, 128), _PHOTOS)
    pack, python = _pack(photos, inputs.folder / "served/pack"), python_of("cluster")
    with serving(pack.parent) as port:
        server = (
            f"AWS_ENDPOINT_URL=http://127.0.0.1:{port}",
            "AWS_ACCESS_KEY_ID=dummy",
            "AWS_SECRET_ACCESS_KEY=dummy",
            "AWS_EC2_METADATA_DISABLED=true",
            "no_proxy=*",
        )
        remote = side("loader", "classify", "s3://data/in/pack", python=python)
        sides = {
            "A pack in a bucket, 20 ms a request": ("env", *server, *remote),
            "The same pack on disk": side("loader", "classify", pack, python=python),
        }
        return _compare(inputs, runs, sides)


def million(inputs: Inputs, runs: int) -> list[str]:
    count, pack = inputs.count(1_000_000, 128), inputs.folder / "pack"
    big_pack(pack, count)
    reports = [_report(inputs, side("loader", "classify", pack)) for _ in range(runs)]
    row = [
        f"{count:,}",
        f"{max(one['first'] for one in reports):.1f}",
        f"{max(one['early_megabytes'] for one in reports):.0f}",
        f"{max(one['late_megabytes'] for one in reports):.0f}",
        f"{median(one['rate'] * _seconds(inputs) for one in reports):,.0f}",
    ]
    header = "Samples", "First batch, s", "Worker at first, MB", "At the end, MB", "Samples between"
    return markdown(header, [row])


def _compare(inputs: Inputs, runs: int, sides: Mapping[str, Command]) -> list[str]:
    """Sides take turns, and the first is set against each of the others."""
    reports: dict[str, list[Report]] = {name: [] for name in sides}
    for _ in range(runs):
        for name, command in sides.items():
            reports[name].append(_report(inputs, command))
    ours, rows = next(iter(reports.values())), []
    for name, own in reports.items():
        _check_alike(name, ours[0], own[0])
        ratios = [first["rate"] / one["rate"] for first, one in zip(ours, own, strict=True)]
        rate, wait = (median(one[figure] for one in own) for figure in ("rate", "first"))
        rows.append([name, f"{rate:,.0f}", f"{wait:.1f}", "" if own is ours else spread(ratios)])
    return markdown(("Loader", "Pictures/s", "First batch, s", "First row's speed-up"), rows)


def _check_alike(name: str, ours: Report, theirs: Report) -> None:
    """The draws differ, so: batches of one shape, and like pixel statistics."""
    gap = max(abs(ours[figure] - theirs[figure]) for figure in ("mean", "deviation"))
    if ours["sides"] != theirs["sides"] or gap > 0.2 * theirs["deviation"]:
        raise SystemExit(f"our batches are unlike those of {name}: {ours} and {theirs}")


def _seconds(inputs: Inputs) -> float:
    return max(2, _STEADY_SECONDS * min(inputs.scale, 1))


def _report(inputs: Inputs, command: Command) -> Report:
    file = inputs.folder / "report.json"
    measure((*command, _seconds(inputs), file))
    report: Report = json.loads(file.read_bytes())
    return report


def _peer(inputs: Inputs, name: str, input: Path) -> Command:
    quiet = "YOLO_OFFLINE=true", f"YOLO_CONFIG_DIR={inputs.folder}"
    command = side("loader", name, input, python=python_of("peers"))
    return *OFFLINE, "env", *_ALLOCATOR, *quiet, *command


def _pack(input: Path, output: Path, *flags: str) -> Path:
    measure(beam_prep("run", "pack", f"--input={input}", f"--output={output}", *flags))
    return output


def _yolo_dataset(inputs: Inputs, count: int) -> Path:
    """COCO's boxes in Ultralytics' layout, which both sides read."""
    root = inputs.coco(count)
    document = json.loads((root / "instances_train.json").read_bytes())
    (root / "instances_train.json").unlink()
    (root / "images").mkdir()
    (root / "train").rename(root / "images/train")
    (root / "labels/train").mkdir(parents=True)
    ids, objects = [category["id"] for category in document["categories"]], defaultdict(list)
    for one in document["annotations"]:
        if not one["iscrowd"]:
            objects[one["image_id"]].append((ids.index(one["category_id"]), *one["bbox"]))
    for image in document["images"]:
        width, height = image["width"], image["height"]
        lines = (
            f"{label} {(x + w / 2) / width} {(y + h / 2) / height} {w / width} {h / height}\n"
            for label, x, y, w, h in objects[image["id"]]
        )
        (root / "labels/train" / image["file_name"]).with_suffix(".txt").write_text("".join(lines))
    names = "".join(f"  {n}: {one['name']}\n" for n, one in enumerate(document["categories"]))
    (root / "data.yaml").write_text(f"train: images/train\nnames:\n{names}")
    return root


TABLES = {f"load-{table.__name__}": table for table in (classify, mosaic, yolov3, bucket, million)}
