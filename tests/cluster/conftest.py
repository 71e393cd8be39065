import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.cluster import servers
from tests.cluster.servers import (
    ISOLATION,
    KEY_ID,
    KEYS,
    SECRET,
    has_only_loopback,
    installed,
    port,
    serving,
    users_cloud_variables,
)
from tests.cluster.stand_ins.https import Certificate


@pytest.fixture(scope="session", autouse=True)
def isolated():
    """No test may reach a real service, or see the user's own credentials."""
    if not has_only_loopback():
        pytest.skip("needs a network namespace with only loopback; use `./run.sh test cluster`")
    with pytest.MonkeyPatch.context() as patch:
        for name in users_cloud_variables():
            patch.delenv(name)
        for name, value in ISOLATION.items():
            patch.setenv(name, value)
        # It reads NO_GCE_CHECK as it is imported, which may have been while tests were collected.
        if metadata := sys.modules.get("google.auth.compute_engine._metadata"):
            patch.setattr(metadata, "_NO_GCE_CHECK", True)
        yield


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    pytest.importorskip("botocore"), pytest.importorskip("google.cloud.storage")
    return Certificate(tmp_path_factory.mktemp("certificate"))


@pytest.fixture
def stand_in(certificate, monkeypatch):
    """Starts the stand-in for a scheme, and points this process and its children at it."""
    from apache_beam.internal.gcp import auth
    from apache_beam.io.filesystems import FileSystems

    from tests.cluster.stand_ins.gcs import Gcs
    from tests.cluster.stand_ins.s3 import S3

    def start(scheme):
        service = running.enter_context({"s3": S3, "gs": Gcs}[scheme](certificate))
        for name, value in service.environment.items():
            monkeypatch.setenv(name, value)
        return service

    monkeypatch.setattr(
        "google.auth.compute_engine._metadata.ping",
        lambda *_, **__: pytest.fail("Google's client would have asked a metadata server"),
    )
    monkeypatch.setattr(FileSystems, "_pipeline_options", None)
    monkeypatch.setattr(auth._Credentials, "_credentials_init", False)
    monkeypatch.setattr("beam_prep._storage.cloud.bucket._clients", {})
    with ExitStack() as running:
        yield start


@pytest.fixture
def clock(monkeypatch):
    """Pauses take no time, and move this clock on instead."""
    clock = SimpleNamespace(now=0.0, pauses=[])

    def sleep(seconds):
        clock.now += seconds
        clock.pauses.append(seconds)

    for module in ("_storage.cloud.retrying", "_runners.dataflow.job"):
        monkeypatch.setattr(f"beam_prep.{module}.sleep", sleep)
        monkeypatch.setattr(f"beam_prep.{module}.monotonic", lambda: clock.now)
    return clock


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    weed, folder = installed("seaweedfs/bin/weed", "micromamba"), tmp_path_factory.mktemp("s3")
    boto3, errors = pytest.importorskip("boto3"), pytest.importorskip("botocore.exceptions")
    parts = ("s3", "master", "volume", "filer", "admin", "s3.port.iceberg")
    command = [weed, "mini", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]
    command += ["-master.telemetry=false", "-webdav=false", "-admin.ui=false"]
    command += (f"-{p if '.' in p else f'{p}.port'}={port(n)}" for n, p in enumerate(parts))
    with serving(command, port(0), folder / "log", KEYS) as url:
        client = boto3.client(
            "s3",
            "eu-west-3",
            endpoint_url=url,
            aws_access_key_id=KEY_ID,
            aws_secret_access_key=SECRET,
        )
        flags = [f"--s3_endpoint_url={url}", "--s3_region_name=eu-west-3"]
        flags += [f"--s3_access_key_id={KEY_ID}", f"--s3_secret_access_key={SECRET}"]
        bucket = servers.S3Bucket("s3://data", flags, KEYS | {"AWS_ENDPOINT_URL": url}, client)

        def takes_writes():
            with suppress(errors.ClientError):
                client.create_bucket(Bucket="data")
            with suppress(errors.ClientError):
                bucket.put("ready", b"yes")
                return True

        servers.wait_for(takes_writes, "SeaweedFS")
        yield bucket


@pytest.fixture(scope="session")
def gs(tmp_path_factory):
    path = {"PYTHONPATH": str(installed("gcs", "uv"))}
    storage = pytest.importorskip("google.cloud.storage")
    from google.auth.credentials import AnonymousCredentials

    command = [sys.executable, Path(__file__).with_name("gcs_server.py"), str(port(10))]
    command.append(str(servers.GcsBucket.page_size))
    with serving(command, port(10), tmp_path_factory.mktemp("gcs") / "log", path) as url:
        client = storage.Client(
            "none", AnonymousCredentials(), client_options={"api_endpoint": url}
        )
        yield servers.GcsBucket("gs://data", [], {"STORAGE_EMULATOR_HOST": url}, client)
