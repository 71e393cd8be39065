"""The flags of the commands that read a dataset. Most follow from the settings' declarations."""

import argparse
import dataclasses
from typing import Any, Literal, get_args, get_origin

from .._model.settings import GROUPS, OPTIONS, flag


def add_job_flags(parser: argparse.ArgumentParser, *, writes: bool) -> None:
    """Every command takes them all, so that the flags of a run can be given to it unchanged."""
    parser.add_argument(
        "--input",
        "--src_path",
        action="append",
        metavar="PATH",
        help="a dataset's folder, zip or annotation file; repeat it to merge several",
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
                details = _details(field)
                if not is_listed:
                    details["help"] = argparse.SUPPRESS
                group.add_argument(flag(field.name), *OPTIONS[field.name].aliases, **details)


def _details(field: dataclasses.Field[Any]) -> dict[str, Any]:
    option = OPTIONS[field.name]
    help = option.help.replace("%", "%%")
    if field.type is bool:
        action = argparse.BooleanOptionalAction if field.name == "shuffle" else "store_true"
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
