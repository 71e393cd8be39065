"""A tiny dataset in every source's layout, with as many kinds of label as the layout can state."""

import json

import numpy as np

from tests.imports import test_cvat as cvat
from tests.imports import test_labelme as labelme
from tests.imports import test_shards as shards
from tests.imports import test_tools as tools
from tests.imports.containers import tar_bytes
from tests.sources.reading import JPEG, coco_json, encoded, lay_out, voc_object, voc_xml
from tests.sources.test_coco_dialects import RUNS, panoptic
from tests.support import datasets
from tests.support.running import write

MASK = encoded(shards.MASK)
CLASSES = "cat\ndog"
TRIANGLE = [10, 5, 30, 5, 20, 35]
QUAD = [[10, 5], [40, 8], [38, 20], [9, 16]]

_COCO = coco_json(
    [{"file_name": "a.jpg", "license": 4, "date_captured": "2013-11-14 17:02:52", "lens": [1, 2]}],
    [
        {"segmentation": [TRIANGLE], "keypoints": [12, 8, 2, 20, 30, 1], "score": 0.05},
        {
            "segmentation": [TRIANGLE],
            "track_id": 7,
            "attributes": {"occluded": True, "rotation": 5},
        },
        {"segmentation": RUNS, "iscrowd": 1, "category_id": 1},
    ],
    [
        {"name": name, "supercategory": "pet", "keypoints": ["nose", "tail"], "skeleton": [[1, 2]]}
        for name in ("cat", "dog")
    ],
) | {"licenses": [{"id": 4, "name": "CC BY", "url": "https://example.org/by"}]}
_VOC_FLAGS = (
    "<difficult>1</difficult><truncated>1</truncated><pose>Left</pose><occluded>1</occluded>"
)
_CVAT_SHAPES = (
    '<polygon label="cat" points="10,5;30,5;20,35" occluded="1" z_order="2">'
    '<attribute name="mood">calm</attribute></polygon>',
    '<box label="dog" xtl="40" ytl="10" xbr="70" ybr="20" rotation="30"/>',
    '<tag label="day"/>',
)
_LABELME_SHAPES = (
    ("dog", "polygon", np.reshape(TRIANGLE, (3, 2)).tolist(), 3),
    ("__ignore__", "rectangle", [[50, 5], [70, 25]]),
    ("cat", "point", [[40, 30]]),
)
_ROW = {
    "image": shards.PICTURE,
    "objects": {"bbox": [[50.0, 5, 20, 30]], "category": ["dog"], "score": [0.5]},
    "embedding": [0.25, 0.5],
    "id": 3,
    "height": 40,
}

LAYOUTS = {
    "coco": {"labels.json": _COCO, "a.jpg": JPEG},
    "voc": {"a.xml": voc_xml(voc_object(more=_VOC_FLAGS)), "a.jpg": JPEG},
    "voc-masks": {"JPEGImages/a.jpg": JPEG, "SegmentationClass/a.png": MASK},
    "paired-lists": {
        "valImages.txt": "a.jpg",
        "valLabels.txt": "a.png",
        "a.jpg": JPEG,
        "a.png": MASK,
    },
    "mask-folders": {"images/a.jpg": JPEG, "masks/a.png": MASK, "classes.txt": CLASSES},
    "keras-yolo": {"train.txt": "a.jpg 10,5,30,35,1", "classes.txt": CLASSES, "a.jpg": JPEG},
    "ultralytics": {
        "data.yaml": "train: images\nnames: [cat, dog]\ntask: obb",
        "images/a.jpg": JPEG,
        "labels/a.txt": "1 .2 .2 .4 .3 .35 .7 .15 .6 0.9",
    },
    "ultralytics-masks": {
        "data.yaml": "train: images\nnames: [cat, dog]\nmasks_dir: masks",
        "images/a.jpg": JPEG,
        "masks/a.png": MASK,
    },
    "darknet": {"a.jpg": JPEG, "a.txt": "1 .25 .5 .25 .75 0.8 12", "classes.txt": CLASSES},
    "labelme": {"a.jpg": JPEG, "a.json": labelme.document(*_LABELME_SHAPES)},
    "cvat": {
        "annotations.xml": cvat.export(
            cvat.image(*_CVAT_SHAPES), labels="<label><name>day</name><type>tag</type></label>"
        ),
        "images/a.jpg": JPEG,
    },
    "via": {
        "via.json": tools.via(tools.region(tools.RECT, label="dog", breed="pug"), camera="north"),
        "a.jpg": JPEG,
    },
    "label-studio": {"project.json": [tools.task(tools.LABELLED)], "images/a.jpg": JPEG},
    "createml": {
        "labels.json": [
            {
                "image": "a.jpg",
                "annotations": [
                    {"label": "dog", "coordinates": {"x": 20, "y": 20, "width": 20, "height": 30}}
                ],
            }
        ],
        "a.jpg": JPEG,
    },
    "box-table": {
        "boxes.csv": "file,class,xmin,ymin,xmax,ymax,confidence,fold\na.jpg,dog,10,5,30,35,0.5,2",
        "a.jpg": JPEG,
    },
    "dota": {"images/a.jpg": JPEG, "labelTxt/a.txt": "gsd:0.5\n10 5 40 8 38 20 9 16 ship 2"},
    "kitti": {
        "image_2/a.jpg": JPEG,
        "label_2/a.txt": "Car 0.5 1 -1.5 10 5 30 35 1.5 1.6 3.9 1 2 30 0.1\n"
        "DontCare -1 -1 -10 50 5 70 25 -1 -1 -1 -1000 -1000 -1000 -10",
    },
    "icdar": {"a.jpg": JPEG, "gt_a.txt": "10,5,40,8,38,20,9,16,EXIT\n50,5,70,5,70,15,50,15,###"},
    "paddleocr": {
        "Label.txt": "a.jpg\t" + json.dumps([{"transcription": "EXIT", "points": QUAD}]),
        "a.jpg": JPEG,
    },
    "imagefolder": {
        "metadata.jsonl": {"file_name": "a.jpg", "text": "a dog", "n": 1},
        "a.jpg": JPEG,
    },
    "webdataset": {
        "s.tar": tar_bytes({"a.jpg": JPEG, "a.cls": b"1", "a.txt": b"dog", "a.json": b'{"n": 1}'})
    },
    "parquet": {"train.parquet": shards.parquet_bytes([_ROW])},
    "tfrecord": {
        "train.tfrecord": shards.detection(
            object_class_text=["dog"], object_class_label=[1], object_difficult=[1]
        )
    },
    "label-list": {"gt.txt": "a.jpg\twörd", "a.jpg": JPEG},
    "label-table": {
        "t.csv": "file,tags\na.jpg,cat;dog\nb.jpg,dog;fox",
        "a.jpg": JPEG,
        "b.jpg": JPEG,
    },
    "class-folders": {"cat/a.jpg": JPEG, "dog/a.jpg": JPEG},
    "images": {"a.jpg": JPEG},
}
_MAKERS = {
    "cityscapes": lambda root: datasets.cityscapes(root, 1),
    "coco-panoptic": panoptic,
    "lmdb": lambda root: datasets.text_lmdb(root, 2),
    "pack": lambda root: write("pack", make("labelme", root.with_name("drawn")), root),
}


def make(source, root):
    if source in _MAKERS:
        _MAKERS[source](root)
        return root
    return lay_out(root, LAYOUTS[source])
