"""`beam_prep.load` beside other loaders, from a pack, from a slow bucket, and at scale."""

import json
import shutil
import tarfile
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from statistics import median
from typing import Any

from beam_prep._pool.processes import WORKER_ENVIRONMENT
from tests.formats.packs import big_pack

from .bucket import offline, serving
from .comparisons import OFFLINE
from .inputs import Inputs
from .measure import Command, beam_prep, markdown, measure, python_of, side, spread

_STEADY_SECONDS = 15
_CACHE = "cache"
_PHOTOS = "coco/val2017/*.jpg"
# Every side may reuse its memory pages, as our workers do.
_ALLOCATOR = [f"{name}={value}" for name, value in WORKER_ENVIRONMENT.items() if "MALLOC" in name]

Report = dict[str, Any]


def classify(inputs: Inputs, runs: int) -> list[str]:
    photos = inputs.class_folders(count := inputs.count(4000, 128), _PHOTOS)
    small = _pack(photos, inputs.folder / "small", "--set=size=384")
    sides = {
        "beam_prep, classify-train": _ours("classify", photos),
        "beam_prep, cache=FOLDER": _ours("classify", photos, inputs.folder / _CACHE),
        "beam_prep, cache=False": _ours("classify", photos, ""),
        "beam_prep, cache=False, from a pack with size=384": _ours("classify", small, ""),
        "tf.data": _peer(inputs, "tf_data", photos),
        "tf.data with .cache()": _peer(inputs, "tf_data", photos, "memory"),
        "DALI on the CPU": _peer(inputs, "dali", photos),
        "torchvision ImageFolder": _peer(inputs, "image_folder", photos),
    }
    return _compare(inputs, runs, count, sides)


def uncached(inputs: Inputs, runs: int) -> list[str]:
    photos = inputs.class_folders(inputs.count(4000, 128), _PHOTOS)
    with tarfile.open(tar := inputs.folder / "photos.tar", "w", dereference=True) as archive:
        for path in sorted(photos.glob("*/*")):
            archive.add(path, path.name)
    sides = {
        "beam_prep, classify-train, cache=False": _ours("classify_float", photos, ""),
        "TurboLoader": _peer(inputs, "turboloader", tar),
    }
    return _compare(inputs, runs, 0, sides)


def timm(inputs: Inputs, runs: int) -> list[str]:
    photos = inputs.class_folders(count := inputs.count(2048, 128), _PHOTOS)
    sides = {
        "beam_prep, timm-train": _ours("timm_train", photos),
        "beam_prep, cache=False": _ours("timm_train", photos, ""),
        "timm": _peer(inputs, "timm", photos),
    }
    return _compare(inputs, runs, count, sides)


def mosaic(inputs: Inputs, runs: int) -> list[str]:
    dataset = _yolo_dataset(inputs, count := inputs.count(1024, 32))
    sides = {
        "beam_prep, mosaic-train": _ours("mosaic", dataset),
        "beam_prep, cache=False": _ours("mosaic", dataset, ""),
        'Ultralytics with cache="ram"': _peer(inputs, "ultralytics", dataset, "ram"),
        "Ultralytics": _peer(inputs, "ultralytics", dataset),
    }
    return _compare(inputs, runs, count, sides)


def segment(inputs: Inputs, runs: int) -> list[str]:
    streets = inputs.cityscapes(count := inputs.count(256, 16), split="train")
    sides = {
        "beam_prep, segment-train": _ours("segment", streets),
        "beam_prep, cache=FOLDER": _ours("segment", streets, inputs.folder / _CACHE),
        "beam_prep, cache=False": _ours("segment", streets, ""),
        "tf.data": _peer(inputs, "tf_data_segment", streets),
    }
    return _compare(inputs, runs, count, sides)


def yolov3(inputs: Inputs, runs: int) -> list[str]:
    listing = inputs.keras_list(inputs.count(4096, 64))
    original = side("loader", "yolov3_original", listing, "")
    sides = {
        "beam_prep, yolov3-train, cache=False": _ours("yolov3", listing, ""),
        "The original generator": ("env", *_ALLOCATOR, *original),
    }
    return _compare(inputs, runs, 0, sides)


