"""The COCO and YOLO folders, and every pair of formats there and back."""

import itertools
import json

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import beam_prep
from tests.formats import labelled
from tests.formats.labelled import OBJECT_FORMATS, TASKS, pack, records_of
from tests.sources.reading import JPEG, lay_out
from tests.support.running import cli, findings_of, prepare, write


def lines_of(output, stem):
    text = (output / f"labels/{stem}.txt").read_text()
    return [np.array(line.split(), float) for line in text.splitlines()]


def reasons_of(output):
    return [finding["reason"] for finding in findings_of(output)]


@pytest.mark.parametrize("task", TASKS)
@settings(max_examples=2)
@given(seed=st.integers(0, 2**32 - 1))
def test_labels_survive_every_pair_of_formats(task, tmp_path_factory, seed):
    folder = tmp_path_factory.mktemp(task)
    samples = labelled.make(folder / "in", TASKS[task], count=3, seed=seed)
    by_photo = {(folder / "in" / one["path"]).read_bytes(): one for one in samples}
    for first in OBJECT_FORMATS:
        pack(folder / "in", folder / first, format=first)
    for first, second in itertools.permutations(OBJECT_FORMATS, 2):
        output = folder / f"{first}-{second}"
        manifest = write("pack", folder / first, output, format=second)
        assert (manifest["split"], manifest["classes"]) == ("train", list(labelled.CLASSES))
        [batch], findings = prepare("pack", output, batch_size=3)
        assert not findings and sorted(batch["image"]) == sorted(by_photo)
        columns = {"boxes": "box", "labels": "label"} | {
            "detect": {},
            "segment": {"polygons": "segmentation"},
            "obb": {"corners": "corners"},
            "pose": {"keypoints": "keypoints"},
        }[task]
        for image, text in zip(batch["image"], batch["json"], strict=True):
            for ours, given_as in columns.items():
                expected = np.ravel([one[given_as] for one in by_photo[image]["objects"]])
                found = np.ravel(json.loads(text)["objects"][ours])
                assert found == pytest.approx(expected, abs=1e-3), (first, second, ours)


def average_precision(source, export, kind):
    truth = COCO(source)
    ours = json.loads(export.read_bytes())["annotations"]
    # pycocotools takes the kind of result from its keys.
    field = {"bbox": "bbox", "segm": "segmentation", "keypoints": "keypoints"}[kind]
    exported = COCO(export)
    found = [
        {"image_id": one["image_id"], "category_id": one["category_id"], "score": 1.0}
        | {field: exported.annToRLE(one) if kind == "segm" else one[field]}
        for one in ours
        if not one["iscrowd"] and one.get("num_keypoints", 1)
    ]
    scoring = COCOeval(truth, truth.loadRes(found), kind)
    scoring.evaluate()
    scoring.accumulate()
    scoring.summarize()
    return scoring.stats[0]


@pytest.mark.parametrize(
    ("name", "pattern", "kinds"),
    [("coco", "*val2017.json", ["bbox", "segm"]), ("coco_keypoints", "*.json", ["keypoints"])],
)
def test_pycocotools_scores_the_export_against_its_source_at_1(
    name, pattern, kinds, data, tmp_path
):
    [source] = (data / name).rglob(pattern)
    write("pack", data / name, tmp_path, format="coco", split="val" if name == "coco" else None)
    export = tmp_path / "annotations.json"
    for kind in kinds:
        assert average_precision(source, export, kind) == 1

    def facts(path):
        document = json.loads(path.read_bytes())
        names = {one["id"]: one["file_name"] for one in document["images"]}
        return sorted(
            (names[one["image_id"]], one["category_id"], one["area"], one["iscrowd"])
            for one in document["annotations"]
        )

    assert facts(export) == facts(source)
    assert all((tmp_path / "images" / name).is_file() for name, *_ in facts(export))


def test_coco_ids_are_made_anew_where_they_would_repeat(tmp_path):
    samples = labelled.make(tmp_path / "in", TASKS["segment"], count=3)
    pack(tmp_path / "in", tmp_path / "out", format="coco", epochs=2, shards=2)
    export = COCO(tmp_path / "out/annotations.json")
    assert sorted(export.imgs) == [1, 2, 3, 4, 5, 6] and min(export.anns) == 1
    counts = [len(export.imgToAnns[number]) for number in sorted(export.imgs)]
    assert counts == [len(sample["objects"]) for sample in samples] * 2
    for one in export.anns.values():
        assert one["area"] == pytest.approx(coco_mask.area(export.annToRLE(one)), rel=0.2)


