"""The audit: what it finds, how it scales, what it costs, and cleanvision beside it."""

import json
from collections import defaultdict
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image

from beam_prep._duplicates.fingerprints import FINGERPRINT, SIDE
from beam_prep._duplicates.groups import COPIES, LINK, group
from tests.support import copies

from .comparisons import OFFLINE
from .inputs import Inputs
from .measure import Command, beam_prep, markdown, measure, python_of, side, spread

_PLANTED_SHARE = 0.05


def accuracy(inputs: Inputs, runs: int) -> list[str]:
    """A copy of each kind of every real image; and images that only look alike."""
    rng, rows, totals = np.random.default_rng(1), [], np.zeros(2 + len(copies.CHANGES))
    for name, pictures in copies.real_sets(inputs.data).items():
        found, false_groups = copies.plant_and_find(pictures, copies.CHANGES, rng)
        rows.append([name, len(pictures), false_groups, *(f"{one.mean():.1%}" for one in found)])
        totals += len(pictures), false_groups, *found.sum(axis=1)
    shares = (f"{count / totals[0]:.1%}" for count in totals[2:])
    rows.append(["All real images", int(totals[0]), int(totals[1]), *shares])
    for make in copies.LOOKALIKES:
        pictures = [make(rng) for _ in range(inputs.count(1000))]
        _, false_groups = copies.plant_and_find(pictures, (), rng)
        blanks = [""] * len(copies.CHANGES)
        rows.append([f"Generated: {make.__name__}", len(pictures), false_groups, *blanks])
    changes = (change.__name__ for change in copies.CHANGES)
    return markdown(("Set", "Pictures", "False groups", *changes), rows)


def grouping(inputs: Inputs, runs: int) -> list[str]:
    rows, file, output = [], inputs.folder / "fingerprints.npy", inputs.folder / "links"
    for name, crowd_noise in (("equal", 0), ("near-equal", 1)):
        originals = _write_fingerprints(inputs, file, crowd_noise)
        for engine in ("loop", "beam"):
            run = measure(side("grouping", engine, file, output), sums=True)
            links = b"".join(path.read_bytes() for path in output.iterdir())
            firsts = group(np.frombuffer(links, LINK), COPIES).first_of(np.arange(len(originals)))
            is_copy = originals != np.arange(len(originals))
            found = (firsts == firsts[originals])[is_copy].mean()
            false_groups = len(set(firsts[originals[firsts] != originals].tolist()))
            label = f"{len(originals):,}, a tenth of them {name}; {engine}"
            sizes = f"{run.largest:,.0f}", f"{run.total:,.0f}"
            rows.append([label, f"{run.seconds:.1f}", *sizes, f"{found:.2%}", false_groups])
    header = "s", "Largest process, MB", "All processes, MB", "Copies found", "False groups"
    return markdown(("Fingerprints", *header), rows)


def _write_fingerprints(inputs: Inputs, file: Path, crowd_noise: float) -> np.ndarray:
    """Blends of windows on real photos, with copies. Returns the original of each."""
    count, rng = inputs.count(1_000_000, 100), np.random.default_rng(0)
    photos = sorted(inputs.data.glob("coco/*/*.jpg"))
    small = np.array([Image.open(path).convert("L").resize((48, 48)) for path in photos])
    windows = np.lib.stride_tricks.sliding_window_view(small, (SIDE, SIDE), axis=(1, 2))
    originals, crowd, planted = np.arange(count), count // 10, int(count * _PLANTED_SHARE)
    originals[-crowd:] = 0
    originals[-crowd - planted : -crowd] = 1 + np.arange(planted)

    records = np.zeros(count, FINGERPRINT)
    records["number"], records["size"], records["colour"] = np.arange(count), (480, 640), 128
    records["digest"] = rng.integers(0, 2**63, count)
    for rows in np.array_split(np.arange(count), 100):
        parts = (
            windows[tuple(rng.integers(0, n, len(rows)) for n in windows.shape[:3])] for _ in "abc"
        )
        records["grey"][rows] = sum(part / 3 for part in parts)
    changed = records["grey"][1 : 1 + planted] * rng.uniform(0.85, 1.1, (planted, 1, 1))
    changed[::2] = changed[::2, :, ::-1]
    changed += rng.normal(0.5, 0.5, changed.shape)
    records["grey"][-crowd - planted : -crowd] = changed.clip(0, 255)
    noise = rng.normal(0.5, 0.5 * crowd_noise, (crowd, SIDE, SIDE))
    records["grey"][-crowd:] = (records["grey"][0] + noise).clip(0, 255)
    if not crowd_noise:
        records["digest"][-crowd:] = records["digest"][0]
    np.save(file, records)
    return originals


