"""Small generated detection datasets, so that the tool can be tried without a download."""

import io
import json
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from .. import _storage
from .._reports.saving import save
from .._storage import paths
from ..transforms._kernels.boxes import box_iou
from ..transforms._sample import Array

_PICTURES = 48
_SIZES = ((480, 320), (480, 360), (512, 288), (400, 400))
_OVERSAMPLING = 2
_SHARES = {"star": 0.3, "disc": 0.24, "triangle": 0.18, "heart": 0.16, "moon": 0.12}
_PAINTS = ("#ffd166", "#ef476f", "#06d6a0", "#fff3e0", "#ff8c42", "#8ecdf5", "#c8a2ff")
_SKIES = (
    ("#1d3461", "#6290c8"),
    ("#40226b", "#d9738f"),
    ("#0b4f6c", "#5fc4b8"),
    ("#22223b", "#8a7fb0"),
    ("#274690", "#eaa77c"),
)


class _Scene(NamedTuple):
    jpeg: bytes
    width: int
    height: int
    shapes: list[tuple[str, Array]]


def write_demo_dataset(folder: str) -> None:
    """Shapes over hills, in COCO's layout. Files that are already right keep their times."""
    _write_split(folder, "train", {number: _scene(number) for number in range(1, _PICTURES + 1)})


def write_messy_dataset(folder: str) -> None:
    """The like, with the faults that real exports have."""
    train = {number: _scene(number) for number in range(101, 133)}
    val = {number: _scene(number) for number in range(133, 141)}
    train[105] = train[105]._replace(jpeg=train[105].jpeg[:4000])  # A download that broke off.
    train[120] = train[110]  # A duplicate.
    val[140] = train[101]  # A leak.
    _write_split(folder, "train", train)
    _write_split(folder, "val", val)


def _scene(number: int) -> _Scene:
    rng = np.random.default_rng(number)
    width, height = _SIZES[rng.integers(len(_SIZES))]
    shapes = _scatter(width, height, rng)
    return _Scene(_paint(width, height, shapes, rng), width, height, shapes)


def _write_split(folder: str, split: str, scenes: dict[int, _Scene]) -> None:
    root = paths.absolute(folder)
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for number, (jpeg, width, height, shapes) in scenes.items():
        name = f"{number:04d}.jpg"
        _save_if_changed(f"{root}/{split}/{name}", jpeg)
        images.append({"id": number, "file_name": name, "width": width, "height": height})
        for kind, points in shapes:
            annotations.append(
                {"id": len(annotations) + 1, "image_id": number} | _label(kind, points)
            )
    categories = [{"id": number, "name": name} for number, name in enumerate(_SHARES, 1)]
    document = {"images": images, "annotations": annotations, "categories": categories}
    _save_if_changed(f"{root}/annotations/instances_{split}.json", json.dumps(document).encode())


def _save_if_changed(path: str, data: bytes) -> None:
    if _storage.read_if_present(path) != data:
        save(path, data)


def _outline(kind: str) -> Array:
    """Complex points within about 1 of the origin."""
    turn = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    match kind:
        case "star":
            points = -1j * np.exp(2j * np.pi * np.arange(10) / 10) * np.tile([1, 0.45], 5)
        case "triangle":
            points = -1j * np.exp(2j * np.pi * np.arange(3) / 3)
        case "heart":
            drop = np.cos(np.outer(turn, [1, 2, 3, 4])) @ [-13, 5, 2, 1]
            points = np.sin(turn) ** 3 * 0.9 + 1j * drop / 18
        case "moon":
            rim = np.exp(1j * np.linspace(0.9, 2 * np.pi - 0.9, 28))
            bite = 0.45 + 0.8 * np.exp(1j * np.linspace(2 * np.pi - 1.35, 1.35, 22)[1:-1])
            points = 0.9 * np.concatenate([rim, bite])
        case _:
            points = 0.8 * np.exp(1j * turn)
    return np.asarray(points)


def _scatter(width: int, height: int, rng: np.random.Generator) -> list[tuple[str, Array]]:
    """Two to five shapes whose boxes do not touch."""
    shapes: list[tuple[str, Array]] = []
    boxes, wanted = np.empty((0, 4)), rng.integers(2, 6)
    while len(shapes) < wanted:
        kind = str(rng.choice(list(_SHARES), p=list(_SHARES.values())))
        radius = rng.uniform(26, 78)
        centre = rng.uniform(radius + 4, np.array([width, height]) - radius - 4)
        turned = _outline(kind) * radius * np.exp(1j * rng.uniform(-0.5, 0.5))
        points = (np.stack([turned.real, turned.imag], axis=1) + centre).round(1)
        box = np.hstack([points.min(axis=0) - 8, points.max(axis=0) + 8])[None]
        if not box_iou(box, boxes).any():
            shapes.append((kind, points))
            boxes = np.vstack([boxes, box])
    return shapes


def _label(kind: str, points: Array) -> dict[str, Any]:
    x, y = points.T
    return {
        "category_id": list(_SHARES).index(kind) + 1,
        "bbox": np.hstack([points.min(axis=0), np.ptp(points, axis=0)]).round(1).tolist(),
        "area": round(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2, 1),
        "iscrowd": 0,
        "segmentation": [points.ravel().tolist()],
    }


def _paint(
    width: int, height: int, shapes: list[tuple[str, Array]], rng: np.random.Generator
) -> bytes:
    size = width * _OVERSAMPLING, height * _OVERSAMPLING
    top, bottom = (Image.new("RGB", size, colour) for colour in _SKIES[rng.integers(len(_SKIES))])
    picture = Image.composite(bottom, top, Image.linear_gradient("L").resize(size))
    pen = ImageDraw.Draw(picture, "RGBA")
    x = np.linspace(0, size[0], 60)
    for level in (0.62, 0.74, 0.86):
        wave = np.sin(x / size[0] * rng.uniform(3, 8) + rng.uniform(0, 7))
        ridge = np.stack([x, (level + 0.06 * wave) * size[1]], axis=1).ravel().tolist()
        pen.polygon([*ridge, *size, 0, size[1]], (12, 16, 48, 70))
    for (_, points), paint in zip(shapes, rng.permutation(_PAINTS), strict=False):
        pen.polygon((points * _OVERSAMPLING).ravel().tolist(), str(paint))
    buffer = io.BytesIO()
    picture.reduce(_OVERSAMPLING).save(buffer, "JPEG", quality=92, subsampling=0)
    return buffer.getvalue()
