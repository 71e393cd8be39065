"""Packs that are written to a bucket, and read from it."""

import pytest

import beam_prep
from tests.cluster.test_buckets import use
from tests.support.comparing import assert_equal
from tests.support.running import cli, digests, prepare, write


@pytest.mark.parametrize(
    ("scheme", "format"),
    [("s3", "webdataset"), ("s3", "yolo"), ("gs", "coco"), ("gs", "folders"), ("s3", "lmdb")],
)
def test_a_pack_in_a_bucket_is_the_local_one(scheme, format, made, request, tmp_path, monkeypatch):
    bucket, name = use(request.getfixturevalue(scheme), monkeypatch), f"pack-{format}"
    output = f"{bucket.url}/{name}"
    source = made.text_lmdb if format == "lmdb" else made.coco
    command = "run", "pack", "--input", source, "--output", output, "--format", format
    cli(*command, "--workers=2")
    write("pack", source, tmp_path, format=format)
    assert bucket.digests(name) == digests(tmp_path)
    assert beam_prep.verify(output) == []
    assert_equal(list(beam_prep.read(output)), list(beam_prep.read(tmp_path)))
    assert_equal(prepare("pack", output)[0], prepare("pack", tmp_path)[0])
