"""The manual's reference pages, from the flags, the recipe files and the operations' classes."""

import argparse
import dataclasses
import inspect
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from typing import Any, Literal, get_args, get_origin

import yaml

from beam_prep._cli.arguments import command_parsers
from beam_prep._recipes import NAMES, builtin_path
from beam_prep._recipes.catalogue import ARRANGEMENTS, OPERATIONS
from beam_prep._recipes.recipe import load_recipe
from beam_prep.transforms._arrangements.tensor import ImageTensor

_NOTICE = "<!-- Written by `python -m scripts.generate`. Change the code, not this page. -->"

_OPTIONS = """\
In Python an option is a keyword with underscores: `--batch-size 8` is `batch_size=8`. A recipe may
have [defaults of its own](built-in-recipes.md). Any other flag goes to Beam, such as
[`--runner`](runners.md)."""

_RECIPES = """\
`--set NAME=VALUE` changes a parameter, as does `set={"NAME": VALUE}` in Python.
`beam-prep recipes NAME` prints a recipe's YAML. [Recipes](recipes.md) helps you choose one, and
explains the fields."""

_OPERATIONS = """\
What a [recipe of your own](custom.md#your-own-recipe) can name. Every operation also takes
[`p` and `epochs`](custom.md#probabilities-epochs-and-choices). A size is one side, or
`[height, width]`. Each operation is a class in `beam_prep.transforms` too: `random_flip` is
`RandomFlip`."""


def options() -> str:
    parts = [_OPTIONS]
    for name, parser in command_parsers().items():
        # argparse has no public way to list a parser's arguments.
        _, own, *shared = parser._action_groups
        repeated = () if name == "run" else ("input", "set")
        parts += [f"## {name}", str(parser.description), f"`{parser.usage}`"]
        parts += _flags(own, leaving_out=repeated)
        if name == "run":
            for group in shared:
                parts += [f"### {str(group.title).capitalize()}", *_flags(group)]
        elif shared:
            links = (f"[{one.title}](#{_anchor(str(one.title))})" for one in shared)
            parts.append(f"It also takes options of `run`: {'; '.join(links)}.")
    return _page("Commands and options", parts)


def _flags(group: argparse._ArgumentGroup, leaving_out: Sequence[str] = ()) -> list[str]:
    rows = [
        _flag_row(one) for one in group._group_actions if one.dest not in ("help", *leaving_out)
    ]
    return [_table(("Option", "Meaning", "Default"), rows)] if rows else []


def _flag_row(action: argparse.Action) -> list[str]:
    value = action.metavar or "|".join(action.choices or ())
    names = ", ".join(f"`{f'{flag} {value}'.strip()}`" for flag in action.option_strings)
    help, _, default = str(action.help).replace("%%", "%").partition(" (default: ")
    return [names, _with_code_spans(help), default.removesuffix(")")]


def _with_code_spans(help: str) -> str:
    """Around the flags and placeholders that are not in one yet."""
    words = r"`[^`]*`|--[\w-]+|\S*<\w+>"
    return re.sub(words, lambda found: f"`{found[0].strip('`')}`", help)


def _anchor(heading: str) -> str:
    return heading.replace(",", "").replace(" ", "-")


def recipes() -> str:
    documents = {name: yaml.safe_load(builtin_path(name).read_bytes()) for name in NAMES}
    rows = ([f"[`{name}`](#{name})", one["description"]] for name, one in documents.items())
    parts = [_RECIPES, _table(("Recipe", "For"), rows)]
    for name, document in documents.items():
        recipe = load_recipe(name, {})
        fields = ", ".join(f"`{field}`" for field in recipe.fields)
        defaults = ", ".join(f"`{k}={_value(v)}`" for k, v in recipe.defaults.items())
        parts += [f"## {name}", document["description"], f"Fields: {fields}."]
        if defaults:
            parts.append(f"Its own defaults: {defaults}.")
        if rows := _parameter_rows(builtin_path(name).read_text("utf-8")):
            parts.append(_table(("Parameter", "Default", "Meaning"), rows))
    return _page("Built-in recipes", parts)


def _parameter_rows(text: str) -> list[list[str]]:
    """A parameter's meaning is the comment on its line."""
    lines = text.partition("\nparameters:\n")[2].splitlines()
    section = "\n".join(takewhile(lambda line: line.startswith(" "), lines))
    comments = dict(re.findall(r"^  (\w+):.*?  # (.*)", section, re.MULTILINE))
    values = yaml.safe_load(section) or {}
    return [[f"`{k}`", f"`{_value(v)}`", comments.get(k, "")] for k, v in values.items()]


def operations() -> str:
    parts = [_OPERATIONS, "## Operations", *_classes(OPERATIONS)]
    parts += ["## The image tensor", "A recipe's `image` section.", *_described(ImageTensor)]
    parts += ["## Arrangements", *_classes(ARRANGEMENTS)]
    return _page("Operations and arrangements", parts)


def _classes(named: Mapping[str, type]) -> Iterable[str]:
    for name, form in named.items():
        yield f"### {name}"
        yield from _described(form)


def _described(form: type) -> Iterable[str]:
    yield str(inspect.getdoc(form))
    fields = (one for one in dataclasses.fields(form) if one.init and not one.name.startswith("_"))
    if parameters := ", ".join(map(_parameter, fields)):
        yield f"Parameters: {parameters}."


def _parameter(field: dataclasses.Field[Any]) -> str:
    has_default = field.default is not dataclasses.MISSING
    text = f"`{field.name}: {_value(field.default)}`" if has_default else f"`{field.name}`"
    choices = get_args(field.type) if get_origin(field.type) is Literal else ()
    if field.name != "filter" and (others := [one for one in choices if one != field.default]):
        text += f" ({'or ' * has_default}{', '.join(f'`{one}`' for one in others)})"
    return text


def _value(value: object) -> str:
    """As it is written in YAML."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, float):
        return f"{value:.6g}"
    return value if isinstance(value, str) and value.isidentifier() else json.dumps(value)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(cell.replace('|', ' or ') for cell in cells)} |"

    return "\n".join([line(header), "|---" * len(header) + "|", *map(line, rows)])


def _page(title: str, parts: Iterable[str]) -> str:
    return "\n\n".join([f"# {title}", _NOTICE, *parts]) + "\n"