@pytest.mark.parametrize(
    ("keys", "names"),
    [
        (["x/a.1.jpg", "y/B.JPEG", ".c?.png"], ["B.JPEG", "_c_.png", "a.1.jpg"]),
        (["a.jpg", "A.png"], ["000000000_a.jpg", "000000001_A.png"]),
        (["x/a.jpg", "../../a.jpg"], ["000000000_a.jpg", "000000001_a.jpg"]),
    ],
)
def test_pictures_keep_their_names_unless_two_would_clash(keys, names, tmp_path):
    labelled.make(tmp_path / "in", TASKS["detect"], names=keys)
    manifest = pack(tmp_path / "in", tmp_path / "out", format="yolo", shards=2)
    assert sorted(path.name for path in (tmp_path / "out/images").iterdir()) == names
    assert len(list((tmp_path / "out/labels").iterdir())) == len(names)
    assert not [file for file in manifest["files"] if file["path"].startswith("images")]
    assert manifest["pack"]["sample_files"] == 2 * len(names)


def test_yolo_leaves_out_crowds_joins_parts_and_names_what_it_changed(tmp_path):
    [sample] = labelled.make(tmp_path / "in", TASKS["segment"], names=["a.jpg"])
    parts = [[2, 2, 12, 2, 12, 12, 2, 12], [20, 20, 300, 20, 300, 30, 20, 30]]
    objects = [
        {"box": (2, 2, 30, 30), "label": 1, "segmentation": parts},
        {"box": (1, 1, 9, 9), "label": 2, "crowd": True},
        {"box": (4, 6, 8, 16), "label": 0},
    ]
    labelled.change(tmp_path / "in", lambda samples: samples[0].update(objects=objects))
    pack(tmp_path / "in", tmp_path / "out", format="yolo", set={"labels": ["segments"]})
    [joined] = lines_of(tmp_path / "out", "a")
    size = sample["height"], sample["width"]

    def pixels(polygons):
        return coco_mask.decode(coco_mask.merge(coco_mask.frPyObjects(polygons, *size)))

    ring = (joined[1:].reshape(-1, 2) * size[::-1]).round(3).ravel().tolist()
    assert joined[0] == 1 and joined[1:].max() == 1
    assert np.array_equal(pixels([ring]), pixels(parts))
    assert reasons_of(tmp_path / "out") == [
        "no_outline",
        "no_outline",
        "crowd_left_out",
        "box_left_out",
    ]


def test_yolo_writes_boxes_alone_when_asked(made, tmp_path):
    manifest = write("pack", made.coco, tmp_path, format="yolo", set={"labels": ["boxes"]})
    source = json.loads((made.coco / "annotations/instances_train.json").read_bytes())
    (x, y, width, height), photo = source["annotations"][0]["bbox"], source["images"][0]
    size = [photo["width"], photo["height"]] * 2
    [line] = lines_of(tmp_path, "0000")
    assert line[1:] * size == pytest.approx(
        [x + width / 2, y + height / 2, width, height], abs=1e-3
    )
    assert manifest["left_out"] == ["segments"]


def test_yolo_gets_only_pictures_that_ultralytics_reads_and_leaves_alone(tmp_path):
    labelled.make(tmp_path / "in", TASKS["detect"], names=["a.gif", "b.jpg"])
    with open(tmp_path / "in/1.jpg", "ab") as photo:
        photo.write(b"trailer")
    pack(tmp_path / "in", tmp_path / "out", format="yolo")
    converted = Image.open(tmp_path / "out/images/a.png")
    assert np.array_equal(converted, Image.open(tmp_path / "in/0.gif").convert("RGB"))
    assert (tmp_path / "out/images/b.jpg").read_bytes().endswith(b"trailer\xff\xd9")


@pytest.mark.parametrize("format", ["coco", "yolo"])
def test_an_export_that_would_lose_every_label_is_refused(format, made, tmp_path):
    with pytest.raises(beam_prep.UsageError, match=r"every label.*image classes.*parquet"):
        write("pack", made.class_folders, tmp_path, format=format)
    assert not list(tmp_path.iterdir())
    manifest = write("pack", made.class_folders, tmp_path, format=format, set={"labels": []})
    assert manifest["pack"]["labels"] == [] and manifest["counts"]["written"] == 6


