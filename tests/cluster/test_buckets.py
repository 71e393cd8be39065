"""s3:// on SeaweedFS, and gs:// on an emulator."""

import gc
import io
import multiprocessing
import os
import re
import shutil
import sys
from importlib.metadata import version
from types import SimpleNamespace

import numpy as np
import pytest
from apache_beam.io.filesystems import FileSystems

import beam_prep
from beam_prep import _storage
from beam_prep._dataset.in_process import references_of
from beam_prep._errors import RunError, UsageError
from beam_prep._model.reference import File
from beam_prep._output.integrity import verify
from beam_prep._storage.archives import databases
from beam_prep._storage.cloud import bucket as clients
from beam_prep._storage.staged import StagedFile, staged
from tests.cluster.servers import KEY_ID, SECRET
from tests.support import datasets
from tests.support.running import cli, digests, write

LARGE = np.random.default_rng(0).bytes(2 * clients.PART + 12345)


def use(bucket, monkeypatch):
    """Point this process's own storage at the bucket."""
    for name, value in bucket.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(FileSystems, "_pipeline_options", None)
    monkeypatch.setattr(clients, "_clients", {})
    return bucket


@pytest.fixture(params=["s3", "gs"])
def bucket(request, monkeypatch):
    return use(request.getfixturevalue(request.param), monkeypatch)


@pytest.fixture
def library_requests(monkeypatch):
    """The method of every request that a vendor's library makes."""
    from urllib3.connectionpool import HTTPConnectionPool

    methods, send = [], HTTPConnectionPool.urlopen

    def record(pool, method, url, *rest, **keywords):
        # Google's looks the bucket itself up once, in the background.
        if not url.startswith("/storage/v1/b/data?"):
            methods.append(method)
        return send(pool, method, url, *rest, **keywords)

    monkeypatch.setattr(HTTPConnectionPool, "urlopen", record)
    return methods


@pytest.mark.parametrize("scheme", ["s3", "gs"])
def test_workers_write_the_local_bytes_and_resume(scheme, request, tmp_path, monkeypatch):
    bucket = request.getfixturevalue(scheme)
    images = datasets.class_folders(tmp_path / "in", count=bucket.page_size + 30)
    write("tf-classification", images, tmp_path / "out", shards=4)
    output = f"{bucket.url}/paged-out"
    command = ["run", "tf-classification", "--input", bucket.upload(images, "paged [1]")]
    command += ["--output", output, "--shards=4", "--workers=2", *bucket.flags]
    environment = os.environ | ({} if bucket.flags else bucket.environment)

    first = cli(*command, env=environment)
    assert bucket.digests("paged-out") == digests(tmp_path / "out")
    everything = b"".join(bucket.contents("paged-out").values())
    everything += (first.stdout + first.stderr).encode()
    assert SECRET.encode() not in everything and KEY_ID.encode() not in everything

    before = bucket.versions("paged-out/")
    shards = sorted(key for key in before if key.endswith(".tfrecord"))
    bucket.remove("paged-out/manifest.json")
    bucket.remove(shards[0])
    bucket.put(shards[1], bytes(len(bucket.get(shards[1]))))
    cli(*command, env=environment)
    after = bucket.versions("paged-out/")
    assert [after[key] == before[key] for key in shards] == [False, False, True, True]
    assert bucket.digests("paged-out") == digests(tmp_path / "out")

    use(bucket, monkeypatch)
    assert verify(output) == []
    remote, local = (list(beam_prep.read(one)) for one in (output, tmp_path / "out"))
    assert [batch["key"] for batch in remote] == [batch["key"] for batch in local]


def test_an_lmdb_is_copied_once_for_all_workers(bucket, tmp_path):
    database = datasets.text_lmdb(tmp_path / "in")
    write("ctc-test", database, tmp_path / "out", shards=4, batch_size=4)
    (scratch := tmp_path / "scratch").mkdir()
    command = ["run", "ctc-test", "--input", bucket.upload(database, "words"), "--workers=2"]
    command += ["--output", tmp_path / "remote", "--shards=4", "--batch-size=4"]
    cli(*command, env=os.environ | {"TMPDIR": str(scratch)})
    assert digests(tmp_path / "remote") == digests(tmp_path / "out")
    [copy] = (path for path in scratch.glob("beam_prep-lmdb-*/*") if path.stat().st_size)
    assert copy.read_bytes() == (database / "data.mdb").read_bytes()


