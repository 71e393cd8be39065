"""How often each sample occurs in an epoch, and that ranks and accounts hold whatever it is."""

import json
import math
import random
from collections import Counter

import apache_beam as beam
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

import beam_prep
from beam_prep import Annotation, DataError, Job, Reference, UsageError
from beam_prep._batching import ordering
from tests.pipeline.test_planning import order, planned, references
from tests.support import datasets
from tests.support.comparing import assert_equal
from tests.support.running import cli, digests, prepare, write

SMALL = {"set": {"size": 8}, "remainder": "keep", "batch_size": 4}


def job(recipe="danet-test", **options):
    return Job(recipe, **{"shards": 1, "shuffle": True, "remainder": "keep", **options})


def weighted(weights, skipped=()):
    listed = references(len(weights), skipped)
    return [replace(one, metadata={"w": w}) for one, w in zip(listed, weights, strict=True)]


def showing(classes):
    """A sample for each tuple of classes."""
    return [
        replace(one, objects=tuple(Annotation((0, 0, 1, 1), label) for label in own))
        for one, own in zip(references(len(classes)), classes, strict=True)
    ]


@pytest.fixture(scope="module")
def skewed(tmp_path_factory):
    root = tmp_path_factory.mktemp("skewed")
    for number, name in enumerate(["ant"] * 20 + ["bee"] * 3 + ["cow"]):
        datasets.save(root / name / f"{number}.jpg", datasets.picture(16, 12 + number, number))
    return root


@settings(max_examples=150)
@given(
    weights=st.lists(st.sampled_from([0, 0.1, 1, 1, 7]), min_size=1, max_size=40),
    skipped=st.sets(st.integers(0, 39), max_size=5),
    batch_size=st.integers(1, 5),
    replicas=st.integers(1, 3),
    repeats=st.integers(1, 3),
    remainder=st.sampled_from(["keep", "drop", "pad"]),
    shuffle=st.booleans(),
)
def test_each_sample_occurs_its_rate_rounded_up_or_down(weights, skipped, **options):
    listed, repeats = weighted(weights, skipped), options["repeats"]
    usable = {one.key: one.metadata["w"] for one in listed if not one.skip}
    assume(any(usable.values()))
    step = options["batch_size"] * options["replicas"]
    assume(options["remainder"] != "drop" or len(usable) >= step)
    batches = planned(job(weights="column:w", epochs=2, shards=4, **options), listed)
    plan = batches[0]._plan
    assert [batch.number for batch in batches] == list(range(plan.layout.batches))
    for epoch in range(2):
        own = [batch for batch in batches if batch.epoch == epoch]
        keys = [one.key for batch in own for one in (*batch.references, *batch._findings)]
        counts = Counter(filter(None, keys))
        assert counts.total() == plan.listed == len(listed)
        for key, weight in usable.items():
            rate = weight / sum(usable.values()) * math.ceil(len(usable) / repeats)
            assert math.floor(rate + 1e-6) <= math.ceil(counts[key] / repeats) <= math.ceil(rate)


def test_fractions_of_an_occurrence_add_up_over_the_epochs():
    counts = Counter(order(job(weights="column:w", epochs=300), weighted([1, 2, 3, 14])))
    assert counts == pytest.approx({"s0": 60, "s1": 120, "s2": 180, "s3": 840}, abs=20)


def test_the_order_depends_on_neither_arrival_nor_listing(monkeypatch):
    listed, sampling = weighted(range(1, 101)), job(weights="column:w", epochs=2)
    first = order(sampling, listed)
    assert first[:100] != first[100:]
    monkeypatch.setattr(ordering, "_BUFFER_BYTES", 5000)
    moved = [replace(one, index=n) for n, one in enumerate(random.Random(0).sample(listed, 100))]
    assert order(sampling, moved) == first


def test_repeat_factors_are_those_of_lvis():
    classes = [(0,)] * 1969 + [(0, 1, 1)] * 20 + [(1, 2)] + [()] * 10
    listed = showing(classes)
    counts = Counter(
        order(job("detect-val", weights="repeat-factor", repeat_threshold=0.05), listed)
    )
    factors = [1, math.sqrt(0.05 / (21 / 2000)), math.sqrt(0.05 / (1 / 2000))]
    rates = [max((factors[label] for label in own), default=1) for own in classes]
    assert counts.total() == round(sum(rates))
    assert all(abs(counts[one.key] - rate) < 1 for one, rate in zip(listed, rates, strict=True))
    assert Counter(order(job("detect-val", weights="repeat-factor"), listed))["s1989"] in (1, 2)


