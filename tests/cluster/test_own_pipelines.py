"""A user's pipelines give the same bytes on the DirectRunner, which is Prism, and on Spark."""

import os

from tests.cluster.servers import installed
from tests.cluster.test_spark import QUICK_JAVA, spark  # noqa: F401
from tests.library import pipelines


def test_a_plain_pipeline_runs_on_prism(made, tmp_path):
    prism = installed("prism/prism", "go")
    # The wrapper shows that Beam did start Prism, and did not fall back on another runner.
    (wrapper := tmp_path / "prism").write_text(f'#!/bin/sh\ntouch "$0.ran"\nexec "{prism}" "$@"\n')
    wrapper.chmod(0o755)
    pipelines.compare(made.coco, tmp_path, [f"--prism_location={wrapper}"])
    assert (tmp_path / "prism.ran").exists()


def test_a_plain_pipeline_runs_on_spark(spark, made, tmp_path):  # noqa: F811
    environment = os.environ | QUICK_JAVA | {"TMPDIR": str(tmp_path)}
    pipelines.compare(made.coco, tmp_path, spark.script("flags", "local"), env=environment)
