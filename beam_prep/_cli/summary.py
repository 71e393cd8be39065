"""What the commands print when they end."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

from tqdm import tqdm

from .._audit.checking import Checked
from .._output.manifest import FINDINGS, Manifest
from .._runners.launch import Outcome

_LARGE_SHARE = 0.1
_SHOWN_FOR_EACH_REASON = 20


def _size(manifest: Manifest) -> str:
    return tqdm.format_sizeof(sum(file.bytes for file in manifest.files), "B")


def _count(number: int, noun: str) -> str:
    plural = "es" if noun.endswith("ch") else "s"
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}{plural}"


def _reasons(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in Counter(counts).most_common())


def of_run(outcome: Outcome, output: str, seconds: float) -> str:
    manifest, kept = outcome
    counts, findings, shards = manifest.counts, manifest.findings, manifest.layout.shards
    rate = counts.written * (shards - kept) / shards / seconds
    foreign = ", ".join(f"{c!r} in {n:,}" for c, n in list(findings.foreign_characters.items())[:8])
    rows = {
        "input": f"{_count(counts.listed, 'sample')} ({manifest.source}, split {manifest.split})",
        "written": f"{_count(counts.written, 'sample')} in {_count(counts.batches, 'batch')}"
        + (f", with {_count(counts.padded, 'slot')} of padding" if counts.padded else ""),
        "skipped": f"{counts.skipped:,}"
        + (f": {_reasons(findings.skipped)}" if counts.skipped else ""),
        "foreign": foreign,
        "repaired": _reasons(findings.repaired),
        "findings": f"{output}/{FINDINGS}" if findings.skipped or findings.repaired else "",
        "size": f"{_size(manifest)} in {_count(shards, 'shard')}"
        + (f", {kept} of them kept from an earlier run" if kept else ""),
        "time": f"{seconds:.1f} s" + (f", {rate:,.1f} samples/s" if rate else ""),
    }
    lines = (f"  {label:9}{text}" for label, text in rows.items() if text)
    return "\n".join([f"{manifest.recipe['name']}: {output}", *lines])


def warnings(manifest: Manifest) -> Iterator[str]:
    skipped = {r: n for r, n in manifest.findings.skipped.items() if r != "remainder"}
    if (share := sum(skipped.values()) / manifest.counts.listed) >= _LARGE_SHARE:
        is_alphabet = skipped.keys() & {"foreign_character", "label_too_long"}
        hint = "; --set alphabet or max_length would admit more" if is_alphabet else ""
        yield f"{share:.0%} of the samples were filtered out ({_reasons(skipped)}){hint}"
    if (asked := manifest.settings["shards"] or 0) > manifest.layout.shards:
        yield f"there are too few batches for --shards {asked}; wrote {manifest.layout.shards}"


def of_verified(manifest: Manifest, output: str) -> str:
    files, samples = _count(len(manifest.files), "file"), _count(manifest.counts.written, "sample")
    return f"OK: {output} is whole; {samples} in {files}, {_size(manifest)}"


def of_check(groups: Iterable[Checked], shows_all: bool) -> tuple[str, int, int]:
    """The text, the number of samples, and the number of bad ones, which are always all named."""
    listed, counts = 0, Counter[tuple[str, str]]()
    shown: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for group in groups:
        listed += group.samples
        for problem in group.problems:
            heading = problem.kind, problem.reason
            counts[heading] += 1
            if shows_all or problem.kind == "bad" or counts[heading] <= _SHOWN_FOR_EACH_REASON:
                shown[heading].append(f"  {problem.key}: {problem.detail}")
    lines, totals = [], Counter[str]()
    for (kind, reason), count in sorted(counts.items()):
        hidden = count - len(shown[kind, reason])
        more = [f"  and {hidden:,} more; --all shows them"] if hidden else []
        lines += [f"{reason} ({count:,} {kind})", *shown[kind, reason], *more]
        totals[kind] += count
    lines.append(
        f"{_count(listed, 'sample')}: {totals['bad']:,} bad, "
        f"{totals['skipped']:,} skipped by rule, {_count(totals['repaired'], 'repair')}"
    )
    return "\n".join(lines), listed, totals["bad"]
