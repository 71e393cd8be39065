"""The one place that decides what a job may remove or replace.

- Nothing goes until the input is listed and the job is known to be sound.
- Nothing that the job reads is removed.
- No link is followed out of the output.
- A file that a person has changed is theirs, and only `--overwrite` replaces it. A file that we
  never wrote is not replaced at all.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

import msgspec

from .. import _storage
from .._errors import RunError
from .._storage import local, paths
from .._storage.tree import OWN_FOLDER
from .claim import CLAIM, SPLITS, Claim, load_claim, load_split_names
from .folder import INSPECTIONS, Folder, remove
from .formats.base import write_file
from .hand_edits import edited_files
from .journal import keep_journal
from .manifest import MANIFEST
from .receipts import receipt_name

WHOLE = ""
"""In place of a split's name, for an output that is the folder itself."""

_SHOWN = 5
_REMEDY = "or choose another --output"


class Wanted(NamedTuple):
    """One output of a job."""

    claim: Claim
    files: Collection[str] = ()
    is_sample_file: Callable[[str], bool] = lambda _: False

    def writes(self, name: str) -> bool:
        return name in self.files or self.is_sample_file(name)

    def writes_below(self, folder: str) -> bool:
        return (
            f"{folder}/".startswith(f"{OWN_FOLDER}/")
            or any(name.startswith(f"{folder}/") for name in self.files)
            or any(self.is_sample_file(f"{folder}/a{suffix}") for suffix in (".png", ".txt"))
        )


class Takeover:
    """What it takes to write `wanted`, each output by its split, into the folder `root`.

    Making one changes nothing, and raises `RunError` if the job may not go ahead. `reads` are the
    files and folders that the job reads; `ties` are the files that it will put beside its splits.
    """

    def __init__(
        self,
        root: str,
        wanted: Mapping[str, Wanted],
        reads: Iterable[str],
        ties: Collection[str] = (),
        *,
        overwrite: bool,
    ) -> None:
        self._wanted, self._has_splits = dict(wanted), WHOLE not in wanted
        self._root = top = Folder(root)
        splits, others = _outputs_within(top)
        self._folders = {
            name: Folder(f"{root}/{name}") for name in {*splits, *wanted} - {WHOLE, *top.links}
        }
        self._folders[WHOLE] = top
        self._refuse_reading_ours(reads)
        if others and (self._has_splits or top.claim is None):
            raise RunError(
                f"{root} holds other outputs, which are not this job's to remove: "
                f"{', '.join(sorted(others))}; move them away, {_REMEDY}"
            )
        self._leaving = [name for name in sorted(splits) if name not in wanted]
        self._whole_leaves = self._has_splits and top.claim is not None
        beside = Wanted(Claim({}, {}), [*ties, *(f"{name}/" for name in wanted)])
        for name, folder in sorted(self._folders.items()):
            if not overwrite:
                self._refuse_without_overwrite(name, folder, bool(splits))
            if name in wanted or name == WHOLE:
                _refuse_foreign(folder, wanted.get(name, beside))

    def removals(self) -> list[str]:
        """The files of earlier jobs that `take` removes, from the root."""
        return sorted(
            f"{name}/{file}".lstrip("/")
            for name, folder in self._folders.items()
            for file in self._stale(name, folder) & folder.ours
        )

    def take(self, *, keeps_inspections: bool) -> None:
        top = self._root
        if self._has_splits:  # Before and after, so that a kill leaves no split unaccounted for.
            self._name_splits([*self._wanted, *self._leaving])
        stale = {name: self._stale(name, folder) for name, folder in self._folders.items()}
        if not keeps_inspections:
            stale[WHOLE] |= top.own_records(INSPECTIONS)
        for name, folder in self._folders.items():
            folder.pages = keep_journal(folder.output, folder.entries, folder.pages)
            # First, so that no moment shows a manifest beside files that it does not describe.
            remove(folder.output, stale[name] & {MANIFEST})
        for name, folder in self._folders.items():
            remove(folder.output, stale[name] & folder.ours)
            remove(folder.output, stale[name] - folder.ours - folder.pages)
            kept = [entry for entry in folder.entries if entry.path not in stale[name]]
            keep_journal(folder.output, kept, folder.pages)
            if name in self._wanted and folder.claim != (claim := self._wanted[name].claim):
                write_file(folder.output, CLAIM, [msgspec.json.encode(claim)], is_synced=True)
            elif name in self._leaving:
                remove(folder.output, folder.pages)
                remove(top.output, [f"{name}/{CLAIM}"])
        if self._has_splits:
            self._name_splits(list(self._wanted))
        else:
            remove(top.output, top.own_records(SPLITS))

    def _name_splits(self, names: list[str]) -> None:
        if load_split_names(self._root.output) != names:
            write_file(self._root.output, SPLITS, [msgspec.json.encode(names)], is_synced=True)

    def _stale(self, name: str, folder: Folder) -> set[str]:
        """What is ours there, and no longer belongs."""
        litter = folder.own_records(f"{OWN_FOLDER}/tmp/")
        if name in self._leaving:
            return folder.ours | folder.own_records() - {CLAIM}
        if (wanted := self._wanted.get(name)) is None:  # The folder that holds the splits.
            is_same = all(self._folders[n].claim == one.claim for n, one in self._wanted.items())
            if is_same and not self._leaving and not self._whole_leaves:
                return litter
            return litter | folder.ours | folder.receipts | folder.own_records(CLAIM)
        if folder.claim == wanted.claim:
            return litter
        if folder.claim is None or folder.claim.identity != wanted.claim.identity:
            return litter | folder.receipts | folder.ours
        receipts = folder.receipts.difference(map(receipt_name, range(wanted.claim.shards)))
        unwanted = {file for file in folder.ours if file == MANIFEST or not wanted.writes(file)}
        return litter | receipts | unwanted

    def _refuse_reading_ours(self, reads: Iterable[str]) -> None:
        root = self._root.output
        within = sorted(filter(None, (name_within(root, path) for path in reads)))
        if not within:
            return
        ours = {
            f"{name}/{file}".lstrip("/") for name, one in self._folders.items() for file in one.ours
        }
        ours |= {file[:end] for file in ours for end, one in enumerate(file) if one == "/"}
        if read := [name for name in within if name in ours]:
            raise RunError(
                f"this job reads {_listed(f'{root}/{name}' for name in read)}, which writing to "
                f"{root} would replace or remove; choose another --output"
            )

    def _refuse_without_overwrite(self, name: str, folder: Folder, holds_splits: bool) -> None:
        """Unless writing there would cost no finished work and surprise no one."""
        wanted = self._wanted.get(name)
        if name in self._leaving or (name == WHOLE and self._whole_leaves):
            raise RunError(
                f"{folder.output} holds an earlier output that is not one of this job's; "
                f"pass --overwrite to remove it, {_REMEDY}"
            )
        if (
            wanted
            and folder.claim is None
            and folder.foreign
            and not (name == WHOLE and holds_splits)
        ):
            raise RunError(
                f"{folder.output} holds files that beam_prep did not write, such as "
                f"{min(folder.foreign)}; choose an empty folder, "
                "or --overwrite to write beside them"
            )
        if wanted and (fact := _difference(folder, wanted.claim)):
            raise RunError(
                f"{folder.output} was made {fact}; pass --overwrite to replace it, {_REMEDY}"
            )
        is_planned = any(one.claim.input_digest for one in self._wanted.values())
        if is_planned and (edited := edited_files(folder)):
            raise RunError(
                f"{folder.output} has files that were changed after they were written: "
                f"{_listed(edited)}; pass --overwrite to undo those changes, {_REMEDY}"
            )


