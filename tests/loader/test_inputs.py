"""Packs, several inputs and edits give what a run of the same would store."""

import json
import shutil

import pytest

from beam_prep import DataError, Job, UsageError, load
from beam_prep._batching.serial import plan_batches
from beam_prep._dataset.in_process import references_of
from beam_prep._model.reference import Reference
from beam_prep._samples import batches
from beam_prep._sources.shards import pack_rows
from tests.support import datasets
from tests.support.comparing import assert_equal
from tests.support.running import prepare, write

_SMALL = {"batch_size": 2, "set": {"size": 32}}


@pytest.fixture(scope="module")
def packs(made, tmp_path_factory):
    """Two of one class list. In `may`, one image has no object."""
    root = tmp_path_factory.mktemp("packs")
    photos = datasets.coco(root / "photos", 7)
    path = photos / "annotations/instances_train.json"
    document = json.loads(path.read_text())
    document["annotations"] = [one for one in document["annotations"] if one["image_id"] != 102]
    path.write_text(json.dumps(document))
    write("pack", photos, root / "may", shards=3)
    write("pack", made.coco, root / "june")
    return root


@pytest.mark.parametrize("recipe", ["ssd-train", "mosaic-train", "detect-train"])
def test_a_pack_gives_the_batches_of_its_dataset(packs, recipe):
    stored, findings = prepare(recipe, packs / "photos", epochs=2, **_SMALL)
    loader = load(recipe, input=packs / "may", workers=int(recipe == "ssd-train"), **_SMALL)
    assert_equal([*loader, *loader], stored)
    empty = {one.key for one in findings if one.reason == "no_objects"}
    assert {one["key"] for one in loader.skipped} == empty
    assert len(loader.samples) == 7 - len(empty)


def test_a_pack_is_planned_without_reading_a_sample(packs, monkeypatch):
    built = []
    monkeypatch.setattr(
        pack_rows, "Reference", lambda *a, **k: built.append(a) or Reference(*a, **k)
    )
    loader = load("ssd-train", input=[packs / "may", packs / "june"], max_rejected=1, **_SMALL)
    assert (len(loader), built) == (7, [])
    assert loader.samples["june/0003.jpg"].objects.classes.size == len(built) == 1


def test_a_text_pack_skips_and_levels_as_a_run_does(tmp_path):
    words = [datasets.WORDS[n % 13] if n % 50 else "é" for n in range(100)]
    write(
        "pack",
        datasets.write_lmdb(tmp_path / "words", datasets.text_records(words)),
        tmp_path / "pack",
    )
    options = {"batch_size": 16, "label_total": "mean"}
    loader = load("ctc-train", input=tmp_path / "pack", workers=0, **options)
    assert_equal(list(loader), prepare("ctc-train", tmp_path / "pack", **options)[0])
    assert len(loader.skipped) == 2


@pytest.mark.parametrize(
    ("names", "edits"),
    [
        (["may", "june"], {}),
        (["june", "photos", "may"], {"limit": 5}),
        (["may", "june"], {"class_map": {"cat": "dog", "bird": None}, "min_box": 15}),
        (["photos"], {"tile": 48}),
    ],
)
def test_several_inputs_and_edits(packs, names, edits):
    options = {"input": [packs / name for name in names], **edits, **_SMALL}
    job = Job("detect-train", shards=1, **options)
    planned = plan_batches(job, references_of(job))
    stored = (batches.prepare(batch, job.recipe, job.settings) for batch in planned)
    expected = [batch.fields | {"key": batch._keys} for batch in stored]
    assert_equal(list(load("detect-train", workers=0, **options)), expected)


def test_split_names_one_of_the_new_splits(packs):
    options = {"input": packs / "june", "resplit": "train=75,valid=25", "workers": 0}
    train, val = (load(f"detect-{use}", **options).samples.keys for use in ("train", "val"))
    assert (len(train), len(val), len({*train, *val})) == (6, 2, 8)
    assert load("detect-train", split="valid", **options).samples.keys == val
    with pytest.raises(UsageError, match="unknown split 'test'"):
        load("detect-train", split="test", **options)


def test_damaged_labels_in_a_pack_are_never_passed_on(packs, tmp_path):
    pack = shutil.copytree(packs / "june", tmp_path / "pack")
    for tar in pack.glob("*.tar"):
        tar.write_bytes(tar.read_bytes().replace(b'"0003.jpg"', b'"0003.jpG"'))
    loader = load("detect-train", input=pack, workers=0, **_SMALL)
    with pytest.raises(DataError, match=r"0003\.jpg.*checksum"):
        list(loader)
    with pytest.raises(DataError, match="checksum"):
        loader.samples["0003.jpg"]
    with pytest.warns(UserWarning, match=r"0003\.jpg.*checksum"):
        full = list(load("detect-train", input=pack, workers=0, max_rejected=1, **_SMALL))
    keys = [key for batch in full for key in batch["key"]]
    assert len(keys) == 8
    assert "0003.jpg" not in keys
