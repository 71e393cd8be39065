"""The DETR example, against COCO's own file and the model's own image processor."""

import runpy
from types import SimpleNamespace

import numpy as np
import pytest

import beam_prep
from tests.support import PROJECT, datasets
from tests.support.running import write

transformers = pytest.importorskip("transformers")
hub = pytest.importorskip("huggingface_hub")

_GREY_LEVEL = 1 / 255 / 0.224
"""At most, once normalised."""


@pytest.fixture(scope="module")
def example():
    return SimpleNamespace(**runpy.run_path(str(PROJECT / "examples/score_detr.py")))


@pytest.fixture(scope="module")
def processor(example):
    if not hub.try_to_load_from_cache(example.MODEL, "config.json"):
        pytest.skip(f"needs {example.MODEL} in the Hugging Face cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        yield transformers.DetrImageProcessor.from_pretrained(example.MODEL)


def test_the_ground_truth_equals_the_json(example, data, tmp_path):
    small = {"size": 200, "dtype": "uint8"}
    classes = write("detect-val", data / "coco", tmp_path, set=small)["classes"]
    ours = example.ground_truth(tmp_path, classes)
    theirs = example.COCO(data / "coco/annotations/instances_val2017.json")
    assert sorted(ours.imgs) == sorted(theirs.imgs)
    assert sum(one["iscrowd"] for one in ours.anns.values()) > 0
    for image_id, image in ours.imgs.items():
        assert image.items() <= theirs.imgs[image_id].items()
        for one, other in zip(ours.imgToAnns[image_id], theirs.imgToAnns[image_id], strict=True):
            assert classes[one["category_id"]] == theirs.cats[other["category_id"]]["name"]
            assert one["iscrowd"] == other["iscrowd"]
            assert one["bbox"] == pytest.approx(other["bbox"], abs=1e-3)
            assert one["area"] == pytest.approx(other["area"], rel=1e-5)


def test_the_tensors_match_the_processor(example, processor, data):
    for batch in beam_prep.load("detect-val", input=data / "coco", workers=0):
        theirs = example.processor_inputs(batch, processor, data / "coco/val2017")
        np.testing.assert_array_equal(batch["pixel_mask"], theirs["pixel_mask"])
        levels = np.abs(batch["image"] - theirs["pixel_values"].numpy()) / _GREY_LEVEL
        assert levels.max() < 2.01
        assert levels.mean() < 0.25


def test_the_trainer_fine_tunes_it(processor, tmp_path, monkeypatch, one_thread):
    monkeypatch.chdir(tmp_path)
    for split in "train", "val":
        datasets.coco(tmp_path / "coco", 4, split)
    train = runpy.run_path(str(PROJECT / "examples/finetune_detr.py"))["train"]
    trainer = train("coco", size=64, epochs=2)
    losses = [one["eval_loss"] for one in trainer.state.log_history if "eval_loss" in one]
    assert trainer.model.config.id2label == {0: "cat", 1: "dog", 2: "bird"}
    assert (trainer.state.global_step, len(set(losses))) == (4, 2)
    assert np.isfinite(losses).all()


def test_it_scores_a_few_photos(example, processor, data, tmp_path, monkeypatch, capsys):
    write("detect-val", data / "coco", tmp_path, limit=3, batch_size=1)
    monkeypatch.setattr("sys.argv", ["score_detr.py", str(tmp_path)])
    example.main()
    assert float(capsys.readouterr().out.rpartition("tensors: ")[2]) > 0.35
