"""A dataset's next version: no sample changes sides. The truth is what the shards hold."""

import json
import shutil
from collections import Counter

import apache_beam as beam
import numpy as np
import pytest
from PIL import Image

import beam_prep
from beam_prep import Job, RunError, UsageError
from beam_prep._batching import claiming
from beam_prep._batching.serial import plan_shards
from beam_prep._dataset import stage
from beam_prep._dataset.in_process import InProcess, flattened
from beam_prep._output import ownership
from tests.support import copies, datasets, running
from tests.support.editing import references_by_split
from tests.support.running import cli, digests, findings_of

SHARES = "train=80,val=20"


class Writing(InProcess):
    writes = True


@pytest.fixture(autouse=True)
def leaving_files_as_beam_does(monkeypatch):
    def references(job):
        return flattened(stage.dataset(Writing(job, 0), job))

    monkeypatch.setattr(running, "references_of", references)


def add(root, numbers, classes=("ant", "bee", "cow")):
    for number in numbers:
        name = f"{classes[number % len(classes)]}/{number}.png"
        datasets.save(root / name, datasets.picture(32, 40, number))
    return root


def sides_in(output):
    folders = (path for path in output.iterdir() if (path / "manifest.json").exists())
    return {
        key: folder.name
        for folder in folders
        for batch in beam_prep.read(folder)
        for key in batch["key"]
    }


def pack(input, output, recipe="pack", **options):
    running.write(recipe, input, output, **{"resplit": SHARES, "overwrite": True} | options)
    return sides_in(output)


def sides_for(input, recipe="pack", **options):
    splits = references_by_split(Job(recipe, input=input, **{"resplit": SHARES} | options))
    return {one.key: split for split, own in splits.items() for one in own if not one.skip}


@pytest.fixture
def first(tmp_path):
    """A dataset of 83 images, its output, and their sides.

    The sides are those of a dataset that has since been relabelled, so dealing anew would differ.
    """
    root, output = add(tmp_path / "in", range(83)), tmp_path / "out"
    sides = pack(root, output)
    for key in [key for key, side in sides.items() if side == "val"][:6]:
        (root / "dog").mkdir(exist_ok=True)
        (root / key).rename(root / (new := "dog/" + key.partition("/")[2]))
        sides[new] = sides.pop(key)
    assert not sides.items() <= sides_for(root).items()
    return root, output, sides


def test_the_command_keeps_each_sample_and_says_so(first):
    root, output, before = first
    flags = "run", "pack", "--input", add(root, range(83, 100)), "--output", output, "--workers=1"
    printed = cli(*flags, "--resplit", SHARES, "--overwrite").stdout
    assert "all 83 earlier samples stayed where they were; 17 new" in printed
    after = sides_in(output)
    assert before.items() <= after.items()
    assert Counter(after.values()) == {"train": 80, "val": 20}

    flags = *flags, "--resplit", SHARES, "--split-seed=1", "--overwrite"
    forecast = json.loads(cli(*flags, "--dry-run", "--json").stdout)
    printed = cli(*flags).stdout
    moved = len(after.items() - sides_in(output).items())
    assert f"made afresh: {moved} of 100 earlier samples moved" in printed
    assert forecast["history"]["moved"] == moved > 10


@pytest.mark.parametrize("recipe", ["pack", "classify-val"])
@pytest.mark.parametrize("has_ledger", [True, False])
def test_previous_holds_for_a_new_output_also_without_hidden_files(recipe, has_ledger, tmp_path):
    root, options = add(tmp_path / "in", range(40)), {"set": {"size": 16}}
    before = pack(root, tmp_path / "v1", recipe, split_seed=5, **options)
    if not has_ledger:
        shutil.rmtree(tmp_path / "v1/.beam_prep")
    after = pack(add(root, range(40, 50)), tmp_path / "v2", previous=tmp_path / "v1")
    assert before.items() <= after.items()
    assert sides_for(root, previous=tmp_path / "v1") == after != sides_for(root)


def test_a_rerun_resumes_and_the_same_shares_may_be_spelt_otherwise(first):
    root, output, before = first
    pack(add(root, range(83, 90)), output)
    written = digests(output, hidden=True)
    job = Job("pack", input=root, output=output, resplit=SHARES)
    assert running.write_shards(job)[1] == set()
    pack(root, output, overwrite=False)
    assert digests(output, hidden=True) == written
    assert before.items() <= pack(root, output, resplit={"val": 0.2, "train": 0.8}).items()


def test_a_sample_keeps_its_side_when_renamed_retouched_or_away_for_a_version(first, tmp_path):
    root, output, before = first
    renamed, retouched, away, *_ = (key for key in before if key.startswith("dog"))
    (root / renamed).rename(root / "dog/renamed.png")
    datasets.save(root / retouched, datasets.picture(32, 40, 1000))
    (root / away).rename(tmp_path / "away.png")
    assert away not in pack(root, output)
    (tmp_path / "away.png").rename(root / "ant/back.png")
    after = pack(add(root, range(83, 86)), output)
    assert {after[key] for key in ("dog/renamed.png", retouched, "ant/back.png")} == {"val"}


