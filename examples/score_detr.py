"""Score DETR on COCO with pycocotools, from an output of `detect-val` and nothing else.

beam-prep run detect-val --input coco --output out/val
python examples/score_detr.py out/val

With `--photos coco/val2017`, it is also scored on tensors from the model's own image processor.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from transformers import DetrForObjectDetection, DetrImageProcessor

import beam_prep

MODEL = "facebook/detr-resnet-50"


def in_original(boxes: np.ndarray, to_original: np.ndarray) -> list[list[float]]:
    """From corners in the tensor to COCO's x, y, width and height in the photo."""
    corners = boxes.reshape(-1, 2, 2) @ to_original[:, :2].T + to_original[:, 2]
    low, high = corners.min(axis=1), corners.max(axis=1)
    return np.hstack([low, high - low]).tolist()


def ground_truth(output: Path, classes: list[str]) -> COCO:
    """Category ids are positions in `classes`."""
    images, objects = [], []
    for batch in beam_prep.read(output):
        for slot, image_id in enumerate(batch["image_id"].tolist()):
            height, width = batch["original_size"][slot].tolist()
            images.append({"id": image_id, "height": height, "width": width})
            to_original = batch["to_original"][slot]
            boxes = in_original(batch["boxes"][slot], to_original)
            areas = batch["area"][slot] * abs(np.linalg.det(to_original[:, :2]))
            columns = boxes, areas, batch["labels"][slot], batch["crowd"][slot]
            for box, area, label, crowd in zip(*columns, strict=True):
                place = {"id": len(objects) + 1, "image_id": image_id, "bbox": box}
                facts = {"category_id": int(label), "area": float(area), "iscrowd": int(crowd)}
                objects.append(place | facts)
    categories = [{"id": label, "name": name} for label, name in enumerate(classes)]
    truth = COCO()
    truth.dataset = {"info": {}, "images": images, "annotations": objects, "categories": categories}
    truth.createIndex()
    return truth


def our_inputs(batch: dict) -> dict[str, torch.Tensor]:
    return {
        "pixel_values": torch.from_numpy(batch["image"]),
        "pixel_mask": torch.from_numpy(batch["pixel_mask"]),
    }


def processor_inputs(batch: dict, processor: DetrImageProcessor, photos: Path) -> dict:
    images = [Image.open(photos / key).convert("RGB") for key in batch["key"]]
    return processor(images, return_tensors="pt")


@torch.inference_mode()
def detections(output: Path, classes: list[str], photos: Path | None = None) -> list[dict]:
    model = DetrForObjectDetection.from_pretrained(MODEL).eval()
    processor, found = DetrImageProcessor.from_pretrained(MODEL), []
    for batch in beam_prep.read(output):
        inputs = processor_inputs(batch, processor, photos) if photos else our_inputs(batch)
        # DETR's boxes are fractions of each image without its padding.
        sizes = [(mask[:, 0].sum().item(), mask[0].sum().item()) for mask in batch["pixel_mask"]]
        results = processor.post_process_object_detection(model(**inputs), 0, sizes)
        for slot, result in enumerate(results):
            boxes = in_original(result["boxes"].numpy(), batch["to_original"][slot])
            names = [model.config.id2label[label] for label in result["labels"].tolist()]
            image = {"image_id": int(batch["image_id"][slot])}
            for box, name, score in zip(boxes, names, result["scores"].tolist(), strict=True):
                if name in classes:
                    guess = {"category_id": classes.index(name), "bbox": box, "score": score}
                    found.append(image | guess)
    return found


def average_precision(truth: COCO, found: list[dict]) -> float:
    evaluation = COCOeval(truth, truth.loadRes(found), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return float(evaluation.stats[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output", type=Path, help="of detect-val")
    parser.add_argument("--photos", type=Path, help="the folder of the original photos")
    arguments = parser.parse_args()
    output = arguments.output
    classes = json.loads((output / "manifest.json").read_bytes())["classes"]
    truth = ground_truth(output, classes)
    scores = {"beam_prep's tensors": average_precision(truth, detections(output, classes))}
    if arguments.photos:
        found = detections(output, classes, arguments.photos)
        scores["the model's own processor"] = average_precision(truth, found)
    for name, score in scores.items():
        print(f"AP with {name}: {score:.4f}")


if __name__ == "__main__":
    main()
