import numpy as np
import pytest

import beam_prep
from tests.frameworks.trainers import data

pytest.importorskip("accelerate")


@pytest.mark.parametrize("ranks", [1, 2])
def test_what_the_model_sees_in_accelerate_and_the_trainer(ranks, root, launch):
    for rank, report in enumerate(launch("hugging_face_script.py", ranks)):
        assert_trained_on_each_epoch(report, *data.training(root, rank, ranks))
        assert_validated_each_image_once(report, root)
        assert report["synced"] == [True] * data.EPOCHS
        assert report["others"] == list(range(7))
        assert f"world_size={ranks}" in report["mistake"]
        assert ("collate_fn" in report.get("wrapped", "")) == (ranks > 1)


def assert_trained_on_each_epoch(report, first, second, third):
    for name in "live", "chained", "trainer live", "trainer stored":
        assert report[name] == first + second + third, name
    for name in "mid-epoch", "skipped too", "chosen", "trainer resumed", "own loader resumed":
        assert report[name] == second[2:] + third, name
    assert report["at the last step"] == second + third
    assert report["made when resumed"] == len(second[2:] + third)


def assert_validated_each_image_once(report, root):
    samples = data.validation(root)
    images = sorted(" " + sample.split()[1] for sample in samples)
    mean = np.concatenate([batch["image"] for batch in beam_prep.read(root / "val")]).mean()
    for name in "short", "empty", "stored":
        accelerate, trainer = report[f"gathered {name}"], report[f"predicted {name}"]
        assert sorted(accelerate["keys"]) == samples, name
        assert sorted(accelerate["images"]) == sorted(trainer["images"]) == images, name
        assert trainer["loss"] == pytest.approx(mean, abs=1e-5), name
