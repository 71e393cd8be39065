"""An audit as text."""

from collections import defaultdict
from collections.abc import Iterator

from .._check.audit import Audit
from .._check.problems import UNUSED_FILE, Problem
from .phrases import counted, first_few

_SHOWN_FOR_EACH_REASON, _SHOWN_IF_MINOR = 20, 3


def describe(audit: Audit, shows_all: bool) -> str:
    """The worst first, and bad samples all named. The totals come last, to stay in sight."""
    sections = defaultdict[tuple[str, str], list[Problem]](list)
    for problem in audit.problems:
        sections[problem.kind, problem.reason].append(problem)
    lines = []
    for (kind, reason), problems in sections.items():
        most = _SHOWN_IF_MINOR if problems[0].is_minor else _SHOWN_FOR_EACH_REASON
        shown = problems if shows_all or kind == "bad" else problems[:most]
        lines.append(f"{reason} ({len(problems):,} {kind})")
        lines += (_line(problem, len(audit.splits) > 1, shows_all) for problem in shown)
        if hidden := len(problems) - len(shown):
            lines.append(f"  and {hidden:,} more; --all shows them")
    unused = len(sections["skipped", UNUSED_FILE])
    lines = [line.replace("\n", r"\n") for line in lines]  # A name must not pass for a finding.
    return "\n".join([*lines, *_mask_shares(audit, shows_all), *_totals(audit, unused)])


def _line(problem: Problem, names_splits: bool, shows_all: bool) -> str:
    def named(split: str, key: str) -> str:
        return f"[{split}] {key}" if names_splits and split else key

    if problem.reason == UNUSED_FILE:
        return f"  {problem.detail}"
    line = f"  {named(problem.split, problem.key)}: {problem.detail}"
    if others := list(map(named, problem.other_splits, problem.others)):
        return f"{line}; with {', '.join(others) if shows_all else first_few(others)}"
    return line


def _mask_shares(audit: Audit, shows_all: bool) -> Iterator[str]:
    for split, tally in audit.splits.items():
        if shares := [f"{name} {share:.2%}" for name, share in audit.mask_shares(tally).items()]:
            place = f" in {split}" if len(audit.splits) > 1 else ""
            yield f"mask pixels{place}: {', '.join(shares) if shows_all else first_few(shares, 40)}"


def _totals(audit: Audit, unused: int) -> Iterator[str]:
    if len(audit.splits) > 1:
        sizes = [f"{name} {tally.samples:,}" for name, tally in audit.splits.items()]
        yield f"{counted(len(sizes), 'split')}: {first_few(sizes)}"
    if located := audit.gps_locations:
        yield f"{counted(located, 'image')} with a GPS location"
    if suspicions := audit.count("suspect"):
        yield f"{counted(suspicions, 'suspicion')}, which only --strict fails on"
    yield (
        f"{counted(audit.samples, 'sample')}: {audit.count('bad'):,} bad, "
        f"{audit.count('skipped') - unused:,} skipped by rule, "
        f"{counted(audit.count('repaired'), 'repair')}"
    )
