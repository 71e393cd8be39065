"""What the commands print when they end."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct

from .._dataset.ledger import History
from .._output.integrity import read_findings
from .._output.manifest import FINDINGS, Counts, Manifest
from .._runners.launch import Outcome, SplitOutcomes
from .._storage import paths
from ..transforms._labels import in_words
from . import edits, unused
from .console import print_json, warn
from .phrases import counted, first_few, reasons, size, table

_LARGE_SHARE = 0.1
_SHOWN_CHARACTERS, _SHOWN_LOSSES = 8, 50


class Summary(Struct):
    """A finished run, as `--json` prints it. The manifest has the rest."""

    recipe: str
    output: str
    source: str
    split: str
    classes: list[str]
    counts: Counts
    skipped: dict[str, int]
    repaired: dict[str, int]
    foreign_characters: dict[str, int]
    unused_files: list[unused.UnusedFiles]
    shards: int
    kept_shards: int
    """Those that an earlier run had written."""
    bytes: int
    left_out: list[str]
    """The kinds of label that the source has and the output lacks."""
    edits: dict[str, Any]
    warnings: list[str]
    seconds: float


def show(outcome: Outcome | SplitOutcomes, output: str, seconds: float, *, as_json: bool) -> None:
    if isinstance(outcome, Outcome):
        runs, ties, history = [summarise(outcome, output, seconds)], [], None
    else:
        splits, ties = outcome.splits.items(), [f"{output}/{name}" for name in outcome.ties]
        runs = [summarise(one, f"{output}/{name}", seconds) for name, one in splits]
        history = outcome.history
    records = {run.split: run.edits for run in runs}
    if not as_json:
        print(*map(describe, runs), _ending(runs, ties, history), sep="\n")
        if edited := edits.describe(records):
            print(f"\n{edited}")
    elif isinstance(outcome, Outcome):
        print_json(runs[0])
    else:
        print_json({"splits": {run.split: run for run in runs}, "files": ties, "history": history})
    warn([*(warning for run in runs for warning in run.warnings), *edits.warnings(records)])


def summarise(outcome: Outcome, output: str, seconds: float) -> Summary:
    manifest, findings = outcome.manifest, outcome.manifest.findings
    return Summary(
        recipe=manifest.recipe["name"],
        output=output,
        source=manifest.source,
        split=manifest.split,
        classes=manifest.classes,
        counts=manifest.counts,
        skipped=findings.skipped,
        repaired=findings.repaired,
        foreign_characters=findings.foreign_characters,
        unused_files=_unused_files(manifest, output),
        shards=manifest.layout.shards,
        kept_shards=outcome.kept_shards,
        bytes=manifest.total_bytes,
        left_out=manifest.left_out,
        edits=manifest.edits,
        warnings=list(_warnings(manifest)),
        seconds=round(seconds, 3),
    )


def describe(run: Summary) -> str:
    counts, shards, kept = run.counts, run.shards, run.kept_shards
    skipped = {reason: n for reason, n in run.skipped.items() if reason != unused.UNUSED}
    samples = counts.written + sum(skipped.values())
    foreign = list(run.foreign_characters.items())[:_SHOWN_CHARACTERS]
    padding = f", with {counted(counts.padded, 'slot')} of padding" if counts.padded else ""
    rows = {
        "input": f"{counted(samples, 'sample')} ({run.source}, split {run.split})",
        "written": f"{counted(counts.written, 'sample')} in {counted(counts.batches, 'batch')}"
        + padding,
        "skipped": f"{sum(skipped.values()):,}: {reasons(skipped)}" if skipped else "0",
        "unused": unused.describe(run.unused_files),
        "foreign": ", ".join(f"{character!r} in {count:,}" for character, count in foreign),
        "repaired": reasons(run.repaired),
        "findings": f"{run.output}/{FINDINGS}" if run.skipped or run.repaired else "",
        "size": f"{size(run.bytes)} in {counted(shards, 'shard')}"
        + (f", {kept} of them kept from an earlier run" if kept else ""),
    }
    return table(f"{run.recipe}: {run.output}", rows)


def _ending(runs: Sequence[Summary], ties: Sequence[str], history: History | None) -> str:
    """What holds for all of a job's outputs."""
    fresh = sum(run.counts.written * (1 - run.kept_shards / run.shards) for run in runs)
    seconds = runs[0].seconds
    rows = {
        "left out": describe_losses([one for run in runs for one in run.left_out]),
        "splits": edits.describe_history(history),
        "beside": ", ".join(ties),
        "time": f"{seconds:.1f} s" + (f", {fresh / seconds:,.1f} samples/s" if fresh else ""),
    }
    return table("in all:" if len(runs) > 1 else "", rows)


def describe_losses(left_out: Sequence[str]) -> str:
    names: dict[str, list[str]] = {"metadata": [], "attribute": []}
    others = []
    for loss in dict.fromkeys(left_out):
        kind, _, name = loss.partition(":")
        if kind in names:
            names[kind].append(name)
        else:
            others.append(in_words([loss]) or loss.replace("class_info", "category details"))
    named = [f"{kind} {first_few(own, _SHOWN_LOSSES)}" for kind, own in names.items() if own]
    return "; ".join(filter(None, [", ".join(others), *named]))


def _unused_files(manifest: Manifest, output: str) -> list[unused.UnusedFiles]:
    if unused.UNUSED not in manifest.findings.skipped:
        return []
    findings = read_findings(paths.absolute(output))
    keys = (one.key for one in findings if one.reason == unused.UNUSED and not one.epoch)
    return unused.by_folder_and_suffix(keys)


def _warnings(manifest: Manifest) -> Iterator[str]:
    yield from manifest.warnings
    findings, expected = manifest.findings, {"remainder", unused.UNUSED, *edits.ASKED_FOR}
    if manifest.settings.keys() & {"keep_empty", "crop_objects"}:
        expected.add("no_objects")
    skipped = {reason: n for reason, n in findings.skipped.items() if reason not in expected}
    samples = manifest.counts.listed - findings.skipped.get(unused.UNUSED, 0)
    if (share := sum(skipped.values()) / samples) >= _LARGE_SHARE:
        is_alphabet = skipped.keys() & {"foreign_character", "label_too_long"}
        hint = "; --set alphabet or max_length would admit more" if is_alphabet else ""
        yield f"{share:.0%} of the samples were filtered out ({reasons(skipped)}){hint}"
    if dim := findings.repaired.get("dim_16_bit"):
        yield (
            f"{counted(dim, 'image')} of 16 bits came out nearly black; "
            "pass --image-bits with the number that they really use, such as 12"
        )
    if (asked := manifest.settings["shards"] or 0) > manifest.layout.shards:
        yield f"there are too few batches for --shards {asked}; wrote {manifest.layout.shards}"


def of_verified(manifest: Manifest, output: str) -> str:
    files, samples = (
        counted(len(manifest.files), "file"),
        counted(manifest.counts.written, "sample"),
    )
    return f"OK: {output} is whole; {samples} in {files}, {size(manifest.total_bytes)}"
