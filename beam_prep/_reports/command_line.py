"""The command that makes an output again, worked out from its manifest."""

import dataclasses
import json
import shlex
from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import Any, NamedTuple

import yaml

from .._errors import UsageError
from .._model.settings import OPTIONS, Settings, flag
from .._output.claim import load_claim
from .._output.manifest import Manifest
from .._recipes import NAMES
from .._recipes.recipe import RECIPE_VERSION, Recipe, load_recipe
from .._storage import paths

_RECIPE_FILE = "recipe.yaml"


class Reproduction(NamedTuple):
    command: str
    files: dict[str, str]
    """By name, what the command reads: a recipe of the user's own, or what Python gave as data."""
    knows_input: bool


def reproduction(folder: str, manifest: Manifest) -> Reproduction:
    claim, builtin = load_claim(folder), _builtin(manifest.recipe)
    locations = claim.locations if claim else {}
    defaults = dataclasses.asdict(Settings()) | (builtin.defaults if builtin else {})
    defaults["split"] = None  # A recipe's split is only a preference.
    if "index" in locations:
        defaults["shuffle"] = False
    settings = manifest.settings
    shared = {name: locations[name] for name in OPTIONS if name in locations} | {
        name: settings[name]
        for name, default in defaults.items()
        if settings.get(name) not in (default, None)
    }
    files = {} if builtin else {_RECIPE_FILE: _as_yaml(manifest)}
    has_splits = settings.get("resplit") or settings.get("all_splits")
    options = [
        *_input_flags(manifest, locations, shared, files),
        ["--output", paths.parent(folder) if has_splits else folder],
        *(_flag(name, one, files) for name, one in shared.items() if not OPTIONS[name].per_input),
        *(_changed_parameters(manifest.recipe, builtin) if builtin else ()),
    ]
    if claim and claim.max_rejected != "0":
        options.append(["--max-rejected", claim.max_rejected])
    start = ["beam-prep", "run", manifest.recipe["name"] if builtin else _RECIPE_FILE]
    command = " \\\n  ".join(map(shlex.join, [start, *options]))
    return Reproduction(command, files, "input" in locations)


def _input_flags(
    manifest: Manifest,
    locations: Mapping[str, str],
    shared: Mapping[str, Any],
    files: dict[str, str],
) -> Iterator[list[str]]:
    """What holds for all inputs, and then a line for each with its own options."""
    own_settings = manifest.settings.get("inputs", [])
    origins = {one["name"] for one in manifest.edits.get("inputs", ())}
    inputs = [path for name, path in locations.items() if name.split()[0] == "input"]
    inputs = inputs or ["INPUT"] * (len(own_settings) or len(origins) or 1)
    given = {name for name in shared if OPTIONS[name].per_input}
    yield from (_flag(name, shared[name], files) for name in sorted(given))
    for number, (input, recorded) in enumerate(zip_longest(inputs, own_settings), 1):
        own = {name: locations.get(f"{name} of input {number}") for name in OPTIONS}
        line = ["--input", input]
        for name, value in (own | (recorded or {})).items():
            if value is not None:
                # Given only once, after the last input, it would hold for all.
                times = 2 if 1 < number == len(inputs) and name not in given else 1
                line += _flag(name, value, files, f"_{number}") * times
                given.add(name)
        yield line


def _flag(name: str, value: Any, files: dict[str, str], ending: str = "") -> list[str]:
    """A value that the command line takes only as a file is added to `files`."""
    if isinstance(value, bool):
        return [flag(name if value else f"no_{name}")]
    if name == "class_map":
        files[text := f"{name}.yaml"] = yaml.safe_dump(value, sort_keys=False, allow_unicode=True)
    elif OPTIONS[name].is_path and isinstance(value, list):
        files[text := f"{name}{ending}.txt"] = "\n".join(value)
    else:
        text = option_text(value)
    return [f"{flag(name)}={text}"] if text.startswith("-") else [flag(name), text]


def option_text(value: object) -> str:
    """A setting's value as the command line takes it."""
    if isinstance(value, dict):
        return ",".join(f"{name}={option_text(share)}" for name, share in value.items())
    if isinstance(value, list):
        return ",".join(map(option_text, value))
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _builtin(document: Mapping[str, Any]) -> Recipe | None:
    """The built-in recipe with its default parameters, unless the user had edited it."""
    if document["name"] not in NAMES:
        return None
    recipe = load_recipe(document["name"], {})
    if recipe.document["parameters"].keys() != document["parameters"].keys():
        return None
    if any(map(_may_name_code, document["parameters"].values())):
        return None
    try:
        rebuilt = load_recipe(document["name"], document["parameters"])
    except UsageError:
        return None
    # A source of the user's own is recorded beside their operations, but is no part of the recipe.
    return recipe if rebuilt.document == {**document, "own_code": {}} else None


def _may_name_code(value: object) -> bool:
    """Building a recipe imports each `module:name` in it."""
    if isinstance(value, dict):
        return any(map(_may_name_code, value.items()))
    return any(map(_may_name_code, value)) if isinstance(value, list | tuple) else ":" in str(value)


def _changed_parameters(document: Mapping[str, Any], builtin: Recipe) -> Iterator[list[str]]:
    for name, default in builtin.document["parameters"].items():
        if (value := document["parameters"][name]) != default:
            is_plain = isinstance(default, str) and isinstance(value, str) and value.isalnum()
            yield [
                "--set",
                f"{name}={value if is_plain else json.dumps(value, ensure_ascii=False)}",
            ]


def _as_yaml(manifest: Manifest) -> str:
    document = {"format_version": RECIPE_VERSION} | manifest.recipe
    document.pop("own_code", None)
    if manifest.records == "sample":
        del document["image"]
    if manifest.settings["split"] is None and manifest.split != "data":
        document["defaults"] = {"split": manifest.split}
    sections = {name: section for name, section in document.items() if section not in ({}, [])}
    return yaml.safe_dump(
        sections, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100
    )
