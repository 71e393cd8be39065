"""Submitting, following and cancelling a job, with the real clients and a stand-in service."""

import gzip
import io
import traceback

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import beam_prep
from beam_prep._errors import DataError, RunError
from beam_prep._runners import remote
from beam_prep._runners.dataflow.disks import kept_bytes
from beam_prep._runners.progress import Progress
from tests.cluster.stand_ins.dataflow import Dataflow
from tests.cluster.stand_ins.gcs import PROJECT
from tests.support import datasets
from tests.support.running import write

CONSOLE = f"https://console.cloud.google.com/dataflow/jobs/europe-west1/job-1?project={PROJECT}"
CANCEL = f"gcloud dataflow jobs cancel job-1 --project={PROJECT} --region=europe-west1"
NOTE = "out/.beam_prep/dataflow.json"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    write("tf-classification", datasets.class_folders(folder / "in"), folder / "out")
    return folder / "out"


@pytest.fixture
def cloud(stand_in, certificate, clock, finished, monkeypatch):
    monkeypatch.setenv("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", str(certificate.path))
    with Dataflow(certificate) as service:
        service.bucket = stand_in("gs")
        service.success = [lambda: service.bucket.upload(finished, "out"), "DONE"]

        def run(*flags, runner="DataflowRunner", workers=("--num_workers=4",)):
            flags = [f"--dataflow_endpoint={service.endpoint}", *flags]
            if runner:
                flags += [f"--project={PROJECT}", "--region=europe-west1", *workers]
                flags += ["--temp_location=gs://data/tmp"]
            paths = {"input": "gs://data/in", "output": "gs://data/out"}
            return beam_prep.run("tf-classification", **paths, runner=runner, beam_args=flags)

        service.run = run
        yield service


@pytest.fixture
def interrupt(monkeypatch):
    def press_ctrl_c(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Progress, "tick", press_ctrl_c)


def test_a_job_is_followed_through_throttling_and_outages(cloud, clock, capsys, monkeypatch):
    monkeypatch.setenv("BEAM_PREP_RETRY_SECONDS", "900")

    def bad_hour():
        cloud.say("BASIC", "Worker pool started.")
        cloud.say("WARNING", "Autoscaling: Unable to reach\nresize target.")
        cloud.refusals["GetJob"] += ["RESOURCE_EXHAUSTED", "UNAVAILABLE", "INTERNAL"] * 20
        cloud.refusals["ListJobMessages"] += ["RESOURCE_EXHAUSTED"]

    cloud.refusals["GetJob"] += ["NOT_FOUND"]  # As just after a job is made.
    cloud.script = [
        "QUEUED",
        "RUNNING",
        bad_hour,
        "UNKNOWN",
        "RESOURCE_CLEANING_UP",
        *cloud.success,
    ]
    assert cloud.run()["counts"]["written"] > 0
    assert clock.now > 3000 and cloud.states() == ["DONE"] and NOTE not in cloud.bucket.objects
    assert capsys.readouterr().err.splitlines() == [
        f"Submitted as job job-1: {CONSOLE}",
        "Cannot get the job's state (404 refused); still following it",
        "Cannot get the job's state (429 refused); still following it",
        "Dataflow warning: Autoscaling: Unable to reach resize target.",
    ]
    assert "BEAM_PREP_RETRY_SECONDS=900" in cloud.jobs["job-1"].environment.experiments


def test_a_workers_error_is_the_cause_of_a_failure(cloud, capsys):
    try:
        raise DataError("gs://data/in/a.jpg is no image; remove it")
    except DataError:
        on_a_worker = f"{traceback.format_exc().strip()} [while running 'Decode']"

    def fail():
        for _ in range(4):
            cloud.say("ERROR", on_a_worker)
        cloud.say("ERROR", "Workflow failed. Causes: a work item has failed 4 times.")

    cloud.script = [fail, "FAILED"]
    with pytest.raises(DataError) as caught:
        cloud.run()
    cause = "gs://data/in/a.jpg is no image; remove it"
    assert str(caught.value) == f"{cause}\nJob job-1 failed on Dataflow: {CONSOLE}"
    assert capsys.readouterr().err.count(f"Dataflow error: {cause}\n") == 1


def test_the_services_own_cause_is_waited_for(cloud):
    cloud.script = ["FAILED"]
    cloud.say("ERROR", "Workflow failed. Causes:\nQUOTA_EXCEEDED for CPUS.")
    cloud.refusals["ListJobMessages"] += ["UNAVAILABLE"] * 3
    with pytest.raises(
        RunError, match=r"^Workflow failed\. Causes: QUOTA_EXCEEDED for CPUS\.\nJob"
    ):
        cloud.run()


