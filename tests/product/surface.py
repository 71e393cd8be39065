"""The public names, signatures and flags as plain data.

surface.yaml is that of release 1.0, and never changes. Each later release records what it adds:

python -m tests.product.surface 1.1
"""

import argparse
import inspect
import sys
from pathlib import Path

import yaml

import beam_prep
from beam_prep._cli.arguments import _parser
from beam_prep._loader.samples import Samples
from beam_prep._model.settings import Settings
from beam_prep._recipes import NAMES, builtin_path
from beam_prep._recipes.catalogue import ARRANGEMENTS, OPERATIONS
from beam_prep._sources import SOURCES

FOLDER = Path(__file__).parent
# The pipeline's own bookkeeping, which docs/python.md says is not public.
_OWN_FIELDS = {
    "beam_prep.File": {"extent"},
    "beam_prep.Reference": {"origin", "window", "changes", "mask_classes", "original_size"},
}


def parameters_of(function):
    """As Python writes them, without annotations. `...` is a default that is not plain data."""
    everything = inspect.signature(function).parameters.values()
    parameters = [one for one in everything if not one.name.startswith("_")]
    written = [
        str(one.replace(annotation=one.empty))
        if one.default is one.empty or isinstance(one.default, str | int | float | tuple | None)
        else f"{one.name}=..."
        for one in parameters
    ]
    named = [n for n, one in enumerate(parameters) if one.kind is one.KEYWORD_ONLY]
    if named and not any(one.kind is one.VAR_POSITIONAL for one in parameters):
        written.insert(named[0], "*")
    return written


def members_of(kind):
    ours = (base for base in reversed(kind.__mro__) if base.__module__.startswith("beam_prep"))
    names = {name for base in ours for name in vars(base)}
    return sorted(name for name in names if not name.startswith("_") or name == "__call__")


def python_surface():
    """Each callable with its parameters, and each other name with None."""
    found = {}
    for module in (beam_prep, beam_prep.transforms):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            is_class = isinstance(value, type)
            has_signature = inspect.isfunction(value) or (
                is_class and not issubclass(value, Exception)
            )
            found[path] = parameters_of(value) if has_signature else None
            for member in members_of(value) if is_class else ():
                method = getattr(value, member, None)
                if inspect.isroutine(method) and callable(method):
                    found[f"{path}.{member}"] = parameters_of(method)
                elif member not in inspect.signature(value).parameters:
                    found[f"{path}.{member}"] = None
    for path, own in _OWN_FIELDS.items():
        found[path] = [one for one in found[path] if one.partition("=")[0] not in own]
    found["beam_prep.Loader"] = None  # Only `load` makes one.
    found |= {f"beam_prep.Loader.samples.{name}": None for name in members_of(Samples)}
    found["the options of Job and run"] = ["*", *parameters_of(Settings)]
    return found


def command_surface():
    """Each command's flags, and the values of those that have a fixed few."""
    [commands] = (one for one in _parser()._actions if isinstance(one, argparse._SubParsersAction))
    return {
        name: [
            word
            for action in parser._actions
            for flag in action.option_strings or [action.metavar]
            for word in (flag, *(f"{flag}={choice}" for choice in action.choices or ()))
        ]
        for name, parser in commands.choices.items()
    }


def recipe_surface():
    """What `--set` takes for each recipe."""
    documents = {name: yaml.safe_load(builtin_path(name).read_bytes()) for name in NAMES}
    return {name: list(document.get("parameters", ())) for name, document in documents.items()}


def yaml_surface():
    """The operations and arrangements that a recipe can name, with their parameters."""
    return {name: parameters_of(kind) for name, kind in {**OPERATIONS, **ARRANGEMENTS}.items()}


def source_surface():
    """What `--source` takes, and the labels that each can give."""
    return {name: sorted(source.SUPPLIES) for name, source in SOURCES.items()}


PARTS = {
    "python": python_surface,
    "yaml": yaml_surface,
    "commands": command_surface,
    "recipes": recipe_surface,
    "sources": source_surface,
}


def recorded():
    """Each release's file by its name, the oldest first."""
    files = [FOLDER / "surface.yaml", *sorted(FOLDER.glob("surface_*.yaml"))]
    return {file.name: yaml.safe_load(file.read_bytes()) for file in files}


def record(release):
    file = FOLDER / f"surface_{release.replace('.', '_')}.yaml"
    earlier = [parts for name, parts in recorded().items() if name != file.name]
    added = {
        part: {
            name: value
            for name, value in describe().items()
            if not any((name, value) in old.get(part, {}).items() for old in earlier)
        }
        for part, describe in PARTS.items()
    }
    text = yaml.safe_dump(added, default_flow_style=None, sort_keys=False, width=92)
    file.write_text(f"# Written by surface.py: what release {release} added or extended.\n{text}")


if __name__ == "__main__":
    record(sys.argv[1])
