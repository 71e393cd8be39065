"""One loader, drawn from as fast as it gives: `loader SIDE INPUT CACHE EPOCH SECONDS REPORT`.

Every side has two workers and goes from epoch to epoch without end. The clock starts once its
libraries are imported. The steady rate is that after EPOCH images, which have filled any cache.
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
_CLASSIFY_BATCH, _MOSAIC_BATCH, _SEGMENT_BATCH, _YOLOV3_BATCH = 64, 16, 8, 32
_AREA, _ASPECT = (0.08, 1.0), (3 / 4, 4 / 3)
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_WARM_UP_SHARE = 0.15

Images = Iterator[Any]


def ours(
    recipe: str, batch_size: int, parameters: dict[str, Any], input: str, cache: Any = False
) -> Images:
    import beam_prep

    loader = beam_prep.load(
        recipe, input=input, batch_size=batch_size, workers=WORKERS, set=parameters, cache=cache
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


def tf_data(input: str, cache: Any = False) -> Images:
    """Its resize does not antialias, as the others' do. Uncached, it decodes only the crop."""
    import tensorflow as tf

    def window(shape: Any) -> Any:
        return tf.image.sample_distorted_bounding_box(
            shape,
            tf.zeros([1, 0, 4]),
            min_object_covered=0,
            aspect_ratio_range=_ASPECT,
            area_range=_AREA,
            max_attempts=10,
            use_image_if_no_bounding_boxes=True,
        )[:2]

    def finish(crop: Any) -> Any:
        return tf.image.random_flip_left_right(tf.cast(tf.image.resize(crop, [224, 224]), tf.uint8))

    def from_file(path: Any, label: Any) -> Any:
        data = tf.io.read_file(path)
        start, size = window(tf.image.extract_jpeg_shape(data))
        box = tf.concat([start[:2], size[:2]], 0)
        return finish(tf.image.decode_and_crop_jpeg(data, box, channels=3)), label

    def decode(path: Any, label: Any) -> Any:
        return tf.image.decode_jpeg(tf.io.read_file(path), channels=3), label

    def from_pixels(image: Any, label: Any) -> Any:
        return finish(tf.slice(image, *window(tf.shape(image)))), label

    paths = sorted(Path(input).glob("*/*"))
    files = [*map(str, paths)], [int(path.parent.name) for path in paths]
    samples = tf.data.Dataset.from_tensor_slices(files)
    if cache:
        samples = samples.map(decode, WORKERS).cache()
    samples = samples.shuffle(len(paths)).repeat().map(from_pixels if cache else from_file, WORKERS)
    for images, _ in samples.batch(_CLASSIFY_BATCH).prefetch(2).as_numpy_iterator():
        yield images


def tf_data_segment(input: str) -> Images:
    """Scale, crop, flip and colour. It resizes only the part that it keeps."""
    import tensorflow as tf

    def prepare(image_path: Any, mask_path: Any) -> Any:
        image = tf.image.decode_png(tf.io.read_file(image_path), channels=3)
        mask = tf.image.decode_png(tf.io.read_file(mask_path), channels=1)
        side = tf.cast(512 / tf.random.uniform([], 0.5, 2), tf.int32)
        y, x = (tf.random.uniform([], 0, tf.shape(image)[n] - side + 1, tf.int32) for n in (0, 1))
        image = tf.image.resize(image[y : y + side, x : x + side], [512, 512])
        mask = tf.image.resize(mask[y : y + side, x : x + side], [512, 512], "nearest")
        if tf.random.uniform([]) < 0.5:
            image, mask = tf.image.flip_left_right(image), tf.image.flip_left_right(mask)
        image = tf.image.random_saturation(image, 1 / 1.4, 1.4) * tf.random.uniform([], 0.77, 1.3)
        return (image / 255 - _MEAN) / _DEVIATION, mask

    patterns = "leftImg8bit/*/*/*.png", "gtFine/*/*/*.png"
    files = tuple([*map(str, sorted(Path(input).glob(pattern)))] for pattern in patterns)
    samples = tf.data.Dataset.from_tensor_slices(files).shuffle(len(files[0])).repeat()
    batches = samples.map(prepare, WORKERS).batch(_SEGMENT_BATCH).prefetch(2)
    for images, _ in batches.as_numpy_iterator():
        yield images


