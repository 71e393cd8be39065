"""What holds for the boxes of every detection source."""

import numpy as np
import pytest
from PIL import Image

from beam_prep.transforms._kernels.segments import segment_bitmap
from tests.sources.reading import JPEG, coco_json, encoded, lay_out, read, voc_object, voc_xml
from tests.support.running import findings_of, prepare, write

# What a camera does to the upright image, for each EXIF orientation.
STORING = dict(enumerate([0, 3, 1, 5, 2, 6, 4], 2))
UPRIGHT = np.zeros((40, 80, 3), np.uint8)
UPRIGHT[5:25, 10:30] = 255
BOX = (10, 5, 30, 25)


def files_of(source, boxes, picture=JPEG, size=(40, 80), name="dog", split="val"):
    """One image of `size`, whose `boxes` are all of the class `name`."""
    (height, width), label = size, ("cat", "dog").index(name)
    if source == "coco":
        image = {"file_name": "a.jpg", "height": height, "width": width}
        objects = [
            {
                "category_id": 1,
                "bbox": [a, b, c - a, d - b],
                "segmentation": [[a, b, c, b, c, d, a, d]],
            }
            for a, b, c, d in boxes
        ]
        files = {f"{split}/x.json": coco_json([image], objects, [name])}
    elif source == "voc":
        stated = f"<size><width>{width}</width><height>{height}</height></size>"
        files = {f"{split}/a.xml": voc_xml(stated, *(voc_object(name, box) for box in boxes))}
    elif source == "keras-yolo":
        line = " ".join(",".join(map(str, (*box, label))) for box in boxes)
        files = {f"{split}/list.txt": f"a.jpg {line}", "classes.txt": "cat\ndog"}
    else:
        centred = ([(a + c) / 2, (b + d) / 2, c - a, d - b] for a, b, c, d in boxes)
        lines = (" ".join(map(str, [label, *np.divide(b, (width, height) * 2)])) for b in centred)
        files = {f"{split}/a.txt": "\n".join(lines), "classes.txt": "cat\ndog"}
        if source == "ultralytics":
            files["data.yaml"] = "train: train\nval: val\nnames: [cat, dog]"
    return files | {f"{split}/a.jpg": picture}


every_source = pytest.mark.parametrize(
    "source", ["coco", "voc", "keras-yolo", "ultralytics", "darknet"]
)


@every_source
def test_boxes_are_clipped_or_taken_out_and_each_is_a_finding(tmp_path, source):
    boxes = [BOX, (-4, 5, 90, 25), (10, 5, 10, 25), (30, 5, 10, 25), (85, 5, 95, 25)]
    root = lay_out(tmp_path, files_of(source, boxes))
    [(key, kept)] = read(root, split="val").boxes.items()
    assert kept == [("dog", *BOX), ("dog", 0, 5, 80, 25)]
    _, findings = prepare("tf-detection", root, split="val")
    reasons = ["empty_box"] * 3 + ["box_clipped"]
    assert [(f.key, f.action, f.reason) for f in findings] == [
        (key, "repaired", r) for r in reasons
    ]


@every_source
def test_class_ids_are_the_same_for_every_split(tmp_path, source):
    splits = {"train": "cat", "val": "dog"}
    for split, name in splits.items():
        lay_out(tmp_path / "in", files_of(source, [BOX], name=name, split=split))
    for label, split in enumerate(splits):
        found = read(tmp_path / "in", split=split)
        assert (found.dataset.source, found.dataset.classes) == (source, ("cat", "dog"))
        assert [s.objects.classes.tolist() for s in found.samples.values()] == [[label]]
        assert found.dataset.class_ids == (1, 2)


def test_boxes_past_a_recipes_limit_reach_the_findings_file(tmp_path):
    root = lay_out(tmp_path / "in", files_of("voc", [BOX] * 52))
    write("ssd-eval", root, tmp_path / "all")
    write("paddle-yolo-eval", root, tmp_path / "cut")
    assert findings_of(tmp_path / "all") == []
    assert [(f["key"], f["reason"]) for f in findings_of(tmp_path / "cut")] == [
        ("a", "box_limit")
    ] * 2


@pytest.mark.parametrize("source", ["coco", "voc"])
def test_the_pixels_are_trusted_over_a_stated_size(tmp_path, source):
    found = read(lay_out(tmp_path, files_of(source, [BOX], size=(400, 300))))
    [(key, sample)] = found.samples.items()
    assert (sample.size, found.boxes[key]) == ((40, 80), [("dog", *BOX)])
    assert found.repairs(key) == ["wrong_size"]


@pytest.mark.parametrize(
    ("source", "frame", "orientation"),
    [
        *((source, "upright", n) for source in ("coco", "voc", "darknet") for n in STORING),
        *((source, "stored", n) for source in ("coco", "voc") for n in (5, 6, 7, 8)),
        *(("keras-yolo", "stored", n) for n in STORING),
    ],
)
def test_boxes_and_pixels_end_in_the_same_frame(tmp_path, source, frame, orientation):
    stored = Image.fromarray(UPRIGHT).transpose(STORING[orientation])
    box, size = (stored.getbbox(), stored.size[::-1]) if frame == "stored" else (BOX, (40, 80))
    picture = encoded(stored, orientation=orientation)
    found = read(lay_out(tmp_path, files_of(source, [box], picture, size)), set={"masks": True})
    [(key, sample)] = found.samples.items()
    np.testing.assert_array_equal(sample.image, UPRIGHT)
    assert found.boxes[key] == [("dog", *BOX)]
    assert ("boxes_turned" in found.repairs(key)) == (frame == "stored")
    if source == "coco":
        bitmap = segment_bitmap(sample.objects.segments[0], sample.size)
        np.testing.assert_array_equal(bitmap, UPRIGHT[..., 0] // 255)


def test_keras_boxes_that_fit_only_the_upright_picture_are_left(tmp_path):
    picture = encoded(Image.fromarray(UPRIGHT).transpose(STORING[6]), orientation=6)
    found = read(lay_out(tmp_path, files_of("keras-yolo", [(50, 5, 70, 25)], picture)))
    assert found.boxes == {"val/a.jpg": [("dog", 50, 5, 70, 25)]}
