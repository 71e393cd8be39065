"""Adding up the receipts, and writing the format's last files, the findings and the manifest."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

import msgspec

from .. import _storage
from .._errors import RunError
from .._model.census import box_classes_of, record_of_edits
from .._model.label_loss import refuse_lost_labels
from .._model.reference import Dataset
from .._storage.staged import crc32c
from .claim import load_claim
from .destination import Destination, Writes
from .folder import Folder, clear_staging, remove
from .formats.base import Content, Damaged, FileEntry, publish, stage_file
from .formats.packs import PackFormat
from .integrity import file_fault
from .journal import journal_pages, keep_journal
from .manifest import FINDINGS, MANIFEST, Counts, FieldEntry, FindingCounts, Manifest, PackFacts
from .portable import portable
from .receipts import load_receipts, merge_shapes
from .shards import FinishedShard
from .split_index import split_index

_COMMONEST = 20


class _Totals:
    def __init__(self, output: str, checksums: dict[int, int]) -> None:
        self._output, self._checksums = output, checksums
        self.written = self.padded = 0
        self.files: list[FileEntry] = []
        self.shapes: dict[str, list[int | None]] = {}
        self.reasons = {"skipped": Counter[str](), "repaired": Counter[str]()}
        self.characters = Counter[str]()
        self.examples: dict[str, str] = {}
        for receipt in load_receipts(output, checksums):
            self.written += receipt.written
            self.padded += receipt.padded
            self.files += receipt.files
            self.shapes = merge_shapes(self.shapes, receipt.shapes)
            for finding in receipt.findings:
                self.reasons[finding.action][finding.reason] += 1
                self.characters.update(finding.characters)
                self.examples.setdefault(finding.reason, f"{finding.key}: {finding.detail}")

    def finding_lines(self) -> Iterator[bytes]:
        """Read again rather than kept, as there may be millions."""
        has_findings = any(self.reasons.values())
        for receipt in load_receipts(self._output, self._checksums if has_findings else {}):
            yield msgspec.json.Encoder().encode_lines(receipt.findings)


def write_manifests(job: Writes, done: Iterable[FinishedShard]) -> list[str]:
    """Finish each of a job's outputs. Returns the paths of their manifests."""
    by_split: defaultdict[str, dict[int, FinishedShard]] = defaultdict(dict)
    for one in done:
        by_split[one.split][one.shard] = one
    plans = {split: shards[0].plan for split, shards in by_split.items() if 0 in shards}
    destinations = {split: job._destination(plan) for split, plan in plans.items() if plan}
    first = next(iter(destinations.values()), None)
    splits = first.plan.dataset.outputs if first and first.root else list(by_split)
    if first is None or any(
        split not in destinations or len(by_split[split]) != destinations[split].plan.layout.shards
        for split in splits
    ):
        raise RunError("some shards never reached WriteManifest; do not filter after PlanBatches")
    for split in splits:
        _finish(destinations[split], by_split[split])
    if first.root:
        _write_split_index(first.root, splits)
    return [f"{destinations[split].folder}/{MANIFEST}" for split in splits]


def _finish(destination: Destination, shards: Mapping[int, FinishedShard]) -> None:
    output, plan = destination.folder, destination.plan
    totals = _Totals(output, {shard: shards[shard].receipt_checksum for shard in sorted(shards)})
    listed, skipped = plan.listed * plan.layout.epochs, totals.reasons["skipped"].total()
    if listed != totals.written + skipped:
        raise RunError(
            f"{listed:,} samples were listed, but {totals.written:,} written and "
            f"{skipped:,} skipped; a step of the pipeline lost or repeated some"
        )
    claim = load_claim(output)
    if claim is None or (claim.identity, claim.input_digest) != (
        destination.identity,
        plan.input_digest,
    ):
        raise RunError(f"another run took over {output} meanwhile; let it end, then run again")
    objects, repaired = plan.objects * plan.layout.epochs, totals.reasons["repaired"]
    refuse_lost_labels(objects, repaired, totals.examples.get("empty_box", ""))
    counts = Counts(listed, totals.written, skipped, totals.padded, plan.layout.batches)
    _write_final_files(destination, totals, counts)
    clear_staging(output)


