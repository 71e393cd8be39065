"""`check` on real Spark."""

import json
import os

from tests.cluster.test_spark import QUICK_JAVA, spark  # noqa: F401
from tests.support import messy
from tests.support.running import cli


def test_spark_finds_what_this_machine_finds(spark, s3, tmp_path):  # noqa: F811
    source, page = s3.upload(messy.shapes(tmp_path / "in"), "messy"), tmp_path / "audit.html"
    arguments = ["check", "--input", source, "--json", *s3.flags]
    here = cli(*arguments, status=1).stdout
    arguments += ["--output", page, "--temp_location", "s3://data/audit-scratch"]
    there = cli(*arguments, *spark.script("flags", "local"), status=1, env=os.environ | QUICK_JAVA)
    assert there.stdout == here
    assert messy.summary(json.loads(here)["findings"]) == messy.PLANTED
    assert page.read_text("utf-8").count("<figure>") > 30
    assert not s3.digests("audit-scratch")