def test_an_lmdb_needs_room_unless_it_is_already_copied(bucket, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    file = _storage.stat(bucket.upload(datasets.text_lmdb(tmp_path / "in"), "room") + "/data.mdb")
    room = SimpleNamespace(free=file.size - 1)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: room)
    with pytest.raises(RunError, match=r"room/data.mdb takes .* free; .* TMPDIR"):
        databases.read_record(file, b"num-samples")
    room.free += 1
    copy = databases._local_copy(file)
    room.free = 0
    assert databases._local_copy(file) == copy


@pytest.mark.parametrize("name", ["plain.gz", "a b+c%41&d=e?f#g", "ü/[x]*~'(1)"])
def test_reads_need_no_library_request_once_the_way_is_known(bucket, name, library_requests):
    data = LARGE[:300_000]
    bucket.put(f"names/{name}", data)
    path = f"{bucket.url}/names/{name}"
    assert _storage.stat(path) in _storage.walk(f"{bucket.url}/names")
    assert _storage.read(path) == data
    library_requests.clear()
    assert _storage.read_if_present(path) == _storage.read_later(File(path))() == data
    assert _storage.read(path, 7, 100) == data[7:107]
    assert _storage.read(path, 299_990, 100) == _storage.read(path, 299_990) == data[-10:]
    assert _storage.read(path, 5, 0) == b""
    assert library_requests == []


def test_a_dataset_is_listed_once_whatever_its_size(bucket, tmp_path, library_requests):
    streets = bucket.upload(datasets.cityscapes(tmp_path / "in", count=8), "listed")
    library_requests.clear()
    assert len(list(references_of(beam_prep.Job("ocrnet", input=streets)))) == 8
    # Whether the input is a file, whether it lies in an unfinished output, and then the listing.
    assert len(library_requests) == 3


def test_reads_fall_back_on_the_library(bucket, monkeypatch, library_requests):
    monkeypatch.setattr("beam_prep._storage.cloud.plain_http.Origin.get", lambda *_: None)
    bucket.put("fallback", b"0123456789")
    library_requests.clear()
    assert _storage.read(f"{bucket.url}/fallback") == b"0123456789"
    assert _storage.read(f"{bucket.url}/fallback", 0, 3) == b"012"
    assert _storage.read(f"{bucket.url}/fallback", 8) == b"89"
    assert library_requests == ["GET"] * 3


