"""Tiling beside SAHI; splitting a million references; and a dataset's next version."""

import json
import re
import shutil
from itertools import product
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image

from beam_prep import Annotation, File, Reference
from beam_prep._dataset.decisions import decide
from beam_prep._dataset.survey import survey
from beam_prep._model.reference import Dataset, Inspection, Origin
from beam_prep._model.settings import Settings

from .audit import distinct_photos
from .comparisons import OFFLINE, compare
from .inputs import Inputs
from .measure import beam_prep, markdown, measure, python_of, side, spread

_SIDE = 4000
_DRAWS = 20
_PILLOWS_QUALITY = 75


def _scenes(inputs: Inputs, count: int, every: int) -> tuple[Path, int]:
    """A DOTA harbour, repeated to fill each scene, with one in `every` of its ships as polygons."""
    root = inputs.folder / f"scenes-{every}"
    root.mkdir()
    harbour = np.asarray(Image.open(inputs.data / "dota/images/P0706.png").convert("RGB"))
    lines = (inputs.data / "dota/labelTxt/P0706.txt").read_text().splitlines()[2:]
    ships = np.array([line.split()[:8] for line in lines], float).reshape(-1, 4, 2)
    ships = ships[(ships <= harbour.shape[1::-1]).all(axis=(1, 2))]
    Image.fromarray(np.tile(harbour, (4, 4, 1))[:_SIDE, :_SIDE]).save(root / "0.jpg", quality=90)
    shifts = np.array(list(product(range(4), repeat=2))) * harbour.shape[1::-1]
    ships = (ships + shifts[:, None, None]).reshape(-1, 4, 2)
    ships = ships[(ships < _SIDE).all(axis=(1, 2))][::every]
    objects = [
        {
            "category_id": 1,
            "bbox": [*ship.min(axis=0), *np.ptp(ship, axis=0)],
            "segmentation": [ship.ravel().tolist()],
        }
        for ship in ships
    ]
    images, annotations = [], []
    for number in range(count):
        if number:
            (root / f"{number}.jpg").symlink_to(root / "0.jpg")
        images.append({"id": number, "file_name": f"{number}.jpg", "height": _SIDE, "width": _SIDE})
        for one in objects:
            annotations.append(one | {"id": len(annotations), "image_id": number})
    categories = [{"id": 1, "name": "ship"}]
    document = {"images": images, "annotations": annotations, "categories": categories}
    (root / "annotations.json").write_text(json.dumps(document))
    return root, len(objects)


def _same_tiles(name: str, ours: Path, theirs: Path) -> None:
    """The same windows, the same number of objects to within 1%, and like pixels in one tile."""
    mine, other = (
        json.loads(path.read_bytes())
        for path in (ours / "annotations.json", theirs / "tiles_coco.json")
    )
    my_files, their_files = (
        {
            tuple(map(int, re.search(pattern, image["file_name"]).group("scene", "x", "y"))): (
                folder / image["file_name"]
            )
            for image in document["images"]
        }
        for document, folder, pattern in (
            (mine, ours / "images", r"(?P<scene>\d+)\.jpg_y(?P<y>\d+)_x(?P<x>\d+)"),
            (other, theirs, r"(?P<scene>\d+)_\d+_(?P<x>\d+)_(?P<y>\d+)_"),
        )
    )
    agrees = my_files.keys() == their_files.keys()
    if agrees:
        a, b = (np.asarray(Image.open(f[max(f)]), int) for f in (my_files, their_files))
        ratio = len(mine["annotations"]) / len(other["annotations"])
        agrees = abs(a - b).mean() < 3 and abs(ratio - 1) < 0.01
    if not agrees:
        raise SystemExit(f"our tiles are unlike those of {name}")


def tiling(inputs: Inputs, runs: int) -> list[str]:
    python, lines = python_of("peers"), []
    for scenes, every in ((inputs.count(32), 20), (inputs.count(4), 1)):
        root, objects = _scenes(inputs, scenes, every)
        ours = "pack", "--input", root, "--format=coco", "--tile=512"
        sides = {
            "SAHI": lambda output, root=root: (
                *OFFLINE,
                *side("sahi_tiles", root, output, python=python),
            )
        }
        ours = *ours, f"--jpeg-quality={_PILLOWS_QUALITY}"
        lines += ["", f"Scenes of {objects:,} objects, 100 tiles from each:", ""]
        lines += compare(inputs, scenes, runs, ours, sides, _same_tiles)
    return lines


def splitting(inputs: Inputs, runs: int) -> list[str]:
    count = inputs.count(1_000_000)
    results = [measure(side("split", count)) for _ in range(runs)]
    seconds, memory = median(run.seconds for run in results), max(run.largest for run in results)
    row = f"{count:,} references, in one process", f"{seconds:.1f}", f"{memory:,.0f}"
    return markdown(("Split 80/10/10", "s", "MB"), [row])