def name_within(root: str, path: str) -> str | None:
    """Where in the folder `root` a path really leads, if it does."""
    if paths.is_local(root) and paths.is_local(path):
        root, path = local.resolved(root), local.resolved(path)
    return path[len(root) + 1 :] if path.startswith(f"{root}/") else None


def earlier_splits(root: str) -> list[str]:
    """Those of the job that wrote `root` last."""
    return sorted(_outputs_within(Folder(root))[0])


def holds_finished_output(root: str) -> bool:
    folders = [root, *(f"{root}/{name}" for name in earlier_splits(root))]
    return any(_storage.stat(f"{folder}/{MANIFEST}").exists for folder in folders)


def _outputs_within(top: Folder) -> tuple[set[str], set[str]]:
    """The folders just below that are splits of the job that wrote it, and the other outputs."""
    marks = CLAIM, MANIFEST, SPLITS
    below = (name.partition("/") for name in top.sizes)
    real = {name for name, _, rest in below if rest in marks and _is_output(f"{top.output}/{name}")}
    linked = {name for name in top.links if "/" not in name and _is_output(f"{top.output}/{name}")}
    named = load_split_names(top.output)
    splits = {
        name
        for name in real
        if (named is None or name in named) and _is_of_a_split(f"{top.output}/{name}")
    }
    return splits, (real | linked) - splits


def _is_output(folder: str) -> bool:
    if any(_storage.stat(f"{folder}/{name}").exists for name in (CLAIM, SPLITS)):
        return True
    return b'"format_version"' in (_storage.read_if_present(f"{folder}/{MANIFEST}") or b"")[:64]


def _is_of_a_split(folder: str) -> bool:
    if claim := load_claim(folder):
        return claim.is_of_a_split
    try:  # It was copied without its hidden folder.
        manifest = msgspec.json.decode(_storage.read_if_present(f"{folder}/{MANIFEST}") or b"")
    except (msgspec.DecodeError, UnicodeDecodeError):
        return False
    return Claim(manifest, {}).is_of_a_split


def _difference(folder: Folder, wanted: Claim) -> str | None:
    if folder.claim is None or not (folder.is_finished or folder.receipts):
        return None
    if not folder.claim.identity:
        return "from an input that it no longer records"
    if fact := folder.claim.difference(wanted):
        return fact
    # After a failure people mend their files and run again; only those shards are redone.
    if folder.is_finished and wanted.input_digest not in ("", folder.claim.input_digest):
        return "from input files that have changed since"
    return None


def _refuse_foreign(folder: Folder, wanted: Wanted) -> None:
    if links := sorted(filter(wanted.writes_below, folder.links)):
        raise RunError(
            f"{folder.output}/{links[0]} is a link, and nothing is written through one; "
            f"remove it, {_REMEDY}"
        )
    if clash := sorted(filter(wanted.writes, folder.present - folder.ours)):
        raise RunError(
            f"{folder.output}/{clash[0]} was not written by beam_prep, so it will not be "
            f"replaced; move it away, {_REMEDY}"
        )


def _listed(names: Iterable[str] | Iterator[str]) -> str:
    listed = list(names)
    more = f" and {len(listed) - _SHOWN:,} more" if len(listed) > _SHOWN else ""
    return ", ".join(listed[:_SHOWN]) + more
