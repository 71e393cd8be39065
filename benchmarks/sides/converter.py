"""COCO to YOLO with supervision: `converter INPUT OUTPUT`."""

import sys

import supervision

source, output = sys.argv[1:]
dataset = supervision.DetectionDataset.from_coco(
    f"{source}/train", f"{source}/instances_train.json"
)
dataset.as_yolo(f"{output}/images", f"{output}/labels", f"{output}/data.yaml")
