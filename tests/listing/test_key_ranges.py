"""Listing by ranges, against a sorted list that answers as a bucket does."""

import random
from bisect import bisect_left, bisect_right

import pytest

from beam_prep._model.reference import File
from beam_prep._storage.cloud import key_ranges
from beam_prep._storage.cloud.key_ranges import KeyRange, Page, divide, list_ranges
from beam_prep._storage.folder_files import join_runs, runs_of


class Keys:
    """A token is a place in the list."""

    def __init__(self, keys, page, find=bisect_right, is_trusted=True):
        self.keys, self.page, self.find = sorted(set(keys)), page, find
        self.is_trusted, self.asked = is_trusted, []

    def __call__(self, key_range):
        self.asked.append(key_range)
        start = max(self.find(self.keys, key_range.start), bisect_left(self.keys, key_range.prefix))
        start = int(key_range.token or start)
        found = [k for k in self.keys[start:][: self.page + 1] if k.startswith(key_range.prefix)]
        token = str(start + self.page) if len(found) > self.page else None
        keys = found[: self.page]
        return Page(keys, list(map(len, keys)), [7] * len(keys), token, self.is_trusted)


def listed(pages):
    return sorted(key for page in pages for key in page.keys)


def awkward_keys(draw):
    letters = draw.sample(["a", "b", "/", "/", "-", ".", "0", " ", "é", "猫", "\U0010ffff"], 4)
    names = (
        "".join(draw.choices(letters, k=draw.randint(1, 7))) for _ in range(draw.randint(0, 200))
    )
    return [f"in/{name}" for name in names]


@pytest.mark.parametrize("find", [bisect_right, bisect_left], ids=["S3", "GCS"])
def test_every_key_is_listed_once(find):
    for seed in range(40):
        draw = random.Random(seed)
        keys = sorted(set(awkward_keys(draw)))
        server = Keys([*keys, "in", "in0", "im/a"], draw.choice([1, 2, 5, 20]), find)
        assert listed(list_ranges(server, [KeyRange("in/")])) == keys, seed
        found = list(divide(server, "in/", draw.choice([1, 3, 10])))
        pages, rest = ([one for one in found if type(one) is kind] for kind in (Page, KeyRange))
        shares = [list_ranges(server, rest[worker::2]) for worker in range(2)]
        assert listed([*pages, *shares[0], *shares[1]]) == keys, seed


NAMES = {
    "numbered": lambda n, draw: f"in/COCO_train2014_{n:012d}.jpg",
    "unpadded": lambda n, draw: f"in/{n}.jpg",
    "hashed": lambda n, draw: f"in/{draw.getrandbits(128):032x}.jpg",
    "classes": lambda n, draw: f"in/train/n0{n // 13 * 7919 % 10**7:07d}/picture_{n}.JPEG",
}


@pytest.mark.parametrize("name", NAMES.values(), ids=NAMES)
def test_a_thousand_pages_take_few_round_trips(name):
    draw = random.Random(0)
    server = Keys((name(number, draw) for number in range(10_000)), page=10)
    ranges, round_trips = [KeyRange("in/")], 0
    while ranges:
        round_trips += 1
        pages = [(one, server(one)) for one in ranges]
        ranges = [rest for pair in pages for rest in key_ranges._rest(*pair, may_cut=True)]
    assert round_trips < 60
    assert len(server.asked) < 2500


def test_a_server_that_ignores_the_start_is_followed_by_token_or_else_refused():
    server = Keys(
        (f"in/{number:03d}" for number in range(100)), 10, find=lambda *_: 0, is_trusted=False
    )
    assert listed(list_ranges(server, [KeyRange("in/")])) == server.keys
    server.is_trusted = True
    with pytest.raises(OSError, match="cannot list from a given key; set BEAM_PREP_FAST_BUCKETS=0"):
        list(list_ranges(server, [KeyRange("in/")]))


def test_folders_hold_the_same_files_in_whatever_order_the_pages_come():
    keys = ["in/", "in/b", "in/b/", "in/b//z", "in/b/y", "in/c", "in/a", "in/a/deep/x"]
    pages = [
        Page(some, list(map(len, some)), [7] * len(some), None, False)
        for some in (keys[5:], keys[:5])
    ]
    folders = join_runs(run for page in pages for run in runs_of("s3://data/in", page))

    def file(key):
        return File(f"s3://data/{key}", len(key), 7)

    assert {folder: dict(files) for folder, files in folders.items()} == {
        "s3://data/in": {name: file(f"in/{name}") for name in "abc"},
        "s3://data/in/b": {"y": file("in/b/y"), "z": file("in/b//z")},
        "s3://data/in/a/deep": {"x": file("in/a/deep/x")},
    }
    assert "bb" not in folders["s3://data/in"] and folders["s3://data/in"].get("d") is None
