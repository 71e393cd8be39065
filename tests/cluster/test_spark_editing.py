"""A merged, split and tiled job on real Spark."""

import os

import beam_prep
from tests.cluster.test_spark import QUICK_JAVA, spark  # noqa: F401
from tests.support.editing import messy_exports
from tests.support.running import cli, digests, write


def test_edits_give_the_same_bytes_as_in_one_process(spark, tmp_path):  # noqa: F811
    exports = messy_exports(tmp_path / "in")
    edits = {"keep_classes": "dog,cat", "resplit": "train=70,val=30", "tile": 40, "shards": 2}
    splits = write("pack", exports, tmp_path / "here", drop_duplicates=True, **edits)
    arguments = [f"--input={one}" for one in exports] + ["--drop-duplicates"]
    arguments += (f"--{name.replace('_', '-')}={value}" for name, value in edits.items())
    arguments += ["--output", tmp_path / "spark", *spark.script("flags", "local")]
    cli("run", "pack", *arguments, env=os.environ | QUICK_JAVA | {"TMPDIR": str(tmp_path)})
    assert splits["train"]["findings"]["skipped"] == {"duplicate": 2}
    for name in splits:
        assert digests(tmp_path / "spark" / name) == digests(tmp_path / "here" / name)
        assert beam_prep.verify(tmp_path / "spark" / name) == []
