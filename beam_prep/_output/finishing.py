"""Adding up the receipts, and writing the format's last files, the findings and the manifest."""

from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from functools import partial

import msgspec

from .._errors import RunError
from .._job.job import Job, identity_of, output_of
from .._model.batch import Plan
from .._model.census import record_of_edits
from .._model.reference import Dataset
from .._sources.common.box_classes import box_classes_of
from .._storage.staged import crc32c
from .claim import clear_staging, load_claim, remove
from .formats.base import JOURNAL, Content, Damaged, FileEntry, write_file
from .formats.packs import PackFormat
from .integrity import file_fault, file_sizes
from .journal import keep_journal, read_journal
from .manifest import FINDINGS, MANIFEST, Counts, FieldEntry, FindingCounts, Manifest, PackFacts
from .portable import portable
from .receipts import load_receipts, merge_shapes
from .shards import FinishedShard, format_for, side_files, target_of

_COMMONEST = 20


class _Totals:
    def __init__(self, output: str, checksums: dict[int, int]) -> None:
        self._output, self._checksums = output, checksums
        self.written = self.padded = 0
        self.files: list[FileEntry] = []
        self.shapes: dict[str, list[int | None]] = {}
        self.reasons = {"skipped": Counter[str](), "repaired": Counter[str]()}
        self.characters = Counter[str]()
        for receipt in load_receipts(output, checksums):
            self.written += receipt.written
            self.padded += receipt.padded
            self.files += receipt.files
            self.shapes = merge_shapes(self.shapes, receipt.shapes)
            for finding in receipt.findings:
                self.reasons[finding.action][finding.reason] += 1
                self.characters.update(finding.characters)

    def finding_lines(self) -> Iterator[bytes]:
        """Read again rather than kept, as there may be millions."""
        has_findings = any(self.reasons.values())
        for receipt in load_receipts(self._output, self._checksums if has_findings else {}):
            yield msgspec.json.Encoder().encode_lines(receipt.findings)


def write_manifest(job: Job, done: Iterable[FinishedShard]) -> str:
    """Returns the manifest's path."""
    output = output_of(job)
    shards = {one.shard: one for one in done}
    plan = shards[0].plan if 0 in shards else None
    if plan is None or len(shards) != plan.layout.shards:
        raise RunError("some shards never reached WriteManifest; do not filter after PlanBatches")
    totals = _Totals(output, {shard: shards[shard].receipt_checksum for shard in sorted(shards)})
    listed, skipped = plan.listed * plan.layout.epochs, totals.reasons["skipped"].total()
    if listed != totals.written + skipped:
        raise RunError(
            f"{listed:,} samples were listed, but {totals.written:,} written and "
            f"{skipped:,} skipped; a step of the pipeline lost or repeated some"
        )
    claim = load_claim(output)
    if claim is None or (claim.identity, claim.input_digest) != (
        identity_of(job),
        plan.input_digest,
    ):
        raise RunError(f"another run took over {output} meanwhile; let it end, then run again")
    counts = Counts(listed, totals.written, skipped, totals.padded, plan.layout.batches)
    _write_final_files(job, plan, totals, counts)
    clear_staging(output)
    return f"{output}/{MANIFEST}"


def _write_final_files(job: Job, plan: Plan, totals: _Totals, counts: Counts) -> None:
    output, format, target = output_of(job), format_for(job), target_of(job, plan)
    sizes = file_sizes(output)
    _refuse_lost_files(output, totals.files, sizes)
    listed = [file for file in totals.files if not format.is_sample_file(file.path)]
    listed.sort(key=lambda file: file.path.startswith(("batches/", "index/")))
    contents = {name: partial(iter, [data]) for name, data in side_files(job, plan).items()}
    try:
        final: dict[str, Content] = {
            **contents,
            **format.finish(target, {file.path: file for file in listed}),
            FINDINGS: totals.finding_lines,
        }
        _settle_journal(output, {*(file.path for file in totals.files), *final, MANIFEST}, sizes)
        listed += [_write_if_changed(output, *file, sizes) for file in final.items()]
    except Damaged as fault:
        raise _changed_meanwhile(output, str(fault)) from None
    manifest = _manifest(job, plan, totals, counts, listed)
    text = msgspec.json.format(msgspec.json.encode(manifest)) + b"\n"
    _write_if_changed(output, MANIFEST, lambda: [text], sizes)


def _refuse_lost_files(output: str, files: Iterable[FileEntry], sizes: Mapping[str, int]) -> None:
    for file in files:
        if sizes.get(file.path) != file.bytes:
            fate = "changed" if file.path in sizes else "removed"
            raise _changed_meanwhile(output, f"{file.path} was {fate}")


def _changed_meanwhile(output: str, fact: str) -> RunError:
    return RunError(
        f"in {output}, {fact} while the job ran; run the same command again to write it anew"
    )


def _settle_journal(output: str, names: set[str], present: Collection[str]) -> None:
    """Remove what an earlier attempt wrote under names that this one has no use for."""
    pages = {name for name in present if name.startswith(JOURNAL)}
    remove(output, read_journal(output, pages).intersection(present) - names)
    keep_journal(output, names, pages)


def _write_if_changed(
    output: str, name: str, content: Content, present: Container[str]
) -> FileEntry:
    if name in present:
        size = crc = 0
        for part in content():
            size, crc = size + len(part), crc32c(part, crc)
        if not file_fault(output, entry := FileEntry(name, size, crc)):
            return entry
    return write_file(output, name, content())


def _manifest(
    job: Job, plan: Plan, totals: _Totals, counts: Counts, files: list[FileEntry]
) -> Manifest:
    dataset, format, target = plan.dataset, format_for(job), target_of(job, plan)
    skipped, repaired = (dict(sorted(reasons.items())) for reasons in totals.reasons.values())
    fields = {
        name: FieldEntry(field.dtype, totals.shapes.get(name, list(field.shape)), field.nesting)
        for name, field in target.fields.items()
    }
    listed = set(files)
    own = [file for file in totals.files if file not in listed]
    return Manifest(
        format_version=format.version,
        **identity_of(job),
        source=dataset.source,
        split=dataset.split,
        classes=list(dataset.classes),
        class_ids=list(dataset.class_ids),
        pack=_pack_facts(target.dataset, own) if isinstance(format, PackFormat) else None,
        edits=record_of_edits(dataset, plan.census),
        warnings=[portable(warning, dataset, job.settings) for warning in dataset.warnings],
        left_out=_left_out(set(dataset.labels), set(target.dataset.labels)),
        records="sample" if job.recipe.is_per_sample else "batch",
        fields=fields,
        layout=plan.layout,
        counts=counts,
        findings=FindingCounts(skipped, repaired, dict(totals.characters.most_common(_COMMONEST))),
        files=files,
    )


def _left_out(given: set[str], held: set[str]) -> list[str]:
    drawn = {"boxes", "segments"} if "mask" in held - given else set()
    return sorted(given - held - drawn)


def _pack_facts(dataset: Dataset, sample_files: list[FileEntry]) -> PackFacts:
    has_points = "keypoints" in dataset.labels
    return PackFacts(
        labels=list(dataset.labels),
        corner_boxes=dataset.boxes.endswith("corners"),
        keypoint_names=list(dataset.keypoint_names) if has_points else [],
        flip_order=list(dataset.flip_order) if has_points else [],
        image_bits=dataset.image_bits,
        sample_files=len(sample_files),
        sample_bytes=sum(file.bytes for file in sample_files),
        box_classes=box_classes_of(dataset) if "mask" in dataset.labels else [],
    )
