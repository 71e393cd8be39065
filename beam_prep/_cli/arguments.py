"""The command line's grammar. It imports nothing heavy, so that `--help` answers at once."""

import argparse
from collections.abc import Sequence
from typing import Any

from .. import __version__
from . import check as check_command
from . import diff as diff_command
from . import preview as preview_command
from .job_flags import add_job_flags, input_arguments

_OCRNET_PATHS = {"input": "cityscapes", "output": "cityscapes_bin"}


def parse(argv: Sequence[str]) -> tuple[str, dict[str, Any]]:
    """The command's name and its keyword arguments. Flags that are not ours are left for Beam."""
    parser, _ = _parsers()
    namespace, beam_args = check_command.parse_known(parser, argv)
    arguments = vars(namespace)
    command = arguments.pop("command")
    if command in ("recipes", "demo"):
        if beam_args:
            parser.error(f"unrecognized arguments: {' '.join(beam_args)}")
        return command, arguments
    try:
        arguments |= input_arguments(arguments.pop("in_order", ()))
    except ValueError as error:
        parser.error(str(error))
    if command == "run" and arguments["recipe"] == "ocrnet":
        arguments = _OCRNET_PATHS | arguments
    if command in ("run", "check", "preview") and "input" not in arguments:
        parser.error(f"{command} needs --input")
    if command == "run" and "output" not in arguments and "dry_run" not in arguments:
        parser.error("run needs --output")
    return command, arguments | {"beam_args": beam_args}


def command_parsers() -> dict[str, argparse.ArgumentParser]:
    return _parsers()[1]


def _parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    parser = argparse.ArgumentParser(
        prog="beam-prep",
        description="Check, edit and pack computer-vision datasets, and prepare them for a model.",
        epilog="Start with `beam-prep demo`. `beam-prep COMMAND --help` lists a command's options. "
        "To augment while you train, use beam_prep.load in Python.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"beam-prep {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, usage: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name,
            help=summary,
            description=summary[0].upper() + summary[1:] + ".",
            usage=f"beam-prep {name} {usage}",
            allow_abbrev=False,
            argument_default=argparse.SUPPRESS,
        )

    run = command(
        "run",
        "write a dataset; run it again to resume",
        "RECIPE --input PATH --output DIR [options] [Beam options, such as --runner]",
    )
    run.add_argument("--output", "--bin_file_path", metavar="DIR", help="a folder, or a bucket URL")
    run.add_argument(
        "--dry-run", action="store_true", help="show how the input is read; write nothing"
    )
    run.add_argument(
        "--json", dest="as_json", action="store_true", help="print one JSON object, for scripts"
    )
    check = command(
        "check",
        "find bad samples, duplicates, leaks and suspect labels",
        "[RECIPE] --input PATH [--output FILE.html] [options]",
    )
    check_command.add_flags(check)
    preview = command(
        "preview",
        "draw samples before and after the recipe",
        "[RECIPE] --input PATH --output FILE.png [options]",
    )
    preview_command.add_flags(preview)
    diff = command(
        "diff",
        "compare two versions of a dataset; exit with 1 if they differ",
        "OLD NEW [--output FILE.html] [options]",
    )
    diff_command.add_flags(diff)
    for one in (run, check, diff):
        one.add_argument(
            "--workers", type=int, metavar="N", help="local processes (default: all cores)"
        )
    recipe_help = "a name from `beam-prep recipes`, or a YAML file"
    run.add_argument("recipe", metavar="RECIPE", help=recipe_help)
    for one, without in ((check, "every split and label"), (preview, "the samples as they are")):
        words = f"{recipe_help} (default: {without})"
        one.add_argument("recipe", metavar="RECIPE", nargs="?", default=None, help=words)
    for one in (run, check, preview):
        add_job_flags(one, writes=one is run)

    verify = command("verify", "check sizes, checksums and counts against the manifest", "DIR")
    verify.add_argument("folder", metavar="DIR", help="a finished output")
    report = command(
        "report", "write an HTML page from a finished output", "DIR --output FILE.html"
    )
    report.add_argument("folder", metavar="DIR", help="a finished output")
    report.add_argument("--output", metavar="FILE.html", required=True, help="the page")
    report.add_argument(
        "--overwrite", action="store_true", help="replace a file that beam-prep did not write"
    )
    report.add_argument(
        "--arrangement",
        metavar="MODULE:NAME",
        help="import the output's arrangement, if it is your own, to draw its labels",
    )
    recipes = command("recipes", "list the recipes, or print one as editable YAML", "[NAME]")
    recipes.add_argument("name", metavar="NAME", nargs="?", default=None, help="a built-in recipe")
    demo = command("demo", "check, pack, shard and load a small generated dataset", "[DIR]")
    demo.add_argument(
        "folder",
        metavar="DIR",
        nargs="?",
        default="out/demo",
        help="where to write (default: out/demo)",
    )
    return parser, commands.choices
