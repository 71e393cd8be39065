"""`p`, `epochs`, `one_of` and `all_of`, as a recipe states them."""

from collections import Counter

import numpy as np
import pytest
import yaml

import beam_prep
from beam_prep import transforms as t
from tests.support.running import prepare, write
from tests.transforms.test_model_fields import own_recipe

MARK = "tests.transforms.test_composing:mark"


def mark(sample, rng, letter):
    return sample.replace(text=sample.text + letter)


def mark_epoch(sample, rng):
    return t.Sample(sample.key, sample.image, text=sample.text + str(sample.epoch))


def mark_p(sample, rng, p):
    return sample.replace(text=str(p))


def marks(folder, operations, epoch=0, count=1000):
    chain = beam_prep.Job(own_recipe(folder, operations, "image_only")).recipe.operations
    blank, rng = t.Sample("", np.zeros((2, 2, 3), np.uint8), epoch=epoch), np.random.default_rng(0)
    found = Counter(t.apply(chain, blank, rng).text for _ in range(count))
    return {text: times / count for text, times in found.items()}


def test_any_operation_takes_a_probability(tmp_path):
    assert marks(tmp_path, [{MARK: {"letter": "a", "p": 0.3}}]) == pytest.approx(
        {"a": 0.3, "": 0.7}, abs=0.04
    )


def test_an_operation_with_a_p_of_its_own_keeps_it(tmp_path):
    assert marks(tmp_path, [{f"{MARK}_p": {"p": 7}}], count=1) == {"7": 1}


@pytest.mark.parametrize(
    ("epochs", "expected"),
    [(2, "aa--"), ([1, 3], "-aa-"), ([2, None], "--aa"), (None, "aaaa"), (0, "----")],
)
def test_any_operation_takes_epochs(epochs, expected, tmp_path):
    operations = [{MARK: {"letter": "a", "epochs": epochs}}]
    found = (marks(tmp_path, operations, epoch, 1).popitem()[0] or "-" for epoch in range(4))
    assert "".join(found) == expected


def test_one_of_draws_by_weight_among_those_that_are_on(tmp_path):
    a, b, c = ({MARK: {"letter": letter}} for letter in "abc")
    late = {MARK: {"letter": "d", "epochs": [1, None]}}
    choice = {"one_of": {"operations": [a, [b, c], late], "weights": [3, 1, 4], "p": 0.8}}
    assert marks(tmp_path, [choice]) == pytest.approx({"a": 0.6, "bc": 0.2, "": 0.2}, abs=0.04)
    assert marks(tmp_path, [choice], 1)["d"] == pytest.approx(0.4, abs=0.04)
    assert marks(tmp_path, [{"one_of": [a, []]}]) == pytest.approx({"a": 0.5, "": 0.5}, abs=0.04)


def test_an_own_operation_sees_the_epoch_in_run_and_load(made, tmp_path):
    recipe = own_recipe(tmp_path, [f"{MARK}_epoch"] * 2, {"text": {}})
    options = {"input": made.text_lmdb, "limit": 1}
    batches, _ = prepare(recipe, epochs=2, **options)
    assert [batch["text"] for batch in batches] == [["beam00"], ["beam11"]]
    assert next(beam_prep.load(recipe, workers=0, **options).epoch(41))["text"] == ["beam4141"]


def test_a_choice_that_holds_a_size_is_made_once_a_batch(made, tmp_path):
    sizes = {"random_batch_size": {"sizes": [8, 12]}}
    operations = [{"resize": {"size": 4}}, {"one_of": [sizes, {"resize": {"size": 16}}, []]}]
    recipe = own_recipe(tmp_path, operations, "image_only")
    batches, _ = prepare(recipe, made.coco, batch_size=4, epochs=20)
    assert {batch["image"].shape[-1] for batch in batches} == {4, 8, 12, 16}


def test_the_manifest_states_a_recipe_that_is_the_same(made, tmp_path):
    operations = [
        {"resize": {"size": 8}},
        {"random_flip": {"p": 0.2, "epochs": [1, 5]}},
        {"one_of": [{MARK: {"letter": "a", "p": 0.5}}, ["random_grey", "cutmix"]]},
    ]
    first = write(own_recipe(tmp_path, operations, "image_only"), made.coco, tmp_path / "out")
    stated = dict(first["recipe"])
    assert list(stated.pop("own_code")) == [MARK]
    (tmp_path / "again.yaml").write_text(yaml.safe_dump(stated))
    assert beam_prep.Job(tmp_path / "again.yaml").recipe.document == first["recipe"]


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        ({"resize": {"size": 3, "p": 2}}, "resize: p must be between 0 and 1"),
        ({"random_flip": {"epochs": [3, 1]}}, r"random_flip: epochs must be .* got \[3, 1\]"),
        ({"cutmix": {"epochs": "late"}}, "cutmix: epochs is 'late'"),
        ({"one_of": {"p": 1}}, "one_of: it needs a list of `operations`"),
        ({"one_of": []}, "at least one operation"),
        ({"one_of": ["random_flp"]}, "did you mean 'random_flip'"),
        ({"one_of": {"operations": ["cutmix"], "weights": [1, 2]}}, "weights must be 1 numbers"),
    ],
)
def test_mistakes_are_refused(operation, message, tmp_path):
    with pytest.raises(beam_prep.UsageError, match=message):
        beam_prep.Job(own_recipe(tmp_path, [operation], "image_only"))


def test_an_unknown_case_names_the_choices():
    with pytest.raises(beam_prep.UsageError, match="augmentation 'sdd'; did you mean 'ssd'"):
        beam_prep.Job("torchvision-train", set={"augmentation": "sdd"})
