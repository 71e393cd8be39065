"""Real Spark: a local master, and the standalone cluster of deploy/spark-cluster.sh."""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import beam_prep
from beam_prep._errors import RunError, UsageError
from tests.cluster.servers import KEYS, SECRET, installed, wait_for
from tests.support import PROJECT, datasets
from tests.support.running import cli, digests, write

# These JVMs live for seconds, which is too short for the optimising compiler to pay.
QUICK_JAVA = {"JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    if not shutil.which("java"):
        pytest.skip("needs Java")
    jar, state = installed("spark/job-server.jar", "mvn"), tmp_path_factory.mktemp("spark")
    for part in (jar, jar.with_name("python"), jar.with_name("beam")):
        (state / part.name).symlink_to(part)
    settings = {"SPARK_CLUSTER_DIR": str(state), "PYTHON": sys.executable}

    def script(*arguments, **environment):
        command = [PROJECT / "deploy/spark-cluster.sh", *arguments]
        environment = os.environ | QUICK_JAVA | settings | environment
        return subprocess.check_output(command, env=environment, text=True).splitlines()

    return SimpleNamespace(script=script, state=state)


@pytest.fixture(scope="module")
def cluster(spark, tmp_path_factory):
    witness = tmp_path_factory.mktemp("witness")
    watched = {
        "PYTHONPATH": str(Path(__file__).with_name("witness")),
        "SHARD_WITNESS": str(witness),
    }
    spark.script("start", **KEYS, **watched)
    yield SimpleNamespace(flags=spark.script("flags"), witness=witness, state=spark.state)
    spark.script("stop")


def run(*arguments, scratch, status=0):
    scratch.mkdir()
    environment = os.environ | QUICK_JAVA | {"TMPDIR": str(scratch)}
    result = cli("run", *arguments, status=status, env=environment)
    if not status:
        ours = r"listing|\d+/\d+ shards|.*this will store about"
        assert [line for line in result.stderr.splitlines() if not re.match(ours, line)] == []
    return result


def test_segmentation_on_a_local_master_with_keys_as_flags(spark, s3, tmp_path):
    streets, sizes = datasets.cityscapes(tmp_path / "in", split="train"), ("base_size", "crop_size")
    write(
        "danet-train",
        streets,
        tmp_path / "out",
        shards=3,
        batch_size=1,
        set=dict.fromkeys(sizes, 48),
    )
    arguments = ["--input", s3.upload(streets, "streets"), "--output", "s3://data/streets-out"]
    arguments += ["--shards=3", "--batch-size=1", *(f"--set={name}=48" for name in sizes)]
    flags = [*s3.flags, *spark.script("flags", "local")]
    run("danet-train", *arguments, *flags, scratch=tmp_path / "tmp")
    assert s3.digests("streets-out") == digests(tmp_path / "out")
    assert not list((tmp_path / "tmp").glob("*.log"))


def test_a_bad_sample_is_named_and_nothing_is_left_running(spark, s3, tmp_path):
    images = datasets.class_folders(tmp_path / "in")
    (images / "bee/3.jpg").write_bytes(b"no image")
    arguments = ["--input", images, "--output", tmp_path / "out", *s3.flags]
    flags, scratch = spark.script("flags", "local"), tmp_path / "tmp"
    result = run("tf-classification", *arguments, *flags, scratch=scratch, status=1)
    [message] = (x for x in result.stderr.splitlines() if not re.match(r"listing|\d+/\d+ sh", x))
    assert re.fullmatch(r"beam-prep: error: bee/3.*3\.jpg.*lists every problem\.", message)
    assert not (tmp_path / "out/manifest.json").exists()
    running = psutil.process_iter(["environ"])
    assert not [p for p in running if (p.info["environ"] or {}).get("TMPDIR") == str(scratch)]


def test_both_executors_write_and_one_may_be_killed(cluster, tmp_path):
    photos = datasets.coco(tmp_path / "in", count=16)
    write("paddle-yolo-train", photos, tmp_path / "out", shards=16, batch_size=1)
    arguments = ["--input", photos, "--output", tmp_path / "spark", "--shards=16", "--batch-size=1"]
    (hold := cluster.witness / "hold").touch()
    with ThreadPoolExecutor(1) as background:
        job = background.submit(
            run, "paddle-yolo-train", *arguments, *cluster.flags, scratch=tmp_path / "tmp"
        )
        try:
            # Two processes have each committed a shard, and are held in the middle of another.
            wait_for(lambda: job.done() or len(list(cluster.witness.glob("held-*"))) == 2, "shards")
            assert not job.done(), job.result()
            writers = [path.name.split("-")[1] for path in cluster.witness.glob("commit-*")]
            pool_log = (cluster.state / "logs/pool.log").read_text()
            executor_of = dict(
                re.findall(r"Process (\d+) works for the executor at (\S+)", pool_log)
            )
            assert len({executor_of[writer] for writer in writers}) == 2

            daemon = psutil.Process(int((cluster.state / "run/worker-1.pid").read_text()))
            # Spark's start script sometimes leaves the daemon a dead shell as well.
            [executor] = (one for one in daemon.children() if one.name() == "java")
            executor.kill()
            wait_for(
                lambda: not all(map(psutil.pid_exists, map(int, writers))), "its Python to end"
            )
        finally:
            hold.unlink()
        job.result()
    assert digests(tmp_path / "spark") == digests(tmp_path / "out")
    assert not (tmp_path / "spark/.beam_prep/tmp").exists()


def test_text_from_a_bucket_on_the_cluster(cluster, s3, tmp_path):
    """The endpoint travels with the job, and the keys do not: the pool has its own."""
    database = datasets.text_lmdb(tmp_path / "in")
    write("ctc-train", database, tmp_path / "out", shards=4, batch_size=4)
    arguments = ["--input", s3.upload(database, "text"), "--output", "s3://data/text-out"]
    arguments += ["--shards=4", "--batch-size=4", *s3.flags, *cluster.flags]
    run("ctc-train", *arguments, scratch=tmp_path / "tmp")
    assert s3.digests("text-out") == digests(tmp_path / "out")
    logs = [*cluster.state.glob("logs/*"), *cluster.state.glob("work/*/*/*/std*")]
    assert logs and not [log for log in logs if SECRET in log.read_text()]


def test_keys_stay_out_of_what_is_submitted(monkeypatch, tmp_path):
    submitted = []

    def refuse(_, pipeline, options):
        submitted.append(f"{pipeline} {options.get_all_options(retain_unknown_options=True)}")
        raise RunError("seen enough")

    monkeypatch.setattr(
        "apache_beam.runners.portability.portable_runner.PortableRunner.run_portable_pipeline",
        refuse,
    )
    service = "s3" if version("apache-beam").startswith("2.77.") else "aws"
    flags = ["--s3_secret_access_key", SECRET, f"--{service}_session_token={SECRET}"]
    flags += ["--s3_region_name=eu-west-3", "--job_endpoint=unused", "--environment_type=LOOPBACK"]
    with pytest.raises(RunError, match="seen enough"):
        beam_prep.run(
            "ctc-test", input="in", output=tmp_path, runner="SparkRunner", beam_args=flags
        )
    assert "eu-west-3" in submitted[0] and SECRET not in submitted[0]


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        (
            "--spark_job_server_jar=absent.jar",
            "no job server at absent.jar.*spark-cluster.sh install",
        ),
        ("--job_server_java_launcher=no-java", "cannot find `no-java`; install Java"),
        ("--spark_master_url=spark://127.0.0.1:7077", "need a Python that has beam_prep"),
        ("--runner=SprakRunner", "no runner 'SprakRunner'"),
    ],
)
def test_what_cannot_work_is_refused(flag, message, tmp_path):
    flags = ["--runner=SparkRunner", f"--spark_job_server_jar={__file__}", flag]
    with pytest.raises(UsageError, match=message):
        beam_prep.run("ctc-test", input=tmp_path / "in", output=tmp_path / "out", beam_args=flags)


def test_a_job_server_that_cannot_start_says_why(spark, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    flags = [
        "--runner=SparkRunner",
        f"--spark_job_server_jar={__file__}",
        "--environment_type=LOOPBACK",
    ]
    with pytest.raises(RunError, match=r"job server did not start: .*corrupt jarfile.*\n.*\.log$"):
        beam_prep.run("ctc-test", input=tmp_path / "in", output=tmp_path / "out", beam_args=flags)
