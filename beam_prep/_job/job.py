"""The `Job` that every step of one pipeline is given."""

import copy
import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from .._errors import UsageError, unknown_name
from .._model.batch import Plan
from .._model.settings import OPTIONS, Options, PathLike, Settings, is_location
from .._output.destination import Destination
from .._output.formats import check_format, formats_for
from .._output.manifest import describe_target
from .._recipes.catalogue import build
from .._recipes.recipe import Recipe, load_recipe
from .._samples.preparer import Preparer
from .._sources import named_reader
from .._sources.listing import Query
from .._storage import local, paths
from ..transforms._arrangements.pack import Pack
from .edits import check_edits, plain_edits
from .identity import Identity, identify

Input = PathLike | Mapping[str, Any]
"""A path; or a dictionary of one as `input`, and the options that hold for it alone."""
Inputs = Input | Sequence[Input]

_PER_INPUT = [name for name, option in OPTIONS.items() if option.per_input]


class Job:
    """Everything that the steps of one pipeline share. Mistakes raise `UsageError` at once.

    `recipe` is a built-in name or a YAML file, and `set` overrides its parameters. `options` are
    the command line's, with underscores: `batch_size=8`, `split="val"`, `max_rejected="1%"`.
    Only the steps that list need `input`, and only those that write need `output`. Several inputs
    are merged.
    """

    def __init__(
        self,
        recipe: PathLike,
        *,
        input: Inputs | None = None,
        output: PathLike | None = None,
        set: Mapping[str, Any] | None = None,
        **options: Unpack[Options],
    ) -> None:
        own_options = {} if input is None else _by_input(input)
        self.inputs = tuple(own_options)
        self.input = self.inputs[0] if self.inputs else None
        self.output = None if output is None else paths.absolute(output)
        loaded = load_recipe(recipe, set or {})
        self._settings = _settle(loaded, options)
        self._recipe = _adapted(loaded, self._settings)
        self._input_settings = [
            _settle(self._recipe, {**options, **own}) if own else self._settings
            for own in own_options.values()
        ]
        if self.output and local.resolved(self.output) in map(local.resolved, self.inputs):
            raise UsageError("--output is the input itself; choose another folder")
        for settings in (self._settings, *self._input_settings):
            _check(self._recipe, settings)
        check_edits(self._recipe, self._settings, len(self.inputs))
        self._output_split: str | None = None
        # Taken here, on the driver, so that workers can compare their libraries with it.
        self._identity = identify(self._recipe, self._settings, self._input_settings)
        self._paths = list(locations_of(self).values())
        """All that its arguments name for it to read."""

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
        if self._settings.shares and name not in self._settings.shares:
            raise UsageError(unknown_name("split", name, self._settings.shares))
        job = copy.copy(self)
        job.output = self.output and f"{self.output}/{name}"
        job._output_split = name
        return job

    def _destination(self, plan: Plan) -> Destination:
        recipe, settings, dataset = self._recipe, self._settings, plan.dataset
        root = output_of(self) if dataset.outputs and self._output_split is None else None
        format = formats_for(isinstance(recipe.arrangement, Pack))[settings.format]
        preparer = Preparer(recipe, settings, dataset)
        target = describe_target(
            f"{root}/{dataset.split}" if root else output_of(self),
            format.holding(preparer.kept),
            plan.layout,
            preparer.fields(),
            recipe.is_per_sample,
            self._identity["recipe"],
            self._identity["settings"],
        )
        side_files = recipe.arrangement.side_files(preparer.context())
        return Destination(plan, format, target, settings, dict(self._identity), side_files, root)


def has_splits(job: Job) -> bool:
    """Whether it has an output for each of several splits."""
    return bool(job.settings.resplit or job.settings.all_splits) and job._output_split is None


