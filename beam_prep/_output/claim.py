"""Who owns an output folder.

Before a job writes, it records what it is. That is how a later run knows whether it may resume.
Which files, and no others, that run may replace or remove, it learns from the journal.
"""

import fcntl
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import msgspec
from msgspec import Struct

from .. import _storage
from .._errors import DataError, RunError
from .._storage import local, paths
from .._storage.tree import OWN_FOLDER, is_litter
from .formats.base import JOURNAL, staging_folder, write_file
from .integrity import file_sizes, sample_files
from .journal import keep_journal, read_journal
from .manifest import MANIFEST, load_manifest
from .receipts import RECEIPTS, receipt_name, receipted_files

CLAIM = f"{OWN_FOLDER}/claim.json"


class Claim(Struct):
    identity: dict[str, Any]
    """The recipe, the settings and the library versions."""
    locations: dict[str, str]
    """The input, and any other path that was given."""
    max_rejected: str = "0"
    input_digest: str = ""
    shards: int = 0
    samples: int = 0
    warning: str = ""
    """For the driver to show while the job runs."""


def load_claim(output: str) -> Claim | None:
    try:
        return msgspec.json.decode(_storage.read_if_present(f"{output}/{CLAIM}") or b"", type=Claim)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


class Folder:
    """An output folder as it is now."""

    def __init__(self, output: str) -> None:
        self.output = output
        self.present = set(file_sizes(output))
        self.claim = load_claim(output)
        self._pages = {name for name in self.present if name.startswith(JOURNAL)}
        named = read_journal(output, self._pages)
        if not self._pages:
            named = self._named_elsewhere()
        self.ours = named & self.present
        if self.claim is None and MANIFEST in self.ours:
            self.claim = Claim({}, {})

    def _named_elsewhere(self) -> set[str]:
        """For an output of release 1.0, or one that was copied without its hidden folder."""
        receipts = (name for name in self.present if name.startswith(RECEIPTS))
        named = receipted_files(self.output, receipts)
        if MANIFEST not in self.present:
            return named
        with suppress(DataError, RunError):
            manifest = load_manifest(self.output)
            named |= {MANIFEST, *manifest.files_by_path}
            named |= {entry.path for entry in sample_files(self.output, manifest)}
        return named

    def refuse_other(self, wanted: Claim) -> None:
        """Raise unless writing `wanted` here would cost no finished work and surprise no one."""
        if self.claim is None:
            if foreign := [n for n in self.present if not any(map(is_litter, n.split("/")))]:
                raise RunError(
                    f"{self.output} holds files that beam_prep did not write, such as "
                    f"{min(foreign)}; choose an empty folder, or --overwrite to write beside them"
                )
        elif fact := self._difference(self.claim, wanted):
            raise RunError(
                f"{self.output} was made {fact}; "
                "pass --overwrite to replace it, or choose another --output"
            )

    def _difference(self, claim: Claim, wanted: Claim) -> str | None:
        is_finished = MANIFEST in self.present
        if not is_finished and not any(name.startswith(RECEIPTS) for name in self.present):
            return None
        if not claim.identity:
            return "from an input that it no longer records"
        before = {"locations": claim.locations} | claim.identity
        for part, now in ({"locations": wanted.locations} | wanted.identity).items():
            old = before.get(part, {})
            if changed := [name for name in {**now, **old} if old.get(name) != now.get(name)]:
                name = changed[0]
                values = f" ({old.get(name)}, now {now.get(name)})"
                return f"with another {name}{values if len(values) < 200 else ''}"
        # After a failure people mend their files and run again; only those shards are redone.
        if is_finished and wanted.input_digest not in ("", claim.input_digest):
            return "from input files that have changed since"
        return None

    def take(self, wanted: Claim, will_write: Callable[[str], bool]) -> None:
        """Remove what is ours and no longer belongs, then record `wanted`."""
        if clash := list(filter(will_write, self.present - self.ours)):
            raise RunError(
                f"{self.output}/{min(clash)} was not written by beam_prep, so it will not be "
                "replaced; move it away, or choose another --output"
            )
        stale = {name for name in self.present if name.startswith(f"{OWN_FOLDER}/tmp/")}
        pages = self._pages
        if self.claim != wanted:
            if not pages:
                pages = keep_journal(self.output, self.ours, pages)
            # First, so that no moment shows a manifest beside files that it does not describe.
            stale |= self.ours & {MANIFEST}
            remove(self.output, stale & {MANIFEST})
            is_same_job = self.claim is not None and self.claim.identity == wanted.identity
            receipts = {name for name in self.present if name.startswith(RECEIPTS)}
            if is_same_job:
                stale |= receipts.difference(map(receipt_name, range(wanted.shards)))
                stale |= {name for name in self.ours if not will_write(name)}
            else:
                stale |= receipts | self.ours
        remove(self.output, stale)
        keep_journal(self.output, self.ours - stale, pages)
        if self.claim != wanted:
            write_file(self.output, CLAIM, [msgspec.json.encode(wanted)])


def remove(output: str, names: Iterable[str]) -> None:
    listed = list(names)
    _storage.delete(f"{output}/{name}" for name in listed)
    if paths.is_local(output):
        depths = {tuple(name.split("/")[:-1]) for name in listed}
        folders = {
            "/".join((output, *parts[: n + 1])) for parts in depths for n in range(len(parts))
        }
        local.remove_empty_folders(folders)


def clear_staging(output: str) -> None:
    _storage.delete(file.path for file in _storage.walk(staging_folder(output)))
    if paths.is_local(output):
        local.remove_empty_folders({staging_folder(output)})


@contextmanager
def exclusively(output: str) -> Iterator[None]:
    """Keep a second run on this host out of a local folder. The lock dies with the process."""
    if not paths.is_local(output):
        yield
        return
    native = local.native(output)
    is_new = not os.path.exists(native)
    with _storage.failing_to("create the folder", output):
        os.makedirs(native, exist_ok=True)
        handle = os.open(native, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            is_new = False
            raise RunError(f"another run is writing to {output}; wait for it to end") from None
        except OSError:
            pass  # Some network file systems have no locks; the receipts still catch a second run.
        yield
    finally:
        os.close(handle)
        if is_new:
            with suppress(OSError):
                os.rmdir(native)
