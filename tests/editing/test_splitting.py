"""--resplit: sizes near the shares, classes in every split, and related images on one side."""

import re
from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beam_prep import DataError, Job, UsageError
from beam_prep._dataset.splitting import Holdings, deal
from tests.support.editing import outputs, references_by_split
from tests.support.scenes import Scene, some_scenes, write_coco, write_masks

CLASSES = ["cat", "dog", "bird"]
SHARES = st.sampled_from([(80, 10, 10), (70, 20, 10), (80, 20), (50, 50), (98, 1, 1), (10, 90)])
SEEDS = st.integers(0, 1000)


def dealt(classes_by_group, shares, seed, sizes=None):
    sizes = np.array(sizes or [1] * len(classes_by_group), np.int32)
    rows = [(g, c, sizes[g]) for g, own in enumerate(classes_by_group) for c in sorted(own)]
    holdings = Holdings(*np.array(rows, np.int32).reshape(-1, 3).T)
    tickets = np.sort(np.random.default_rng(seed).random(len(sizes)))
    return deal(sizes, holdings, shares, tickets, np.full(len(sizes), -1))


def splits_with(label, classes_by_group, splits):
    return {split for own, split in zip(classes_by_group, splits, strict=True) if label in own}


@given(st.lists(st.sets(st.integers(0, 9), max_size=4), min_size=3, max_size=60), SHARES, SEEDS)
def test_single_pictures_fill_each_split_to_within_one(classes, shares, seed):
    counts = np.bincount(dealt(classes, shares, seed), minlength=len(shares))
    exact = np.array(shares) * len(classes) / 100
    assert counts.min() >= 1
    # The largest also gives up what the others need so as not to be empty.
    assert (abs(counts - exact) < 1 + (exact < 1).sum()).all()


@given(st.lists(st.integers(1, 30), min_size=3, max_size=40), SHARES, SEEDS)
def test_groups_leave_no_split_empty_or_off_by_more_than_the_largest_group(sizes, shares, seed):
    splits = dealt([{n % 2} for n in range(len(sizes))], shares, seed, sizes)
    counts = np.bincount(splits, sizes, len(shares))
    assert counts.min() >= 1
    assert (abs(counts - np.array(shares) * sum(sizes) / 100) <= 2 * max(sizes)).all()


@pytest.mark.parametrize("seed", range(5))
def test_groups_are_swapped_until_the_sizes_are_even(seed):
    # Dealt largest first, these come to 7 and 5. Only a swap gives 3 + 3 beside 2 + 2 + 2.
    sizes = [3, 3, 2, 2, 2]
    splits = dealt([set()] * len(sizes), (50, 50), seed, sizes)
    assert np.bincount(splits, sizes).tolist() == [6, 6]


@settings(max_examples=30)
@given(SEEDS)
def test_rare_classes_of_a_detection_set_reach_every_split(seed):
    rng = np.random.default_rng(seed)
    classes = [set(rng.choice(3, 2).tolist()) for _ in range(60)]
    for rare in range(3, 8):
        for picture in rng.choice(60, 3, replace=False):
            classes[picture].add(rare)
    splits = dealt(classes, (80, 10, 10), seed)
    assert np.bincount(splits).tolist() == [48, 6, 6]
    assert all(splits_with(label, classes, splits) == {0, 1, 2} for label in range(8))


def test_common_classes_follow_the_shares_and_a_lone_picture_trains():
    labels = np.repeat([0, 1, 2, 3], [700, 250, 50, 1])
    splits = dealt([{label} for label in labels], (10, 80, 10), 0)
    counts = [np.bincount(splits[labels == label], minlength=3).tolist() for label in range(4)]
    assert counts == [[70, 560, 70], [25, 200, 25], [5, 40, 5], [0, 1, 0]]


def test_many_rare_classes_do_not_crowd_out_a_common_one():
    labels = np.repeat(np.arange(13), [64, *[3] * 12])
    splits = dealt([{label} for label in labels], (80, 10, 10), 0)
    assert np.bincount(splits).tolist() == [80, 10, 10]
    assert set(splits[labels == 0]) == {0, 1, 2}


def sides(input, recipe="detect-val", **options):
    splits = references_by_split(Job(recipe, input=input, **options))
    return {reference.key: split for split, own in splits.items() for reference in own}


@pytest.fixture(scope="module")
def related(tmp_path_factory):
    """Scenes whose names start with the same word belong together."""
    names = [f"video{n // 4}_{n}.png" for n in range(16)]
    names += [f"flow{n // 2}_jpg.rf.{n:032x}.png" for n in range(8)]
    names += [f"scene{n // 2}.png_y00000_x{n:05d}.png" for n in range(8)]
    names += [f"twin{n}.png" for n in range(6)]
    scenes = [s._replace(name=n) for s, n in zip(some_scenes(38, CLASSES), names, strict=True)]
    root = write_coco(tmp_path_factory.mktemp("related"), scenes, CLASSES)
    copies = [
        scene._replace(name=f"twin{n}_copy.{('png', 'jpg')[n % 2]}")
        for n, scene in enumerate(scenes[-6:])
    ]
    return write_coco(root, copies, CLASSES, "val")


@pytest.mark.parametrize("seed", range(4))
def test_no_group_spans_two_splits(related, seed):
    options = {"resplit": "train=50,val=25,test=25", "group_by": r"^(video\d+)_"}
    options["split_seed"] = seed
    found, splits = sides(related, **options), defaultdict(set)
    for key, split in found.items():
        splits[re.search(r"/([a-z]+\d+)", key)[1]].add(split)
    assert (len(splits), {len(own) for own in splits.values()}) == (18, {1})
    counts = Counter(found.values())
    assert [counts[name] for name in ("train", "val", "test")] == pytest.approx([22, 11, 11], abs=1)


def test_the_split_follows_its_own_seed_and_not_the_recipe(tmp_path):
    scenes = [*some_scenes(14, CLASSES), *(Scene(f"e{n}.png", [], 50 + n) for n in range(6))]
    root, shares = write_coco(tmp_path, scenes, CLASSES), {"train": 0.8, "val": 0.2}
    first = sides(root, resplit=shares)
    assert Counter(first.values()) == {"train": 16, "val": 4}
    assert sides(root, "rcnn-train", resplit=shares) == first
    assert sides(root, resplit=shares, seed=1) == first
    assert sides(root, resplit=shares, split_seed=1) != first


def test_a_pictures_tiles_stay_together(related):
    splits = defaultdict(set)
    for key, split in sides(related, resplit="train=50,val=50", tile=40).items():
        splits[key.rpartition("_y")[0]].add(split)
    assert (len(splits), {len(own) for own in splits.values()}) == (44, {1})


def test_a_pattern_that_cannot_work_is_refused(related):
    with pytest.raises(UsageError, match="matches no key"):
        sides(related, resplit="train=50,val=50", group_by=r"(patient\d)")
    with pytest.raises(DataError, match="44 samples make only 1,"):
        sides(related, resplit="train=50,val=50", group_by=r"(\.)")


def test_a_class_that_only_masks_show_reaches_every_split(tmp_path):
    classes = ["background", "cat", "dog"]
    root = write_masks(tmp_path, some_scenes(21, ["dog", *["cat"] * 6]), classes)
    for split in outputs("segment-val", root, resplit="train=80,val=10,test=10").values():
        assert sum((sample.mask == 2).any() for sample in split.samples.values()) == 1
        assert split.plan.census.classes[2] == 1