def _write_final_files(destination: Destination, totals: _Totals, counts: Counts) -> None:
    output, format, folder = destination.folder, destination.format, Folder(destination.folder)
    _refuse_lost_files(output, totals.files, folder.sizes)
    listed = [file for file in totals.files if not format.is_sample_file(file.path)]
    listed.sort(key=lambda file: file.path.startswith(("batches/", "index/")))
    contents = {name: partial(iter, [data]) for name, data in destination.side_files.items()}
    try:
        final: dict[str, Content] = {
            **contents,
            **format.finish(destination.target, {file.path: file for file in listed}),
            FINDINGS: totals.finding_lines,
        }
        # What an earlier attempt wrote under names that this one has no use for.
        remove(output, folder.ours - {*(file.path for file in totals.files), *final, MANIFEST})
        last = [_write_if_changed(folder, *file) for file in final.items()]
    except Damaged as fault:
        raise _changed_meanwhile(output, str(fault)) from None
    manifest = _manifest(destination, totals, counts, listed + last)
    text = msgspec.json.format(msgspec.json.encode(manifest)) + b"\n"
    _storage.sync_all(output)  # Or a power cut could leave a manifest beside empty shards.
    last.append(_write_if_changed(folder, MANIFEST, lambda: [text]))
    keep_journal(output, {*totals.files, *last}, journal_pages(output))


def _write_split_index(root: str, splits: Sequence[str]) -> None:
    folder, files = Folder(root), split_index(root, splits)
    entries = [
        _write_if_changed(folder, name, partial(iter, [data])) for name, data in files.items()
    ]
    keep_journal(root, entries, journal_pages(root))
    clear_staging(root)


def _refuse_lost_files(output: str, files: Iterable[FileEntry], sizes: Mapping[str, int]) -> None:
    for file in files:
        if sizes.get(file.path) != file.bytes:
            fate = "changed" if file.path in sizes else "removed"
            raise _changed_meanwhile(output, f"{file.path} was {fate}")


def _changed_meanwhile(output: str, fact: str) -> RunError:
    return RunError(
        f"in {output}, {fact} while the job ran; run the same command again to write it anew"
    )


def _write_if_changed(folder: Folder, name: str, content: Content) -> FileEntry:
    if name in folder.sizes:
        size = crc = 0
        for part in content():
            size, crc = size + len(part), crc32c(part, crc)
        if not file_fault(folder.output, entry := FileEntry(name, size, crc)):
            return entry
    file = stage_file(folder.output, name, content(), is_synced=True)
    return publish(folder.output, {name: file})[0]


def _manifest(
    destination: Destination, totals: _Totals, counts: Counts, files: list[FileEntry]
) -> Manifest:
    plan, format, target = destination.plan, destination.format, destination.target
    dataset = plan.dataset
    skipped, repaired = (dict(sorted(reasons.items())) for reasons in totals.reasons.values())
    fields = {
        name: FieldEntry(field.dtype, totals.shapes.get(name, list(field.shape)), field.nesting)
        for name, field in target.fields.items()
    }
    listed, is_pack = set(files), isinstance(format, PackFormat)
    own = [file for file in totals.files if file not in listed]
    return Manifest(
        format_version=format.version_for(target),
        **destination.identity,
        source=dataset.source,
        split=dataset.split,
        classes=list(dataset.classes),
        class_ids=list(dataset.class_ids),
        pack=_pack_facts(target.dataset, own) if is_pack else None,
        edits=record_of_edits(dataset, plan.census),
        warnings=[portable(warning, dataset, destination.settings) for warning in dataset.warnings],
        left_out=_left_out(dataset, target.dataset, is_pack=is_pack),
        records="sample" if target.is_per_sample else "batch",
        fields=fields,
        layout=plan.layout,
        counts=counts,
        findings=FindingCounts(skipped, repaired, dict(totals.characters.most_common(_COMMONEST))),
        files=files,
    )


def _left_out(given: Dataset, held: Dataset, *, is_pack: bool) -> list[str]:
    lacking = set(given.labels).difference(held.labels)
    if "mask" in held.labels and "mask" not in given.labels and not is_pack:  # Drawn from these.
        lacking -= {"boxes", "segments"}
    return [
        *sorted(lacking),
        *(f"metadata:{one.name}" for one in given.metadata if one not in held.metadata),
        *(f"attribute:{one.name}" for one in given.attributes if one not in held.attributes),
        *(["class_info"] if given.class_info and not held.class_info else []),
        *given.left_out,
    ]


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
        is_multi_label=dataset.is_multi_label and "label" in dataset.labels,
        class_info={name: msgspec.json.decode(info) for name, info in dataset.class_info},
        metadata=list(dataset.metadata),
        attributes=list(dataset.attributes),
        has_cut_pictures=dataset.has_cut_pictures,
    )
