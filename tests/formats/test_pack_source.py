"""A pack stands for the dataset that it came from."""

import json
import pickle
import shutil

import numpy as np
import pytest
from PIL import Image

import beam_prep
from beam_prep._job.job import queries_of
from beam_prep._recipes import NAMES
from beam_prep._sources.listing import input_splits, open_listing
from beam_prep._sources.shards.pack_rows import Rows
from tests.formats import labelled
from tests.formats.test_round_trip import job_for
from tests.support import datasets
from tests.support.comparing import assert_equal
from tests.support.running import digests, prepare, write


def shards(recipe, input, output, **options):
    """All that a recipe writes, less what says which source it read."""
    manifest = write(recipe, input, output, **options)
    files = digests(output)
    del files["manifest.json"], files["findings.jsonl"]
    return files, [manifest[name] for name in ("split", "classes", "class_ids", "fields")]


def assert_stands_for(dataset, pack, recipe, folder, source=None, **options):
    expected = shards(recipe, dataset, folder / "direct", source=source, **options)
    assert shards(recipe, pack, folder / "packed", **options) == expected


@pytest.fixture(scope="module")
def awkward(made, tmp_path_factory):
    """COCO with a crowd, a turned photo, boxes to repair, and a photo whose only box is empty."""
    root = shutil.copytree(made.coco, tmp_path_factory.mktemp("awkward") / "coco")
    path = root / "annotations/instances_train.json"
    document = json.loads(path.read_bytes())
    images, annotations = document["images"], document["annotations"]
    annotations[0]["bbox"] = [5, 5, 0, 10]
    annotations[1]["bbox"] = [-4.1, 3.3, 500.7, 20.2]
    del annotations[2]["area"]
    height, width = images[2]["height"], images[2]["width"]
    runs = {"size": [height, width], "counts": [70, 300, height * width - 370]}
    annotations[3] |= {"iscrowd": 1, "segmentation": runs}
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.open(root / "train/0004.jpg").save(root / "train/0004.jpg", exif=exif)
    document["images"] = images[::-1]
    path.write_text(json.dumps(document))
    return root


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    packs = {}

    def pack_of(dataset):
        if dataset not in packs:
            packs[dataset] = tmp_path_factory.mktemp("pack")
            write("pack", dataset, packs[dataset], shards=3)
        return packs[dataset]

    return pack_of


@pytest.mark.parametrize("recipe", NAMES)
def test_every_recipe_gives_the_same_shards_from_a_pack(recipe, made, awkward, packed, tmp_path):
    dataset, options = job_for(recipe, made)
    dataset = awkward if dataset == made.coco else dataset
    options |= {"remainder": "keep", "seed": 3}
    if recipe == "pack":  # It counts the boxes that it took out, and those are gone by then.
        dataset = made.coco
    assert_stands_for(dataset, packed(dataset), recipe, tmp_path, **options)


@pytest.mark.parametrize("format", ["tfrecord", "parquet"])
def test_every_container_is_a_source(format, tmp_path):
    labelled.make(tmp_path / "in", labelled.EVERY_KIND)
    labelled.pack(tmp_path / "in", tmp_path / "pack", format=format)
    assert_stands_for(
        tmp_path / "in", tmp_path / "pack", "pack", tmp_path, labelled.SOURCE, split="train"
    )


@pytest.mark.parametrize(
    ("name", "split", "recipe", "parameters"),
    [
        ("coco", "val", "tf-detection", {"masks": True}),
        ("voc_bccd", "val", "rcnn-train", {"size": 60, "max_size": 90}),
        ("voc_raccoon", "test", "tf-detection", {}),
        ("keras_yolo3_mushrooms", "valid", "yolov3-val", {"input_shape": 96}),
        ("yolo_coco8_seg", "val", "rcnn-train", {"size": 60, "max_size": 90, "masks": True}),
        ("yolo_coco8_seg", "val", "segment-val", {"size": 64}),
        ("yolo_coco8_pose", "val", "detect-train", {"size": 64, "keypoints": True}),
        ("yolo_dota8", "val", "detect-train", {"size": 64, "oriented": True}),
        ("yolo_dota8", "val", "detect-val", {"size": 64, "masks": True}),
        ("dota", None, "detect-val", {"size": 64, "masks": True}),
        ("cvat_boxes", None, "tf-detection", {}),
        ("cityscapes_small", "val", "tf-segmentation", {}),
        ("image_folder_imagenet10", "val", "tf-classification", {}),
        ("text_words_mmocr", None, "ctc-test", {}),
        ("odd_images/pillow", None, "ssd-test", {"size": 40}),
    ],
)
def test_real_sets_give_the_same_shards(name, split, recipe, parameters, data, tmp_path):
    options = {"split": split, "limit": 13}
    write("pack", data / name, tmp_path / "pack", **options)
    options |= {"set": parameters, "batch_size": 1}
    assert_stands_for(data / name, tmp_path / "pack", recipe, tmp_path, **options)


