"""A folder of packs is one dataset, and merged classes keep their ids."""

import shutil

import pytest

import beam_prep
from beam_prep import DataError
from tests.support.editing import output, outputs
from tests.support.running import write
from tests.support.scenes import painted, some_scenes, write_coco


def pack_day(folder, name, classes, seed, **options):
    root = write_coco(folder.parent / f"raw {name}", some_scenes(4, classes, seed), classes)
    write("pack", root, folder / name, **options)


@pytest.mark.parametrize("format", ["webdataset", "coco"])
def test_a_later_pack_changes_no_earlier_key_or_class(format, tmp_path):
    days, keys = tmp_path / "days", set()
    for number, name, classes, expected in [
        (0, "day2", ["dog", "fox"], {"dog": 10, "fox": 11}),
        (1, "day9", ["cat", "dog", "fox"], {"dog": 10, "fox": 11, "cat": 12}),
        (2, "day10", ["bird"], {"dog": 10, "fox": 11, "cat": 12, "bird": 13}),
    ]:
        pack_day(days, name, classes, 10 * number, format=format)
        merged = output("pack", days)
        assert list(zip(merged.classes, merged.plan.dataset.class_ids, strict=True)) == [
            *expected.items()
        ]
        assert len(merged.samples.keys() - keys) == 4 == len(merged.samples) - len(keys)
        keys = set(merged.samples)
    assert all(painted(one.image, merged.names_in(one)[0]).any() for one in merged.samples.values())
    loader = beam_prep.load("detect-train", input=days, batch_size=4, workers=0)
    assert {key for batch in loader for key in batch["key"]} == keys


def test_packs_with_splits_give_each_split_and_a_pack_without_only_trains(tmp_path):
    days = tmp_path / "days"
    pack_day(days, "a", ["cat"], 0, resplit="train=75,val=25")
    pack_day(days, "b", ["cat"], 10, resplit="train=50,val=50")
    pack_day(days, "c", ["cat"], 20)
    copy = shutil.copytree(days, tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    for input in (days, copy):
        assert len(output("detect-val", input).samples) == 3
        assert len(output("detect-train", input, remainder="keep").samples) == 9
        splits = outputs("pack", input, all_splits=True)
        assert {name: len(one.samples) for name, one in splits.items()} == {"train": 9, "val": 3}


def test_an_unfinished_pack_is_not_passed_over_and_the_jobs_own_output_is(tmp_path):
    days = tmp_path / "days"
    pack_day(days, "a", ["cat"], 0)
    pack_day(days, "b", ["cat"], 10)
    for _ in range(2):
        assert write("pack", days, days / "all")["counts"]["written"] == 8
    (days / "b/manifest.json").unlink()
    with pytest.raises(DataError, match="unfinished"):
        output("pack", days)


def test_a_dataset_with_a_pack_in_it_is_still_that_dataset(tmp_path):
    root = write_coco(tmp_path, some_scenes(4, ["cat"]), ["cat"])
    write("pack", root, root / "packed", limit=1)
    assert len(output("pack", root).samples) == 4


@pytest.mark.parametrize(
    ("lists", "expected"),
    [
        ((["cat", "fox"], ["bird", "cat", "dog", "fox"]), ("bird", "cat", "dog", "fox")),
        ((["dog", "cat"], ["cat", "dog"]), ("dog", "cat")),
    ],
)
def test_lists_that_agree_give_the_same_ids_in_any_order(lists, expected, tmp_path):
    inputs = [
        write_coco(tmp_path / name, some_scenes(2, own, 10 * len(name)), own)
        for name, own in zip(("a", "bb"), lists, strict=True)
    ]
    assert output("pack", inputs).classes == output("pack", inputs[::-1]).classes == expected