def test_a_new_copy_joins_its_side_and_new_samples_mend_the_classes(first):
    root, output, before = first
    originals = [key for key in before if key.startswith("dog")][:3]
    for key in originals:
        Image.open(root / key).resize((60, 48)).save(root / f"{key}.jpg", quality=95)
    after = pack(add(root, range(100, 150), ["dog", "eel"]), output)
    assert [after[f"{key}.jpg"] for key in originals] == ["val"] * 3
    in_val = Counter(key.partition("/")[0] for key, side in after.items() if side == "val")
    # Nine dogs are in val already, so of the 25 new ones only those go there that fill it up.
    assert (in_val.total(), in_val["eel"], in_val["dog"]) == (27, 5, 11)


def test_where_new_data_ties_two_sides_evaluation_wins(tmp_path):
    root, output, frames = add(tmp_path / "in", range(18)), tmp_path / "out", copies.video(0, 9)
    for number in (0, 8):
        datasets.save(root / f"ant/clip_{number}.png", frames[number])
    seed = next(
        seed
        for seed in range(50)
        if len({side for key, side in sides_for(root, split_seed=seed).items() if "clip" in key})
        > 1
    )
    before = pack(root, output, split_seed=seed)
    for number in range(1, 8):
        datasets.save(root / f"ant/clip_{number}.png", frames[number])
    after = pack(root, output, split_seed=seed)
    [(moved, side)] = before.items() - after.items()
    assert side == "train"
    assert {side for key, side in after.items() if "clip" in key} == {"val"}
    [finding] = findings_of(output / "val")
    assert (finding["key"], finding["reason"]) == (moved, "split_moved")
    assert "was in train" in finding["detail"]
    assert pack(root, output, split_seed=seed, overwrite=False) == after


@pytest.mark.parametrize("has_ledger", [True, False])
@pytest.mark.parametrize("removals", [0, 3, 99])
def test_a_kill_while_the_old_output_goes_loses_no_side(first, removals, has_ledger, monkeypatch):
    root, output, before = first
    if not has_ledger:
        (output / ".beam_prep/ledger").unlink()
    remove, calls = ownership.remove, iter(range(removals))

    def remove_until_killed(*arguments):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        remove(*arguments)

    job = Job(
        "pack", input=add(root, range(83, 100)), output=output, resplit=SHARES, overwrite=True
    )
    planned, _ = plan_shards(job, running.references_of(job))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ownership, "remove", remove_until_killed)
        claiming.claim_output(job, planned.plans.values())
        assert not list(output.glob("*/manifest.json"))
        raise KeyboardInterrupt
    assert before.items() <= pack(root, output).items()


def test_a_job_that_is_refused_leaves_the_ledger_alone(first):
    root, output, before = first
    with pytest.raises(RunError, match="--overwrite"):
        pack(root, output, split_seed=3, overwrite=False)
    assert pack(root, output) == before


def test_a_previous_that_cannot_hold_is_refused(first, tmp_path):
    root, output, _ = first
    for options, message in [
        ({"previous": tmp_path / "typo"}, "typo holds no splits"),
        ({"previous": output / "val"}, "the folder above each split"),
        ({"previous": output, "resplit": "train=80,test=20"}, "val, which --resplit lacks"),
    ]:
        with pytest.raises(UsageError, match=message):
            sides_for(root, **options)


def test_references_that_were_split_without_sight_of_the_output_may_not_move(first):
    root, output, before = first

    def write(reading, writing):
        with beam.Pipeline("FnApiRunner") as pipeline:
            references = pipeline | beam_prep.ReadDataset(root, **reading)
            _ = references | beam_prep.WriteDataset("pack", output, overwrite=True, **writing)

    with pytest.raises(Exception, match=r"would move from \w+ to"):
        write({"resplit": SHARES}, {})
    write({}, {"resplit": SHARES})
    assert sides_in(output) == before


def test_with_no_earlier_version_a_tenth_more_moves_few(tmp_path):
    before = sides_for(add(tmp_path, range(200)))
    after = sides_for(add(tmp_path, range(200, 220)))
    assert len(before.items() - after.items()) <= 8


def test_the_split_is_the_same_for_any_order_names_or_format(tmp_path):
    first, second = add(tmp_path / "a", range(20)), add(tmp_path / "b", range(20, 40))
    sides = sides_for([first, second])
    assert sides_for([second, first]) == sides
    running.write("pack", [first, second], tmp_path / "packed")
    assert sides_for(tmp_path / "packed") == sides
    assert np.mean([side == "val" for side in sides.values()]) == 0.2
