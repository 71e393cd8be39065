"""Zips and other people's shards in a bucket, read by ranges."""

import pytest

from tests.cluster.test_buckets import use
from tests.imports.containers import zipped
from tests.support import datasets
from tests.support.running import digests, write


@pytest.mark.parametrize("scheme", ["s3", "gs"])
def test_containers_give_the_bytes_that_they_give_on_a_disk(scheme, request, tmp_path, monkeypatch):
    bucket = use(request.getfixturevalue(scheme), monkeypatch)
    datasets.coco(coco := tmp_path / "coco")
    files = {str(p.relative_to(coco)): p.read_bytes() for p in coco.rglob("*") if p.is_file()}
    inputs = [zipped(tmp_path / "export.zip", files)]
    for recipe, options, pattern in (
        ("pack", {"format": "webdataset"}, "*.tar"),
        ("pack", {"format": "parquet"}, "*.parquet"),
        ("tf-detection", {"compression": "gzip"}, "*.gz"),
    ):
        write(recipe, coco, tmp_path / pattern[2:], shards=1, **options)
        [shard] = (tmp_path / pattern[2:]).rglob(pattern)
        inputs.append(shard.rename(tmp_path / shard.name))
    for number, path in enumerate(inputs):
        bucket.put(f"containers/{path.name}", path.read_bytes())
        remote = f"{bucket.url}/containers/{path.name}"
        write("tf-detection", path, tmp_path / f"near{number}", shuffle=True)
        write("tf-detection", remote, tmp_path / f"far{number}", shuffle=True)
        assert digests(tmp_path / f"far{number}") == digests(tmp_path / f"near{number}")
