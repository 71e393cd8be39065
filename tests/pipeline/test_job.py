"""What a user's own step can ask of a Job."""

import dataclasses

import pytest

from beam_prep import Job
from beam_prep._model.settings import Options, Settings


def test_a_job_shows_its_seed_settings_and_recipe_and_lets_none_be_changed():
    job = Job("ssd-train", input="unused", seed=3, set={"size": 128})
    assert (job.seed, job.settings.batch_size, job.settings.shuffle) == (3, 32, True)
    assert (job.recipe.name, job.recipe.parameters["size"]) == ("ssd-train", 128)
    for owner, name in ((job, "seed"), (job, "recipe"), (job.settings, "seed")):
        with pytest.raises(AttributeError):
            setattr(owner, name, 1)


def test_every_setting_is_a_typed_option():
    assert set(Options.__annotations__) == {field.name for field in dataclasses.fields(Settings)}
