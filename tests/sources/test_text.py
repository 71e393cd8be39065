"""LMDB databases, their pickled index, and label lists."""

import os
import pickle

import numpy as np
import pytest

from beam_prep import DataError, UsageError
from beam_prep._sources.text import text_lmdb
from beam_prep._storage import stat
from beam_prep._storage.archives import databases
from tests.sources.reading import JPEG, lay_out, read
from tests.support.datasets import text_records, write_lmdb

WORDS = ["one", "two", "six"]
ANY_TEXT = {"set": {"alphabet": "".join(map(chr, range(32, 127))) + "é猫", "lowercase": False}}


def database(root, **changes):
    """A change to None takes the record out."""
    records = text_records(WORDS)
    for name, value in changes.items():
        kind, _, number = name.partition("_")
        records[b"num-samples" if kind == "count" else f"{kind}-{int(number):09d}".encode()] = value
    return write_lmdb(root, {key: value for key, value in records.items() if value is not None})


def test_a_tree_of_databases_is_read_in_record_order(tmp_path, monkeypatch):
    monkeypatch.setattr(text_lmdb, "_RECORDS_IN_PART", 2)
    for name in ("training/b", "training/a/deep", "validation"):
        database(tmp_path / name)
    texts = read(tmp_path, "ctc-train").texts
    assert list(texts.items()) == [
        (f"training/{name}/{number:09d}", word)
        for name in ("a/deep", "b")
        for number, word in enumerate(WORDS, 1)
    ]


def test_a_database_is_opened_once_and_never_written_to(tmp_path):
    root = database(tmp_path / "words")
    (root / "lock.mdb").unlink()
    (tmp_path / "link").symlink_to(root)
    before = stat(f"{root}/data.mdb")
    for input in (root, root / "data.mdb", tmp_path / "link"):
        assert list(read(input, "ctc-test").texts.values()) == WORDS
    assert (os.listdir(root), stat(before.path)) == (["data.mdb"], before)
    environment = databases.environment(before)
    assert environment is databases.environment(stat(f"{tmp_path}/link/data.mdb"))
    assert environment.flags()["readonly"] and not environment.flags()["lock"]


@pytest.mark.parametrize(
    ("changes", "fact"),
    [
        ({"count": None}, "has no num-samples"),
        ({"count": b"three"}, "has num-samples = b'three'"),
        ({"count": b"2"}, "has num-samples = 2, but record 3 exists"),
        ({"count": b"9"}, "has num-samples = 9, but record 9 is missing"),
        ({"label_0": b"nil"}, "has num-samples = 3, but record 0 exists"),
    ],
)
def test_a_wrong_count_ends_the_run(tmp_path, changes, fact):
    with pytest.raises(DataError, match=rf"data\.mdb {fact}"):
        read(database(tmp_path, **changes), "ctc-test")


@pytest.mark.parametrize(
    ("changes", "reason", "fact"),
    [
        ({"label_2": None}, "missing_record", " has no record label-000000002"),
        ({"image_2": None}, "missing_record", " has no record image-000000002"),
        ({"label_2": b"caf\xe9"}, "bad_annotation", ": label-000000002 is not UTF-8"),
        ({"image_2": JPEG[:-200]}, "corrupt_image", " record 2 is corrupt"),
    ],
)
def test_a_bad_record_is_named_with_its_database(tmp_path, changes, reason, fact):
    found = read(database(tmp_path, **changes), "ctc-test")
    assert (list(found.texts.values()), found.bad) == (["one", "six"], {"000000002": reason})
    assert f"{tmp_path}/data.mdb{fact}" in found.detail("000000002")


@pytest.mark.parametrize("spoil", [lambda b: b"", lambda b: b"text" * 5000, lambda b: b[:-4096]])
def test_a_file_that_is_no_whole_database_ends_the_run(tmp_path, spoil):
    file = database(tmp_path) / "data.mdb"
    file.write_bytes(spoil(file.read_bytes()))
    with pytest.raises(DataError, match=r"data\.mdb is not a whole LMDB"):
        read(tmp_path, "ctc-test")


def test_labels_that_do_not_suit_the_recipe_are_named_but_not_bad(tmp_path):
    write_lmdb(tmp_path, text_records(["Fine", "x" * 14, "no!", "aaaa"]))
    found = read(tmp_path, "ctc-test", set={"sequence_length": 6, "max_length": 6})
    assert list(found.texts.values()) == ["Fine"]
    reasons = ["label_too_long", "foreign_character", "label_does_not_fit"]
    assert list(found.passed_over.values()) == reasons


@pytest.mark.parametrize("protocol", range(6))
@pytest.mark.parametrize("container", [list, tuple])
def test_an_index_keeps_its_order_and_repeats(tmp_path, protocol, container):
    nowhere = [0, -1, 300, 70_000, 2**31, 2**62]
    index = pickle.dumps(container([3, 1, 3, *nowhere]), protocol)
    found = read(lay_out(database(tmp_path), {"i": index}), "ctc-train", index=tmp_path / "i")
    assert list(found.texts.values()) == ["six", "one", "six"]
    assert found.bad == {f"{n:09d}#{i}": "missing_record" for i, n in enumerate(nowhere, 3)}


@pytest.mark.parametrize(
    "entries", [[1.0], ["1"], [True], [[1]], {1: 1}, 1, np.arange(1, 3), [2**63]]
)
def test_an_index_holds_only_integers(tmp_path, entries):
    lay_out(database(tmp_path), {"i": pickle.dumps(entries)})
    with pytest.raises(DataError, match="i is not a pickled list of plain integers"):
        read(tmp_path, "ctc-train", index=tmp_path / "i")


def test_an_index_is_for_one_database(tmp_path):
    database(tmp_path / "a"), database(tmp_path / "b")
    with pytest.raises(UsageError, match="has several"):
        read(tmp_path, "ctc-train", index=tmp_path / "i")


@pytest.mark.parametrize(
    ("line", "name", "text"),
    [
        ("a.jpg\tNew  York", "a.jpg", "New  York"),
        ("a.jpg   New York", "a.jpg", "New York"),
        ("my word.jpg é猫", "my word.jpg", "é猫"),
        ("a.jpg see b.png", "a.jpg", "see b.png"),
        ("a.jpg (2).jpg\tword", "a.jpg (2).jpg", "word"),
        ("crop\tb.png", "crop", "b.png"),
        ('a.jpg\t"#1"', "a.jpg", '"#1"'),
        ('a.jpg, "5\\" disk"', "a.jpg", '5" disk'),
    ],
)
def test_a_label_list_parts_the_path_from_the_text(tmp_path, line, name, text):
    lay_out(tmp_path, {"gt.txt": line, name: JPEG})
    assert read(tmp_path / "gt.txt", "ctc-test", **ANY_TEXT).texts == {name: text}


def test_a_line_without_text_or_picture_is_named(tmp_path):
    files = {"gt.txt": "b.jpg x\na.jpg\t\nc.jpg x", "a.jpg": JPEG, "b.jpg": JPEG}
    found = read(lay_out(tmp_path, files), "ctc-test")
    assert (found.texts, found.passed_over) == ({"b.jpg": "x"}, {"a.jpg": "no_text"})
    assert found.bad == {"c.jpg": "missing_file"}
