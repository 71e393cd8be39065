"""`beam-prep diff`. It imports what it needs only when it runs."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from .job_flags import InOrder, add_reading_flags

if TYPE_CHECKING:
    from .._diff.changes import Diff

_SHOWN = 20


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    for name in ("OLD", "NEW"):
        add("input", metavar=name, action=InOrder, help=f"the {name.lower()} dataset or pack")
    add("--output", metavar="FILE.html", help="a page that shows the changes, before and after")
    add("--overwrite", action="store_true", help="replace a file that beam-prep did not write")
    add("--json", dest="as_json", action="store_true", help="print one JSON object, for scripts")
    add("--all", dest="shows_all", action="store_true", help="do not shorten long lists")
    add_reading_flags(parser)


def diff(
    input: Sequence[Any],
    beam_args: Sequence[str],
    *,
    workers: int | None = None,
    output: str | None = None,
    overwrite: bool = False,
    as_json: bool = False,
    shows_all: bool = False,
    **options: Any,
) -> int:
    from .._runners.auditing import scratch_runs
    from .._storage import paths
    from .console import print_json, warn

    with scratch_runs(beam_args, workers, output, shows_progress=True) as runs:
        from .._reports.saving import check_page

        if output is not None:
            check_page(paths.absolute(output), overwrite)
        job, found = runs.diff(input[0], input[1], options)
    if output is not None:  # First, or `| head` would end the command before it.
        from .._reports.diff_page import write_diff_page

        write_diff_page(job, found, paths.absolute(output))
    if as_json:
        print_json(found.document())
    else:
        print(*(line.replace("\n", r"\n") for line in _lines(found, shows_all)), sep="\n")
    warn(found.warnings)
    if output is not None:
        print(f"Wrote {output}", file=sys.stderr)
    return int(bool(found.changes))


def _lines(found: "Diff", shows_all: bool) -> Iterator[str]:
    from .._diff.changes import KINDS

    def shortened(lines: list[str]) -> list[str]:
        if shows_all or len(lines) <= _SHOWN:
            return lines
        return [*lines[:_SHOWN], f"  and {len(lines) - _SHOWN:,} more; --all shows them"]

    totals = []
    for kind in KINDS:
        if changes := found.of_kind(kind):
            totals.append(f"{len(changes):,} {kind}")
            yield f"{kind} ({len(changes):,})"
            places = (
                "" if one.sample.split == "data" else f"[{one.sample.split}] " for one in changes
            )
            yield from shortened(
                [
                    f"  {place}{one.sample.key}{': ' if one.detail else ''}{one.detail}"
                    for place, one in zip(places, changes, strict=True)
                ]
            )
    if classes := found.class_changes():
        yield "classes"
        line = "  {name}: {change:+,} ({gained:,} gained, {lost:,} lost)"
        yield from shortened([line.format(name=name, **own) for name, own in classes.items()])
    sizes = f"{found.old.samples:,} samples before, {found.new.samples:,} after"
    yield f"{sizes}: {', '.join(totals) or 'no difference'}"
