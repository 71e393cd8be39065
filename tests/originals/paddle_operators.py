"""The steps before PaddleDetection's arrangements, on its own kind of record.

They follow its order of work (normalised boxes, floats before resizing, whole images) and share
no code with beam_prep. Random steps put what they draw into `replay`.
"""

import json
import math
from xml.etree import ElementTree

import cv2
import numpy as np
from PIL import Image, ImageEnhance

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225), 255
SSD = (127.5,) * 3, (127.502231,) * 3, 1
FILTERS = cv2.INTER_NEAREST, cv2.INTER_LINEAR, cv2.INTER_AREA, cv2.INTER_CUBIC, cv2.INTER_LANCZOS4


def _record(path, number, h, w, rows, polygons):
    rows = np.array(rows, np.float64).reshape(-1, 6)
    image = cv2.imread(str(path))[..., ::-1].copy()
    return {
        "image": image,
        "im_info": np.array([*image.shape[:2], 1], np.float32),
        "im_id": np.array([number]),
        "h": float(h),
        "w": float(w),
        "gt_bbox": rows[:, :4].astype(np.float32),
        "gt_class": rows[:, 4:5].astype(np.int32),
        "difficult": rows[:, 5:].astype(np.int32),
        "is_crowd": np.zeros((len(rows), 1), np.int32),
        "gt_score": np.ones((len(rows), 1), np.float32),
        "gt_poly": polygons,
    }


def coco_records(root, background):
    document = json.loads((root / "annotations/instances_val2017.json").read_bytes())
    ids = [category["id"] for category in document["categories"]]
    for image in document["images"]:
        h, w, rows, polygons = image["height"], image["width"], [], []
        for one in document["annotations"]:
            if one["image_id"] == image["id"] and not one["iscrowd"]:
                x, y, across, down = one["bbox"]
                far = min(w - 1, x + max(0, across - 1)), min(h - 1, y + max(0, down - 1))
                rows.append((x, y, *far, ids.index(one["category_id"]) + background, 0))
                polygons.append(one["segmentation"])
        yield _record(root / "val2017" / image["file_name"], image["id"], h, w, rows, polygons)


def voc_records(root, background):
    for number, name in enumerate((root / "ImageSets/Main/test.txt").read_text().split()):
        tree = ElementTree.parse(root / f"Annotations/{name}.xml")
        h, w = (int(tree.findtext(f"size/{side}")) for side in ("height", "width"))
        rows = []
        for one in tree.findall("object"):
            x1, y1, x2, y2 = (
                float(one.findtext(f"bndbox/{t}")) for t in ("xmin", "ymin", "xmax", "ymax")
            )
            label = ["Platelets", "RBC", "WBC"].index(one.findtext("name")) + background
            rows.append(
                (x1, y1, min(w - 1, x2), min(h - 1, y2), label, int(one.findtext("difficult")))
            )
        yield _record(root / "JPEGImages" / tree.findtext("filename"), number, h, w, rows, [])


def normalise(record, constants):
    mean, std, divisor = constants
    image = record["image"].astype(np.float32) / divisor
    image -= np.array(mean)
    image /= np.array(std)
    record["image"] = image


def channels_first(record):
    record["image"] = record["image"].transpose(2, 0, 1)


def resize_short_side(record, target=800, most=1333):
    sides = record["image"].shape[:2]
    k = target / min(sides)
    k = most / max(sides) if round(k * max(sides)) > most else k
    record["im_info"] = np.array([round(k * sides[0]), round(k * sides[1]), k], np.float32)
    record["image"] = cv2.resize(record["image"], None, fx=k, fy=k, interpolation=cv2.INTER_LINEAR)


def stretch(record, target, interpolation):
    h, w = record["image"].shape[:2]
    record["image"] = cv2.resize(
        record["image"], None, fx=target / w, fy=target / h, interpolation=interpolation
    )


def ssd_picture(record, flipped=False):
    image = np.array(Image.fromarray(record["image"]).resize((300, 300), Image.LANCZOS))
    record["image"] = image[..., ::-1]
    if flipped:
        flip_normalised(record)
    normalise(record, SSD)


def normalise_boxes(record):
    record["gt_bbox"] = record["gt_bbox"] / np.array([record["w"], record["h"]] * 2, np.float32)


def flip_pixels(record):
    w = record["image"].shape[1]
    record["image"] = record["image"][:, ::-1]
    record["gt_bbox"][:, [0, 2]] = w - record["gt_bbox"][:, [2, 0]] - 1
    record["gt_poly"] = [
        [[v if n % 2 else w - v - 1 for n, v in enumerate(polygon)] for polygon in outline]
        for outline in record["gt_poly"]
    ]


