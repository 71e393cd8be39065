"""Fingerprints and their groups. The truth is how each image was made."""

import numpy as np
import pytest
from PIL import Image

from beam_prep._duplicates import links, neighbours, similarity
from beam_prep._duplicates.fingerprints import fingerprint
from beam_prep._duplicates.groups import COPIES, Kind, group, links_between
from beam_prep._duplicates.links import find_links
from beam_prep._duplicates.names import NAME, name_of, roboflow_original
from tests.support import copies
from tests.support.datasets import picture


def members(fingerprints, kinds=COPIES, keys=None):
    names = keys and np.array(list(map(name_of, keys)), NAME)
    return [one.tolist() for one in group(find_links(fingerprints, names), kinds).members()]


def fingerprints_of(pictures):
    return np.concatenate([fingerprint(np.asarray(one), n) for n, one in enumerate(pictures)])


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
    shares = dict(zip(copies.CHANGES, np.hstack(found).mean(axis=1), strict=True))
    assert all(share >= (0.85 if "crop" in one.__name__ else 0.95) for one, share in shares.items())


@pytest.mark.parametrize("make", copies.LOOKALIKES[:3])
def test_pictures_that_only_look_alike_are_not_grouped(make):
    rng = np.random.default_rng(0)
    assert copies.plant_and_find([make(rng) for _ in range(200)], (), rng)[1] == 0


@pytest.mark.parametrize("change", [copies.turned, copies.cropped, copies.turned_and_cropped])
def test_quarter_turns_and_small_crops_are_copies(change):
    pictures = [Image.fromarray(picture(150, 200, seed)) for seed in range(30)]
    found, false_groups = copies.plant_and_find(pictures, [change], np.random.default_rng(0))
    assert (found.all(), false_groups) == (True, 0)


def test_the_frames_of_a_pan_are_no_copies_but_one_sequence():
    frames = fingerprints_of(copies.video(0, 8) + copies.video(1, 8))
    clips = [list(range(8)), list(range(8, 16))]
    assert members(frames) == []
    for keys in (
        [f"clip{n // 8}_{n % 8}.jpg" for n in range(16)],
        [f"IMG_{30 * n:04d}.png" for n in range(16)],
        [f"{('train', 'val')[n % 2]}/{n // 8}/{n % 8}" for n in range(16)],
        [f"class{n % 3}/run_mp4-{n}_jpg.rf.{n * 7919 % 64:032x}.jpg" for n in range(16)],
    ):
        assert members(frames, [Kind.MOVING], keys) == clips
    assert members(frames, list(Kind), [f"{'ab' * n}.jpg" for n in range(16)]) == []


@pytest.mark.parametrize("make", copies.LOOKALIKES[:3])
@pytest.mark.parametrize("in_stem", [6, 300])
def test_numbered_pictures_of_one_kind_are_no_video(make, in_stem):
    rng = np.random.default_rng(0)
    found = fingerprints_of(make(rng) for _ in range(300))
    keys = [f"batch{n // in_stem}_{n:04d}.jpg" for n in range(300)]
    assert members(found, [Kind.MOVING], keys) == []
    assert sum(map(len, members(found, [Kind.STILL], keys))) <= 12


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
    found = fingerprints_of(picture(40, 40, n) for n in range(4))
    assert (members(found, COPIES, names), members(found, list(Kind), names)) == ([], [[0, 1]])
    assert roboflow_original(f"x/a.b_png.rf.{7:032x}") == "a.b_png"
    assert roboflow_original("antenna.rf.photo.jpg") == ""


def test_the_tree_finds_every_planted_copy_in_any_order(monkeypatch):
    monkeypatch.setattr(neighbours, "_LEAF", 256)
    monkeypatch.setattr(links, "_PICTURES_IN_CELL", 1000)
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
