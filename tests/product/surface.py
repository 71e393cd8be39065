"""The public names, signatures and flags as plain data. After adding to them, record it:

python -m tests.product.surface > tests/product/surface.yaml
"""

import argparse
import inspect

import yaml

import beam_prep
from beam_prep._cli.arguments import _parser
from beam_prep._model.settings import Settings
from beam_prep._recipes import NAMES, builtin_path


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


if __name__ == "__main__":
    parts = {"python": python_surface(), "commands": command_surface(), "recipes": recipe_surface()}
    print("# Written by surface.py. A release may add to this, and never take away.")
    print(yaml.safe_dump(parts, default_flow_style=None, sort_keys=False, width=92), end="")