def turboloader(input: str) -> Images:
    """From a tar, with antialiasing. It takes a thread for each core."""
    import turboloader

    loader = turboloader.DataLoader(
        input,
        _CLASSIFY_BATCH,
        WORKERS,
        shuffle=True,
        transform=turboloader.ImageNetNormalize(),
        image_size=224,
        output_format="pytorch",
        drop_last=True,
        antialias=True,
        train_aug=True,
    )
    for epoch in count():
        loader.set_epoch(epoch)
        for images, _ in loader:
            yield images


def timm(input: str) -> Images:
    """With the settings that are `timm-train`'s defaults, and timm's own way to mix a batch."""
    import timm.data

    dataset = timm.data.ImageDataset(input)
    loader = timm.data.create_loader(
        dataset,
        224,
        _CLASSIFY_BATCH,
        is_training=True,
        use_prefetcher=False,
        auto_augment="rand-m9-mstd0.5-inc1",
        re_prob=0.25,
        re_mode="pixel",
        interpolation="bicubic",
        num_workers=WORKERS,
    )
    classes = len(dataset.reader.class_to_idx)
    mixup = timm.data.Mixup(0.8, 1.0, label_smoothing=0.1, num_classes=classes)
    while True:
        for images, labels in loader:
            yield mixup(images, labels)[0].numpy()


def ultralytics(input: str, cache: Any = False) -> Images:
    """With its default augmentation: mosaic, affine, HSV and flip."""
    import yaml
    from ultralytics.cfg import get_cfg
    from ultralytics.data import build_dataloader, build_yolo_dataset

    data = yaml.safe_load(Path(input, "data.yaml").read_text()) | {"channels": 3}
    settings = get_cfg(overrides={"cache": cache})
    dataset = build_yolo_dataset(settings, f"{input}/images/train", _MOSAIC_BATCH, data)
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
    "classify_float": (_OURS, partial(ours, "classify-train", _CLASSIFY_BATCH, {})),
    "timm_train": (_OURS, partial(ours, "timm-train", _CLASSIFY_BATCH, {})),
    "segment": (_OURS, partial(ours, "segment-train", _SEGMENT_BATCH, {})),
    "mosaic": (_OURS, partial(ours, "mosaic-train", _MOSAIC_BATCH, {"dtype": "uint8"})),
    "yolov3": (_OURS, partial(ours, "yolov3-train", _YOLOV3_BATCH, _ONE_SIZE)),
    "dali": ("nvidia.dali", dali),
    "image_folder": ("torchvision", image_folder),
    "tf_data": ("tensorflow", tf_data),
    "tf_data_segment": ("tensorflow", tf_data_segment),
    "turboloader": ("turboloader", turboloader),
    "timm": ("timm.data", timm),
    "ultralytics": ("ultralytics.data", ultralytics),
    "yolov3_original": ("tests.support.originals", yolov3_original),
}


def _draw(batches: Images, seconds: float) -> tuple[float, list[np.ndarray]]:
    """Images a second, and some of their pixels. It ends on a whole turn of the workers."""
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


def main(side: str, input: str, cache: str, epoch: int, seconds: float, report: Path) -> None:
    library, make = SIDES[side]
    import_module(library)
    started = time.perf_counter()
    batches = make(input, cache) if cache else make(input)
    shape = next(batches).shape
    first = time.perf_counter() - started
    for _ in range(max(epoch // shape[0], WORKERS) - 1):
        next(batches)
    first_epoch = time.perf_counter() - started
    _draw(batches, seconds * _WARM_UP_SHARE)
    early = _worker_megabytes()
    rate, pixels = _draw(batches, seconds)
    levels = np.concatenate(pixels).astype(np.float64)
    facts = {
        "rate": rate,
        "first": first,
        "first_epoch": first_epoch,
        "early_megabytes": early,
        "late_megabytes": _worker_megabytes(),
        "sides": sorted(shape),
        "mean": levels.mean(),
        "deviation": levels.std(),
    }
    report.write_text(json.dumps(facts))


if __name__ == "__main__":
    main(*sys.argv[1:4], int(sys.argv[4]), float(sys.argv[5]), Path(sys.argv[6]))
