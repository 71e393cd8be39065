"""A loader gives what a run stores. Most cases use no worker process, which is quicker."""

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import beam_prep
from beam_prep import load
from beam_prep._recipes import NAMES
from tests.support import datasets
from tests.support.comparing import assert_equal
from tests.support.running import prepare, write

_SMALL = {
    "size": 64,
    "sizes": [32, 64],
    "base_size": 48,
    "crop_size": 40,
    "input_shape": [96, 128],
}


def small_case(recipe, inputs):
    """An input with the labels that a recipe needs, and sizes at which it is quick."""
    known = beam_prep.Job(recipe, input="unused").recipe
    kinds = {"mask": "masks", "text": "text", "label": "classes"}
    kind = next((kinds[need] for need in kinds if need in known.needs), "boxes")
    if recipe == "danet-test":
        kind = "masks"
    return {
        "input": inputs[kind],
        "split": {"masks": "val", "boxes": "train"}.get(kind),
        "set": {name: _SMALL[name] for name in known.parameters if name in _SMALL},
    }


@pytest.mark.parametrize("recipe", NAMES)
def test_every_recipe(recipe, inputs, tmp_path):
    options = small_case(recipe, inputs) | {"batch_size": 2, "seed": 5, "limit": 6}
    write(recipe, output=tmp_path, epochs=2, shards=2, **options)
    loader = load(recipe, workers=0, **options)
    for epoch in (1, 0):
        assert_equal(list(loader.epoch(epoch)), list(beam_prep.read(tmp_path, epoch=epoch)))


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return datasets.coco(tmp_path_factory.mktemp("photos"), 40)


@pytest.mark.parametrize(
    ("recipe", "workers", "batch_size"), [("paddle-yolo-train", 3, 4), ("mosaic-train", 2, 1)]
)
def test_workers_change_nothing(recipe, workers, batch_size, photos, inputs):
    options = small_case(recipe, inputs) | {"input": photos, "batch_size": batch_size}
    stored, _ = prepare(recipe, epochs=2, shards=5, **options)
    with load(recipe, workers=workers, **options) as loader:
        assert_equal([*loader, *loader], stored)
        assert_equal(list(loader.epoch(1, start_step=3)), stored[len(loader) + 3 :])


@settings(max_examples=25)
@given(
    recipe=st.sampled_from(["paddle-yolo-train", "mosaic-train"]),
    world_size=st.integers(1, 3),
    start_step=st.integers(0, 3),
    limit=st.integers(1, 12),
    batch_size=st.integers(1, 4),
    remainder=st.sampled_from(["keep", "drop", "pad"]),
    shuffle=st.booleans(),
)
def test_any_layout(photos, inputs, recipe, world_size, start_step, **options):
    assume(options["remainder"] != "drop" or options["limit"] >= options["batch_size"] * world_size)
    options |= small_case(recipe, inputs) | {"input": photos}
    stored, _ = prepare(recipe, replicas=world_size, shards=world_size, **options)
    for rank in range(world_size):
        loader = load(recipe, rank=rank, world_size=world_size, workers=0, **options)
        assert len(loader) == len(stored) // world_size
        assert_equal(list(loader.epoch(0, start_step)), stored[rank::world_size][start_step:])


def test_sizes_change_with_the_step_in_a_late_epoch(made):
    options = {"input": made.coco, "limit": 1, "batch_size": 1, "set": {"input_shape": [96, 96]}}
    stored, _ = prepare("yolov3-train", epochs=12, **options)
    loader = load("yolov3-train", workers=0, **options)
    assert_equal([batch for epoch in range(12) for batch in loader.epoch(epoch)], stored)
    assert len({batch["images"].shape for batch in stored}) > 1
    assert len(list(loader.epoch(10**9))) == 1


@pytest.mark.parametrize("total", ["mean", 70])
def test_label_total(tmp_path, total):
    options = {"input": datasets.text_lmdb(tmp_path, 200), "batch_size": 16, "label_total": total}
    stored, _ = prepare("ctc-train", epochs=3, replicas=2, **options)
    loader = load("ctc-train", epochs=3, rank=1, world_size=2, workers=0, **options)
    assert_equal([*loader, *loader, *loader], stored[1::2])
    without_epochs = load("ctc-train", rank=1, world_size=2, workers=0, **options)
    assert_equal(list(without_epochs.epoch(2, start_step=1)), stored[1::2][-5:])


def test_lossless_storing_reads_back_the_same(made, tmp_path):
    options = {"input": made.coco, "batch_size": 4, "set": {"size": 32}}
    write("ssd-train", output=tmp_path, store_images="png", **options)
    live = load("ssd-train", store_images="png", workers=0, **options)
    assert_equal(list(live), list(beam_prep.read(tmp_path)))
