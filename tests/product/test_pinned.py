"""A change to the seeding, the order or a kernel would alter everyone's training data."""

import json
from pathlib import Path

import pytest

from tests.product import pinned

DIGESTS = json.loads(Path(__file__).with_name("pinned.json").read_bytes())


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    return pinned.write_inputs(tmp_path_factory.mktemp("pinned"))


@pytest.mark.parametrize("case", pinned.CASES)
def test_a_job_gives_its_pinned_shards(case, generated, tmp_path):
    assert pinned.digest_of(case, generated, tmp_path / "out") == DIGESTS[case]


def test_another_seed_would_be_noticed(generated, tmp_path, monkeypatch):
    monkeypatch.setattr(pinned, "SEED", pinned.SEED + 1)
    assert pinned.digest_of("ssd-train", generated, tmp_path / "out") != DIGESTS["ssd-train"]
