"""An output means the same to its own reader as to us: the pixels, the labels and the values."""

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

from tests.formats.test_further_values import VALUES, with_values
from tests.formats.test_stored_files import odd_dataset
from tests.sources.reading import JPEG, coco_json, lay_out, read
from tests.support.running import write


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """Turned, transparent, deep and other images, and our samples of them by their stems."""
    root = odd_dataset(tmp_path_factory.mktemp("odd"))
    samples = read(root, "pack", image_bits=12).samples
    return root, {key.partition(".")[0]: sample for key, sample in samples.items()}


def assert_looks_like(pixels, sample):
    """A JPEG that had to be turned was compressed again."""
    most = 3 if sample.original.format == "jpeg" else 0
    assert np.abs(np.asarray(pixels) - sample.image.astype(int)).mean() <= most, sample.key


def test_ultralytics_sees_our_pixels_and_boxes(odd, tmp_path, ultralytics_dataset):
    root, samples = odd
    write("pack", root, tmp_path / "out", format="yolo", image_bits=12)
    _, dataset = ultralytics_dataset(tmp_path / "out", "detect", size=80)
    assert len(dataset) == len(samples)
    for number, label in enumerate(dataset.labels):
        sample = samples[label["im_file"].rpartition("/")[2].partition(".")[0]]
        assert_looks_like(dataset.load_image(number)[0][..., ::-1], sample)
        [[x1, y1, x2, y2]] = sample.objects.boxes
        box = label["bboxes"][0] * (label["shape"][::-1] * 2)
        assert box == pytest.approx([(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1], abs=1e-3)


def test_torchvisions_coco_reader_sees_our_pixels_and_boxes(odd, tmp_path):
    root, samples = odd
    write("pack", root, tmp_path, format="coco", image_bits=12)
    datasets = pytest.importorskip("torchvision.datasets")
    dataset = datasets.CocoDetection(tmp_path / "images", tmp_path / "annotations.json")
    assert len(dataset) == len(samples)
    for image, [annotation] in dataset:
        record = dataset.coco.imgs[annotation["image_id"]]
        sample = samples[record["file_name"].partition(".")[0]]
        assert_looks_like(image, sample)
        x, y, width, height = annotation["bbox"]
        assert [[x, y, x + width, y + height]] == sample.objects.boxes.tolist()
        assert image.size == (record["width"], record["height"])


def test_a_hole_is_a_hole_to_both(tmp_path, ultralytics_dataset):
    bitmap = np.zeros((40, 80), np.uint8)
    bitmap[4:36, 10:50], bitmap[10:30, 16:44], bitmap[20, 50:70] = 1, 0, 1
    runs = coco_mask.encode(np.asfortranarray(bitmap))
    outline = {"segmentation": runs | {"counts": runs["counts"].decode()}, "bbox": None}
    source = lay_out(
        tmp_path / "in", {"train.json": coco_json(["a.jpg"], [outline]), "a.jpg": JPEG}
    )
    for format in ("coco", "yolo"):
        write("pack", source, tmp_path / format, format=format)
    export = COCO(tmp_path / "coco/annotations.json")
    assert np.array_equal(export.annToMask(export.anns[1]), bitmap)
    _, dataset = ultralytics_dataset(tmp_path / "yolo", "segment", size=80)
    from ultralytics.data.utils import polygon2mask

    [ring] = dataset.labels[0]["segments"]
    assert np.array_equal(polygon2mask((40, 80), [(ring * (80, 40)).ravel()]), bitmap)


@pytest.mark.parametrize("format", ["parquet", "webdataset"])
def test_datasets_reads_every_type_of_value_and_a_repeated_class(format, tmp_path, load_dataset):
    with_values(tmp_path / "in", tmp_path / "out", format)
    table = load_dataset(tmp_path / "out")["data"]
    rows = {row.get("key") or row["json"]["key"]: row for row in table}
    if format == "parquet":
        classes, labels = table.features["label"], rows["a.jpg"]["label"]
        own = {"label": "metadata_label"}
        full, empty = ({n: rows[k][own.get(n, n)] for n in VALUES} for k in ("a.jpg", "b.jpg"))
        own = {"bbox": "metadata_bbox"}
        attributes = {n: rows["a.jpg"]["objects"][own.get(n, n)] for n in VALUES}
        assert (rows["a.jpg"]["width"], rows["a.jpg"]["metadata_width"]) == (80, "wide")
    else:
        classes, record = table.features["json"]["labels"], rows["a.jpg"]["json"]
        labels, attributes = record["labels"], record["objects"]["attributes"]
        full, empty = record["metadata"], rows["b.jpg"]["json"]["metadata"]
    assert (classes.feature.names, labels) == (["fish", "fish (2)"], [0, 1])
    for name, given in VALUES.items():
        for found in (full[name], attributes[name][0]):
            if hasattr(given, "isoformat") and format == "webdataset":  # JSON has no times.
                found = type(given).fromisoformat(found)
            assert np.array_equal(found, given), name
        assert empty[name] is None and attributes[name][1] is None


def test_image_folder_numbers_the_classes_of_all_splits_alike(tmp_path):
    datasets = pytest.importorskip("torchvision.datasets")
    files = dict.fromkeys(["train/ant/a.jpg", "train/bee/a.jpg", "val/bee/c.jpg"], JPEG)
    write(
        "pack", lay_out(tmp_path / "in", files), tmp_path / "out", format="folders", all_splits=True
    )
    train = datasets.ImageFolder(tmp_path / "out/train/images")
    val = datasets.ImageFolder(tmp_path / "out/val/images", allow_empty=True)
    assert (train.classes, train.targets, val.targets) == (["ant", "bee"], [0, 1], [1])
    assert np.array_equal(val[0][0], Image.open(tmp_path / "in/val/bee/c.jpg"))
