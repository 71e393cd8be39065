import hashlib
import io
import json

import numpy as np
from PIL import Image
from pycocotools.coco import COCO

from beam_prep._output.formats.example import decode_example
from beam_prep._output.formats.framing import read_records
from tests.support.running import prepare


def test_raccoons_agree_with_the_records_that_tensorflow_wrote(data):
    records = read_records((data / "tfrecord_raccoon/test.record").read_bytes())
    theirs = {bytes(one["image/filename"][0]).decode(): one for one in map(decode_example, records)}
    [ours], _ = prepare("tf-detection", data / "voc_raccoon", batch_size=40)
    assert sorted(ours["image/filename"]) == sorted(theirs)
    for slot, name in enumerate(ours["image/filename"]):
        record = theirs[name]
        for corner in ("xmin", "xmax", "ymin", "ymax"):
            side = ours["image/width" if corner[0] == "x" else "image/height"][slot]
            key = f"image/object/bbox/{corner}"
            np.testing.assert_allclose(ours[key][slot] * side, record[key] * side, atol=0.01)
        for key in ("image/height", "image/width", "image/object/class/label"):
            np.testing.assert_array_equal(ours[key][slot], record[key])
        assert ours["image/object/class/text"][slot] == ["raccoon"] * len(record[key])


def test_coco_keeps_every_object_and_its_masks_equal_pycocotools(data):
    path = data / "coco/annotations/instances_val2017.json"
    truth = COCO(path)
    [ours], _ = prepare("tf-detection", path, batch_size=50, set={"masks": True})
    assert sum(map(len, ours["image/object/mask"])) == len(
        json.loads(path.read_bytes())["annotations"]
    )
    assert sum(crowd.sum() for crowd in ours["image/object/is_crowd"]) > 0
    for slot, source_id in enumerate(ours["image/source_id"]):
        image, objects = truth.imgs[int(source_id)], truth.imgToAnns[int(source_id)]
        file = data / "coco/val2017" / image["file_name"]
        encoded = ours["image/encoded"][slot]
        assert encoded == file.read_bytes() or Image.open(file).mode != "RGB"
        assert ours["image/key/sha256"][slot] == hashlib.sha256(encoded).hexdigest()
        assert ours["image/object/class/label"][slot].tolist() == [
            o["category_id"] for o in objects
        ]
        np.testing.assert_allclose(
            ours["image/object/area"][slot], [o["area"] for o in objects], 1e-3
        )
        for png, one in zip(ours["image/object/mask"][slot], objects, strict=True):
            np.testing.assert_array_equal(Image.open(io.BytesIO(png)), truth.annToMask(one))


def test_segmentation_passes_the_picture_through(originals, data):
    root = data / "cityscapes_small"
    [ours], _ = prepare("tf-segmentation", root)
    assert ours["image/encoded"] == [next(root.rglob("*_leftImg8bit.png")).read_bytes()]
    assert ours["image/filename"] == ["frankfurt_000000_000294"]
    mask = Image.open(io.BytesIO(ours["image/segmentation/class/encoded"][0]))
    assert mask.mode == "L"
    ids = np.array(Image.open(next(root.rglob("*_labelIds.png"))))
    np.testing.assert_array_equal(mask, originals.ocrnet_bins().convert_label(ids))


def test_classification_numbers_sorted_classes_from_one(data):
    root = data / "image_folder_imagenet10"
    [ours], _ = prepare("tf-classification", root, split="val", batch_size=10)
    assert ours["image/class/label"].tolist() == list(range(1, 11))
    assert ours["image/class/synset"] == sorted(folder.name for folder in (root / "val").iterdir())
    assert {Image.open(io.BytesIO(image)).mode for image in ours["image/encoded"]} == {"RGB"}
    assert set(ours["image/format"]) == {"JPEG"}
