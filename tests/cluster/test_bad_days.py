"""The real clients, over HTTPS and with a token, against buckets that throttle and fail."""

import gzip
import random
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from beam_prep import _storage
from beam_prep._errors import RunError, UsageError
from beam_prep._model.reference import File
from beam_prep._runners.options import pipeline_options
from beam_prep._storage.cloud import bucket as clients
from beam_prep._storage.staged import staged
from tests.cluster.stand_ins.gcs import GZIP, NO_TRANSFORM, PROJECT
from tests.cluster.stand_ins.https import FAULTS

PART = 256 << 10
DATA = random.Random(0).randbytes(2 * PART + 12345)


@pytest.fixture(params=["s3", "gs"])
def service(request, stand_in, clock):
    return stand_in(request.param)


@pytest.fixture
def s3(stand_in, clock):
    return stand_in("s3")


@pytest.fixture
def gs(stand_in, clock):
    return stand_in("gs")


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    for module in ("bucket", "gcs"):
        monkeypatch.setattr(f"beam_prep._storage.cloud.{module}.PART", PART)


def failing_each_request(fault, times):
    """Each different request fails so many times, and then works."""
    seen = []

    def choose(request):
        seen.append(what := (request.method, request.target, request.headers["content-range"]))
        return fault if seen.count(what) <= times and request.path != "/token" else None

    return choose


def use_every_operation(service):
    small, large = f"{service.url}/out/small", f"{service.url}/out/large"
    staged(small, "unused", [b"small"]).commit()
    staged(large, "unused", [DATA]).commit()
    assert service.objects["out/large"].data == DATA
    assert _storage.read(large) == _storage.read_later(File(large))() == DATA
    assert _storage.read(large, 7, 100) == DATA[7:107]
    assert set(_storage.walk(f"{service.url}/out")) == set(map(_storage.stat, (small, large)))
    _storage.delete([small, large])
    assert not service.objects


@pytest.mark.parametrize("fault", FAULTS)
def test_every_request_may_fail_again_and_again(service, fault, monkeypatch):
    monkeypatch.setenv("BEAM_PREP_RETRY_SECONDS", "15")  # Google's uploader really pauses.
    service.fault = failing_each_request(fault, times=4)
    use_every_operation(service)


def test_minutes_of_throttling_are_ridden_out(service, clock, capsys):
    path = service.put("file", b"data")
    service.fault = lambda request: (
        "throttled" if clock.now < 240 and "file" in request.path else None
    )
    assert _storage.read(path) == b"data"
    assert clock.pauses[0] <= 0.1 and 10 < max(clock.pauses) <= 20 and len(clock.pauses) < 40
    [notice] = capsys.readouterr().err.splitlines()
    assert re.search(r"\((SlowDown|429)\); trying each request for up to 300 s$", notice)


@pytest.mark.parametrize(("setting", "seconds"), [("", 300), ("3600", 3600), ("0", 0)])
def test_patience_has_an_end(service, clock, monkeypatch, setting, seconds):
    monkeypatch.setenv("BEAM_PREP_RETRY_SECONDS", setting)
    service.fault = lambda request: None if request.path == "/token" else "throttled"
    with pytest.raises(RunError, match=r"^cannot read .*(SlowDown|429).*shards are kept.$"):
        _storage.read(f"{service.url}/file")
    assert seconds <= clock.now <= seconds * 1.07


def test_a_wrong_address_is_not_waited_for(service, clock):
    service.__exit__()
    with pytest.raises(RunError, match=r"cannot list .*127\.0\.0\.1"):
        _storage.walk(f"{service.url}/in")
    assert clock.now < 30