def test_a_repeat_factor_that_repeats_nothing_says_so(skewed):
    with pytest.warns(UserWarning, match="raise --repeat-threshold"):
        beam_prep.load("classify-train", input=skewed, weights="repeat-factor", **SMALL)


def test_an_image_is_balanced_by_its_rarest_class_and_a_background_stays():
    classes = [(0, 1)] * 80 + [(0, 2)] * 10 + [()] * 10
    keys = order(job("detect-val", weights="class-balanced"), showing(classes))
    assert Counter(classes[int(key[1:])] for key in keys) == {(0, 1): 45, (0, 2): 45, (): 10}


@pytest.mark.parametrize("packed", [False, True])
def test_masks_are_balanced_by_the_classes_that_they_show(packed, tmp_path):
    root = tmp_path / "in"
    for number in range(12):
        ids = np.zeros((8, 8), np.uint8)
        ids[:2] = 2 if number < 2 else 1
        datasets.save(root / f"images/{number}.png", datasets.picture(8, 8))
        datasets.save(root / f"masks/{number}.png", ids)
    if packed:
        write("pack", root, root := tmp_path / "pack")
    options = SMALL | {"input": root, "weights": "class-balanced", "shuffle": True}
    batches, _ = prepare("segment-val", **options)
    assert Counter(mask.max() for batch in batches for mask in batch["label"]) == {1: 6, 2: 6}
    assert_equal(list(beam_prep.load("segment-val", workers=0, **options)), batches)


def test_input_weights_share_the_epoch_out_and_combine_with_weights(skewed, made):
    options = SMALL | {"input": [skewed, made.class_folders], "input_weights": [40, 60]}
    for weights, cows in ((None, (0, 1)), ("class-balanced", (4, 5, 6))):
        batches = list(beam_prep.load("classify-train", workers=0, weights=weights, **options))
        assert_equal(batches, prepare("classify-train", weights=weights, **options)[0])
        keys = [key for batch in batches for key in batch["key"]]
        assert (len(keys), sum(key.startswith("class_folders/") for key in keys)) == (30, 18)
        assert sum("/cow/" in key for key in keys) in cows


def test_repeats_stand_in_a_row_and_are_augmented_apart(skewed, decodings):
    options = SMALL | {"batch_size": 6, "repeats": 3, "shards": 1}
    batches, _ = prepare("classify-train", skewed, **options)
    keys = [key for batch in batches for key in batch["key"]]
    assert keys[::3] == keys[1::3] == keys[2::3]
    assert len(set(keys)) == len(decodings) == 8
    assert len({image.tobytes() for batch in batches for image in batch["image"]}) == 24


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    "sampling",
    [
        {"weights": "class-balanced", "repeats": 2},
        {"weights": "repeat-factor", "repeat_threshold": 0.9},
        {"aspect_window": 2},
    ],
    ids=str,
)
def test_ranks_resuming_and_the_accounts_hold(sampling, packed, skewed, tmp_path):
    options = SMALL | sampling | {"input": skewed, "remainder": "drop", "batch_size": 5}
    manifest = write("timm-train", output=tmp_path / "out", replicas=2, epochs=2, **options)
    counts, stored = manifest["counts"], list(beam_prep.read(tmp_path / "out"))
    assert counts["listed"] == counts["written"] + counts["skipped"]
    assert counts["written"] == sum(len(batch["key"]) for batch in stored)
    assert beam_prep.verify(tmp_path / "out") == []
    if packed:
        write("pack", skewed, tmp_path / "pack")
        options["input"] = tmp_path / "pack"
    for rank in range(2):
        loader = beam_prep.load("timm-train", rank=rank, world_size=2, workers=0, **options)
        assert len(loader) == len(stored) // 4
        assert_equal([*loader.epoch(0), *loader.epoch(1)], stored[rank::2])
        assert_equal(list(loader.epoch(1, start_step=1)), stored[rank::2][len(loader) + 1 :])


