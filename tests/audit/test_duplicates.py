"""Fingerprints and their groups. The truth is how each picture was made."""

import numpy as np
import pytest
from PIL import Image

from beam_prep._duplicates import links, neighbours, similarity
from beam_prep._duplicates.fingerprints import fingerprint, roboflow_original
from beam_prep._duplicates.groups import COPIES, RELATIVES, Kind, group, links_between
from beam_prep._duplicates.links import find_links
from tests.support import copies
from tests.support.datasets import picture


def members(fingerprints, kinds=COPIES):
    return [one.tolist() for one in group(find_links(fingerprints), kinds).members()]


def noise_fingerprints(count, rng):
    found = np.repeat(fingerprint(picture(480, 640), 0), count)
    found["number"], found["digest"] = np.arange(count), np.arange(count)
    found["grey"], found["colour"] = rng.integers(60, 200, found["grey"].shape), 128
    return found


def test_copies_of_real_pictures_are_found_and_nothing_else(data):
    sets, rng, found = copies.real_sets(data), np.random.default_rng(0), []
    for name in ("COCO photos", "Blood smears", "Word crops"):
        assert copies.plant_and_find(sets[name], (), rng)[1] == 0
        shares, false_groups = copies.plant_and_find(sets[name][:20], copies.CHANGES, rng)
        assert false_groups == 0
        found.append(shares)
    assert np.hstack(found).mean(axis=1).min() >= 0.95


@pytest.mark.parametrize("make", copies.LOOKALIKES[:3])
def test_pictures_that_only_look_alike_are_not_grouped(make):
    rng = np.random.default_rng(0)
    assert copies.plant_and_find([make(rng) for _ in range(200)], (), rng)[1] == 0


def test_one_changed_pixel_is_near_and_another_colour_is_no_copy():
    photo = picture(90, 120)
    touched, grey = photo.copy(), Image.fromarray(photo).convert("L").convert("RGB")
    touched[5, 5, 0] ^= 1
    pictures = photo, photo.copy(order="F"), touched, np.asarray(grey)
    found = find_links(np.concatenate([fingerprint(one, n) for n, one in enumerate(pictures)]))
    assert found.tolist() == [(0, 1, Kind.EQUAL), (0, 2, Kind.NEAR)]


def test_roboflow_copies_are_relatives_but_not_copies():
    names = [f"{folder}/a_jpg.rf.{n:032x}.jpg" for n, folder in enumerate(["train", "valid"])]
    names += [f"train/b_jpg.rf.{0:032x}.jpg", "train/a_jpg.jpg"]
    found = np.concatenate([fingerprint(picture(40, 40, n), n, one) for n, one in enumerate(names)])
    assert (members(found), members(found, RELATIVES)) == ([], [[0, 1]])
    assert roboflow_original(f"x/a.b_png.rf.{7:032x}") == "a.b_png"
    assert roboflow_original("antenna.rf.photo.jpg") == ""


def test_the_tree_finds_every_planted_copy_in_any_order(monkeypatch):
    monkeypatch.setattr(neighbours, "_LEAF", 256)
    monkeypatch.setattr(links, "_CUTS", links._CUTS[:2])  # Few cells, so that each needs a tree.
    rng = np.random.default_rng(0)
    found = noise_fingerprints(4000, rng)
    found["grey"][3500:] = found["grey"][:500, :, ::-1] * 1.1 + rng.normal(0, 0.7, (500, 16, 16))
    assert members(found) == [[number, 3500 + number] for number in range(500)]
    np.testing.assert_array_equal(find_links(rng.permutation(found)), find_links(found))


@pytest.mark.parametrize(("count", "noise"), [(100_000, 0), (4000, 0.5)])
def test_a_crowd_of_one_picture_is_one_group_without_comparing_all_pairs(count, noise, monkeypatch):
    rng, compared = np.random.default_rng(0), []

    def counting(fingerprints, vectors, pairs):
        compared.append(len(pairs))
        return similarity.are_copies(fingerprints, vectors, pairs)

    monkeypatch.setattr(links, "are_copies", counting)
    crowd = np.repeat(noise_fingerprints(1, rng), count)
    crowd["number"] = np.arange(count)
    if noise:
        crowd["digest"] = np.arange(count)
        crowd["grey"] = crowd["grey"] + rng.normal(0, noise, crowd["grey"].shape)
    assert members(crowd) == [list(range(count))]
    assert sum(compared) <= (8 * count if noise else 0)


@pytest.mark.parametrize("seed", range(10))
def test_groups_are_the_connected_components(seed):
    pairs = np.random.default_rng(seed).integers(-20, 60, (50, 2))
    expected = []
    for pair in map(set, pairs.tolist()):
        touching = [one for one in expected if one & pair]
        expected = [one for one in expected if one not in touching] + [pair.union(*touching)]
    groups = group(links_between(*pairs.T, Kind.NEAR), COPIES)
    assert [one.tolist() for one in groups.members()] == sorted(
        sorted(one) for one in expected if len(one) > 1
    )
    assert groups.first_of([1000]).tolist() == [1000]
