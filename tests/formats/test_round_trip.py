import gc
import gzip
import json
import weakref

import numpy as np
import pytest

import beam_prep
from beam_prep._output.formats import tfrecord
from beam_prep._output.formats.framing import read_records
from beam_prep._recipes import NAMES
from beam_prep.transforms._arrangements.tensor import ImageTensor
from tests.support.comparing import assert_equal
from tests.support.running import prepare, write

SMALL = {
    "danet": {"base_size": 32, "crop_size": 24},
    "yolov3": {"input_shape": [96, 128]},
    "rcnn": {"size": 48, "max_size": 70, "pad_to": 8},
    "ssd": {"size": 40},
    "paddle": {"size": 64},
    **{family: {"size": 48} for family in ("classify", "segment", "detect", "mosaic")},
    **{family: {"size": 48} for family in ("timm", "letterbox", "rtdetr", "lsj")},
}
FIELD_RECIPES = [name for name in NAMES if name != "pack"]


def job_for(recipe, made):
    """A fitting dataset, and options that keep the tensors small."""
    family = recipe.split("-")[0]
    parameters = {} if recipe == "danet-test" else dict(SMALL.get(family, {}))
    parameters |= {"masks": True} if recipe in ("rcnn-train", "tf-detection") else {}
    parameters |= {"sizes": [32, 64]} if recipe == "paddle-yolo-train" else {}
    others = {"ocrnet": made.cityscapes, "danet": made.cityscapes, "ctc": made.text_lmdb}
    others |= {"tf-segmentation": made.cityscapes, "tf-classification": made.class_folders}
    others |= {"segment": made.cityscapes, "classify": made.class_folders}
    others |= {"timm": made.class_folders, "text": made.text_lmdb}
    dataset = others.get(family, others.get(recipe, made.coco))
    remainder = "keep" if family == "tf" else "pad"
    split = {"split": "train"} if dataset == made.coco else {}
    return dataset, {"set": parameters, "batch_size": 5, "remainder": remainder} | split


@pytest.mark.parametrize("format", ["tfrecord", "bin"])
@pytest.mark.parametrize("recipe", FIELD_RECIPES)
def test_every_recipe_reads_back_as_its_manifest_says(recipe, format, made, tmp_path):
    dataset, options = job_for(recipe, made)
    manifest = write(recipe, dataset, tmp_path, format=format, **options)
    batches = list(beam_prep.read(tmp_path))
    assert len(batches) == manifest["counts"]["batches"] > 0
    assert_equal(batches, prepare(recipe, dataset, **options)[0])
    assert beam_prep.verify(tmp_path) == []
    assert (
        sum(bool(key) for batch in batches for key in batch["key"]) == manifest["counts"]["written"]
    )
    for name, field in manifest["fields"].items():
        if not field["nesting"]:
            array = batches[0][name]
            assert array.dtype == field["dtype"]
            assert all(
                side in (None, real) for side, real in zip(field["shape"], array.shape, strict=True)
            )


@pytest.mark.parametrize("store", ["uint8", "png"])
@pytest.mark.parametrize("recipe", [name for name in FIELD_RECIPES if not name.startswith("tf-")])
def test_lossless_stores_give_the_same_arrays(recipe, store, made, tmp_path):
    dataset, options = job_for(recipe, made)
    write(recipe, dataset, tmp_path, store_images=store, **options)
    assert_equal(list(beam_prep.read(tmp_path)), prepare(recipe, dataset, **options)[0])


def test_jpeg_is_close_and_small(made, tmp_path):
    manifest = write(
        "yolov3-val",
        made.coco,
        tmp_path,
        split="train",
        store_images="jpeg",
        set={"input_shape": 128},
    )
    [ours], ([exact], _) = (
        beam_prep.read(tmp_path),
        prepare("yolov3-val", made.coco, split="train", set={"input_shape": 128}),
    )
    assert 0 < abs(ours["images"] - exact["images"]).mean() < 3 / 255
    assert manifest["files"][0]["bytes"] < exact["images"].nbytes / 2


