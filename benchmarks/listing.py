"""The time and memory of listing: buckets, VOC and COCO."""

import tempfile
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from statistics import median

from .bucket import offline, stand_in
from .inputs import Inputs
from .measure import Run, markdown, measure, side

_DELAY_SECONDS = 0.05
_HEADER = "Input", "Seconds", "Largest worker, MB"
_LAYOUTS = {
    "one folder": ("ssd-test", lambda number: f"in/{number:012d}.jpg"),
    "1,000 folders": (
        "tf-classification",
        lambda number: f"in/n{number % 1000 * 7919:08d}/{number}.jpg",
    ),
}


@offline
def bucket(inputs: Inputs, runs: int) -> list[str]:
    """With `--limit 1`, the whole bucket is walked, but only one reference is made."""
    count, rows = inputs.count(1_000_000), []
    for layout, (recipe, key_of) in _LAYOUTS.items():
        (keys := inputs.folder / "keys").write_text("\n".join(map(key_of, range(count))))
        with stand_in("many_keys", keys, _DELAY_SECONDS) as port:
            flags = [f"--s3_endpoint_url=http://127.0.0.1:{port}"]
            flags += ["--s3_access_key_id=dummy", "--s3_secret_access_key=dummy"]
            for extent, limit in ("the walk", 1), ("every reference", 0):
                name = f"{count:,} objects in {layout}: {extent}"
                rows.append(_row(inputs, runs, name, [recipe, "s3://data/in", limit, *flags]))
    return markdown(_HEADER, rows)


def labels(inputs: Inputs, runs: int) -> list[str]:
    count, pictures = inputs.count(100_000), inputs.count(118_000)
    jobs = {
        f"VOC, {count:,} files of 1 object": ("tf-detection", _voc(inputs, "voc_raccoon", count)),
        f"VOC, {count:,} files of 14 objects": ("tf-detection", _voc(inputs, "voc_bccd", count)),
        f"COCO, {pictures:,} images": (
            "yolov3-train",
            coco := inputs.coco(pictures, inputs.count(860_000)),
        ),
        "The same, with polygons": ("rcnn-train", coco),
    }
    return markdown(_HEADER, [_row(inputs, runs, name, [*job, 0]) for name, job in jobs.items()])


def _voc(inputs: Inputs, name: str, count: int) -> Path:
    root, originals = inputs.folder / name, sorted(inputs.data.glob(f"{name}/Annotations/*.xml"))
    for folder in ("Annotations", "JPEGImages"):
        (root / folder).mkdir(parents=True)
    for number, xml in zip(range(count), cycle(originals)):
        (root / f"Annotations/{number:06d}.xml").symlink_to(xml)
        picture = xml.parents[1] / f"JPEGImages/{xml.stem}.jpg"
        (root / f"JPEGImages/{number:06d}.jpg").symlink_to(picture)
    return root


def _row(inputs: Inputs, runs: int, name: str, job: Sequence[object]) -> list[str]:
    results = []
    for _ in range(runs):
        with tempfile.TemporaryDirectory(dir=inputs.folder) as folder:
            results.append(measure(side("references", folder, *job)))
            if not sum(int(path.read_text()) for path in Path(folder).iterdir()):
                raise SystemExit(f"{name}: nothing was listed")
    return [name, f"{median(run.seconds for run in results):.1f}", _largest(results)]


def _largest(runs: list[Run]) -> str:
    return f"{max(max(run.peaks[-1]) for run in runs):,.0f}"


TABLES = {"listing-bucket": bucket, "listing-labels": labels}
