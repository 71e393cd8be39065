"""`beam-prep preview`. It imports what it needs only when it runs."""

import argparse
from collections.abc import Sequence
from typing import Any


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--output", metavar="FILE.png", required=True, help="the contact sheet")
    add("--overwrite", action="store_true", help="replace a file that beam-prep did not write")
    add("--count", type=int, metavar="N", help="samples to draw (default: 8, or every --key)")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--key", dest="keys", action="append", metavar="KEY", help="this sample; may be repeated")
    add("--class", dest="class_name", metavar="NAME", help="samples that have this class")
    add("--finding", metavar="REASON", help="samples in which `check` finds this")


def preview(
    recipe: str | None,
    beam_args: Sequence[str],
    *,
    output: str,
    overwrite: bool = False,
    count: int | None = None,
    keys: Sequence[str] = (),
    class_name: str | None = None,
    finding: str | None = None,
    **options: Any,
) -> int:
    from .._job.job import Job
    from .._reports.preview import check_preview, write_preview
    from .._reports.preview_choice import Choice
    from .._runners.auditing import job_options, scratch_runs
    from .._storage import paths
    from .phrases import counted

    path, arguments = paths.absolute(output), job_options(recipe, options)
    check_preview(path, count, overwrite)
    job, choice = Job(**arguments), Choice(keys, class_name, finding)
    if finding is not None:
        with scratch_runs(beam_args, None, shows_progress=True) as runs:
            choice = choice._replace(problems=runs.audit(arguments)[1].problems)
    drawn = write_preview(job, path, count, choice, has_recipe=bool(recipe), overwrite=overwrite)
    print(f"Drew {counted(drawn, 'sample')} in {output}")
    return 0
