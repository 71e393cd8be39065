"""Buckets that are listed by ranges of keys, on several workers."""

import apache_beam as beam
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

from beam_prep import Job, _storage
from beam_prep._beam import graphs
from beam_prep._job.job import queries_of
from beam_prep._sources import prefetch
from tests.cluster.test_buckets import use
from tests.listing.test_spreading import voc
from tests.support import datasets
from tests.support.running import digests, write


@pytest.mark.parametrize("scheme", ["s3", "gs"])
def test_a_shared_walk_gives_the_local_bytes_and_nothing_is_read_twice(
    scheme, stand_in, tmp_path, monkeypatch
):
    root, service = voc(tmp_path / "in", 60), stand_in(scheme)
    picture = next(datasets.class_folders(tmp_path / "pictures").rglob("*.jpg")).read_bytes()
    for path in root.rglob("*.jpg"):
        path.write_bytes(picture)
    (root / "Annotations/003.xml").unlink()
    write("tf-detection", root, tmp_path / "out", shards=2)
    service.page_size = 2
    job = Job(
        "tf-detection", input=service.upload(root, "in"), output=f"{service.url}/out", shards=2
    )
    monkeypatch.setattr(prefetch, "_RANGES", 4)
    tasks = prefetch.steps_for(queries_of(job))[0].plan(queries_of(job), [])
    assert sum(not isinstance(one, prefetch.Result) for one in tasks) >= 4
    service.requests.clear()
    with beam.Pipeline(FnApiRunner(), PipelineOptions([])) as pipeline:
        graphs.prepare(pipeline, job)
    assert service.digests("out") == digests(tmp_path / "out")
    reads = [one.path for one in service.requests if one.path.endswith("/059.xml")]
    first_pages = [
        one
        for one in service.requests
        if one.query.get("prefix") == "in/" and not {"start-after", "startOffset"} & set(one.query)
    ]
    assert len(reads) == len(first_pages) == 1


@pytest.mark.parametrize("is_vouched_for", [False, True])
def test_an_unknown_server_is_listed_by_ranges_only_on_request(
    stand_in, is_vouched_for, monkeypatch
):
    monkeypatch.setenv("BEAM_PREP_S3_LISTS_IN_ORDER", str(int(is_vouched_for)))
    service = stand_in("s3")
    service.name, service.page_size = "Another", 2
    paths = [service.put(f"in/{number}", b"") for number in range(10)]
    assert sorted(file.path for file in _storage.walk("s3://data/in")) == paths
    assert any("start-after" in one.query for one in service.requests) == is_vouched_for


def test_a_server_that_lists_folder_by_folder_gives_every_key_once(s3, monkeypatch):
    """SeaweedFS puts `a/` before `a-b/`, and by ranges it would lose five of these keys."""
    folders = ["a", "a-b", "a.b", "a b", "a/a", "a/a-b", "ab", "b/c/d", "é"]
    keys = [f"ranges/{folder}/{name}.jpg" for folder in folders for name in ("0", "01", "1", "a")]
    for key in keys:
        s3.put(key, b"x")
    client = _storage.store_of(use(s3, monkeypatch).url)
    for size in (1, 3):

        def small_pages(params, size=size, **_):
            params["MaxKeys"] = size

        client.boto.meta.events.register("before-parameter-build.s3.ListObjectsV2", small_pages)
        listed = [file.path for file in _storage.walk("s3://data/ranges")]
        assert sorted(listed) == sorted(f"s3://data/{key}" for key in keys), size
