"""The `Job` that every step of one pipeline is given."""

import copy
import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from .._errors import UsageError, unknown_name
from .._model.settings import EDITS, OPTIONS, Options, PathLike, Settings, is_location
from .._output.formats import check_format
from .._recipes.catalogue import build
from .._recipes.recipe import Recipe, load_recipe
from .._sources import named_reader
from .._sources.listing import Query
from .._storage import local, paths
from .edits import check_edits, plain_edits
from .identity import Identity, identify


class Job:
    """Everything that the steps of one pipeline share. Mistakes raise `UsageError` at once.

    `recipe` is a built-in name or a YAML file, and `set` overrides its parameters. `options` are
    the command line's, with underscores: `batch_size=8`, `split="val"`, `max_rejected="1%"`.
    Only the steps that write need `output`. Several inputs are merged.
    """

    def __init__(
        self,
        recipe: PathLike,
        *,
        input: PathLike | Sequence[PathLike],
        output: PathLike | None = None,
        set: Mapping[str, Any] | None = None,
        **options: Unpack[Options],
    ) -> None:
        self.inputs = _absolute_inputs(input)
        self.input = self.inputs[0]
        self.output = None if output is None else paths.absolute(output)
        self._recipe = load_recipe(recipe, set or {})
        self._settings = _settle(self._recipe, options)
        if self.output and local.resolved(self.output) in map(local.resolved, self.inputs):
            raise UsageError("--output is the input itself; choose another folder")
        _check(self._recipe, self._settings)
        check_edits(self._recipe, self._settings, len(self.inputs))
        self._output_split: str | None = None
        self._input_splits: list[tuple[str, ...]] | None = None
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

    def for_split(self, name: str) -> "Job":
        """The job that writes one split of `resplit` or `all_splits`, in `output`/`name`."""
        if not has_splits(self):
            raise UsageError("this job has one output; for_split needs resplit or all_splits")
        if self._settings.resplit and name not in self._settings.resplit:
            raise UsageError(unknown_name("split", name, self._settings.resplit))
        job = copy.copy(self)
        job.output = self.output and f"{self.output}/{name}"
        job._output_split = name
        return job


def is_edited(job: Job) -> bool:
    """Whether its references are anything but one input's listing."""
    return len(job.inputs) > 1 or not only_merges(job)


def only_merges(job: Job) -> bool:
    """Whether no option edits it. It may have one input, or several."""
    return not job.settings.edits


def has_splits(job: Job) -> bool:
    """Whether it has an output for each of several splits."""
    return bool(job.settings.resplit or job.settings.all_splits) and job._output_split is None


def for_input(job: Job, input: str, split: str | None) -> Job:
    """A job that lists one split of one input, with no edits."""
    unedited = {name: getattr(Settings, name) for name in EDITS}
    one = copy.copy(job)
    one.inputs, one.input = (input,), input
    one._settings = dataclasses.replace(job.settings, split=split, **unedited)
    one._output_split = one._input_splits = None
    return one


def query_of(job: Job) -> Query:
    recipe = job.recipe
    return Query(
        job.input, job.settings, recipe.needs, recipe.wants, recipe.implied_split, job.output
    )


def queries_of(job: Job) -> list[Query]:
    return [query_of(for_input(job, input, job.settings.split)) for input in job.inputs]


def identity_of(job: Job) -> Identity:
    return job._identity


def locations_of(job: Job) -> dict[str, str]:
    """The paths that the job reads, by the name of their option."""
    others = {f"input {number}": path for number, path in enumerate(job.inputs[1:], 2)}
    return {"input": job.input} | others | job.settings.locations


def output_of(job: Job) -> str:
    if job.output is None:
        raise UsageError("this step writes files, so the Job needs an output")
    return job.output


def _absolute_inputs(given: PathLike | Sequence[PathLike]) -> tuple[str, ...]:
    listed = [given] if isinstance(given, str | os.PathLike) else given
    inputs = tuple(map(paths.absolute, listed))
    if not inputs:
        raise UsageError("the list of inputs is empty")
    places = list(map(local.resolved, inputs))
    for input, place in zip(inputs, places, strict=True):
        if places.count(place) > 1:
            raise UsageError(f"--input names {input} twice")
    return inputs


def _settle(recipe: Recipe, options: Mapping[str, Any]) -> Settings:
    unknown = (name for name in options if name not in OPTIONS)
    if name := next((name for name in unknown if name in recipe.parameters), None):
        raise UsageError(
            f"{name} is a parameter of the recipe; write set={{{name!r}: {options[name]!r}}}"
        )
    # A recipe's split is only a preference, which the source weighs.
    defaults = {name: value for name, value in recipe.defaults.items() if name != "split"}
    if options.get("index"):
        defaults["shuffle"] = False  # An index is the order.
    given = {name: value for name, value in options.items() if value is not None}
    values = {
        name: paths.absolute(value) if is_location(name, value) else value
        for name, value in (defaults | given).items()
    }
    return build(Settings, values | plain_edits(values), "", "option")


def _check(recipe: Recipe, settings: Settings) -> None:
    check_format(settings, recipe.arrangement, recipe.fields)
    if settings.source:
        named_reader(settings.source, recipe.needs)
    if recipe.is_per_sample and settings.store_images == "uint8":
        raise UsageError("this recipe stores encoded pictures; --store-images takes jpeg or png")
    if recipe.is_per_sample and settings.remainder == "pad":
        raise UsageError("this recipe has one record for each sample, so there is nothing to pad")
    if (settings.label_total or settings.index) and "text" not in recipe.needs:
        raise UsageError("--label-total and --index are for text recipes")
