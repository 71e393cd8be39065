"""A recipe's parameters: overriding them, and putting them in the place of each `$name`."""

import math
from collections.abc import Mapping
from typing import Any

import yaml

from .. import _storage
from .._codecs import documents
from .._errors import UsageError, unknown_name
from .._storage import paths


class Typed(str):
    """A value as typed on the command line, not yet read as YAML."""


def override(defaults: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """A text parameter NAME can also be given as NAME_file, whose lines are joined."""
    values = dict(defaults)
    for name, value in given.items():
        if name in defaults:
            values[name] = _read_typed(name, value, defaults[name])
        elif isinstance(defaults.get(name.removesuffix("_file")), str):
            file = _storage.stat(paths.absolute(value))
            text = documents.parse_text(file, documents.read_later(file)())
            values[name.removesuffix("_file")] = text.replace("\r", "").replace("\n", "")
        else:
            raise UsageError(unknown_name("parameter", name, defaults))
    return values


def _read_typed(name: str, value: Any, default: Any) -> Any:
    if not isinstance(value, Typed):
        return value.tolist() if hasattr(value, "tolist") else value
    is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
    if isinstance(default, str) and not is_quoted:
        return str(value)  # YAML would take the alphabet 01234567 for an octal number.
    try:
        parsed = yaml.safe_load(str(value))
        return (
            yaml.safe_load(f"[{value}]")
            if isinstance(parsed, str) and "," in value and not is_quoted
            else parsed
        )
    except (yaml.YAMLError, ValueError, RecursionError):
        raise UsageError(f"--set {name}: {str(value)!r} is not a YAML value") from None


def substitute(node: Any, values: Mapping[str, Any]) -> Any:
    """Replace each `$name`, and each `when` by the side or the case that it chooses."""
    if isinstance(node, str) and node.startswith("$") and node[1:].isidentifier():
        if node[1:] not in values:
            raise UsageError(unknown_name("parameter", node[1:], values))
        return values[node[1:]]
    if isinstance(node, list):
        return [substitute(item, values) for item in node]
    if isinstance(node, dict) and set(node) == {"when", "then", "else"}:
        condition = substitute(node["when"], values)
        if condition not in (True, False):
            raise UsageError(
                f"{str(node['when']).lstrip('$')} must be true or false, got {condition!r}"
            )
        return substitute(node["then" if condition else "else"], values)
    if isinstance(node, dict) and set(node) == {"when", "is"} and isinstance(node["is"], dict):
        value, cases = substitute(node["when"], values), node["is"]
        if value not in list(cases):
            name = str(node["when"]).lstrip("$")
            raise UsageError(unknown_name(name, value, map(str, cases)))
        return substitute(cases[value], values)
    if isinstance(node, dict):
        return {key: substitute(item, values) for key, item in node.items()}
    return node


def refuse_non_finite(node: Any, name: object) -> None:
    """NaN passes every comparison that guards a range, and would fill the tensors."""
    if isinstance(node, dict):
        for key, item in node.items():
            refuse_non_finite(item, key)
    elif isinstance(node, list | tuple):
        for item in node:
            refuse_non_finite(item, name)
    elif isinstance(node, float) and not math.isfinite(node):
        raise UsageError(f"{name} must be a finite number, got {node}")
