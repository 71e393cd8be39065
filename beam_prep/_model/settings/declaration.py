"""Declaring a setting. Its flag, its help, its keyword and its row in the manual follow."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

PathLike = str | os.PathLike[str]

Recorded = Literal["always", "when set", "never"]


class Option(NamedTuple):
    help: str
    """In lower case and without the default, which is added."""
    metavar: str | None = None
    accepts: str | None = None
    """The keyword's type, if users may also give it in other forms than the setting holds."""
    recorded: Recorded = "when set"
    """In the manifest, and so in what a rerun must repeat. Paths are never recorded, so that a
    moved dataset gives the same bytes; nor is what only decides whether a job goes ahead."""
    is_path: bool = False
    least: int | None = None
    most: int | None = None
    needs: str | None = None
    """Another setting, without which this one would do nothing."""
    per_input: bool = False
    """Whether each input of a merge may have its own."""
    aliases: tuple[str, ...] = ()


def option(default: Any, help: str, metavar: str | None = None, **details: Any) -> Any:
    """A field of a settings class. `details` are the other fields of `Option`."""
    return dataclasses.field(default=default, metadata={"option": Option(help, metavar, **details)})


def options_of(settings: type) -> dict[str, Option]:
    return {field.name: field.metadata["option"] for field in dataclasses.fields(settings)}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def require(rules: Mapping[str, object]) -> None:
    """Raise the first message whose condition is false."""
    for message, holds in rules.items():
        if not holds:
            raise ValueError(message)