def test_a_pack_made_with_size_still_leads_back_to_the_sources_pixels(made, tmp_path):
    write("pack", made.coco, tmp_path, set={"size": 48})
    options = {"set": {"size": 32}, "batch_size": 1, "split": "train"}
    pairs = zip(
        *(prepare("detect-val", one, **options)[0] for one in (tmp_path, made.coco)), strict=True
    )
    for ours, direct in pairs:
        for name in ("key", "image_id", "original_size", "labels"):
            assert_equal(ours[name], direct[name])
        boxes = [
            batch["boxes"][0].reshape(-1, 2) @ matrix[:, :2].T + matrix[:, 2]
            for batch in (ours, direct)
            for matrix in batch["to_original"]
        ]
        np.testing.assert_allclose(*boxes, atol=1e-3)


def test_a_pack_remembers_how_many_bits_its_pictures_use(tmp_path):
    datasets.save(tmp_path / "in/a.png", np.full((20, 20), 4095, np.uint16))
    write("pack", tmp_path / "in", tmp_path / "pack", image_bits=12)
    assert_equal(
        prepare("ssd-test", tmp_path / "pack")[0],
        prepare("ssd-test", tmp_path / "in", image_bits=12)[0],
    )


@pytest.fixture
def splits(tmp_path):
    for split, count in (("train", 5), ("val", 3)):
        source = datasets.coco(tmp_path / split, count, split)
        write("pack", source, tmp_path / "packs" / split)
    return tmp_path / "packs"


@pytest.mark.parametrize("is_copied", [False, True])
def test_a_folder_of_packs_is_an_input_with_splits(splits, is_copied):
    for folder in splits.iterdir() if is_copied else ():
        shutil.rmtree(folder / ".beam_prep")
    assert input_splits(queries_of(beam_prep.Job("pack", input=splits))[0]) == ("train", "val")
    for split, count in (("val", 3), ("train_val", 8)):
        batches, findings = prepare("tf-detection", splits, split=split)
        assert len({batch["key"][0] for batch in batches}) == count and not findings
    with pytest.raises(beam_prep.UsageError, match=r"several splits.*train, val"):
        prepare("tf-detection", splits)


def test_a_zipped_pack_is_read_in_place(splits, tmp_path):
    archive = shutil.make_archive(tmp_path / "zipped", "zip", splits / "val")
    assert_equal(prepare("tf-detection", archive)[0], prepare("tf-detection", splits / "val")[0])


def test_a_pack_inside_its_dataset_does_not_take_its_place(made, tmp_path):
    root = shutil.copytree(made.coco, tmp_path / "coco")
    write("pack", root, root / "val", split="train", limit=2)
    assert len(prepare("tf-detection", root)[0]) == 8


@pytest.mark.parametrize(
    ("name", "harm", "message"),
    [
        ("val/manifest.json", None, "unfinished"),
        ("val/val-00000-of-00001.tar", None, "is missing"),
        ("val/val-00000-of-00001.tar", lambda data: data[:-2000], "has changed"),
        ("val/val-00000-of-00001.tar", lambda data: data.replace(b'"width', b'"WIDTH'), "checksum"),
        ("val/index/00000.msgpack", lambda data: data[::-1], "fails its checksum"),
    ],
)
def test_a_damaged_pack_is_refused(splits, name, harm, message):
    path = splits / name
    if harm:
        path.write_bytes(harm(path.read_bytes()))
    else:
        path.unlink()
    with pytest.raises(beam_prep.DataError, match=message):
        prepare("tf-detection", splits, split="val")


def test_a_recipe_is_told_which_labels_a_pack_lacks(splits):
    with pytest.raises(beam_prep.DataError, match="needs text labels"):
        prepare("ctc-train", splits)


def test_planning_needs_only_the_index(made, tmp_path):
    write("pack", made.text_lmdb, tmp_path, shards=3)
    expected = [(one["key"], one["text"]) for one in labelled.records_of(tmp_path)]
    _, numbered = open_listing(queries_of(beam_prep.Job("ctc-test", input=tmp_path))[0])
    parts = [part for _, part in numbered]
    chosen = pickle.loads(pickle.dumps(Rows.join([part.items for part in parts])[[39, 0, 17]]))
    loaded = [(one.key, one.text) for one in parts[0].load(chosen)]
    assert loaded == [expected[39], expected[0], expected[17]]

    for tar in tmp_path.glob("*.tar"):
        tar.write_bytes(bytes(tar.stat().st_size))
    _, numbered = open_listing(queries_of(beam_prep.Job("ctc-test", input=tmp_path))[0])
    rows = Rows.join([part.items for _, part in numbered])
    assert list(zip(rows.keys, rows.texts, strict=True)) == expected
