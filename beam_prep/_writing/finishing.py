"""Adding up the receipts, and writing the findings and the manifest."""

from collections import Counter
from collections.abc import Iterable, Iterator

import msgspec

from .. import _storage
from .._errors import RunError
from .._formats.base import FileEntry, write_file
from .._job.job import Job, identity_of, output_of
from .._model.batch import Plan
from .._output.claim import clear_staging, load_claim
from .._output.integrity import file_fault
from .._output.manifest import (
    FINDINGS,
    FORMAT_VERSION,
    MANIFEST,
    Counts,
    FieldEntry,
    FindingCounts,
    Manifest,
)
from .._output.receipts import load_receipts, merge_shapes
from .._preparing.preparer import Preparer
from .._storage.staged import crc32c
from .shards import FinishedShard, side_files

_COMMONEST = 20


class _Totals:
    def __init__(self, output: str, checksums: dict[int, int]) -> None:
        self._output, self._checksums = output, checksums
        self.written = self.padded = self.findings_bytes = self.findings_crc = 0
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
            lines = msgspec.json.Encoder().encode_lines(receipt.findings)
            self.findings_bytes += len(lines)
            self.findings_crc = crc32c(lines, self.findings_crc)

    def finding_lines(self) -> Iterator[bytes]:
        """Read again rather than kept, as there may be millions."""
        for receipt in load_receipts(self._output, self._checksums if self.findings_bytes else {}):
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
    findings = FileEntry(FINDINGS, totals.findings_bytes, totals.findings_crc)
    if file_fault(output, findings):
        write_file(output, FINDINGS, totals.finding_lines())
    extras = [_write_if_changed(output, *file) for file in side_files(job, plan).items()]
    counts = Counts(listed, totals.written, skipped, totals.padded, plan.layout.batches)
    manifest = _manifest(job, plan, totals, counts, [*extras, findings])
    _write_if_changed(output, MANIFEST, msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
    clear_staging(output)
    return f"{output}/{MANIFEST}"


def _write_if_changed(output: str, name: str, data: bytes) -> FileEntry:
    if _storage.read_if_present(f"{output}/{name}") != data:
        write_file(output, name, [data])
    return FileEntry(name, len(data), crc32c(data))


def _manifest(
    job: Job, plan: Plan, totals: _Totals, counts: Counts, extras: list[FileEntry]
) -> Manifest:
    skipped, repaired = (dict(sorted(reasons.items())) for reasons in totals.reasons.values())
    fields = {
        name: FieldEntry(field.dtype, totals.shapes.get(name, list(field.shape)), field.nesting)
        for name, field in Preparer(job.recipe, job.settings, plan.dataset).fields().items()
    }
    return Manifest(
        format_version=FORMAT_VERSION,
        **identity_of(job),
        source=plan.dataset.source,
        split=plan.dataset.split,
        classes=list(plan.dataset.classes),
        class_ids=list(plan.dataset.class_ids),
        records="sample" if job.recipe.is_per_sample else "batch",
        fields=fields,
        layout=plan.layout,
        counts=counts,
        findings=FindingCounts(skipped, repaired, dict(totals.characters.most_common(_COMMONEST))),
        files=sorted(totals.files, key=lambda file: file.path.endswith((".json", ".idx"))) + extras,
    )