def flip_normalised(record):
    record["image"] = record["image"][:, ::-1]
    record["gt_bbox"][:, [0, 2]] = 1 - record["gt_bbox"][:, [2, 0]]


def coin(rng, replay):
    return replay.record("random", rng.random()) < 0.5


def distort(record, rng, replay, ordered):
    steps = [
        (ImageEnhance.Brightness, (0.875, 1.125) if ordered else (0.5, 1.5)),
        (ImageEnhance.Contrast, (0.5, 1.5)),
        (ImageEnhance.Color, (0.5, 1.5)),
        (None, (-18, 18)),
    ]
    if not ordered:
        steps = [steps[n] for n in replay.record("permutation", rng.permutation(4))]
    elif coin(rng, replay):
        steps.append(steps.pop(1))
    image = Image.fromarray(record["image"])
    for enhancer, ends in steps:
        amount = replay.record("uniform", rng.uniform(*ends))
        if not coin(rng, replay):
            continue
        if enhancer:
            image = enhancer(image).enhance(amount)
        else:
            hsv = np.array(image.convert("HSV"))
            hsv[..., 0] = (hsv[..., 0] + amount).astype(int) % 256
            image = Image.frombytes("HSV", image.size, hsv.tobytes()).convert("RGB")
    record["image"] = np.array(image)


def _projected(record, window):
    boxes, low, high = (
        record["gt_bbox"].astype(np.float64),
        np.array(window[:2]),
        np.array(window[2:]),
    )
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    boxes = ((boxes - np.tile(low, 2)) / np.tile(high - low, 2)).clip(0, 1)
    keep = ((low <= centres) & (centres <= high) & (boxes[:, 2:] > boxes[:, :2])).all(axis=1)
    return {"gt_bbox": boxes[keep]} | {
        name: record[name][keep] for name in ("gt_class", "gt_score")
    }


def expand(record, rng, replay, fill):
    if not coin(rng, replay):
        return
    h, w = record["image"].shape[:2]
    ratio = replay.record("uniform", rng.uniform(1, 4))
    big_h, big_w = int(h * ratio), int(w * ratio)
    top, left = (
        math.floor(replay.record("uniform", rng.uniform(0, n))) for n in (big_h - h, big_w - w)
    )
    canvas = np.full((big_h, big_w, 3), fill).astype(np.uint8)
    canvas[top : top + h, left : left + w] = record["image"]
    record |= _projected(record, (-left / w, -top / h, (big_w - left) / w, (big_h - top) / h))
    record["image"] = canvas


def _iou(a, b):
    shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


def sample_windows(boxes, rng):
    windows = [(0, 0, 1, 1)]
    for least in (0.1, 0.3, 0.5, 0.7, 0.9, 0):
        for _ in range(50):
            s = rng.uniform(0.3, 1)
            a = min(max(rng.uniform(0.5, 2), s * s), 1 / (s * s))
            across, down = s * math.sqrt(a), s / math.sqrt(a)
            x, y = rng.uniform(0, max(0, 1 - across)), rng.uniform(0, max(0, 1 - down))
            if any(_iou((x, y, x + across, y + down), box) >= least for box in boxes):
                windows.append((x, y, x + across, y + down))
                break
    return windows


def crop(record, rng):
    """Returns the window, one that keeps a box."""
    windows = sample_windows(record["gt_bbox"].tolist(), rng)
    useful = [window for window in windows if len(_projected(record, window)["gt_bbox"])]
    x1, y1, x2, y2 = window = useful[rng.integers(len(useful))]
    h, w = record["image"].shape[:2]
    record |= _projected(record, window)
    record["image"] = record["image"][int(y1 * h) : int(y2 * h), int(x1 * w) : int(x2 * w)]
    return np.array(window, np.float64)


def mixup(record, other, rng, replay):
    share = replay.record("beta", rng.beta(1.5, 1.5))
    h, w = np.maximum(record["image"].shape, other["image"].shape)[:2].tolist()
    canvas = np.zeros((h, w, 3), np.float32)
    for one, weight in ((record, share), (other, 1 - share)):
        rows, columns = one["image"].shape[:2]
        canvas[:rows, :columns] += one["image"].astype(np.float32) * weight
    record["gt_score"] = np.vstack([record["gt_score"] * share, other["gt_score"] * (1 - share)])
    record |= {name: np.vstack([record[name], other[name]]) for name in ("gt_bbox", "gt_class")}
    record |= {"image": canvas.astype(np.uint8), "h": h, "w": w}
