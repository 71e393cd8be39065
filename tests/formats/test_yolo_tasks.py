"""Which task a YOLO folder gets, and which keys its splits stand under."""

import cv2
import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import beam_prep
from beam_prep.transforms._kernels.segments import edge_polygons, segment_bitmap
from tests.formats import labelled
from tests.imports.test_cvat import BOX, export, image
from tests.sources.reading import JPEG, coco_json, lay_out, read
from tests.support.running import digests, findings_of, write

POLYGON = '<polygon label="cat" points="2,2;30,2;30,8;8,8;8,30;2,30"/>'
TURNED = '<box label="dog" xtl="40" ytl="10" xbr="70" ybr="20" rotation="30"/>'
POINT = '<points label="cat" points="50,30"/>'
SKELETON = '<points label="cat" points="50,30;60,35"/>'


def drawn(root, *shapes):
    return lay_out(root, {"annotations.xml": export(image(*shapes)), "images/a.jpg": JPEG})


def description(output):
    return yaml.safe_load((output / "data.yaml").read_text())


def numbers_on_lines(output):
    lines = (
        line for path in sorted(output.glob("labels/*")) for line in path.read_text().splitlines()
    )
    return [len(line.split()) - 1 for line in lines]


@pytest.mark.parametrize("is_packed", [False, True])
@pytest.mark.parametrize(
    ("shapes", "task", "numbers"),
    [
        ([BOX], "detect", [4]),
        ([POLYGON, TURNED], "segment", [12, 8]),
        ([BOX, TURNED], "obb", [8, 8]),
        ([BOX, BOX, BOX, SKELETON], "pose", [10] * 4),
        ([POINT, POINT], "pose", [7, 7]),
    ],
)
def test_the_task_follows_from_all_objects(shapes, task, numbers, is_packed, tmp_path):
    source = drawn(tmp_path / "in", *shapes)
    if is_packed:
        write("pack", source, source := tmp_path / "pack")
    write("pack", source, tmp_path / "out", format="yolo")
    assert description(tmp_path / "out")["task"] == task
    assert numbers_on_lines(tmp_path / "out") == numbers


@pytest.mark.parametrize("shapes", [[POLYGON, POINT], [BOX, POINT], [*[POLYGON] * 3, SKELETON]])
def test_a_few_points_do_not_make_a_pose_set(shapes, tmp_path):
    with pytest.raises(
        beam_prep.UsageError, match=r"as in .*a\.jpg.*labels=\[boxes\].*--format coco"
    ):
        write("pack", drawn(tmp_path / "in", *shapes), tmp_path / "out", format="yolo")
    assert not (tmp_path / "out").exists()


def test_polygons_merged_with_boxes_stop_before_the_old_output_goes(tmp_path):
    inputs, output = [drawn(tmp_path / "a", POLYGON), drawn(tmp_path / "b", BOX)], tmp_path / "out"
    write("pack", inputs[0], output, format="yolo")
    before = digests(output)
    with pytest.raises(beam_prep.UsageError, match=r"1 with a polygon.*1 with only an upright box"):
        write("pack", inputs, output, format="yolo", overwrite=True)
    assert digests(output) == before
    manifest = write("pack", inputs, output, format="yolo", overwrite=True, set={"labels": "boxes"})
    assert numbers_on_lines(output) == [4, 4] and "segments" in manifest["left_out"]


@pytest.mark.parametrize("is_packed", [False, True])
def test_coco_gives_a_plain_box_no_polygon(is_packed, tmp_path):
    source = [drawn(tmp_path / "a", POLYGON, TURNED), drawn(tmp_path / "b", BOX)]
    if is_packed:
        write("pack", source, source := tmp_path / "pack")
    write("pack", source, tmp_path / "out", format="coco")
    samples = read(tmp_path / "out", "pack").samples.values()
    assert [len(one) for sample in samples for one in sample.objects.segments] == [1, 1, 0]


def test_every_split_has_the_task_of_the_whole(tmp_path):
    files = {"train.json": coco_json(["a.jpg"], [{"segmentation": [[10, 5, 30, 5, 20, 35]]}])}
    files |= {"val.json": coco_json(["b.jpg"], [{}]), "a.jpg": JPEG, "b.jpg": JPEG}
    with pytest.raises(beam_prep.UsageError, match="serves one task"):
        write(
            "pack",
            lay_out(tmp_path / "in", files),
            tmp_path / "out",
            format="yolo",
            all_splits=True,
        )


@given(seed=st.integers(0, 2**32 - 1), share=st.sampled_from([0.1, 0.5, 0.9]))
def test_a_traced_bitmap_fills_its_own_pixels_for_both_readers(seed, share):
    bitmap = np.pad(np.random.default_rng(seed).random((9, 12)) < share, 2).astype(np.uint8)
    rings, filled = edge_polygons(bitmap), np.zeros_like(bitmap)
    for ring in rings:
        cv2.fillPoly(filled, [ring.astype(np.int32)], 1)
    assert np.array_equal(filled, bitmap)
    assert np.array_equal(segment_bitmap(rings, bitmap.shape), bitmap)


@pytest.mark.parametrize(
    ("splits", "keys", "empty"),
    [
        (["data"], {"train": "images", "val": None}, "`val`"),
        (["valid"], {"train": None, "val": "images"}, "`train`"),
        (["test"], {"train": None, "val": None, "test": "images"}, "`train` and `val`"),
        (["val", "test"], {"train": None, "val": "val/images", "test": "test/images"}, "`train`"),
        (["train", "val"], {"train": "train/images", "val": "val/images"}, None),
    ],
)
def test_a_split_stands_only_under_its_own_key(splits, keys, empty, tmp_path):
    labelled.make(tmp_path / "in", ("boxes",), count=2)
    for split in splits:
        labelled.pack(tmp_path / "in", tmp_path / "packs" / split, split=split)
    output, is_several = tmp_path / "out", len(splits) > 1
    made = write("pack", tmp_path / "packs", output, format="yolo", all_splits=is_several)
    assert {k: v for k, v in description(output).items() if k not in ("task", "names")} == keys
    warnings = (made[splits[0]] if is_several else made).get("warnings", [])
    assert [f"leaves {empty} empty" in one and "--resplit" in one for one in warnings] == (
        [True] if empty else []
    )
    for split in splits:
        folder = output / split if is_several else output
        assert [v for v in description(folder).values() if v == "images"] == ["images"]
        assert (
            len(read(folder, "pack").samples) == len(read(output, "pack", split=split).samples) == 2
        )
    assert not findings_of(folder)
