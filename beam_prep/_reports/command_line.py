"""The command that makes an output again, worked out from its manifest."""

import dataclasses
import json
import shlex
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import yaml

from .._errors import UsageError
from .._model.settings import OPTIONS, Settings, flag
from .._output.claim import load_claim
from .._output.manifest import Manifest
from .._recipes import NAMES
from .._recipes.recipe import RECIPE_VERSION, Recipe, load_recipe
from .._storage import paths

RECIPE_FILE, CLASS_MAP_FILE = "recipe.yaml", "class_map.yaml"


class Reproduction(NamedTuple):
    command: str
    recipe: str | None
    """The content of `RECIPE_FILE`, unless a built-in recipe will do."""
    class_map: str | None
    """The content of `CLASS_MAP_FILE`, if classes were mapped."""
    knows_input: bool


def reproduction(folder: str, manifest: Manifest) -> Reproduction:
    claim, builtin = load_claim(folder), _builtin(manifest.recipe)
    locations = claim.locations if claim else {}
    defaults = dataclasses.asdict(Settings()) | (builtin.defaults if builtin else {})
    defaults["split"] = None  # A recipe's split is only a preference.
    if "index" in locations:
        defaults["shuffle"] = False
    settings = manifest.settings
    inputs = [path for name, path in locations.items() if name.split()[0] == "input"]
    origins = {one["name"] for one in manifest.edits.get("inputs", ())}
    has_splits = settings.get("resplit") or settings.get("all_splits")
    options = [
        *(["--input", input] for input in inputs or ["INPUT"] * max(1, len(origins))),
        *([flag(name), locations[name]] for name in OPTIONS if name in locations),
        ["--output", paths.parent(folder) if has_splits else folder],
        *_changed_settings(settings, defaults),
        *(_changed_parameters(manifest.recipe, builtin) if builtin else ()),
    ]
    if claim and claim.max_rejected != "0":
        options.append(["--max-rejected", claim.max_rejected])
    start = ["beam-prep", "run", manifest.recipe["name"] if builtin else RECIPE_FILE]
    command = " \\\n  ".join(map(shlex.join, [start, *options]))
    renames = settings.get("class_map")
    return Reproduction(
        command,
        None if builtin else _as_yaml(manifest),
        yaml.safe_dump(renames, sort_keys=False, allow_unicode=True) if renames else None,
        "input" in locations,
    )


def option_text(value: object) -> str:
    """A setting's value as the command line takes it."""
    if isinstance(value, dict):
        return ",".join(f"{name}={option_text(share)}" for name, share in value.items())
    if isinstance(value, list):
        return ",".join(value)
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _builtin(document: Mapping[str, Any]) -> Recipe | None:
    """The built-in recipe with its default parameters, unless the user had edited it."""
    if document["name"] not in NAMES:
        return None
    recipe = load_recipe(document["name"], {})
    if recipe.document["parameters"].keys() != document["parameters"].keys():
        return None
    try:
        rebuilt = load_recipe(document["name"], document["parameters"])
    except UsageError:
        return None
    # A source of the user's own is recorded beside their operations, but is no part of the recipe.
    return recipe if rebuilt.document == {**document, "own_code": {}} else None


def _changed_settings(
    settings: Mapping[str, Any], defaults: Mapping[str, Any]
) -> Iterator[list[str]]:
    for name, default in defaults.items():
        if (value := settings.get(name, default)) == default or value is None:
            continue
        if isinstance(value, bool):
            yield [flag(name if value else f"no_{name}")]
        else:
            text = CLASS_MAP_FILE if name == "class_map" else option_text(value)
            yield [f"{flag(name)}={text}"] if text.startswith("-") else [flag(name), text]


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
