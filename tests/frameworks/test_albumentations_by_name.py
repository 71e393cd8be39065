"""A recipe that names a `Compose` which the user already has."""

import os

import numpy as np
import pytest
from PIL import Image

import beam_prep
from tests.support.comparing import assert_equal
from tests.support.running import prepare, write
from tests.transforms.test_cut_boxes import assert_boxes_fit_masks, thin_shapes  # noqa: F401
from tests.transforms.test_model_fields import own_recipe, samples_of

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
A = pytest.importorskip("albumentations")

HERE = "tests.frameworks.test_albumentations_by_name"
FIXED = A.Compose(
    [A.Resize(40, 48), A.HorizontalFlip(p=1), A.Normalize(0.4, (0.1, 0.2, 0.3)), A.ToTensorV2()]
)
RANDOM = A.Compose([A.RandomCrop(40, 40), A.OneOf([A.Blur(), A.ColorJitter()])])
STRICT = A.Compose(
    [A.Crop(0, 0, 50, 50)], A.BboxParams("yolo", label_fields=["names"], min_visibility=0.9)
)


def test_it_gives_the_tensors_of_the_compose_itself(made, tmp_path):
    recipe = own_recipe(tmp_path, [f"{HERE}:FIXED"], "classification")
    manifest = write(recipe, made.class_folders, tmp_path / "out", batch_size=6)
    assert manifest["libraries"]["albumentations"] == A.__version__
    [batch] = beam_prep.read(tmp_path / "out")
    photos = (np.asarray(Image.open(made.class_folders / key)) for key in batch["key"])
    expected = np.stack([FIXED(image=photo)["image"] for photo in photos])
    np.testing.assert_allclose(batch["image"], expected, atol=1e-5)


def test_it_is_seeded_by_us_in_every_worker(made, tmp_path):
    operations = [{"one_of": [{f"{HERE}:RANDOM": {"epochs": 5}}]}]
    options = {"input": made.coco, "batch_size": 2}
    batches, _ = prepare(own_recipe(tmp_path, operations, "detection"), epochs=2, **options)
    with beam_prep.load(tmp_path / "own.yaml", workers=2, **options) as loader:
        assert_equal([*loader, *loader], batches)
    assert (batches[0]["image"] != batches[4]["image"]).any()


def test_its_box_filters_hold_and_boxes_fit_their_masks(thin_shapes, tmp_path):  # noqa: F811
    strict = samples_of(own_recipe(tmp_path, [f"{HERE}:STRICT"], "detection"), thin_shapes)
    assert {label for sample in strict for label in sample["labels"]} == {2}
    recipe = own_recipe(tmp_path, [f"{HERE}:RANDOM"], {"detection": {"masks": True}})
    assert_boxes_fit_masks(samples_of(recipe, thin_shapes))


def test_two_normalisations_that_differ_are_refused(tmp_path):
    recipe = own_recipe(tmp_path, [f"{HERE}:FIXED"], "image_only", image={"mean": 0.5})
    with pytest.raises(beam_prep.UsageError, match=r"mean is 0\.5, but .* Normalize has"):
        beam_prep.Job(recipe)
