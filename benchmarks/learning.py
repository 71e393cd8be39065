"""Whether a model learns as well from `timm-train` as from timm's own loader.

ResNet-18 is fine-tuned on the objects of real photos, cut out by their boxes. At full scale it
takes about 15 minutes on two cores.
"""

import json
from collections import defaultdict
from pathlib import Path
from statistics import mean, stdev

from PIL import Image

import beam_prep

from .inputs import Inputs
from .measure import markdown, measure, python_of, side

_SOURCES = {
    "coco": ("train", "val"),
    "voc_bccd": ("train",),
    "voc_raccoon": ("test",),
    "yolo_dota8": ("train", "val"),
}
_SIDES = {"beam_prep": "beam_prep, timm-train", "timm": "timm's create_loader"}
_SEEDS, _EPOCHS = 5, 20
_SMALLEST_SIDE, _FEWEST, _MOST = 16, 16, 60
"""In pixels, and in crops of one class."""
_HELD_OUT = 0.4


def table(inputs: Inputs, runs: int) -> list[str]:
    """`runs` plays no part: each side is trained once for each seed."""
    root, report = _crops(inputs), inputs.folder / "report.json"
    epochs, seeds = inputs.count(_EPOCHS), max(2, min(_SEEDS, inputs.count(_SEEDS)))
    measure(side("fine_tune", root, epochs, seeds, report, python=python_of("frameworks")))
    accuracies = json.loads(report.read_bytes())
    rows = [
        [title, f"{mean(own):.1%}", f"{stdev(own):.1%}", ", ".join(f"{one:.1%}" for one in own)]
        for name, title in _SIDES.items()
        if (own := accuracies[name])
    ]
    gaps = [ours - theirs for ours, theirs in zip(*map(accuracies.get, _SIDES), strict=True)]
    train, val = (len(list(root.glob(f"{split}/*/*"))) for split in ("train", "val"))
    return [
        f"{len(list(root.glob('val/*')))} classes, {train} crops to train on for {epochs} epochs, "
        f"and {val} to score.",
        *markdown(("Loader", "Top-1", "Deviation", "By seed"), rows),
        f"Difference: {mean(gaps):+.1%}, with a standard error of {stdev(gaps) / seeds**0.5:.1%}.",
    ]


def _crops(inputs: Inputs) -> Path:
    """Class folders. No photo has crops of one class in both splits."""
    by_class = defaultdict(lambda: defaultdict(list))
    for source, splits in _SOURCES.items():
        for split in splits:
            loader = beam_prep.load("detect-val", input=inputs.data / source, split=split)
            for sample in loader.samples:
                objects, photo = (
                    sample.objects[~sample.objects.crowd],
                    Image.fromarray(sample.image),
                )
                for box, label in zip(objects.boxes, objects.classes, strict=True):
                    if min(box[2:] - box[:2]) >= _SMALLEST_SIDE:
                        name = loader.classes[label].lower()  # timm sorts folders without case.
                        by_class[name][sample.key].append(photo.crop(box.tolist()))
    root = inputs.folder / "crops"
    for name, by_photo in by_class.items():
        parts = {"train": [], "val": []}
        for crops in by_photo.values():
            count = len(parts["train"]) + len(parts["val"])
            split = "val" if len(parts["val"]) < _HELD_OUT * count else "train"
            parts[split] += crops[: min(_MOST // 8, _MOST - count)]
        if all(parts.values()) and sum(map(len, parts.values())) >= _FEWEST:
            for split, crops in parts.items():
                (root / split / name).mkdir(parents=True)
                for number, crop in enumerate(crops):
                    crop.save(root / split / name / f"{number}.jpg", quality=95)
    return root
