"""The command line's grammar. It imports nothing heavy, so that `--help` answers at once."""

import argparse
from collections.abc import Sequence
from typing import Any, get_args

from .. import __version__
from .._model.settings import Format
from . import check as check_command
from . import preview as preview_command

_OCRNET_PATHS = {"input": "cityscapes", "output": "cityscapes_bin"}


def parse(argv: Sequence[str]) -> tuple[str, dict[str, Any]]:
    """The command's name and its keyword arguments. Flags that are not ours are left for Beam."""
    parser = _parser()
    namespace, beam_args = check_command.parse_known(parser, argv)
    arguments = vars(namespace)
    command = arguments.pop("command")
    if command in ("recipes", "demo"):
        if beam_args:
            parser.error(f"unrecognized arguments: {' '.join(beam_args)}")
        return command, arguments
    if len(arguments.get("input", ())) == 1:
        [arguments["input"]] = arguments["input"]
    if command == "run" and arguments["recipe"] == "ocrnet":
        arguments = _OCRNET_PATHS | arguments
    if command in ("run", "check", "preview") and "input" not in arguments:
        parser.error(f"{command} needs --input")
    if command == "run" and "output" not in arguments and "dry_run" not in arguments:
        parser.error("run needs --output")
    return command, arguments | {"beam_args": beam_args}


def _parser() -> argparse.ArgumentParser:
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
        "--overwrite", action="store_true", help="replace an output made from something else"
    )
    run.add_argument(
        "--dry-run", action="store_true", help="show how the input is read; write nothing"
    )
    run.add_argument(
        "--json", dest="as_json", action="store_true", help="print one JSON object, for scripts"
    )
    check = command(
        "check",
        "find bad samples, copies, leaks and suspect labels",
        "[RECIPE] --input PATH [--output FILE.html] [options]",
    )
    check_command.add_flags(check)
    preview = command(
        "preview",
        "draw samples before and after the recipe",
        "[RECIPE] --input PATH --output FILE.png [options]",
    )
    preview_command.add_flags(preview)
    for one in (run, check):
        one.add_argument(
            "--workers", type=int, metavar="N", help="local processes (default: all cores)"
        )
    recipe_help = "a name from `beam-prep recipes`, or a YAML file"
    run.add_argument("recipe", metavar="RECIPE", help=recipe_help)
    for one, without in ((check, "every split and label"), (preview, "the samples as they are")):
        words = f"{recipe_help} (default: {without})"
        one.add_argument("recipe", metavar="RECIPE", nargs="?", default=None, help=words)
    for one in (run, check, preview):
        _add_job_options(one)
        _add_output_options(one, is_listed=one is run)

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
    recipes = command("recipes", "list the recipes, or print one as editable YAML", "[NAME]")
    recipes.add_argument("name", metavar="NAME", nargs="?", default=None, help="a built-in recipe")
    demo = command("demo", "make a small dataset, prepare it, and report on it", "[DIR]")
    demo.add_argument(
        "folder",
        metavar="DIR",
        nargs="?",
        default="out/demo",
        help="where to write (default: out/demo)",
    )
    return parser


def _add_job_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("input").add_argument
    add(
        "--input",
        "--src_path",
        action="append",
        metavar="PATH",
        help="a dataset's folder, zip or annotation file; repeat it to merge several",
    )
    add(
        "--split",
        metavar="NAME",
        help="needed if the input has several and the recipe implies none",
    )
    add("--source", metavar="KIND", help="the layout, if two fit; or your own, as module:function")
    add("--images", metavar="DIR", help="the pictures' folder, if the layout does not tell it")
    add("--classes", metavar="FILE", help="class names, one a line")
    add(
        "--mask-values",
        metavar="RULE|FILE",
        help="ids, binary, zero-ignored, or a table of colours or grey levels",
    )
    add("--image-bits", type=int, metavar="N", help="the bits that 16-bit pictures really use")
    add(
        "--max-pixels", type=int, metavar="N", help="the most in one picture (default: 170,000,000)"
    )
    add("--index", metavar="FILE", help="a pickled list of LMDB record numbers, to follow in order")
    add("--limit", type=int, metavar="N", help="take only the first N samples listed")
    add("--max-rejected", metavar="N|P%", help="bad samples to skip before failing (default: 0)")

    _add_edits(parser)

    add = parser.add_argument_group("recipe").add_argument
    add(
        "--set",
        action="append",
        type=_setting,
        metavar="NAME=VALUE",
        help="a recipe parameter, as YAML",
    )
    add(
        "--aipp_mode",
        dest="set",
        action="append",
        type=_aipp,
        metavar="BOOL",
        help="OCRNet's name for --set aipp=BOOL",
    )
    add("--seed", type=int, metavar="N", help="of every random choice (default: 0)")
    add(
        "--epochs",
        type=int,
        metavar="N",
        help="passes, each ordered and augmented anew (default: 1)",
    )
    add(
        "--shuffle",
        action=argparse.BooleanOptionalAction,
        help="reorder the samples in each epoch (default: the -train recipes do)",
    )


