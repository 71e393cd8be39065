"""One worker holds every name of a folder, so each must cost little."""

import tracemalloc
from array import array

import pytest

from beam_prep._job.job import Job, queries_of
from beam_prep._model.reference import File
from beam_prep._sources.listing import open_listing
from beam_prep._storage.folder_files import Run, join_runs
from beam_prep._storage.tree import Tree

FOLDER = "s3://data/in"


def walked(names):
    ones = array("q", [1] * len(names))
    return {FOLDER: join_runs([Run(FOLDER, names, ones, ones)])}


def test_a_million_names_would_leave_a_worker_under_500_mb(monkeypatch):
    monkeypatch.setattr("beam_prep._storage.tree.stat", File)
    job, count = Job("ssd-test", input=FOLDER), 19_000  # Just before Python's sets next grow.

    def listed(count):
        _, parts = open_listing(
            queries_of(job)[0], walked([f"IMG_{number:08d}.JPG" for number in range(count)])
        )
        return sum(len(part.items) for _, part in parts)

    listed(100)  # For its imports.
    tracemalloc.start()
    try:
        assert listed(count) == count
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak / count < 300


@pytest.mark.parametrize(
    ("asked", "found"),
    [("A.JPG", "a.jpg"), ("E\u0301.jpg", "\xe9.jpg"), ("B.jpg", "B.jpg"), ("b.JPG", None)],
)
def test_another_spelling_finds_a_file_only_if_it_means_one(asked, found):
    tree = Tree(walked=walked(["B.jpg", "a.jpg", "b.jpg", "\xe9.jpg"]))
    assert tree.spelt(f"{FOLDER}/{asked}") == (found and f"{FOLDER}/{found}")
