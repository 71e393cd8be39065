"""One loader, drawn from as fast as it gives: `loader SIDE INPUT SECONDS REPORT`.

Every side has two workers and goes from epoch to epoch without end. The clock starts once its
libraries are imported.
"""

import json
import sys
import time
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import psutil

WORKERS = 2
_CLASSIFY_BATCH, _MOSAIC_BATCH, _YOLOV3_BATCH = 64, 16, 32
_AREA, _ASPECT = (0.08, 1.0), (3 / 4, 4 / 3)
_WARM_UP_SHARE = 0.15

Images = Iterator[Any]


def ours(recipe: str, batch_size: int, parameters: dict[str, Any], input: str) -> Images:
    import beam_prep

    loader = beam_prep.load(
        recipe, input=input, batch_size=batch_size, workers=WORKERS, set=parameters
    )
    for epoch in count():
        for batch in loader.epoch(epoch):
            yield batch["image"] if "image" in batch else batch["images"]


def dali(input: str) -> Images:
    from nvidia.dali import fn, pipeline_def

    @pipeline_def(batch_size=_CLASSIFY_BATCH, num_threads=WORKERS, device_id=None, seed=0)
    def graph() -> Any:
        files, labels = fn.readers.file(file_root=input, shuffle_after_epoch=True)
        crops = fn.decoders.image_random_crop(files, random_area=_AREA, random_aspect_ratio=_ASPECT)
        images = fn.flip(fn.resize(crops, size=[224, 224]), horizontal=fn.random.coin_flip())
        return images, labels

    pipeline = graph()
    pipeline.build()
    while True:
        yield np.asarray(pipeline.run()[0].as_tensor())


def image_folder(input: str) -> Images:
    """With `decode_image` and the v2 transforms, which are faster than Pillow and the old ones."""
    from torch.utils.data import DataLoader
    from torchvision import datasets, io
    from torchvision.transforms import v2

    steps = v2.Compose([v2.RandomResizedCrop(224), v2.RandomHorizontalFlip()])
    folder = datasets.ImageFolder(input, steps, loader=partial(io.decode_image, mode="RGB"))
    options = {"num_workers": WORKERS, "drop_last": True, "persistent_workers": True}
    loader = DataLoader(folder, _CLASSIFY_BATCH, shuffle=True, **options)
    while True:
        for images, _ in loader:
            yield images.numpy()


def tf_data(input: str) -> Images:
    """Its resize does not antialias, as the others' do."""
    import tensorflow as tf

    def prepare(path: Any, label: Any) -> Any:
        data = tf.io.read_file(path)
        start, size, _ = tf.image.sample_distorted_bounding_box(
            tf.image.extract_jpeg_shape(data),
            tf.zeros([1, 0, 4]),
            min_object_covered=0,
            aspect_ratio_range=_ASPECT,
            area_range=_AREA,
            max_attempts=10,
            use_image_if_no_bounding_boxes=True,
        )
        crop = tf.image.decode_and_crop_jpeg(data, tf.concat([start[:2], size[:2]], 0), channels=3)
        image = tf.cast(tf.image.resize(crop, [224, 224]), tf.uint8)
        return tf.image.random_flip_left_right(image), label

    paths = sorted(Path(input).glob("*/*"))
    files = [*map(str, paths)], [int(path.parent.name) for path in paths]
    samples = tf.data.Dataset.from_tensor_slices(files).shuffle(len(paths)).repeat()
    batches = samples.map(prepare, WORKERS).batch(_CLASSIFY_BATCH).prefetch(2)
    for images, _ in batches.as_numpy_iterator():
        yield images


def ultralytics(input: str) -> Images:
    """With its default augmentation: mosaic, affine, HSV and flip."""
    import yaml
    from ultralytics.cfg import get_cfg
    from ultralytics.data import build_dataloader, build_yolo_dataset

    data = yaml.safe_load(Path(input, "data.yaml").read_text()) | {"channels": 3}
    dataset = build_yolo_dataset(get_cfg(), f"{input}/images/train", _MOSAIC_BATCH, data)
    loader = build_dataloader(dataset, _MOSAIC_BATCH, WORKERS)
    while True:
        for batch in loader:
            yield batch["img"].numpy()


def yolov3_original(input: str) -> Images:
    from tests.support.originals import load_originals

    originals, listing = load_originals(), Path(input)
    classes = listing.with_name("classes.txt").read_text().split()
    script = originals.yolov3_datagen((416, 416), _YOLOV3_BATCH, classes)
    # Both sides keep one input size: a few draws of it would decide the result.
    script.random = SimpleNamespace(choice=lambda sizes: sizes[0], shuffle=lambda lines: None)
    while True:
        generator = script.DataGen(originals.yolov3_config(), listing.read_text().splitlines(), [])
        for batch in iter(generator.next_batch_train, None):
            yield batch["images"]


_OURS = "beam_prep._loader.loader"
_ONE_SIZE = {"input_shape": [416, 416], "size_offsets": [0]}
SIDES = {
    "classify": (_OURS, partial(ours, "classify-train", _CLASSIFY_BATCH, {"dtype": "uint8"})),
    "mosaic": (_OURS, partial(ours, "mosaic-train", _MOSAIC_BATCH, {"dtype": "uint8"})),
    "yolov3": (_OURS, partial(ours, "yolov3-train", _YOLOV3_BATCH, _ONE_SIZE)),
    "dali": ("nvidia.dali", dali),
    "image_folder": ("torchvision", image_folder),
    "tf_data": ("tensorflow", tf_data),
    "ultralytics": ("ultralytics.data", ultralytics),
    "yolov3_original": ("tests.support.originals", yolov3_original),
}


def _draw(batches: Images, seconds: float) -> tuple[float, list[np.ndarray]]:
    """Pictures a second, and some of their pixels. It ends on a whole turn of the workers."""
    started, pictures, pixels = time.perf_counter(), 0, []
    while (elapsed := time.perf_counter() - started) < seconds:
        for _ in range(WORKERS):
            images = next(batches)
            pictures += len(images)
            pixels.append(images.flat[::10007])
    return pictures / elapsed, pixels


def _worker_megabytes() -> float:
    """Resident, shared memory included."""
    sizes = (child.memory_info().rss for child in psutil.Process().children())
    return max(sizes, default=0) / 1e6


def main(side: str, input: str, seconds: float, report: Path) -> None:
    library, make = SIDES[side]
    import_module(library)
    started = time.perf_counter()
    batches = make(input)
    shape = next(batches).shape
    first = time.perf_counter() - started
    for _ in range(WORKERS - 1):
        next(batches)
    _draw(batches, seconds * _WARM_UP_SHARE)
    early = _worker_megabytes()
    rate, pixels = _draw(batches, seconds)
    levels = np.concatenate(pixels).astype(np.float64)
    facts = {
        "rate": rate,
        "first": first,
        "early_megabytes": early,
        "late_megabytes": _worker_megabytes(),
        "sides": sorted(shape),
        "mean": levels.mean(),
        "deviation": levels.std(),
    }
    report.write_text(json.dumps(facts))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], float(sys.argv[3]), Path(sys.argv[4]))
