import re
import runpy

import pytest

from tests.product.manual import PAGES, blocks_of
from tests.support import PROJECT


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


@pytest.mark.parametrize("framework", ["torch", "tensorflow"])
def test_the_manual_runs(framework, demo, monkeypatch):
    pytest.importorskip(framework)
    monkeypatch.chdir(demo)
    everything = (block for page in PAGES for block in blocks_of(page) if not block.file_name)
    blocks = [one for one in everything if (one.language, one.framework) == ("python", framework)]
    assert blocks
    for block in blocks:
        exec(block.text, {})
