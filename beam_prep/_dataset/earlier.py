"""Where a job's samples lay in an earlier version: its own output, or that of `--previous`."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from .. import _storage
from .._errors import RunError, UsageError
from .._job.job import Job, root_of
from .._model.split_names import find
from .._output.formats.index import decode_index
from .._output.manifest import MANIFEST, load_manifest, outputs_in
from .._output.reader import StoredOutput
from .._samples.tiles import picture_of
from .._storage import paths
from .chunks import Chunk
from .inputs import evaluation_rank
from .ledger import ENTRY, NONE, Ledger, as_fractions, content_of, key_digest, load_ledger

MOVED = "split_moved"


class Earlier(NamedTuple):
    ledger: Ledger
    holds: bool
    """Whether its samples stay where they are. If so, its splits are those of the job."""
    is_own: bool = True


def recall(job: Job) -> list[Earlier | None]:
    if not job.settings.shares:
        return [None]
    shares, root = as_fractions(job.settings.shares), root_of(job)
    own = ledger_of(root) if root else None
    is_same = own is not None and (own.shares, own.seed) == (shares, job.settings.split_seed)
    if job.settings.previous:
        previous = _of_previous(job.settings.previous)
        # The output's own ledger knows more, if it began from this very version.
        if not (own and is_same and own.based_on == previous.digest):
            ledger = _under_names(previous, shares, job.settings.previous)
            return [Earlier(replace(ledger, based_on=previous.digest), holds=True, is_own=False)]
    if own and is_same:
        return [Earlier(_under_names(own, shares, str(root)), holds=True)]
    return [Earlier(own, holds=False) if own else None]


def ledger_of(root: str) -> Ledger | None:
    """An output that has none, such as a copy without hidden files, is read in its place."""
    if ledger := load_ledger(root):
        return ledger
    names = [one for one in outputs_in(root) if _storage.stat(f"{root}/{one}/{MANIFEST}").exists]
    if not names:
        return None
    names.sort(key=evaluation_rank, reverse=True)  # Of two copies, the first is found.
    outputs = [StoredOutput(f"{root}/{name}") for name in names]
    settings = outputs[0].manifest.settings
    entries = np.fromiter(
        (
            (key_digest(spelt), content, side, NONE)
            for side, output in enumerate(outputs)
            for key, content in _samples_in(output)
            # Pooling an input's own splits puts their names in front of the keys.
            for spelt in ([key] if settings.get("resplit") else [key, f"{names[side]}/{key}"])
        ),
        ENTRY,
    )
    shares = as_fractions(asked) if isinstance(asked := settings.get("resplit"), dict) else {}
    return Ledger(names, entries.tobytes(), shares, settings.get("split_seed", 0))


def _samples_in(output: StoredOutput) -> Iterator[tuple[str, int]]:
    """Keys, each with its file's `content_of`, or 0 where the output has not kept the files."""
    manifest, layout = output.manifest, output.manifest.layout
    if manifest.pack is None:
        batches = map(output.batch, range(layout.batches_per_epoch))
        found: Iterable[tuple[str, int]] = (
            (key, 0) for one in batches for key in one["key"] if key
        )
    else:
        tables = (manifest.files_by_path[output.format.table_name(n)] for n in range(layout.shards))
        found = (
            (key, content_of(size, checksum))
            for index in map(decode_index, map(output.target.read, tables))
            for key, (_, size, checksum) in zip(
                index.keys, index.members["image"].rows.tolist(), strict=True
            )
        )
    is_cut = manifest.settings.get("tile") or manifest.settings.get("crop_objects")
    return ((picture_of(key) or key if is_cut else key, content) for key, content in found)


def _of_previous(folder: str) -> Ledger:
    if load_ledger(folder) is None:
        for name in outputs_in(folder):
            load_manifest(f"{folder}/{name}")  # It refuses a split that is unfinished.
    if ledger := ledger_of(folder):
        return ledger
    is_a_split = _storage.stat(f"{folder}/{MANIFEST}").exists
    raise UsageError(
        f"--previous {folder} holds no splits; name the output of an earlier --resplit"
        + (f", which is the folder above each split: {paths.parent(folder)}" if is_a_split else "")
    )


def _under_names(ledger: Ledger, shares: Mapping[str, float], place: str) -> Ledger:
    """With its sides numbered as `shares` are."""
    names, sides = list(shares), []
    for split in ledger.splits:
        if len(found := find(split, names)) != 1:
            raise UsageError(
                f"{place} has samples in {split}, which --resplit lacks; give it a share, "
                "or leave out --previous to split afresh"
            )
        sides.append(names.index(found[0]))
    entries, table = ledger.entries.copy(), np.array([*sides, NONE])
    entries["side"], entries["moved_from"] = table[entries["side"]], table[entries["moved_from"]]
    return replace(ledger, splits=names, records=entries.tobytes())


def recall_for_guard(job: Job) -> list[Ledger | None]:
    """Without `overwrite`, an output that would change is refused anyway."""
    return [ledger_of(root) if (root := root_of(job)) and job.settings.overwrite else None]


def refuse_moves(job: Job, chunk: Chunk, ledger: Ledger | None) -> Iterator[Chunk]:
    """For references that were split by a step that had no sight of the output."""
    if ledger and any(one.is_resplit and not one.knows_output for one in chunk.dataset.origins):
        split = chunk.dataset.split
        references = [
            one
            for one in chunk.references
            if not one.skip and all(change.reason != MOVED for change in one.changes)
        ]
        samples = np.array([(key_digest(one.key), 1, 0, 0) for one in references], ENTRY)
        for reference, side in zip(references, ledger.look_up(samples)["side"], strict=True):
            if side != NONE and ledger.splits[side] != split:
                raise RunError(
                    f"{reference.key} would move from {ledger.splits[side]} to {split} in "
                    f"{job.output}; give resplit to the step that writes, which keeps each sample "
                    "in its split, or give that output as `previous` to the step that splits"
                )
    yield chunk