def growing(inputs: Inputs, runs: int) -> list[str]:
    """With no earlier version to go by: the samples that change sides when a tenth is added."""
    rows = []
    for name, count, classes, objects, frames in (
        ("10 classes, one in each image", 100, 10, 1, 1),
        ("10 classes, one in each image", 1000, 10, 1, 1),
        ("20 classes, up to 3 in each image", 100, 20, 3, 1),
        ("80 classes, up to 7 in each image", 1000, 80, 7, 1),
        ("80 classes, up to 7 in each image", 10_000, 80, 7, 1),
        ("Videos of 5 to 40 frames, 10 classes", 2000, 10, 1, 40),
    ):
        moved = np.zeros(2)
        for seed in range(_DRAWS):
            rng = np.random.default_rng(seed)
            every = _references(count + count // 10, classes, objects, frames, rng)
            before, after = (_sides(own, classes) for own in (every[:count], every))
            has_moved = before != after[:count]
            moved += has_moved.mean(), has_moved[before == 1].mean()
        rows.append([name, f"{count:,}", *(f"{share:.1%}" for share in moved / _DRAWS)])
    return markdown(("Split 80/20", "Images", "Moved, of all", "Moved, of val"), rows)


def _references(count: int, classes: int, objects: int, frames: int, rng) -> list[Reference]:
    """The second class is half as common as the first, and so on. No image is decoded."""
    weights, references = 1 / np.arange(1, classes + 1), []
    while len(references) < count:
        labels = rng.choice(classes, rng.integers(1, objects + 1), p=weights / weights.sum())
        boxes, video = tuple(Annotation((0, 0, 9, 9), int(n)) for n in labels), len(references)
        for frame in range(rng.integers(min(5, frames), frames + 1)):
            seen = Inspection(fingerprint=b"given", content=int(rng.integers(2**62)))
            key, index = f"{video}_{frame}", len(references)
            references.append(Reference(key, File(key, 1), index, objects=boxes, inspection=seen))
    return references[:count]


def _sides(references: list[Reference], classes: int) -> np.ndarray:
    listed = Dataset(classes=tuple(map(str, range(classes))), labels=("boxes",))
    dataset = Dataset(classes=listed.classes, origins=(Origin("made", listed),))
    settings = Settings(resplit={"train": 80, "val": 20}, group_by="(.*)_")
    return decide(settings, [survey(settings, dataset, references, references)]).by_index["side"]


def versions(inputs: Inputs, runs: int) -> list[str]:
    """Split and pack a dataset; add a tenth, and do so again with --previous; compare the packs."""
    count = inputs.count(30_000, 10)
    root, _ = distinct_photos(inputs, count + count // 10)
    labels, later = root / "instances_train.json", inputs.folder / "later"
    whole = json.loads(labels.read_bytes())
    first = whole | {
        "images": whole["images"][:count],
        "annotations": [one for one in whole["annotations"] if one["image_id"] < count],
    }
    added = [root / "train" / one["file_name"] for one in whole["images"][count:]]
    plain, old, new = (inputs.folder / name for name in ("plain", "old", "new"))
    pack, split = ("run", "pack", "--input", root), "--resplit=train=80,val=20"
    # It exits with 1 if the packs differ, which they must.
    diff = "sh", "-c", '"$@" > "$0"; test $? = 1', inputs.folder / "diff.json"
    diff += beam_prep("diff", old, new, "--json")
    seconds = []
    later.mkdir()
    for _ in range(runs):
        labels.write_text(json.dumps(first))
        for path in added:
            path.rename(later / path.name)
        row = [measure(beam_prep(*pack, "--output", plain)).seconds]
        shutil.rmtree(plain)
        row.append(measure(beam_prep(*pack, split, "--output", old)).seconds)
        labels.write_text(json.dumps(whole))
        for path in added:
            (later / path.name).rename(path)
        row.append(measure(beam_prep(*pack, split, "--previous", old, "--output", new)).seconds)
        seconds.append([*row, measure(diff).seconds])
        found = json.loads((inputs.folder / "diff.json").read_bytes())
        # A few move where a new collage is like one on each side.
        kept = found["unchanged"] + len(found["moved"])
        if (len(found["added"]), kept) != (len(added), count):
            raise SystemExit("the second version is not the first with a tenth added")
        for output in (old, new):
            shutil.rmtree(output)
    packing, splitting, again, comparing = np.transpose(seconds)
    rows = [
        ["`pack`", packing, ""],
        ["`pack --resplit`", splitting, ""],
        ["A tenth more, with `--previous`", again, f"{spread(again / splitting)} of `--resplit`"],
        ["`diff` of the two", comparing, f"{spread(comparing / packing)} of `pack`"],
    ]
    table = [[name, f"{median(own):.1f}", *rest] for name, own, *rest in rows]
    return markdown((f"{count:,} photos", "s", "Time"), table)


TABLES = {"tiling": tiling, "splitting": splitting, "growing": growing, "versions": versions}
