"""Everything short of the service: Beam's dry run builds the real job, and submits nothing."""

import json
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import pytest
from apache_beam.portability.api import beam_runner_api_pb2 as api
from apache_beam.runners.dataflow.dataflow_runner import DataflowRunner

import beam_prep
from beam_prep._errors import UsageError
from beam_prep._job.identity import CODECS
from tests.support import datasets
from tests.support.running import cli

CLOUD = {
    "project": "some-project",
    "region": "europe-west1",
    "temp_location": "gs://data/tmp",
    "dry_run": "true",
}
PATHS = {"input": "gs://data/in", "output": "gs://data/out"}

ON_A_WORKER = """
import json, sys
import beam_prep
from apache_beam.internal import pickler
from apache_beam.portability.api import beam_runner_api_pb2 as api
from beam_prep._runners.wheel import build_wheel

assert beam_prep.__file__.startswith(sys.prefix), beam_prep.__file__
steps = []
for step in api.Pipeline.FromString(open("graph", "rb").read()).components.transforms.values():
    if step.spec.urn == "beam:transform:pardo:v1":
        function = pickler.loads(api.ParDoPayload.FromString(step.spec.payload).do_fn.payload)[0]
        function.setup()  # Compares this machine's codecs with the driver's.
        steps.append(step.unique_name.split("/")[0])
print(json.dumps([steps, build_wheel("again")]))
"""


def flags(**changes):
    return [f"--{name}={value}" for name, value in (CLOUD | changes).items() if value]


@pytest.fixture
def build(monkeypatch, tmp_path):
    """Runs the real runner, and keeps what it would have submitted."""
    built, run_pipeline = [], DataflowRunner.run_pipeline

    def keep(runner, *arguments):
        result = run_pipeline(runner, *arguments)
        graph, staged = result.job.proto_pipeline, {}
        for environment in graph.components.environments.values():
            for file in environment.dependencies:
                name = api.ArtifactStagingToRolePayload.FromString(file.role_payload).staged_name
                source = api.ArtifactFilePayload.FromString(file.type_payload).path
                staged[name] = Path(shutil.copy(source, tmp_path / name))
        built.append(SimpleNamespace(graph=graph, staged=staged))
        return result

    def build(recipe="paddle-yolo-train", cloud=None, **options):
        beam_args = flags(**cloud or {})
        beam_prep.run(recipe, runner="DataflowRunner", beam_args=beam_args, **PATHS | options)
        return built.pop()

    monkeypatch.setattr(DataflowRunner, "run_pipeline", keep)
    return build


def test_the_command_builds_the_job_quietly():
    paths = (f"--{name}={path}" for name, path in PATHS.items())
    result = cli("run", "danet-val", *paths, "--runner=DataflowRunner", *flags())
    assert (result.stdout, result.stderr) == ("The job was built, and not run.\n", "")


def test_the_staged_package_alone_loads_every_step(build, tmp_path):
    job = build(max_rejected=1)
    [name] = job.staged["extra_packages.txt"].read_text().split()
    (tmp_path / "graph").write_bytes(job.graph.SerializeToString())
    (tmp_path / "again").mkdir()
    uv, python = [sys.executable, "-m", "uv", "--offline", "--quiet"], tmp_path / "env/bin/python"
    subprocess.run([*uv, "venv", "--python", sys.executable, tmp_path / "env"], check=True)
    subprocess.run([*uv, "pip", "install", "--python", python, job.staged[name]], check=True)

    steps, again = json.loads(
        subprocess.check_output([python, "-I", "-c", ON_A_WORKER], cwd=tmp_path)
    )
    assert set(steps) == {"ReadDataset", "WriteDataset"}
    # An installation from a wheel, as one from git also is, ships just what a clone does.
    assert (tmp_path / again).read_bytes() == job.staged[name].read_bytes()
    [metadata] = tmp_path.glob("env/lib/*/site-packages/beam_prep-*/METADATA")
    for library in (*CODECS, "opencv-python-headless", "apache-beam"):
        assert f"Requires-Dist: {library}=={version(library)}\n" in metadata.read_text()


def test_the_graph_does_not_grow_with_the_dataset(build, gs, tmp_path, monkeypatch):
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", gs.environment["STORAGE_EMULATOR_HOST"])
    sizes = []
    for name, count in ("few", 2), ("lot", 100):
        images = gs.upload(datasets.class_folders(tmp_path / name, count), name)
        sizes.append(build("tf-classification", input=images, shards=count).graph.ByteSize())
    # The pickles are compressed, so they differ by a few bytes.
    assert sizes[1] < sizes[0] + 500 < 1_000_000


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"input": "/data"}, "--input /data is on this machine"),
        ({"output": "/out"}, "--output /out is on this machine"),
        ({"classes": "/names.txt"}, "--classes /names.txt is on this machine"),
        ({"cloud": {"project": None}}, "needs --project$"),
        ({"cloud": {"region": None, "temp_location": None}}, "needs --region and --temp_location"),
        ({"cloud": {"temp_location": "/tmp"}}, "--temp_location must be a folder in a bucket"),
        ({"cloud": {"project": "Not A Project"}}, "Invalid Project ID"),
        ({"cloud": {"s3_secret_access_key": "dummy"}}, "would show --s3_secret_access_key to"),
    ],
)
def test_what_cannot_work_is_refused_before_the_runner_sees_it(
    build, changes, message, monkeypatch
):
    monkeypatch.setattr(DataflowRunner, "run_pipeline", lambda *_: pytest.fail("it was submitted"))
    with pytest.raises(UsageError, match=message):
        build(**changes)