@offline
def bucket(inputs: Inputs, runs: int) -> list[str]:
    photos = inputs.class_folders(count := inputs.count(4000, 128), _PHOTOS)
    pack = _pack(photos, inputs.folder / "served/pack")
    with serving(pack.parent) as port:
        server = (
            f"AWS_ENDPOINT_URL=http://127.0.0.1:{port}",
            "AWS_ACCESS_KEY_ID=dummy",
            "AWS_SECRET_ACCESS_KEY=dummy",
            "AWS_EC2_METADATA_DISABLED=true",
            "no_proxy=*",
        )
        remote = _ours("classify", "s3://data/in/pack")
        sides = {
            "A pack in a bucket, 20 ms a request": ("env", *server, *remote),
            "The same pack on disk": _ours("classify", pack),
        }
        return _compare(inputs, runs, count, sides)


def million(inputs: Inputs, runs: int) -> list[str]:
    count, pack = inputs.count(1_000_000, 128), inputs.folder / "pack"
    big_pack(pack, count)
    reports = [_report(inputs, _ours("classify", pack), 0) for _ in range(runs)]
    row = [
        f"{count:,}",
        f"{max(one['first'] for one in reports):.1f}",
        f"{max(one['early_megabytes'] for one in reports):.0f}",
        f"{max(one['late_megabytes'] for one in reports):.0f}",
        f"{median(one['rate'] * _seconds(inputs) for one in reports):,.0f}",
    ]
    header = "Samples", "First batch, s", "Worker at first, MB", "At the end, MB", "Samples between"
    return markdown(header, [row])


def _compare(inputs: Inputs, runs: int, epoch: int, sides: Mapping[str, Command]) -> list[str]:
    """Sides take turns, and the first is set against each of the others."""
    reports: dict[str, list[Report]] = {name: [] for name in sides}
    for _ in range(runs):
        for name, command in sides.items():
            reports[name].append(_report(inputs, command, epoch))
    ours, rows = next(iter(reports.values())), []
    for name, own in reports.items():
        _check_alike(name, ours[0], own[0])
        ratios = [first["rate"] / one["rate"] for first, one in zip(ours, own, strict=True)]
        rate, *waits = (median(one[k] for one in own) for k in ("rate", "first", "first_epoch"))
        speed_up = "" if own is ours else spread(ratios)
        rows.append([name, f"{rate:,.0f}", speed_up, *(f"{wait:.2f}" for wait in waits)])
    header = "Loader", "Images/s", "First row's speed-up", "First batch, s", "First epoch, s"
    columns = len(header) if epoch else -1
    return markdown(header[:columns], [row[:columns] for row in rows])


def _check_alike(name: str, ours: Report, theirs: Report) -> None:
    """The draws differ, so: batches of one shape, and like pixel statistics."""
    gap = max(abs(ours[figure] - theirs[figure]) for figure in ("mean", "deviation"))
    if ours["sides"] != theirs["sides"] or gap > 0.2 * theirs["deviation"]:
        raise SystemExit(f"our batches are unlike those of {name}: {ours} and {theirs}")


def _seconds(inputs: Inputs) -> float:
    return max(2, _STEADY_SECONDS * min(inputs.scale, 1))


def _report(inputs: Inputs, command: Command, epoch: int) -> Report:
    file = inputs.folder / "report.json"
    measure((*command, epoch, _seconds(inputs), file))
    shutil.rmtree(inputs.folder / _CACHE, ignore_errors=True)
    report: Report = json.loads(file.read_bytes())
    return report


def _ours(name: str, input: object, cache: object = "auto") -> Command:
    return side("loader", name, input, cache)


def _peer(inputs: Inputs, name: str, input: Path, cache: str = "") -> Command:
    quiet = "YOLO_OFFLINE=true", f"YOLO_CONFIG_DIR={inputs.folder}"
    command = side("loader", name, input, cache, python=python_of("peers"))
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


_ALL = classify, uncached, timm, mosaic, segment, yolov3, bucket, million
TABLES = {f"load-{table.__name__}": table for table in _ALL}
