"""--tile. The painted pixels of each tile are the truth that its labels are held to."""

import json
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps
from pycocotools import mask as coco_mask

from beam_prep import DataError
from beam_prep._dataset.tiling import windows_of
from beam_prep._samples import decoding
from beam_prep.transforms._kernels.segments import segment_bitmap
from tests.support.editing import output
from tests.support.running import prepare, write
from tests.support.scenes import COLOURS, Scene, painted, write_coco, write_masks, write_yolo

CLASSES = list(COLOURS)
SIZE = 60, 100


@st.composite
def scenes(draw):
    """A shape of each class, each in a band of its own so that none covers another."""
    shapes = []
    for band, name in enumerate(CLASSES):
        x, y = draw(st.integers(0, 90)), 15 * band + draw(st.integers(0, 10))
        shapes.append((name, x, y, draw(st.integers(x + 2, 100)), y + draw(st.integers(2, 5))))
    return Scene("scene.png", shapes, 0, SIZE)


def box_around(pixels):
    rows, columns = np.nonzero(pixels)
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


@given(st.integers(1, 300), st.integers(1, 80), st.data())
def test_whatever_is_no_larger_than_the_overlap_is_whole_in_some_tile(width, size, data):
    overlap = data.draw(st.integers(0, size - 1))
    lefts = [window.left for window in windows_of((1, width), size, overlap)]
    assert lefts == sorted(set(lefts))
    assert (lefts[0], lefts[-1]) == (0, max(0, width - size))
    side = min(max(overlap, 1), width)
    for start in range(width - side + 1):
        assert any(left <= start and start + side <= left + size for left in lefts)


@settings(max_examples=25)
@given(scenes(), st.sampled_from([write_coco, write_yolo]), st.integers(24, 70), st.integers(0, 12))
def test_painted_shapes_lie_under_their_labels(tmp_path_factory, scene, write, size, overlap):
    root, pixels = write(tmp_path_factory.mktemp("scene"), [scene], CLASSES), scene.pixels()
    options = {"tile": size, "tile_overlap": overlap, "tile_min_visible": 0}
    tiled, whole = (
        output("detect-val", root, split="train", set={"masks": write is write_coco}, **options),
        set(),
    )
    for key, tile in tiled.samples.items():
        left, top = tile.to_original[:, 2].astype(int)
        assert key.replace(".png", "").endswith(f"scene_y{top:05d}_x{left:05d}")
        assert np.array_equal(tile.image, pixels[top : top + size, left : left + size])
        assert tile.original_size == SIZE
        names = tiled.names_in(tile)
        assert names == [name for name in CLASSES if painted(tile.image, name).any()]
        for row, name in enumerate(names):
            shape = painted(tile.image, name)
            assert tile.objects.boxes[row] == pytest.approx(box_around(shape), abs=1e-6)
            is_whole = shape.sum() == painted(pixels, name).sum()
            assert tile.objects.truncated[row] != is_whole
            whole |= {name} if is_whole else set()
            if write is write_coco:
                assert np.array_equal(segment_bitmap(tile.objects.segments[row], tile.size), shape)
    assert whole >= {n for n, x1, y1, x2, y2 in scene.shapes if max(x2 - x1, y2 - y1) <= overlap}


def with_annotation(root, **changes):
    """A 100 x 60 scene whose one object is changed in the JSON."""
    write_coco(root, [Scene("scene.png", [("cat", 30, 10, 70, 50)], 0, SIZE)], ["cat"])
    path = root / "annotations/instances_train.json"
    document = json.loads(path.read_text())
    document["annotations"][0] |= changes
    document["categories"][0]["keypoints"] = ["head", "tail"] if "keypoints" in changes else []
    path.write_text(json.dumps(document))
    return root


def halves(root, **options):
    tiled = output("detect-val", root, split="train", tile=60, tile_overlap=0, **options)
    return [tile.objects for tile in tiled.samples.values()]