def test_the_command_gives_the_same_bytes_and_keeps_them(skewed, made, tmp_path):
    inputs, sampling = [skewed, made.class_folders], {"weights": "class-balanced", "repeats": 2}
    write("timm-train", inputs, tmp_path / "a", input_weights=[1, 2], **sampling, **SMALL)
    command = "run timm-train --weights class-balanced --repeats 2 --input-weights 1,2 --json"
    flags = [*command.split(), "--set=size=8", "--remainder=keep", "--batch-size=4"]
    flags += ["--output", tmp_path / "b", *(f"--input={one}" for one in inputs)]
    cli(*flags)
    assert digests(tmp_path / "a") == digests(tmp_path / "b")
    again = json.loads(cli(*flags).stdout)
    assert again["kept_shards"] == again["shards"]


def test_a_bad_sample_is_left_out_before_the_weights_are_worked_out(skewed, tmp_path):
    datasets.class_folders(tmp_path, 6)
    (tmp_path / "bee/1.jpg").write_bytes(b"broken")
    options = SMALL | {"weights": "class-balanced", "max_rejected": 1, "epochs": 2}
    batches, findings = prepare("classify-train", tmp_path, **options)
    assert [finding.key for finding in findings] == ["bee/1.jpg"] * 2
    assert sum(len(batch["key"]) for batch in batches) == 10


def test_batches_of_similar_shape_come_in_random_order_and_drop_any_sample(skewed):
    batches, findings = prepare(
        "classify-train", skewed, batch_size=5, aspect_window=10, epochs=6, set={"size": 4}
    )
    widths = [sorted(int(key[4:-4]) for key in batch["key"]) for batch in batches]
    for epoch in range(6):
        assert (np.diff(np.ravel(sorted(widths[4 * epoch : 4 * epoch + 4]))) > 0).all()
    assert len({np.argmin([own[0] for own in widths[at : at + 4]]) for at in range(0, 24, 4)}) > 1
    assert len({finding.key for finding in findings}) > 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": "class_balanced"}, "weights takes class-balanced, repeat-factor or column:"),
        ({"weights": "column:"}, "weights takes"),
        ({"input_weights": [1, 0]}, "a number above 0 for each input"),
        ({"input_weights": "70;30"}, "a number above 0 for each input"),
        ({"input_weights": [1, math.nan]}, "a number above 0 for each input"),
        ({"repeats": 0}, "--repeats must be from 1"),
        ({"repeat_threshold": 0.1}, "--repeat-threshold needs --weights"),
    ],
)
def test_a_mistake_is_refused_at_once(options, message):
    with pytest.raises(UsageError, match=message):
        Job("classify-train", **options)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, None], "s1: .* its 'w' is missing"),
        ([1, -2], "s1: .* its 'w' is -2"),
        ([1, math.nan], "s1: .* its 'w' is nan"),
        (["high", "low"], "its 'w' is 'high'"),
        ([0, 0], "is 0 for every sample"),
    ],
)
def test_a_column_that_cannot_weigh_is_refused(weights, message):
    with pytest.raises(DataError, match=message):
        order(job(weights="column:w"), weighted(weights))


def test_sampling_that_has_nothing_to_go_by_is_refused(skewed):
    with pytest.raises(DataError, match="unknown column 'v'"):
        order(job(weights="column:v"), weighted([1]))
    with pytest.raises(DataError, match="needs classes, but no sample has one"):
        order(job(weights="class-balanced"), [Reference("a", beam_prep.File("a"))])
    with pytest.raises(UsageError, match="has 2 numbers, but the inputs are skewed"):
        prepare("classify-val", skewed, input_weights=[1, 2])
    with pytest.raises(UsageError, match="a pack holds each sample once"):
        prepare("pack", skewed, repeats=2)


def test_rows_are_weighed_by_their_own_column(skewed, tmp_path):
    paths = sorted(skewed.glob("ant/*"))[:4]
    rows = [
        {"path": str(path), "name": path.stem, "label": 0, "w": weight}
        for path, weight in zip(paths, (3, 1, 0, 0), strict=True)
    ]
    with beam.Pipeline("FnApiRunner") as pipeline:
        (
            pipeline
            | beam.Create(rows)
            | beam_prep.FromRows(image="path", key="name", label="label", classes=["ant"])
            | beam_prep.WriteDataset("classify-train", tmp_path, weights="column:w", **SMALL)
        )
    [batch] = beam_prep.read(tmp_path)
    assert Counter(batch["key"]) == {paths[0].stem: 3, paths[1].stem: 1}
