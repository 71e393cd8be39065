"""Score DETR on tiles, with their predictions joined on the whole image by torchvision's NMS.

python examples/score_tiles.py coco coco/annotations/instances_val2017.json --tile 400

The input may also be a pack of tiles, made with `beam-prep run pack --tile`; then leave out --tile.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator

import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torchvision.ops import batched_nms, box_convert
from transformers import DetrForObjectDetection, DetrImageProcessor

import beam_prep
from beam_prep.transforms import to_original

MODEL = "facebook/detr-resnet-50"
LEAST_SCORE = 0.05
SAME_OBJECT_IOU = 0.5


@torch.inference_mode()
def predictions(loader: beam_prep.Loader) -> Iterator[tuple[int, dict[str, torch.Tensor]]]:
    """For each tile: the id of its image, and what was found, in that image's pixels."""
    model = DetrForObjectDetection.from_pretrained(MODEL).eval()
    processor = DetrImageProcessor.from_pretrained(MODEL)
    for batch in loader:
        images, shown = (torch.from_numpy(batch[name]) for name in ("image", "pixel_mask"))
        sizes = [(int(mask[:, 0].sum()), int(mask[0].sum())) for mask in shown]
        outputs = model(pixel_values=images, pixel_mask=shown)
        results = processor.post_process_object_detection(outputs, LEAST_SCORE, sizes)
        for slot, found in enumerate(results):
            boxes = torch.tensor(to_original(batch, slot, boxes=found["boxes"])).float()
            yield int(batch["image_id"][slot]), found | {"boxes": boxes}


def joined(image_id: int, tiles: list[dict[str, torch.Tensor]]) -> Iterator[dict]:
    """COCO's results. Tiles overlap, so an object may have been found more than once."""
    boxes, scores, labels = (
        torch.cat([tile[name] for tile in tiles]) for name in ("boxes", "scores", "labels")
    )
    for row in batched_nms(boxes, scores, labels, SAME_OBJECT_IOU):
        yield {
            "image_id": image_id,
            "category_id": int(labels[row]),  # This model's labels are COCO's ids.
            "bbox": box_convert(boxes[row], "xyxy", "xywh").tolist(),
            "score": float(scores[row]),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("input", help="a dataset with COCO's classes, or a pack of its tiles")
    parser.add_argument("annotations", help="the COCO file of the whole images")
    parser.add_argument("--tile", type=int, help="the side of a tile")
    parser.add_argument("--size", type=int, default=800, help="to which each tile is resized")
    parser.add_argument("--limit", type=int, help="score only so many images")
    arguments = parser.parse_args()
    options = {"tile": arguments.tile, "limit": arguments.limit, "set": {"size": arguments.size}}
    by_image = defaultdict(list)
    with beam_prep.load("detect-val", input=arguments.input, workers=1, **options) as loader:
        for image_id, found in predictions(loader):
            by_image[image_id].append(found)
    results = [one for image_id, tiles in by_image.items() for one in joined(image_id, tiles)]
    truth = COCO(arguments.annotations)
    evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
    evaluation.params.imgIds = list(by_image)
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    print(f"AP on {sum(map(len, by_image.values()))} tiles: {evaluation.stats[0]:.4f}")


if __name__ == "__main__":
    main()