def queries_of(job: Job) -> list[Query]:
    """What it asks of each of its inputs."""
    recipe = job.recipe
    labels = recipe.input_needs, recipe.input_wants
    return [
        Query(
            input, settings, *labels, recipe.implied_split, job.output, recipe.falls_back_to_masks
        )
        for input, settings in zip(job.inputs, job._input_settings, strict=True)
    ]


def without_screening(job: Job) -> Job:
    """The same job, for a look at its listing that should not decode every image."""
    return _with_permissions(job, max_rejected=0, overwrite=False)


def tolerating_bad_samples(job: Job) -> Job:
    return (
        job if job.settings.tolerates_bad_samples else _with_permissions(job, max_rejected="100%")
    )


def _with_permissions(job: Job, **changes: Any) -> Job:
    """For settings that are no part of the job's identity."""
    other = copy.copy(job)
    other._settings = dataclasses.replace(job.settings, **changes)
    return other


def identity_of(job: Job) -> Identity:
    return job._identity


def locations_of(job: Job) -> dict[str, str]:
    """The paths that the job reads, by the name of their option."""
    locations = job.settings.locations
    for number, (input, settings) in enumerate(
        zip(job.inputs, job._input_settings, strict=True), 1
    ):
        ending = f" {number}" if number > 1 else ""
        locations["input" + ending] = input
        own = settings.locations.items() - job.settings.locations.items()
        locations |= {f"{name} of input {number}": path for name, path in sorted(own)}
    return locations


def output_of(job: Job) -> str:
    if job.output is None:
        raise UsageError("this step writes files, so the Job needs an output")
    return job.output


def root_of(job: Job) -> str | None:
    """The folder that holds its splits, also if it writes only one of them."""
    return paths.parent(job.output) if job.output and job._output_split else job.output


def path_of(input: Input) -> str:
    return paths.absolute(input["input"] if isinstance(input, Mapping) else input)


def _by_input(given: Inputs) -> dict[str, dict[str, Any]]:
    """Each input's absolute path, with the options that are its own."""
    listed = [given] if isinstance(given, str | os.PathLike | Mapping) else given
    if not listed:
        raise UsageError("the list of inputs is empty")
    inputs, places = {}, set()
    for one in listed:
        own = dict(one) if isinstance(one, Mapping) else {"input": one}
        if "input" not in own:
            raise UsageError(f"an input that is a dictionary needs its path as 'input', got {own}")
        path = paths.absolute(own.pop("input"))
        if local.resolved(path) in places:
            raise UsageError(f"--input names {path} twice")
        for name in own.keys() - _PER_INPUT:
            raise UsageError(unknown_name("option of one input", name, _PER_INPUT))
        inputs[path] = own
        places.add(local.resolved(path))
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


def _adapted(recipe: Recipe, settings: Settings) -> Recipe:
    """With the settings that decide which labels it reads."""
    wants_folders = settings.format == "folders" and "mask" in recipe.wants
    return dataclasses.replace(
        recipe,
        crops_objects=settings.crop_objects,
        falls_back_to_masks=wants_folders and not settings.crop_objects,
    )


def _check(recipe: Recipe, settings: Settings) -> None:
    check_format(settings, recipe.arrangement, recipe.fields)
    for name in () if isinstance(recipe.arrangement, Pack) else settings.columns or ():
        if name in (*recipe.fields, "key", "index", "batches") or "/" in name or name[:1] == ".":
            raise UsageError(
                f"--columns: {name!r} cannot name a field, or the recipe has one; rename it"
            )
    if settings.source:
        named_reader(settings.source, recipe.input_needs)
    if recipe.is_per_sample and settings.store_images == "uint8":
        raise UsageError("this recipe stores encoded images; --store-images takes jpeg or png")
    if recipe.is_per_sample and settings.remainder == "pad":
        raise UsageError("this recipe has one record for each sample, so there is nothing to pad")
    if (settings.label_total or settings.index) and "text" not in recipe.needs:
        raise UsageError("--label-total and --index are for text recipes")