def beside_cleanvision(inputs: Inputs, runs: int) -> list[str]:
    count = inputs.count(3000)
    root, planted = distinct_photos(inputs, count)
    peer = side("cleanvision_audit", root / "train", python=python_of("peers"))
    commands = {
        "beam_prep": beam_prep("check", "--input", root, "--json"),
        "cleanvision, its defaults": (*OFFLINE, *peer),
        "cleanvision, without blur and information": (*OFFLINE, *peer, "--same-issues"),
    }
    seconds, rows = _take_turns(commands, runs, inputs.folder), []
    for number, (name, own) in enumerate(seconds.items()):
        result = json.loads((inputs.folder / f"{number}.out").read_text())
        groups = result if number else _groups_of(result)
        speed_up = spread(own / seconds["beam_prep"]) if number else ""
        rows.append([name, f"{median(own):.1f}", speed_up, *_score(groups, planted)])
    kinds = sorted({kind for _, kind in planted.values()})
    return markdown(
        (f"{count:,} photos", "s", "beam_prep's speed-up", *kinds, "False groups"), rows
    )


def _take_turns(commands: dict[str, Command], runs: int, folder: Path) -> dict[str, np.ndarray]:
    """The seconds of each run. The output of the command at position N is left in N.out."""
    seconds = defaultdict(list)
    for _ in range(runs):
        for number, (name, command) in enumerate(commands.items()):
            redirected = "sh", "-c", 'exec "$@" > "$0"', folder / f"{number}.out", *command
            seconds[name].append(measure(redirected).seconds)
    return {name: np.array(own) for name, own in seconds.items()}


def _groups_of(audit: dict) -> list[list[str]]:
    found = (one for one in audit["findings"] if one["reason"] in ("duplicate", "near_duplicate"))
    return [[one["key"], *one["others"]] for one in found]


def _score(groups: list[list[str]], planted: dict[int, tuple[int, str]]) -> list[str]:
    numbers = [{int(Path(name).stem) for name in names} for names in groups]
    found = defaultdict(list)
    for copy, (original, kind) in planted.items():
        found[kind].append(any({copy, original} <= members for members in numbers))
    origins = ({planted.get(number, [number])[0] for number in members} for members in numbers)
    shares = (f"{sum(hits)}/{len(hits)}" for _, hits in sorted(found.items()))
    return [*shares, str(sum(len(own) > 1 for own in origins))]


def distinct_photos(inputs: Inputs, count: int) -> tuple[Path, dict[int, tuple[int, str]]]:
    """A COCO set of different collages of real photos; and each copy's original and kind."""
    root, rng = inputs.folder / "photos", np.random.default_rng(0)
    (root / "train").mkdir(parents=True)
    photos = [Image.open(path).convert("RGB") for path in sorted(inputs.data.glob("coco/*/*.jpg"))]
    changes, planted, images, annotations = (None, *copies.CHANGES), {}, [], []
    for number in range(count):
        path = root / f"train/{number:07d}.jpg"
        if number % round(1 / _PLANTED_SHARE) == 1:
            change, original = (
                changes[len(planted) % len(changes)],
                path.with_stem(f"{number - 1:07d}"),
            )
            planted[number] = number - 1, change.__name__ if change else "equal"
            if change:
                change(Image.open(original), rng).save(path, quality=92)
            else:
                path.write_bytes(original.read_bytes())
        else:
            _collage(photos, rng).save(path, quality=92)
        width, height = Image.open(path).size
        images.append({"id": number, "file_name": path.name, "width": width, "height": height})
        for x, y, w, h in (
            (rng.uniform(0.05, 0.5, (7, 4)) * ([width, height] * 2)).round(1).tolist()
        ):
            box = {"bbox": [x, y, w, h], "category_id": 1, "iscrowd": 0}
            annotations.append({"id": len(annotations), "image_id": number} | box)
    document = {"images": images, "annotations": annotations}
    document["categories"] = [{"id": 1, "name": "thing"}]
    (root / "instances_train.json").write_text(json.dumps(document))
    return root, planted


def _collage(photos: list[Image.Image], rng: np.random.Generator) -> Image.Image:
    canvas = Image.new("RGB", (640, 480))
    for corner in ((0, 0), (320, 0), (0, 240), (320, 240)):
        photo = photos[rng.integers(len(photos))]
        left, top = rng.integers(0, np.maximum(1, np.subtract(photo.size, (320, 240))))
        canvas.paste(photo.crop((left, top, left + 320, top + 240)), corner)
    return canvas


TABLES = {
    "audit-accuracy": accuracy,
    "audit-grouping": grouping,
    "audit-cleanvision": beside_cleanvision,
}