def test_verify_names_a_stray_or_missing_file_but_no_cache(made, tmp_path):
    write("pack", made.coco, tmp_path, format="yolo")
    for cache in ("labels.cache", "labels/train.cache", "images/0000.npy"):
        (tmp_path / cache).write_text("")
    assert beam_prep.verify(tmp_path) == []
    (tmp_path / "labels/0001.txt").rename(tmp_path / "labels/mine.txt")
    assert beam_prep.verify(tmp_path) == ["labels/0001.txt is missing"]
    with pytest.raises(beam_prep.DataError, match="txt is missing"):
        beam_prep.read(tmp_path)
    (tmp_path / "labels/0001.txt").write_bytes((tmp_path / "labels/mine.txt").read_bytes())
    assert beam_prep.verify(tmp_path) == ["labels/mine.txt is not in the manifest"]


def test_an_edit_to_an_export_counts_when_it_is_read_again(tmp_path):
    labelled.make(tmp_path / "in", TASKS["detect"], names=["a.jpg"])
    pack(tmp_path / "in", tmp_path / "out", format="yolo")
    (tmp_path / "out/labels/a.txt").write_text("2 0.5 0.5 1 1\n")
    write("pack", tmp_path / "out", tmp_path / "again")
    [record] = records_of(tmp_path / "again")
    assert record["objects"]["boxes"] == [[0, 0, record["width"], record["height"]]]


@pytest.mark.parametrize("format", ["coco", "yolo", "parquet"])
def test_tied_splits_are_one_input(format, tmp_path):
    for split, count in (("train", 4), ("valid", 2)):
        labelled.make(tmp_path / split, TASKS["pose"], count)
        pack(tmp_path / split, tmp_path / "in" / split, split=split)
    write("pack", tmp_path / "in", tmp_path / "out", format=format, all_splits=True)
    names = [path.name for path in (tmp_path / "out").iterdir() if path.is_file()]
    assert names == {"coco": [], "yolo": ["data.yaml"], "parquet": ["README.md"]}[format]
    batches, findings = prepare("tf-detection", tmp_path / "out", split="val")
    assert len(batches) == 2 and not findings
    if format == "yolo":
        assert yaml.safe_load((tmp_path / "out/data.yaml").read_text()) == {
            "train": "train/images",
            "val": "valid/images",
            "task": "pose",
            "names": dict(enumerate(labelled.CLASSES)),
            "kpt_shape": [3, 3],
            "flip_idx": [0, 2, 1],
            "kpt_names": {number: list(labelled.POINTS) for number in range(3)},
        }
        description = tmp_path / "out/data.yaml"
        description.write_text(description.read_text().replace("cat", "kitten"))
        renamed = write("tf-detection", tmp_path / "out", tmp_path / "again", split="val")
        assert renamed["classes"][0] == "kitten"


def test_a_tie_never_replaces_someone_elses_file(made, tmp_path):
    write("pack", made.coco, tmp_path, format="yolo", all_splits=True)
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(beam_prep.RunError, match="md was not written by beam_prep"):
        write("pack", made.coco, tmp_path, format="parquet", all_splits=True, overwrite=True)
    assert beam_prep.verify(tmp_path) == []
    write("pack", made.coco, tmp_path, format="coco", all_splits=True, overwrite=True)
    assert not (tmp_path / "data.yaml").exists()
    assert (tmp_path / "README.md").read_text() == "mine"


def test_a_folder_of_splits_is_verified_split_by_split(made, tmp_path):
    for split in ("train", "val"):
        write("pack", made.coco, tmp_path / split, format="yolo")
    lines = cli("verify", tmp_path).stdout.splitlines()
    assert [line.split()[:2] for line in lines] == [
        ["OK:", f"{tmp_path}/{split}"] for split in ("train", "val")
    ]
    with pytest.raises(beam_prep.DataError, match=f"holds train, val; .* such as {tmp_path}/train"):
        next(iter(beam_prep.read(tmp_path)))
    (tmp_path / "val/labels/0001.txt").unlink()
    assert beam_prep.verify(tmp_path) == ["val: labels/0001.txt is missing"]
    (tmp_path / "train/manifest.json").unlink()
    with pytest.raises(beam_prep.DataError, match=r"train has no manifest\.json"):
        beam_prep.verify(tmp_path)


def test_a_coco_export_keeps_the_flip_pairs_of_points_without_names(tmp_path):
    description = "train: images\nnames: [cat]\nkpt_shape: [3, 3]\nflip_idx: [0, 2, 1]"
    line = "0 .5 .5 .5 .5 .5 .5 2 .4 .4 2 .6 .4 2"
    files = {"data.yaml": description, "images/a.jpg": JPEG, "labels/a.txt": line}
    write("pack", lay_out(tmp_path / "in", files), tmp_path / "coco", format="coco")
    write("pack", tmp_path / "coco", tmp_path / "yolo", format="yolo")
    assert yaml.safe_load((tmp_path / "yolo/data.yaml").read_text())["flip_idx"] == [0, 2, 1]