def test_a_cut_outline_gets_a_tight_box_and_its_own_area(tmp_path):
    root = with_annotation(tmp_path, segmentation=[[30, 10, 70, 10, 30, 50]], area=800)
    left, right = halves(root, set={"masks": True})
    assert (left.boxes.tolist(), left.areas.tolist()) == ([[30, 10, 60, 50]], [750])
    assert (right.boxes.tolist(), right.areas.tolist()) == ([[0, 10, 30, 40]], [450])
    assert [len(one) for one in halves(root, set={"masks": True}, tile_min_visible=0.6)] == [1, 0]


def test_a_polygon_that_goes_around_a_tiles_corner_gets_the_box_of_what_shows(tmp_path):
    hook = [95, 25, 90, 25, 90, 45, 30, 45, 30, 15, 95, 15, 95, 10, 20, 10, 20, 50, 95, 50]
    root = with_annotation(tmp_path, segmentation=[hook], bbox=[20, 10, 75, 40])
    chosen = {"tile": 20, "tile_overlap": 0, "tile_min_visible": 0.01, "set": {"masks": True}}
    tile = output("detect-val", root, split="train", **chosen).samples["scene.png_y00020_x00080"]
    assert tile.objects.boxes.tolist() == [[10, 5, 15, 20]]


def test_run_lengths_are_cut(tmp_path):
    bitmap = np.zeros(SIZE, np.uint8, order="F")
    bitmap[10:50, 30:35] = bitmap[20:30, 55:70] = 1
    runs = {"size": SIZE, "counts": coco_mask.encode(bitmap)["counts"].decode()}
    left, right = halves(with_annotation(tmp_path, segmentation=runs), set={"masks": True})
    assert np.array_equal(left.segments[0], bitmap[:, :60])
    assert np.array_equal(right.segments[0], bitmap[:, 40:])
    assert right.boxes.tolist() == [[15, 20, 30, 30]]


def test_keypoints_move_with_the_tile_and_are_unlabelled_outside_it(tmp_path):
    root = with_annotation(tmp_path, keypoints=[35, 20, 2, 65, 40, 1])
    left, right = halves(root, set={"keypoints": True})
    assert left.keypoints.tolist() == [[[35, 20, 2], [0, 0, 0]]]
    assert right.keypoints.tolist() == [[[0, 0, 0], [25, 40, 1]]]


def test_an_oriented_box_counts_only_in_tiles_that_it_really_enters(tmp_path):
    root = write_yolo(tmp_path, [Scene("scene.png", [], 0, (100, 100))], ["cat"])
    corners = np.array([[10, 14], [14, 10], [70, 66], [66, 70]]) + np.array([0, 10])
    (root / "labels/train/scene.txt").write_text("0 " + " ".join(map(str, corners.ravel() / 100)))
    tiled = output(
        "detect-val", root, split="train", tile=50, tile_overlap=0, set={"oriented": True}
    )
    objects = [tile.objects for tile in tiled.samples.values()]
    assert [len(one) for one in objects] == [1, 0, 1, 1]
    assert objects[0].corners[0, :2] == pytest.approx(corners[:2])
    assert objects[3].corners[0, 2:] == pytest.approx(corners[2:] - 50)


def test_masks_are_cut_and_tiles_of_background_can_be_left_out(tmp_path):
    scene = Scene("scene.png", [("dog", 5, 5, 30, 12)], 0, SIZE)
    root = write_masks(tmp_path, [scene], ["background", "cat", "dog"])
    tiled = output("segment-val", root, split="train", tile=20, tile_overlap=0, tile_keep_empty=0)
    assert (len(tiled.samples), tiled.reasons("skipped")) == (2, {"empty_tile": 13})
    for tile in tiled.samples.values():
        assert np.array_equal(tile.mask, 2 * painted(tile.image, "dog"))


def test_a_share_of_the_empty_tiles_stays_and_a_lost_object_is_a_finding(tmp_path):
    scene = Scene("scene.png", [("cat", 0, 0, 100, 60)], 0, SIZE)
    root = write_coco(tmp_path, [scene], CLASSES)
    tiled = output("detect-val", root, split="train", tile=20, tile_overlap=0, tile_keep_empty=0.2)
    assert (len(tiled.samples), tiled.reasons("skipped")) == (3, {"empty_tile": 12})
    [lost] = (one for one in tiled.findings if one.reason == "in_no_tile")
    assert lost.detail.startswith("box (0, 0, 100, 60) shows too little in every tile")


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_tiles_are_of_the_upright_picture(tmp_path, suffix):
    (exif := Image.Exif())[0x112] = 6
    (folder := tmp_path / "cat").mkdir()
    Image.fromarray(Scene("", [], 0, SIZE).pixels()).save(folder / f"a.{suffix}", exif=exif)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(folder / f"a.{suffix}")))
    top, bottom = output("classify-val", tmp_path, tile=60, tile_overlap=0).samples.values()
    assert np.array_equal(top.image, upright[:60])
    assert np.array_equal(bottom.image, upright[40:])