def test_an_untrusted_certificate_gets_no_request(service, monkeypatch):
    monkeypatch.setenv("BEAM_PREP_RETRY_SECONDS", "0")
    for name in ("AWS_CA_BUNDLE", "REQUESTS_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(RunError, match="certificate"):
        _storage.read(service.put("file", b"data"))
    assert not service.requests


def test_throttling_means_fewer_requests_at_once_for_a_while(service, clock):
    path, under_way, most = service.put("file", b"data"), set(), []
    _storage.read(path)

    def count_those_at_once(_):
        under_way.add(threading.get_ident())
        time.sleep(0.02)
        most.append(len(under_way))
        under_way.remove(threading.get_ident())

    service.fault = lambda _: "throttled" if len(clock.pauses) < 10 else None
    _storage.read(path)
    service.fault = count_those_at_once
    with ThreadPoolExecutor(16) as pool:
        assert set(pool.map(_storage.read, [path] * 80)) == {b"data"}
    assert max(most[:3]) <= 4
    _storage.read(path)
    assert not service.requests[-1].is_from_library


@pytest.mark.parametrize("place", ["environment", "profile"])
@pytest.mark.parametrize("fault", ["throttled", "body cut"])
def test_the_users_number_of_attempts_is_kept(s3, place, fault, monkeypatch, tmp_path):
    (tmp_path / "config").write_text("[default]\nmax_attempts = 2\n")
    setting = (
        ("AWS_CONFIG_FILE", tmp_path / "config") if place == "profile" else ("AWS_MAX_ATTEMPTS", 2)
    )
    monkeypatch.setenv(setting[0], str(setting[1]))
    monkeypatch.setattr("botocore.endpoint.time.sleep", lambda _: None)
    s3.fault = lambda _: fault
    with pytest.raises(RunError, match="cannot read"):
        _storage.read(s3.put("file", b"data"))
    assert len(s3.requests) == 2


def test_the_users_retry_mode_is_kept(s3, monkeypatch, tmp_path):
    (tmp_path / "config").write_text("[default]\nretry_mode = adaptive\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    assert _storage.store_of(s3.url).boto.meta.config.retries == {"mode": "adaptive"}


def test_an_upload_that_was_removed_is_not_taken_for_finished(s3):
    path = s3.put("file", b"older")
    s3.fault = lambda request: s3.uploads.clear() if request.method == "POST" else None
    with pytest.raises(RunError, match="NoSuchUpload"):
        staged(path, "unused", [DATA]).commit()


@pytest.mark.parametrize("piece", [70_001, len(DATA)])
def test_all_parts_but_the_last_have_one_size(s3, piece):
    pieces = (DATA[start : start + piece] for start in range(0, len(DATA), piece))
    staged(f"{s3.url}/file", "unused", pieces).commit()
    parts = [one for one in s3.requests if "partNumber" in one.query]
    sizes = [int(one.headers["x-amz-decoded-content-length"]) for one in parts]
    assert (sizes, s3.objects["file"].data) == ([PART, PART, 12345], DATA)


def test_late_parts_grow_so_that_their_number_caps_no_shard(s3, monkeypatch):
    """To scale: 12 parts for S3's 10,000."""
    monkeypatch.setattr(clients, "PART", 1000)
    monkeypatch.setattr(clients, "_EQUAL_PARTS", 3)
    monkeypatch.setattr(clients, "_PARTS_PER_DOUBLING", 1)
    s3.most_parts = 12
    staged(
        f"{s3.url}/file", "unused", (DATA[n : n + 1000] for n in range(0, len(DATA), 1000))
    ).commit()
    assert s3.objects["file"].data == DATA


def test_a_damaged_body_is_noticed_without_the_library(service):
    path = service.put("file", DATA[:1000])
    _storage.read(path), _storage.read(path)
    service.fault = lambda request: None if request.is_from_library else "body damaged"
    service.requests.clear()
    assert _storage.read_later(File(path, 1000))() == _storage.read(path) == DATA[:1000]
    assert {request.is_from_library for request in service.requests} == {True, False}


@pytest.mark.parametrize("headers", [[GZIP], [GZIP, NO_TRANSFORM]], ids=["transcoded", "as stored"])
def test_an_object_stored_with_gzip_encoding_is_read_unzipped(gs, headers):
    text = b"0123456789" * 1000
    _storage.read(gs.put("plain", b"With this, the token is there for our own GET."))
    file = _storage.stat(gs.put("labels.json", gzip.compress(text), headers))
    assert _storage.read(file.path) == _storage.read_later(file)() == text
    for start, length in (0, 5), (3, 4), (5003, 10), (9995, 100), (20_000, 1):
        assert _storage.read(file.path, start, length) == text[start : start + length]
    assert b"".join(_storage.read_pieces(file, 4096)) == text
    gs.put("labels.json", gzip.compress(b"changed"), headers)
    assert _storage.read(file.path, 1, 3) == b"han"


@pytest.mark.parametrize("is_fast", [True, False])
def test_the_switch_leaves_everything_to_the_library(service, is_fast, monkeypatch):
    monkeypatch.setenv("BEAM_PREP_FAST_BUCKETS", str(int(is_fast)))
    service.page_size = 3
    paths = {service.put(f"in/{number:02d} +%41é&", b"data") for number in range(30)}
    files = _storage.walk(f"{service.url}/in")
    assert sorted(file.path for file in files) == sorted(paths)
    assert {_storage.read_later(file)() for file in files} == {b"data"}
    assert any(not one.is_from_library for one in service.requests) == is_fast
    assert (
        any({"start-after", "startOffset"} & set(one.query) for one in service.requests) == is_fast
    )


def test_a_token_that_is_withdrawn_is_renewed(gs):
    path = gs.put("file", b"data")
    _storage.read(path)
    gs.token, gs.fault = "another-token", lambda _: "hung up" if len(gs.requests) == 2 else None
    gs.requests.clear()
    assert _storage.read(path) == b"data"
    assert [one.path for one in gs.requests].count("/token") >= 1


@pytest.mark.parametrize("has_beam_options", [False, True])
def test_a_public_bucket_needs_no_keys(service, has_beam_options, monkeypatch):
    for name in service.environment:
        if any(word in name for word in ("KEY", "TOKEN", "CREDENTIALS")):
            monkeypatch.delenv(name)
    if has_beam_options:
        pipeline_options([])
    path = service.put("in/file", b"data")
    with pytest.raises(RunError, match=r"and no (AWS|Google) credentials were found; (set|run)"):
        _storage.read(path)
    service.is_public = True
    assert [_storage.read(file.path) for file in _storage.walk(f"{service.url}/in")] == [b"data"]
    assert not any(one.headers["authorization"] for one in service.requests)


def test_a_requester_pays_only_after_saying_so(service, monkeypatch):
    service.requester_pays = True
    name, value = {
        "s3://data": ("BEAM_PREP_S3_REQUESTER_PAYS", "1"),
        "gs://data": ("BEAM_PREP_GCS_BILLING_PROJECT", PROJECT),
    }[service.url]
    with pytest.raises(RunError, match=f"set {name}"):
        _storage.walk(f"{service.url}/in")
    pipeline_options([f"--experiments={name}={value}"])  # As a cluster's worker gets it.
    use_every_operation(service)


@pytest.mark.parametrize("name", ["BEAM_PREP_FAST_BUCKETS", "BEAM_PREP_RETRY_SECONDS"])
def test_a_mistyped_setting_is_named(s3, name, monkeypatch):
    monkeypatch.setenv(name, "off")
    with pytest.raises(UsageError, match=f"{name} must be .*, got 'off'"):
        _storage.walk(f"{s3.url}/in")
