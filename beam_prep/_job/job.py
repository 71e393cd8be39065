"""The `Job` that every step of one pipeline is given."""

from collections.abc import Mapping
from typing import Any, Unpack

from .._errors import UsageError
from .._model.settings import Options, PathLike, Settings, is_location
from .._recipes.catalogue import build
from .._recipes.recipe import Recipe, load_recipe
from .._sources import named_reader
from .._storage import local, paths
from .identity import Identity, identify


class Job:
    """Everything that the steps of one pipeline share. Mistakes raise `UsageError` at once.

    `recipe` is a built-in name or a YAML file, and `set` overrides its parameters. `options` are
    the command line's, with underscores: `batch_size=8`, `split="val"`, `max_rejected="1%"`.
    Only the steps that write need `output`.
    """

    def __init__(
        self,
        recipe: PathLike,
        *,
        input: PathLike,
        output: PathLike | None = None,
        set: Mapping[str, Any] | None = None,
        **options: Unpack[Options],
    ) -> None:
        self.input = paths.absolute(input)
        self.output = None if output is None else paths.absolute(output)
        self._recipe = load_recipe(recipe, set or {})
        self._settings = _settle(self._recipe, options)
        if self.output and local.resolved(self.output) == local.resolved(self.input):
            raise UsageError("--output is the input itself; choose another folder")
        _check(self._recipe, self._settings)
        # Taken here, on the driver, so that workers can compare their libraries with it.
        self._identity = identify(self._recipe, self._settings)

    @property
    def recipe(self) -> Recipe:
        """Its `name`, `parameters`, `operations` and `arrangement`."""
        return self._recipe

    @property
    def settings(self) -> Settings:
        """Every option as an attribute, with the recipe's defaults filled in."""
        return self._settings

    @property
    def seed(self) -> int:
        return self._settings.seed


def identity_of(job: Job) -> Identity:
    return job._identity


def locations_of(job: Job) -> dict[str, str]:
    """The paths that the job reads, by the name of their option."""
    return {"input": job.input} | job.settings.locations


def output_of(job: Job) -> str:
    if job.output is None:
        raise UsageError("this step writes files, so the Job needs an output")
    return job.output


def _settle(recipe: Recipe, options: Mapping[str, Any]) -> Settings:
    # A recipe's split is only a preference, which the source weighs.
    defaults = {name: value for name, value in recipe.defaults.items() if name != "split"}
    if options.get("index"):
        defaults["shuffle"] = False  # An index is the order.
    given = {name: value for name, value in options.items() if value is not None}
    values = {
        name: paths.absolute(value) if is_location(name, value) else value
        for name, value in (defaults | given).items()
    }
    return build(Settings, values, "", "option")


def _check(recipe: Recipe, settings: Settings) -> None:
    if settings.source:
        named_reader(settings.source, recipe.needs)
    if recipe.is_per_sample and settings.store_images == "uint8":
        raise UsageError("this recipe stores encoded pictures; --store-images takes jpeg or png")
    if recipe.is_per_sample and settings.remainder == "pad":
        raise UsageError("this recipe has one record for each sample, so there is nothing to pad")
    if (settings.label_total or settings.index) and "text" not in recipe.needs:
        raise UsageError("--label-total and --index are for text recipes")
