import re
import subprocess
import sys

from tests.support import PROJECT


def test_only_small_references_are_shuffled(made):
    command = [sys.executable, PROJECT / "scripts/cost_per_sample.py", "paddle-yolo-train"]
    options = ["--input", made.coco, "--set=size=64", "--set=sizes=[64]"]
    printed = subprocess.check_output([*command, *options], text=True)
    shuffled = re.fullmatch(
        r"[\d,]+ samples/s on one core; ([\d,]+) bytes shuffled each\n", printed
    )
    pictures = [path.stat().st_size for path in made.coco.rglob("*.jpg")]
    assert 50 < int(shuffled[1].replace(",", "")) < min(pictures)