def _add_output_options(parser: argparse.ArgumentParser, *, is_listed: bool) -> None:
    """Every command takes them, so that the flags of a run can be given to it unchanged."""
    note = None if is_listed else "as in `beam-prep run --help`"
    group = parser.add_argument_group("batches and files", note)

    def add(*flags: str, help: str, **details: Any) -> None:
        group.add_argument(*flags, help=help if is_listed else argparse.SUPPRESS, **details)

    add(
        "--batch-size",
        "--batch_size",
        type=int,
        metavar="N",
        help="samples in a batch (default: the recipe's)",
    )
    add(
        "--remainder", choices=("keep", "drop", "pad"), help="what becomes of the last, short batch"
    )
    add("--replicas", type=int, metavar="N", help="give N ranks equal steps and files of their own")
    add("--label-total", metavar="N|mean", help="give every text batch N label characters")
    add(
        "--format",
        choices=get_args(Format),
        metavar="NAME",
        help="%(choices)s (default: tfrecord; bin for ocrnet; webdataset for pack)",
    )
    add(
        "--shards",
        type=int,
        metavar="N",
        help="how many to write (default: about 200 MB each; less in a small job)",
    )
    add("--compression", type=str.lower, choices=("none", "gzip"), help="of TFRecord files")
    add(
        "--dali-index",
        action="store_true",
        help="write an index file for each TFRecord or tar shard",
    )
    add(
        "--store-images",
        choices=("uint8", "jpeg", "png"),
        help="store pictures in place of floats; the reader normalises",
    )
    add("--jpeg-quality", type=int, metavar="N", help="of the JPEGs that are written (default: 95)")


def _add_edits(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("edits").add_argument
    add("--class-map", metavar="FILE", help="YAML: `old: new` renames and joins, `old: null` drops")
    add("--keep-classes", metavar="A,B", help="only these classes, after the map, in this order")
    add(
        "--keep-empty",
        type=float,
        metavar="SHARE",
        help="keep this share of the pictures without objects, 0 to 1",
    )
    add("--min-box", type=float, metavar="PIXELS", help="take out boxes with a shorter side")
    add(
        "--drop-duplicates",
        action="store_true",
        help="keep one of each group of equal or near-equal pictures",
    )
    add("--all-splits", action="store_true", help="write every split, each in OUTPUT/<split>")
    add("--resplit", metavar="train=80,val=20", help="pool the samples and split them anew")
    add("--group-by", metavar="REGEX", help="keys with the same first group stay in one split")
    add("--tile", type=int, metavar="SIZE", help="cut pictures into square tiles")
    add(
        "--tile-overlap",
        type=int,
        metavar="PIXELS",
        help="between neighbouring tiles (default: a fifth of the tile)",
    )
    add(
        "--tile-min-visible",
        type=float,
        metavar="SHARE",
        help="label an object in a tile that shows this share of it (default: 0.1)",
    )
    add(
        "--tile-keep-empty",
        type=float,
        metavar="SHARE",
        help="keep this share of the tiles without objects",
    )


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name, value


def _aipp(text: str) -> tuple[str, str]:
    return "aipp", text
