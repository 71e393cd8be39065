"""The servers that run.sh installs, and a user's view of a bucket on one."""

import os
import signal
import socket
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from hashlib import sha256
from http.client import HTTPConnection
from urllib.parse import quote

import pytest

from tests.support import PROJECT

CACHE = PROJECT / ".cache/cluster"
KEY_ID, SECRET = "dummy-key-id", "dummy-secret-5f1c"
KEYS = {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET}
# With these, the clients ask no metadata server and find none of the user's files.
ISOLATION = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "CLOUDSDK_CONFIG": os.devnull,
    "NO_GCE_CHECK": "true",
}


def has_only_loopback():
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def users_cloud_variables():
    return [
        name
        for name in os.environ
        if name.startswith(("AWS_", "GOOGLE_")) or name.lower().endswith("_proxy")
    ]


def port(number):
    """The namespace is ours alone, but each pytest process starts servers of its own."""
    return 8000 + 100 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) + number


def installed(name, needs):
    if not (CACHE / name).exists():
        pytest.skip(f"{CACHE / name} is missing; `./run.sh test cluster` installs it with {needs}")
    return CACHE / name


def wait_for(condition, what):
    deadline = time.monotonic() + 240
    while not (outcome := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return outcome


@contextmanager
def serving(command, port, log, environment):
    with open(log, "wb") as output:
        process = subprocess.Popen(
            command,
            stdout=output,
            stderr=output,
            env=os.environ | environment,
            cwd=log.parent,
            start_new_session=True,
        )

    def answers():
        assert process.poll() is None, log.read_text()
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    try:
        wait_for(answers, command[0])
        yield f"http://127.0.0.1:{port}"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def files_of(folder, name):
    return [(f"{name}/{p.relative_to(folder)}", p) for p in folder.rglob("*") if p.is_file()]


@dataclass
class Bucket:
    """Reached without the code under test."""

    url: str
    flags: list[str]
    environment: dict[str, str]
    """Enough without the flags."""
    client: object

    def upload(self, folder, name):
        for key, path in files_of(folder, name):
            self.put(key, path.read_bytes())
        return f"{self.url}/{name}"

    def contents(self, name):
        return {key.removeprefix(f"{name}/"): self.get(key) for key in self.versions(f"{name}/")}

    def digests(self, name):
        contents = self.contents(name).items()
        return {key: sha256(data).hexdigest() for key, data in contents if key[0] != "."}


class S3Bucket(Bucket):
    page_size = 1000

    def put(self, key, data):
        self.client.put_object(Bucket="data", Key=key, Body=data)

    def upload(self, folder, name):
        """Through SeaweedFS's filer, which is several times quicker than boto."""
        with closing(HTTPConnection("127.0.0.1", port(3))) as filer:
            for key, path in files_of(folder, name):
                filer.request("PUT", quote(f"/buckets/data/{key}"), path.read_bytes())
                with filer.getresponse() as answer:
                    assert answer.read() and answer.status == 201
        return f"{self.url}/{name}"

    def get(self, key):
        return self.client.get_object(Bucket="data", Key=key)["Body"].read()

    def remove(self, key):
        self.client.delete_object(Bucket="data", Key=key)

    def versions(self, prefix):
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket="data", Prefix=prefix)
        return {one["Key"]: one["LastModified"] for p in pages for one in p.get("Contents", ())}


class GcsBucket(Bucket):
    page_size = 20

    def put(self, key, data):
        self.client.bucket("data").blob(key).upload_from_string(data)

    def get(self, key):
        return self.client.bucket("data").blob(key).download_as_bytes()

    def remove(self, key):
        self.client.bucket("data").blob(key).delete()

    def versions(self, prefix):
        return {blob.name: blob.updated for blob in self.client.list_blobs("data", prefix=prefix)}
