"""The built-in recipes: the YAML files in this folder."""

from pathlib import Path

NAMES = (
    "pack",
    "classify-train",
    "classify-val",
    "timm-train",
    "timm-val",
    "segment-train",
    "segment-val",
    "detect-train",
    "detect-val",
    "torchvision-train",
    "torchvision-val",
    "mosaic-train",
    "letterbox-val",
    "rtdetr-train",
    "rtdetr-val",
    "lsj-train",
    "text-train",
    "text-val",
    "ocrnet",
    "danet-train",
    "danet-val",
    "danet-test",
    "yolov3-train",
    "yolov3-val",
    "rcnn-train",
    "rcnn-eval",
    "rcnn-test",
    "ssd-train",
    "ssd-eval",
    "ssd-test",
    "paddle-yolo-train",
    "paddle-yolo-eval",
    "paddle-yolo-test",
    "ctc-train",
    "ctc-test",
    "tf-detection",
    "tf-segmentation",
    "tf-classification",
)


def builtin_path(name: str) -> Path:
    return Path(__file__).with_name(f"{name}.yaml")
