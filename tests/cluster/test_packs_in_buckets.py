"""Packs that are written to a bucket, and read from it."""

import pytest

import beam_prep
from tests.cluster.test_buckets import use
from tests.support.comparing import assert_equal
from tests.support.running import cli, digests, prepare, write


@pytest.mark.parametrize(
    ("scheme", "format"), [("s3", "webdataset"), ("s3", "yolo"), ("gs", "coco")]
)
def test_a_pack_in_a_bucket_is_the_local_one(scheme, format, made, request, tmp_path, monkeypatch):
    bucket, name = use(request.getfixturevalue(scheme), monkeypatch), f"pack-{format}"
    output = f"{bucket.url}/{name}"
    command = "run", "pack", "--input", made.coco, "--output", output, "--format", format
    cli(*command, "--workers=2")
    write("pack", made.coco, tmp_path, format=format)
    assert bucket.digests(name) == digests(tmp_path)
    assert beam_prep.verify(output) == []
    assert_equal(list(beam_prep.read(output)), list(beam_prep.read(tmp_path)))
    assert_equal(prepare("tf-detection", output)[0], prepare("tf-detection", tmp_path)[0])
