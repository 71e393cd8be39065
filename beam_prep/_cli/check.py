"""`beam-prep check`. It imports what it needs only when it runs, so that `--help` stays quick."""

import argparse
import sys
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from .._recipes import NAMES


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--output", metavar="FILE.html", help="a page that shows the findings, with images")
    add("--overwrite", action="store_true", help="replace a file that beam-prep did not write")
    add("--json", dest="as_json", action="store_true", help="print one JSON object, for scripts")
    add("--strict", action="store_true", help="also fail on suspicions, repairs and unused files")
    add("--all", dest="shows_all", action="store_true", help="do not shorten long lists")


def parse_known(
    parser: argparse.ArgumentParser, argv: Sequence[str]
) -> tuple[argparse.Namespace, list[str]]:
    """Where RECIPE may be left out, argparse takes the value of a flag of Beam's for it."""
    namespace, beam_args = parser.parse_known_args(argv)
    recipe = getattr(namespace, "recipe", None)
    if recipe and recipe not in NAMES and not recipe.endswith((".yaml", ".yml")):
        for place, (flag, value) in enumerate(pairwise(argv)):
            if value == recipe and flag in beam_args and flag.startswith("--") and "=" not in flag:
                return parse_known(parser, [*argv[:place], f"{flag}={value}", *argv[place + 2 :]])
    return namespace, beam_args


def check(
    recipe: str | None,
    beam_args: Sequence[str],
    *,
    workers: int | None = None,
    output: str | None = None,
    overwrite: bool = False,
    as_json: bool = False,
    strict: bool = False,
    shows_all: bool = False,
    **options: Any,
) -> int:
    from .._runners.auditing import job_options, scratch_runs
    from .._storage import paths

    with scratch_runs(beam_args, workers, output, shows_progress=True) as runs:
        from .._reports.saving import check_page
        from .console import print_json, warn
        from .findings import describe

        if output is not None:
            check_page(paths.absolute(output), overwrite)
        job, audit = runs.audit(job_options(recipe, options))
        try:
            if output is not None:  # First, or `| head` would end the command before it.
                from .._reports.audit_page import write_audit_page

                write_audit_page(job, audit, paths.absolute(output), has_recipe=bool(recipe))
        finally:
            if as_json:
                print_json(audit.document())
            else:
                print(describe(audit, shows_all))
    warn(audit.warnings)
    if output is not None:
        print(f"Wrote {output}", file=sys.stderr)
    if strict and not all(problem.is_asked for problem in audit.problems):
        return 1
    return int(audit.count("bad") > job.settings.rejections_allowed(audit.samples))