def test_padding_is_blank_and_ignored(made):
    [batch], _ = prepare("ocrnet", made.cityscapes, batch_size=8, remainder="pad")
    assert batch["key"][6:] == ["", ""]
    assert not batch["image"][6:].any() and (batch["label"][6:] == 255).all()


def test_gzip_is_one_ordinary_stream_of_the_plain_shard(made, tmp_path):
    options = {"batch_size": 3, "shards": 1}
    write("ctc-test", made.text_lmdb, tmp_path / "plain", **options)
    write("ctc-test", made.text_lmdb, tmp_path / "gzip", compression="gzip", **options)
    name = "test-00000-of-00001.tfrecord"
    assert (
        gzip.decompress((tmp_path / "gzip" / f"{name}.gz").read_bytes())
        == (tmp_path / "plain" / name).read_bytes()
    )
    assert_equal(*(list(beam_prep.read(tmp_path / one, shuffle=True)) for one in ("gzip", "plain")))


def test_dali_indexes_point_at_each_record(made, tmp_path):
    write("tf-detection", made.coco, tmp_path, shards=2, batch_size=2, dali_index=True)
    assert len(list(tmp_path.glob("train-*"))) == 2
    for shard in tmp_path.glob("train-*"):
        data, lines = (
            shard.read_bytes(),
            (tmp_path / "index" / f"{shard.stem}.idx").read_text().splitlines(),
        )
        spans = [tuple(map(int, line.split(" "))) for line in lines]
        assert [next(read_records(data[at : at + size])) for at, size in spans] == list(
            read_records(data)
        )
        assert sum(size for _, size in spans) == len(data)


def test_bins_are_bare_tensors_in_a_folder_each(made, tmp_path):
    write("danet-val", made.cityscapes, tmp_path, format="bin", set=SMALL["danet"])
    assert sorted(p.name for p in (tmp_path / "label").iterdir()) == [
        f"00000{n}.bin" for n in range(6)
    ]
    label = np.fromfile(tmp_path / "label/000002.bin", "<i8").reshape(1, 24, 24)
    np.testing.assert_array_equal(label, list(beam_prep.read(tmp_path))[2]["label"])


def test_a_record_past_the_limit_is_refused_with_a_batch_size_that_fits(
    made, tmp_path, monkeypatch
):
    monkeypatch.setattr(tfrecord, "LARGEST_RECORD", 400_000)
    with pytest.raises(beam_prep.DataError, match=r"2 GiB; lower --batch-size to 10 or less"):
        write("ctc-test", made.text_lmdb, tmp_path)
    assert not list(tmp_path.glob("*.tfrecord")) and not list(tmp_path.rglob("tmp/*"))


def test_the_label_map_has_the_ids_of_the_records(made, tmp_path):
    write("tf-detection", made.coco, tmp_path)
    assert (
        (tmp_path / "label_map.pbtxt").read_text().endswith('item {\n  id: 5\n  name: "bird"\n}\n')
    )
    assert json.loads((tmp_path / "manifest.json").read_text())["class_ids"] == [1, 2, 5]


@pytest.mark.parametrize("format", ["tfrecord", "bin"])
def test_no_batch_waits_for_the_garbage_collector(made, tmp_path, format, monkeypatch):
    """A reference cycle would keep many batches in memory at once."""
    tensors, stack = [], ImageTensor.stack

    def watched(*arguments, **keywords):
        tensors.append(weakref.ref(tensor := stack(*arguments, **keywords)))
        return tensor

    monkeypatch.setattr(ImageTensor, "stack", watched)
    gc.disable()
    try:
        write("ssd-eval", made.coco, tmp_path, split="train", batch_size=2, format=format)
        tensors += [weakref.ref(batch["image"]) for batch in beam_prep.read(tmp_path)]
        assert len(tensors) >= 8 and all(tensor() is None for tensor in tensors)
    finally:
        gc.enable()
