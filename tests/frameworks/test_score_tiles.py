"""The example that joins the predictions of tiles."""

import re
import runpy

import pytest

from tests.support import PROJECT
from tests.support.running import write

pytest.importorskip("transformers")
hub = pytest.importorskip("huggingface_hub")


def test_live_and_packed_tiles_score_alike(data, tmp_path, monkeypatch, capsys):
    example = runpy.run_path(str(PROJECT / "examples/score_tiles.py"))
    if not hub.try_to_load_from_cache(example["MODEL"], "config.json"):
        pytest.skip(f"needs {example['MODEL']} in the Hugging Face cache")
    write("pack", data / "coco", tmp_path, split="val", limit=2, tile=500, store_images="png")
    truth = data / "coco/annotations/instances_val2017.json"
    for arguments in ([data / "coco", truth, "--tile=500", "--limit=2"], [tmp_path, truth]):
        monkeypatch.setattr("sys.argv", ["score_tiles.py", *map(str, arguments), "--size=400"])
        example["main"]()
    live, packed = re.findall(r"AP on (\d+) tiles: (\S+)", capsys.readouterr().out)
    assert live == packed
    assert int(live[0]) > 2 and float(live[1]) > 0.15
