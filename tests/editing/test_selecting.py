"""--include, --exclude and --limit."""

import json
import shutil
from collections import Counter

import pytest

import beam_prep
from beam_prep import Job, UsageError
from tests.support import datasets, messy
from tests.support.editing import output, outputs
from tests.support.running import cli, findings_of, prepare, write
from tests.support.scenes import some_scenes, write_coco

CLASSES = ["cat", "dog"]


@pytest.fixture(scope="module")
def coco(tmp_path_factory):
    """Both splits have 000.png and 001.png."""
    root = write_coco(tmp_path_factory.mktemp("coco"), some_scenes(6, CLASSES), CLASSES)
    return write_coco(root, some_scenes(2, CLASSES, 10), CLASSES, "val")


def kept(input, **options):
    splits = outputs("pack", input, **options)
    return sorted(f"{name}:{key}" for name, one in splits.items() for key in one.samples)


def test_a_file_of_keys_as_windows_saves_it(coco, tmp_path):
    (keys := tmp_path / "keys.txt").write_bytes(b"\xef\xbb\xbf002.png \r\n\r\ntrain\\004.png\r\n")
    assert kept(coco, split="train", include=keys) == ["train:002.png", "train:004.png"]
    edited = output("pack", coco, split="train", exclude=keys)
    assert (len(edited.samples), edited.reasons("skipped")) == (4, {"excluded": 2})
    assert kept(coco, split="train", include=keys, exclude=["002.png"]) == ["train:004.png"]


def test_one_list_serves_every_way_to_read_the_dataset(coco):
    keys = ["val/000.png", "003.png"]
    assert kept(coco, all_splits=True, include=keys) == ["train:003.png", "val:000.png"]
    assert kept(coco, resplit="all=1", include=keys) == ["all:train/003.png", "all:val/000.png"]
    assert kept(coco, split="train", include=keys) == ["train:003.png"]
    assert kept(coco, split="val", exclude=keys) == ["val:001.png"]


def test_a_key_that_several_samples_have_is_not_passed_over_in_silence(coco):
    [warning] = outputs("pack", coco, all_splits=True, exclude=["001.png"])[
        "val"
    ].plan.dataset.warnings
    assert "such as 001.png, each mean several samples" in warning


def test_mistakes_are_named(coco, tmp_path):
    (findings := tmp_path / "audit.json").write_text(
        json.dumps({"findings": [{"key": "003.png", "reason": "tiny_box"}]})
    )
    (other := tmp_path / "other.json").write_text('["003.png"]')
    for options, message in [
        ({"exclude": ["003.png", "03.png"]}, r"no sample has the key '03\.png';"),
        ({"include": tmp_path / "typo.txt"}, "does not exist"),
        ({"exclude": findings}, "choose --reasons from tiny_box"),
        ({"exclude": findings, "reasons": "tiny_bo"}, "did you mean 'tiny_box'"),
        ({"exclude": other, "reasons": "tiny_box"}, "neither what `check --json` prints"),
        ({"exclude": ["003.png"], "reasons": "tiny_box"}, "--reasons needs"),
    ]:
        with pytest.raises(UsageError, match=message):
            kept(coco, split="train", **options)


def test_the_findings_of_check_say_what_to_leave_out(tmp_path):
    source, findings = messy.shapes(tmp_path / "in"), tmp_path / "audit.json"
    findings.write_text(json.dumps(messy.audit(source, tmp_path).document()))
    flags = "--exclude", findings, "--reasons", "corrupt_image,blank_picture,split_leak,duplicate"
    cli("run", "pack", "--input", source, "--all-splits", *flags, "--output", tmp_path / "out")
    left_out = {
        one["key"].removeprefix("images/")
        for split in ("train", "val")
        for one in findings_of(tmp_path / "out" / split)
        if one["reason"] == "excluded"
    }
    names = "cut", "grey", "t0", "t1", messy.ROBOFLOW(1), "t2_again", "t2_relabelled"
    assert left_out == {f"train/{name}" for name in names}
    leaks = kept(source, all_splits=True, include=findings, reasons="split_leak")
    assert Counter(key.partition(":")[0] for key in leaks) == {"train": 3, "val": 3}


def test_a_finding_means_only_the_sample_of_its_own_split(coco, tmp_path):
    finding = {"key": "000.png", "split": "val", "reason": "odd_size"}
    (findings := tmp_path / "audit.json").write_text(json.dumps({"findings": [finding]}))
    options = {"exclude": findings, "reasons": "odd_size"}
    assert len(kept(coco, split="train", **options)) == 6
    assert kept(coco, split="val", **options) == ["val:001.png"]


@pytest.fixture(scope="module")
def ten_classes(tmp_path_factory):
    root = tmp_path_factory.mktemp("classes")
    for number in range(300):
        datasets.save(root / f"c{number // 30}/{number}.png", datasets.picture(8, 8, number))
    return root


def test_a_shuffled_limit_is_a_seeded_random_sample(ten_classes, tmp_path):
    def drawn(input, seed):
        return set(output("pack", input, limit=60, shuffle=True, seed=seed).samples)

    first = drawn(ten_classes, 0)
    assert len(first) == 60
    assert len({key.partition("/")[0] for key in first}) == 10
    assert drawn(ten_classes, 0) == first
    assert len(drawn(ten_classes, 1) & first) < 25
    write("pack", ten_classes, tmp_path / "pack")
    options = {"limit": 60, "shuffle": True, "set": {"size": 8}}
    loader = beam_prep.load("classify-val", input=tmp_path / "pack", workers=0, **options)
    stored, _ = prepare("classify-val", tmp_path / "pack", **options)
    assert [one["key"] for one in loader] == [one["key"] for one in stored]
    assert len({label for batch in stored for label in batch["label"].tolist()}) == 10


def test_a_sample_that_is_not_drawn_is_not_read(ten_classes, tmp_path):
    root = shutil.copytree(ten_classes, tmp_path / "in")
    options = {"limit": 5, "shuffle": True, "max_rejected": 1}
    keys = output("pack", root, **options).samples.keys()
    for path in root.glob("*/*.png"):
        if str(path.relative_to(root)) not in keys:
            path.write_bytes(b"no image")
    assert output("pack", root, **options).samples.keys() == keys


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_limit_counts_what_the_lists_and_the_split_leave(coco, shuffle):
    options = {"limit": 2, "shuffle": shuffle}
    first = kept(coco, split="train", exclude=["train/000.png", "002.png"], **options)
    assert len(first) == 2
    assert shuffle or first == ["train:001.png", "train:003.png"]
    splits = outputs("pack", coco, resplit="a=50,b=50", **options)
    assert [one.plan.listed for one in splits.values()] == [2, 2]


def test_a_list_is_recorded_only_if_python_gave_it(coco, tmp_path):
    assert Job("pack", input=coco, exclude=["a"]).settings.recorded["exclude"] == ["a"]
    assert "exclude" not in Job("pack", input=coco, exclude=tmp_path / "a.txt").settings.recorded
