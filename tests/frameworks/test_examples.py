import re
import runpy
from itertools import product

import pytest

from tests.product.manual import PAGES, blocks_of
from tests.support import PROJECT, datasets


@pytest.mark.parametrize(
    ("example", "framework", "input"),
    [
        ("train_torch", "torch", "yolov3"),
        ("train_tensorflow", "tensorflow", "yolov3"),
        ("train_detector", "torchvision", "shapes"),
    ],
)
def test_the_loss_falls(example, framework, input, demo, monkeypatch, capsys):
    pytest.importorskip(framework)
    script = str(PROJECT / f"examples/{example}.py")
    monkeypatch.setattr("sys.argv", [script, str(demo / "out/demo" / input)])
    runpy.run_path(script, run_name="__main__")
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", capsys.readouterr().out)]
    assert len(losses) == 6
    assert losses[-1] < losses[0] / 2


def test_lightning_learns_to_tell_dark_from_bright(tmp_path, monkeypatch, one_thread):
    pytest.importorskip("lightning")
    monkeypatch.chdir(tmp_path)
    for split, number in product(("train", "val"), range(16)):
        pixels = datasets.picture(40, 40, number) // 3 + 170 * (number % 2)
        datasets.save(tmp_path / split / ("dark", "bright")[number % 2] / f"{number}.jpg", pixels)
    train = runpy.run_path(str(PROJECT / "examples/train_lightning.py"))["train"]
    trainer = train(str(tmp_path), size=32, batch_size=8, epochs=10)
    assert trainer.callback_metrics["val_accuracy"] > 0.8


@pytest.mark.parametrize("framework", ["torch", "tensorflow"])
def test_the_manual_runs(framework, demo, monkeypatch):
    pytest.importorskip(framework)
    monkeypatch.chdir(demo)
    everything = (block for page in PAGES for block in blocks_of(page) if not block.file_name)
    blocks = [one for one in everything if (one.language, one.framework) == ("python", framework)]
    assert blocks
    for block in blocks:
        exec(block.text, {})