def test_a_forked_reader_has_its_own_connections(bucket):
    bucket.put("forked", b"data")
    path = f"{bucket.url}/forked"
    assert _storage.read_later(File(path))() == b"data"
    ours = _storage.store_of(path)

    def read_again():
        sys.exit(_storage.store_of(path) is ours or _storage.read_later(File(path))() != b"data")

    child = multiprocessing.get_context("fork").Process(target=read_again, daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0


@pytest.mark.parametrize("size", [0, 10, clients.PART, len(LARGE)])
def test_an_object_appears_only_on_commit(bucket, size):
    file = StagedFile(f"{bucket.url}/commit{size}/file", "unused")
    file.write(LARGE[:size])
    assert bucket.versions(f"commit{size}/") == {}
    file.commit()
    assert bucket.contents(f"commit{size}") == {"file": LARGE[:size]}


@pytest.mark.parametrize("is_discarded", [True, False])
def test_an_abandoned_upload_leaves_the_old_object(bucket, is_discarded):
    bucket.put("abandoned/file", b"old")
    file = StagedFile(f"{bucket.url}/abandoned/file", "unused")
    file.write(LARGE)
    file._file._sending.result()
    if is_discarded:
        file.discard()
    del file
    gc.collect()
    assert bucket.contents("abandoned") == {"file": b"old"}


def test_create_publishes_unless_its_block_fails(bucket):
    store = _storage.store_of(bucket.url)
    with store.create(f"{bucket.url}/created/whole") as file:
        file.write(b"all")
    with pytest.raises(ZeroDivisionError), store.create(f"{bucket.url}/created/half") as file:
        file.write(b"some")
        file.write(1 / 0)
    assert bucket.contents("created") == {"whole": b"all"}


def test_a_small_write_and_many_deletes_take_one_request_each(bucket, library_requests):
    files = [f"{bucket.url}/few/{number}" for number in range(20)]
    library_requests.clear()
    for path in files:
        staged(path, "unused", [b"x"]).commit()
    assert len(library_requests) == 20
    _storage.delete([*files[1:], f"{bucket.url}/few/absent"])
    assert len(library_requests) == 21
    assert bucket.contents("few") == {"0": b"x"}


def test_what_is_missing_is_named_in_one_line(bucket):
    bucket.put("folder/file", b"x")
    assert not _storage.stat(f"{bucket.url}/folder").exists
    assert _storage.read_if_present(f"{bucket.url}/absent") is None
    with pytest.raises(RunError, match=rf"^cannot read {bucket.url}/absent: .*Put that right.*$"):
        _storage.read(f"{bucket.url}/absent")
    with pytest.raises(RunError, match=rf"^cannot list {bucket.url}-typo/in: .*bucket.*$"):
        _storage.walk(f"{bucket.url}-typo/in")


def test_wrong_and_missing_keys_are_explained(s3, monkeypatch):
    use(s3, monkeypatch)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
    for _ in range(2):  # The second time, our own signature is tried first.
        with pytest.raises(RunError, match="SignatureDoesNotMatch") as caught:
            _storage.read("s3://data/ready")
        assert "mistyped" not in str(caught.value)
    clients._clients.clear()
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    with pytest.raises(RunError, match="no AWS credentials were found; set AWS_ACCESS_KEY_ID"):
        _storage.walk("s3://data/in")


def test_our_signature_is_botos_with_a_session_token(s3, monkeypatch):
    from botocore.auth import S3SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-3")
    client = _storage.store_of(use(s3, monkeypatch).url)
    client.read("s3://data/ready", 0, None)
    client._credentials = Credentials(KEY_ID, SECRET, "token/+=")
    ours = client._signed(route := client._routes["data"], "/data/a%20b")
    signature = ours.pop("authorization").rpartition("=")[2]
    request = AWSRequest("GET", f"http://{route.origin.host}/data/a%20b", ours)
    request.context["timestamp"] = ours["x-amz-date"]
    boto = S3SigV4Auth(client._credentials, "s3", "eu-west-3")
    assert ours["x-amz-security-token"] == "token/+="
    assert signature == boto.signature(
        boto.string_to_sign(request, boto.canonical_request(request)), request
    )


@pytest.mark.parametrize(
    ("scheme", "library", "module", "extra"),
    [("s3", "botocore.session", "s3", "aws"), ("gs", "google.cloud.storage", "gcs", "gcp")],
)
def test_a_missing_extra_gives_the_install_command(scheme, library, module, extra, monkeypatch):
    monkeypatch.setattr(clients, "_clients", {})
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"beam_prep._storage.cloud.{module}", raising=False)
    command = f'pip install "apache-beam[{extra}]=={version("apache-beam")}"'
    with pytest.raises(UsageError, match=re.escape(command)):
        _storage.walk(f"{scheme}://data/in")


def test_any_other_scheme_of_beams_works(tmp_path):
    from apache_beam.io.filesystem import BeamIOError, FileMetadata
    from apache_beam.io.localfilesystem import LocalFileSystem

    images = datasets.class_folders(tmp_path / "in")
    held = {f"held://in/{p.relative_to(images)}": p.read_bytes() for p in images.rglob("*.jpg")}

    class Written(io.BytesIO):
        def close(self):
            held[self.path] = self.getvalue()

        def __del__(self):
            pass

    class Held(LocalFileSystem):
        scheme = classmethod(lambda _: "held")
        has_dirs = mkdirs = lambda *_: False
        exists = staticmethod(held.__contains__)

        def open(self, path, **_):
            if path not in held:
                raise BeamIOError("Open failed", {path: KeyError("not held")})
            return io.BytesIO(held[path])

        def create(self, path, **_):
            (file := Written()).path = path
            return file

        def rename(self, sources, targets):
            held[targets[0]] = held.pop(sources[0])

        def metadata(self, path):
            return FileMetadata(path, len(held[path]), 1.0)

        def _list(self, prefix):
            return [self.metadata(path) for path in held if path.startswith(prefix)]

    write("tf-classification", images, tmp_path / "out")
    write("tf-classification", "held://in", tmp_path / "from-held")
    assert digests(tmp_path / "from-held") == digests(tmp_path / "out")
    for name in digests(tmp_path / "out"):
        staged(
            f"held://out/{name}", "held://tmp", [(tmp_path / "out" / name).read_bytes()]
        ).commit()
    assert verify("held://out") == []
    with pytest.raises(RunError, match="cannot read held://absent: 'not held'"):
        _storage.read("held://absent")
    with pytest.raises(UsageError, match="no file system for nowhere://"):
        _storage.walk("nowhere://in")
