import random
from collections import Counter, defaultdict
from functools import cache
from itertools import chain

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from beam_prep import DataError, File, Job, Reference
from beam_prep._batching import ordering
from beam_prep._batching.serial import plan_batches
from beam_prep._model.layout import Layout, default_shards
from beam_prep._model.reference import Skip
from tests.support import datasets
from tests.support.running import prepare


@cache
def job(recipe="danet-test", **options):
    return Job(recipe, input="unused", **{"shards": 1, **options})


def references(count, skipped=()):
    return [
        Reference(
            f"s{n}", File("none"), 5000 * n, skip=Skip("why", "", False) if n in skipped else None
        )
        for n in range(count)
    ]


def planned(job, listed):
    return sorted(plan_batches(job, listed), key=lambda batch: batch.number)


def order(job, listed):
    return [one.key for batch in planned(job, listed) for one in batch.references]


@settings(max_examples=200)
@given(
    count=st.integers(1, 70),
    skipped=st.sets(st.integers(0, 69), max_size=9),
    batch_size=st.integers(1, 9),
    replicas=st.integers(1, 4),
    extra_shards=st.integers(0, 20),
    epochs=st.integers(1, 3),
    remainder=st.sampled_from(["keep", "drop", "pad"]),
    shuffle=st.booleans(),
)
def test_each_sample_is_planned_or_named_exactly_once(count, skipped, extra_shards, **options):
    listed, step = references(count, skipped), options["batch_size"] * options["replicas"]
    usable = sum(one.skip is None for one in listed)
    assume(usable >= (step if options["remainder"] == "drop" else 1))
    batches = planned(job(shards=options["replicas"] + extra_shards, **options), listed)

    layout = batches[0]._plan.layout
    assert [batch.number for batch in batches] == list(range(layout.batches))
    for epoch in range(options["epochs"]):
        own = [batch for batch in batches if batch.epoch == epoch]
        written = [one.key for batch in own for one in batch.references if one.key]
        named = [finding.key for batch in own for finding in batch._findings]
        assert sorted(written + named) == sorted(one.key for one in listed)
        assert len(written) == (usable // step * step if options["remainder"] == "drop" else usable)
        assert len(own) % options["replicas"] == 0
        assert all(
            len(batch.references) == options["batch_size"]
            for batch in own[: usable // step * options["replicas"]]
        )
        assert all(1 <= len(batch.references) <= options["batch_size"] for batch in own)
        assert (
            options["shuffle"]
            or written == [one.key for one in listed if not one.skip][: len(written)]
        )
    for shard in range(layout.shards):
        numbers = [batch.number for batch in batches if batch.shard == shard]
        assert numbers == list(layout.batches_in(shard)) != []
        assert {number % options["replicas"] for number in numbers} == {layout.shard(shard).rank}


def test_the_order_depends_on_seed_and_epoch_but_not_on_arrival(monkeypatch):
    listed = references(200)
    first = order(job(shuffle=True, epochs=2), listed)
    monkeypatch.setattr(ordering, "_BUFFER_BYTES", 5000)
    assert (
        order(job(shuffle=True, epochs=2, shards=7), random.Random(0).sample(listed, 200)) == first
    )
    orders = first[:200], first[200:], order(job(shuffle=True, seed=1), listed)
    assert len({tuple(one) for one in orders}) == 3


def test_references_without_an_index_are_ordered_by_key_and_must_differ():
    assert order(job(), [Reference(key, File("none")) for key in ("b", "ab", "c")]) == [
        "ab",
        "b",
        "c",
    ]
    with pytest.raises(DataError, match="'a' is empty or used twice"):
        order(job(), [Reference("a", File("one")), Reference("a", File("two"))])


def mixtures(batch):
    """The key of each of its samples, followed by those of its partners."""
    keys = [one.key for one in (*batch.references, *batch._partners)]
    own = batch._cast.partners[: len(batch.references)]
    return [[keys[number] for number in (slot, *partners)] for slot, partners in enumerate(own)]


@given(st.integers(2, 40), st.integers(0, 50))
def test_a_mixup_partner_is_another_sample(count, seed):
    mixing = job("paddle-yolo-train", batch_size=2, seed=seed, epochs=2, shards=3)
    batches = planned(mixing, references(count))
    assert len(batches) == count // 2 * 2
    for batch in batches:
        assert all(key != partner for key, partner in mixtures(batch))


@settings(max_examples=50)
@given(
    count=st.integers(1, 90),
    batch_size=st.sampled_from([1, 3, 16]),
    replicas=st.integers(1, 3),
    remainder=st.sampled_from(["keep", "drop"]),
)
def test_mosaic_partners_come_from_one_pool_and_each_is_used_four_times(count, **options):
    assume(options["remainder"] == "keep" or count >= options["batch_size"] * options["replicas"])
    pools = defaultdict(list)
    for batch in planned(job("mosaic-train", shards=6, **options), references(count)):
        assert batch._pool % options["replicas"] == batch.number % options["replicas"]
        pools[batch._pool] += mixtures(batch)
    for mosaics in pools.values():
        assert Counter(chain(*mosaics)) == {mosaic[0]: 4 for mosaic in mosaics}
        assert len(mosaics) < 4 or all(len(set(mosaic)) == 4 for mosaic in mosaics)
        assert min(16, count // 16 // options["replicas"] * 15) <= len(mosaics) < 40


@settings(max_examples=40)
@given(count=st.integers(1, 60), batch_size=st.sampled_from([1, 3, 16]), replicas=st.integers(1, 3))
def test_a_batch_gets_its_partners_partners_too(count, **options):
    chosen = {"mixup": 0.1, "copy_paste": 0.1}
    mixing = Job("mosaic-train", remainder="keep", shards=3, shuffle=False, set=chosen, **options)
    for batch in planned(mixing, references(count)):
        positions, partners = batch._cast
        members = [one.key for one in (*batch.references, *batch._partners) if one.key]
        assert members == [f"s{position}" for position in positions]
        for own in partners[: len(batch.references)]:
            *_, pasted, blended = own
            assert (len(own), min(len(partners[blended]), 4)) == (5, 4)
            assert min(len(partners[pasted]), len(partners[partners[blended][3]])) >= 3


def test_mosaic_partners_change_with_the_epoch_even_unshuffled():
    still = job("mosaic-train", batch_size=16, epochs=2, shuffle=False)
    first, second = planned(still, references(16))
    assert first.references == second.references
    assert mixtures(first) != mixtures(second)


def test_mixup_ends_with_its_epochs():
    mixing = Job("paddle-yolo-train", input="unused", epochs=3, shards=1, set={"mixup_epochs": 2})
    assert [len(batch._cast.partners) for batch in planned(mixing, references(8))] == [8, 8, 0]


@pytest.mark.parametrize(
    ("samples", "replicas", "size", "shards"),
    [(1, 1, 0, 1), (6, 1, 0, 3), (500, 1, 1e6, 16), (500, 1, 16.8e9, 80), (500, 3, 1e6, 18)],
)
def test_the_default_shard_count_follows_the_data(samples, replicas, size, shards):
    assert default_shards(Layout(samples, replicas=replicas), size) == shards


def test_a_run_that_would_write_nothing_is_an_error():
    with pytest.raises(
        DataError, match=r"3 usable samples do not fill a batch of 4.*--remainder keep"
    ):
        planned(job(batch_size=4, remainder="drop"), references(3))
    with pytest.raises(DataError, match=r"no usable sample \(skipped: 2 why\)"):
        planned(job(), references(2, {0, 1}))


def test_the_input_size_changes_every_25_steps_on_all_ranks_together(tmp_path):
    dataset = datasets.coco(tmp_path, 204)
    batches, _ = prepare(
        "yolov3-train", dataset, batch_size=1, replicas=2, set={"input_shape": [96, 128]}
    )
    shapes = [tuple(batch["input_shape"]) for batch in batches]
    assert all(
        batch["images"].shape[1:3] == shape for batch, shape in zip(batches, shapes, strict=True)
    )
    assert all(len(set(shapes[start : start + 50])) == 1 for start in range(0, 204, 50))
    assert len(set(shapes)) > 1 and set(shapes) <= {
        (96 + d, 128 + d) for d in (0, -32, 32, -64, 64)
    }


def test_a_samples_draws_do_not_depend_on_its_batch(made):
    def pictures(**options):
        batches, _ = prepare("ssd-train", made.coco, set={"size": 16}, remainder="keep", **options)
        return {
            k: image.tobytes()
            for b in batches
            for k, image in zip(b["key"], b["image"], strict=True)
        }

    assert pictures(batch_size=3) == pictures(batch_size=1, shuffle=False) != pictures(seed=1)


@pytest.mark.parametrize("total", ["mean", 70])
def test_label_total_levels_every_batch_and_names_what_it_changed(tmp_path, total):
    dataset = datasets.text_lmdb(tmp_path, 200)
    batches, findings = prepare("ctc-train", dataset, batch_size=16, shards=2, label_total=total)
    mean = sum(len(datasets.WORDS[n % 13]) for n in range(200)) / 200
    assert {len(batch["labels"]) for batch in batches} == {
        round(16 * mean) if total == "mean" else 70
    }
    expected = Counter(f"{n:09d}" for n in range(1, 201))
    for finding in findings:
        expected[finding.key] += 1 if finding.action == "repaired" else -1
    assert Counter(key for batch in batches for key in batch["key"]) == +expected
    assert min(expected.values()) == 0
