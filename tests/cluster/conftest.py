import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.cluster import servers
from tests.cluster.servers import KEY_ID, KEYS, SECRET, installed, port, serving


@pytest.fixture(scope="session", autouse=True)
def isolated():
    """No test may reach a real service, or see the user's own credentials."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.skip("needs a network namespace with only loopback; use `./run.sh test cluster`")
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("AWS_", "GOOGLE_")) or name.lower().endswith("_proxy"):
                patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_CONFIG_FILE", os.devnull)
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
        patch.setenv("NO_GCE_CHECK", "true")
        yield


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