def test_to_original_leads_from_the_tensor_back_to_the_scene(tmp_path):
    root = write_coco(tmp_path, [Scene("scene.png", [("cat", 70, 10, 90, 30)], 0, SIZE)], CLASSES)
    [batch], _ = prepare(
        "detect-val", root, split="train", tile=60, tile_overlap=0, set={"size": 120}
    )
    matrix, corners = batch["to_original"][1], batch["boxes"][1].reshape(2, 2)
    assert (corners @ matrix[:, :2].T + matrix[:, 2]).ravel() == pytest.approx([70, 10, 90, 30])


def test_a_picture_is_decoded_once_for_all_its_tiles(tmp_path, monkeypatch):
    root = write_coco(tmp_path, [Scene(f"{n}.png", [], n, SIZE) for n in range(3)], CLASSES)
    opened, open_image = [], decoding.open_image
    monkeypatch.setattr(decoding, "open_image", lambda *a: opened.append(a) or open_image(*a))
    assert len(output("detect-val", root, split="train", tile=20, tile_overlap=0).samples) == 45
    assert len(opened) == 3
    shuffled = output("detect-val", root, split="train", tile=60, shuffle=True)
    assert shuffled.plan.dataset.warnings[0].startswith("shuffled tiles each decode")


def test_the_pixel_limit_holds_for_the_scene_and_can_be_set(tmp_path):
    root = write_coco(tmp_path, [Scene("scene.png", [], 0, SIZE)], CLASSES)
    with pytest.raises(DataError, match="limit of 5,999; --max-pixels raises it"):
        output("detect-val", root, split="train", tile=60, max_pixels=5999)
    assert len(output("detect-val", root, split="train", tile=60, max_pixels=6000).samples) == 2


def test_a_mask_drawn_from_outlines_keeps_even_a_sliver_in_each_tile(tmp_path):
    scene = Scene("scene.png", [("dog", 10, 5, 51, 12), ("cat", 60, 30, 70, 55)], 0, SIZE)
    root = write_coco(tmp_path, [scene], CLASSES)
    tiled = output(
        "segment-val", root, split="train", tile=50, tile_overlap=0, keep_classes="dog,background"
    )
    assert len(tiled.samples) == 4
    for tile in tiled.samples.values():
        is_dog, is_cat = (painted(tile.image, name) for name in ("dog", "cat"))
        assert np.array_equal(tile.mask, np.select([is_dog, is_cat], [0, 255], 1))


@pytest.mark.parametrize("size", [None, 24])
@pytest.mark.parametrize("format", ["webdataset", "parquet"])
def test_a_packed_tile_still_leads_to_its_source(made, tmp_path, format, size):
    source = json.loads(next(made.coco.rglob("*train*.json")).read_bytes())
    images = {image["file_name"]: image for image in source["images"]}
    write("pack", made.coco, tmp_path / "tiles", tile=48, format=format, set={"size": size})
    write("pack", tmp_path / "tiles", tmp_path / "again")
    batches, _ = prepare(
        "detect-val", tmp_path / "again", split="train", batch_size=1, set={"size": 96}
    )
    assert len(batches) > len(images)
    for batch in batches:
        name, top, left = re.fullmatch(r"(.*)_y(\d+)_x(\d+)", batch["key"][0]).groups()
        image, [to_original] = images[name], batch["to_original"]
        assert batch["image_id"].tolist() == [image["id"]]
        assert batch["original_size"].tolist() == [[image["height"], image["width"]]]
        assert to_original @ (0, 0, 1) == pytest.approx((int(left), int(top)))
        assert to_original @ (96, 96, 1) == pytest.approx((int(left) + 48, int(top) + 48))