def test_a_job_out_of_sight_is_not_called_ended_and_keeps_others_out(cloud, monkeypatch):
    cloud.refusals["GetJob"] += ["PERMISSION_DENIED"] * 10
    with pytest.raises(RunError, match=f"403 refused.*may still be running.*{CANCEL}"):
        cloud.run()
    for flags, runner in (["--job_name=other"], "DataflowRunner"), ([], None):
        cloud.refusals["ListJobs"] += ["RESOURCE_EXHAUSTED"]
        with pytest.raises(RunError, match=f"job-1 is still writing to gs://data/out.*{CANCEL}"):
            cloud.run(*flags, runner=runner)
    cloud.refusals["ListJobs"] += ["PERMISSION_DENIED"]
    with pytest.raises(RunError, match=f"may still be writing.*delete gs://data/{NOTE}$"):
        cloud.run()
    with monkeypatch.context() as racing:  # Two commands that both looked before either wrote.
        racing.setattr(remote, "refuse_running_job", lambda *_: None)
        with pytest.raises(RunError, match="job-1 is still writing"):
            cloud.run()
    assert cloud.states() == ["PENDING"]

    cloud.jobs["job-1"].current_state, cloud.script = "JOB_STATE_FAILED", cloud.success
    cloud.run()
    assert cloud.states() == ["FAILED", "DONE"]


def test_an_interrupt_cancels_the_job(cloud, interrupt, capsys):
    cloud.script, cloud.refusals["UpdateJob"] = ["RUNNING"], ["RESOURCE_EXHAUSTED"]
    with pytest.raises(KeyboardInterrupt):
        cloud.run()
    assert cloud.states() == ["CANCELLED"]
    assert capsys.readouterr().err.endswith("Job job-1 is being cancelled\n")


def test_a_refused_cancel_says_how_to_stop_the_job(cloud, interrupt, capsys):
    cloud.script, cloud.refusals["UpdateJob"] = ["RUNNING"], ["PERMISSION_DENIED"]
    with pytest.raises(KeyboardInterrupt):
        cloud.run()
    assert cloud.states() == ["RUNNING"] and NOTE in cloud.bucket.objects
    assert capsys.readouterr().err.endswith(f"still running, and billed; stop it with `{CANCEL}`\n")


class Large(bytes):
    def __len__(self):
        return 90 * 10**9


def table(compression):
    pq.write_table(
        pa.table({"image": [bytes(range(256))]}), file := io.BytesIO(), compression=compression
    )
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "input", "times"),
    [
        ("in/a.ZIP", b"PK", "in", 2),
        ("in.zip", b"PK", "in.zip/train", 2),
        ("in/train/0.tar.gz", gzip.compress(b"a"), "in", 2),
        ("in/a.tfrecord-00000-of-00001", gzip.compress(b"a"), "in", 2),
        ("in/data/0.parquet", table("snappy"), "in", 2),
        ("in/data/0.parquet", table("none"), "in", 0),
        ("in/0.tar", b"a tar", "in", 0),
        ("in/0.jpg", b"an image", "in", 0),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_a_worker_unpacks_is_counted_in_every_input(stand_in, name, content, input, times):
    bucket = stand_in("gs")
    bucket.put(name, content)
    bucket.put("other/data.mdb", b"words")
    job = beam_prep.Job("pack", input=["gs://data/other", f"gs://data/{input}"])
    assert kept_bytes(job) == len(b"words") + times * len(content)


def test_workers_get_a_disk_for_the_lmdb_and_the_user_gets_warnings(cloud, capsys):
    cloud.bucket.put("in/words/data.mdb", Large())
    cloud.script = ["CANCELLED", "CANCELLED"]
    with pytest.raises(RunError, match="job-1 was cancelled on Dataflow"):
        cloud.run("--no_use_public_ips", workers=())
    assert cloud.jobs["job-1"].environment.worker_pools[0].disk_size_gb == 115
    warnings = capsys.readouterr().err
    assert "pass --sdk_container_image" in warnings and "pass --num_workers=N" in warnings

    with pytest.raises(RunError, match="job-2 was cancelled"):
        cloud.run("--no_use_public_ips", "--sdk_container_image=some/image", "--disk_size_gb=50")
    [warning] = (line for line in capsys.readouterr().err.splitlines() if "Warning" in line)
    assert warning.endswith("--disk_size_gb=50 may be too little, and 115 would do")
