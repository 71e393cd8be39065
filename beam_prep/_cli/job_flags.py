"""The flags of the commands that read a dataset. Most follow from the settings' declarations."""

import argparse
import dataclasses
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal, get_args, get_origin

from .._model.settings import GROUPS, OPTIONS, READING_OPTIONS, flag

_PER_INPUT_FLAGS = ", ".join(flag(name) for name, option in OPTIONS.items() if option.per_input)


class InOrder(argparse.Action):
    """For the inputs and their options, whose places on the command line say what is whose."""

    def __call__(self, _: Any, namespace: Any, value: Any, __: str | None = None) -> None:
        vars(namespace).setdefault("in_order", []).append((self.dest, value))


def input_arguments(in_order: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    """`input` as a job takes it, and the options that hold for all. Raises `ValueError`."""
    shared: dict[str, Any] = {}
    inputs: list[dict[str, Any]] = []
    counts = Counter(name for name, _ in in_order)
    for name, value in in_order:
        if name == "input":
            inputs.append({name: value})
            continue
        is_last = len(inputs) == counts["input"]
        is_shared = not inputs or (is_last and (counts[name] == 1 or len(inputs) == 1))
        options = shared if is_shared else inputs[-1]
        if options.setdefault(name, value) != value:
            raise ValueError(
                f"{flag(name)} is given as {options[name]} and as {value}; "
                "put each after the input that it is for"
            )
    given = [own if len(own) > 1 else own["input"] for own in inputs]
    return shared | ({"input": given if len(given) > 1 else given[0]} if given else {})


def add_job_flags(parser: argparse.ArgumentParser, *, writes: bool) -> None:
    """Every command takes them all, so that the flags of a run can be given to it unchanged."""
    parser.add_argument(
        "--input",
        "--src_path",
        action=InOrder,
        metavar="PATH",
        help="a dataset's folder, zip or annotation file; repeat it to merge several. "
        f"{_PER_INPUT_FLAGS} belong to the --input before them if they are repeated or stand "
        "between two",
    )
    parser.add_argument(
        "--set",
        action="append",
        type=_parameter,
        metavar="NAME=VALUE",
        help="a recipe parameter, as YAML",
    )
    parser.add_argument(
        "--aipp_mode",
        dest="set",
        action="append",
        type=lambda text: ("aipp", text),
        metavar="BOOL",
        help="OCRNet's name for --set aipp=BOOL",
    )
    for title, settings in GROUPS.items():
        is_listed = writes or title != "files"
        group = parser.add_argument_group(title, None if is_listed else "as for `beam-prep run`")
        for field in dataclasses.fields(settings):
            if field.name != "overwrite" or writes:  # The others have one of their own.
                _add_setting(group, field, is_listed=is_listed)


def add_reading_flags(parser: argparse.ArgumentParser) -> None:
    """For a command that only has to make sense of its inputs."""
    group = parser.add_argument_group(
        "input", "given between OLD and NEW, or twice, a flag holds for the one before it"
    )
    for field in dataclasses.fields(GROUPS["input"]):
        if field.name in READING_OPTIONS:
            _add_setting(group, field, is_listed=True)


def _add_setting(group: Any, field: dataclasses.Field[Any], *, is_listed: bool) -> None:
    option, details = OPTIONS[field.name], _details(field)
    if option.per_input:
        details["action"] = InOrder
    if not is_listed:
        details["help"] = argparse.SUPPRESS
    group.add_argument(flag(field.name), *option.aliases, **details)


def _details(field: dataclasses.Field[Any]) -> dict[str, Any]:
    option = OPTIONS[field.name]
    help = option.help.replace("%", "%%")
    if field.type in (bool, bool | None):
        action = "store_true" if field.type is bool else argparse.BooleanOptionalAction
        return {"help": help, "action": action}
    if field.default is not None:
        help += f" (default: {field.default})"
    if get_origin(field.type) is Literal:
        return {"help": help, "type": str.lower, "choices": get_args(field.type)}
    numbers: dict[object, type] = {int: int, int | None: int, float: float, float | None: float}
    return {"help": help, "metavar": option.metavar, "type": numbers.get(field.type, str)}


def _parameter(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name, value
