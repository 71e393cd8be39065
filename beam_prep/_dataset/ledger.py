"""The ledger: the split of every sample that an output has had, so that none changes sides.

It lies in the hidden folder beside the splits, and outlasts `--overwrite`. The step that decides
leaves a proposal there, which becomes the ledger when the job claims its output.
"""

from collections.abc import Mapping
from hashlib import blake2b

import msgspec
import numpy as np
from msgspec import Struct

from .. import _storage
from .._duplicates.names import hash_of
from .._output.folder import remove
from .._output.formats.base import write_file
from .._storage.tree import OWN_FOLDER
from ..transforms._sample import Array

LEDGER, PROPOSAL = f"{OWN_FOLDER}/ledger", f"{OWN_FOLDER}/ledger.proposed"
NONE = -1
ENTRY = np.dtype([("key", "<u8"), ("content", "<u8"), ("side", "i1"), ("moved_from", "i1")])
"""A digest of the key; `content_of` the file, or 0; and two positions among the splits."""

_CHECKSUM_BYTES = 8


class History(Struct, frozen=True):
    """How the samples of the job that wrote a ledger lay before it."""

    kept: int = 0
    moved: int = 0
    new: int = 0
    is_afresh: bool = False
    """Whether other shares or another seed were asked for."""


class Ledger(Struct):
    splits: list[str]
    records: bytes
    """An ENTRY for each, the newest first."""
    shares: dict[str, float] = {}
    seed: int = 0
    based_on: str = ""
    """The `digest` of the ledger of `--previous`."""
    history: History = History()

    @property
    def entries(self) -> Array:
        return np.frombuffer(self.records, ENTRY)

    @property
    def digest(self) -> str:
        return blake2b(self.records, digest_size=_CHECKSUM_BYTES).hexdigest()

    def look_up(self, samples: Array) -> Array:
        """The ENTRY for each: of its key and bytes; or else of its bytes; or else of its key."""
        found, entries = np.full(len(samples), np.array((0, 0, NONE, NONE), ENTRY)), self.entries
        for known, wanted in (
            (entries["key"], samples["key"]),
            (entries["content"], samples["content"]),
            (identities(entries), identities(samples)),
        ):
            values, firsts = np.unique(known, return_index=True)
            places = np.searchsorted(values, wanted)
            rows = np.flatnonzero(places < len(values))
            rows = rows[values[places[rows]] == wanted[rows]]
            found[rows] = entries[firsts[places[rows]]]
        return found


def key_digest(key: str) -> int:
    return hash_of(key.encode())


def content_of(size: int, checksum: int) -> int:
    """From a file's CRC-32C, which a pack's index also has."""
    return (size % 2**32) << 32 | checksum


def identities(records: Array) -> Array:
    both: Array = records["key"] ^ records["content"]
    return both


def as_fractions(shares: Mapping[str, float]) -> dict[str, float]:
    """The same however they were written down: the largest first, and adding up to 1."""
    names = sorted(shares, key=lambda name: (-shares[name], name))
    return {name: round(shares[name] / sum(shares.values()), 9) for name in names}


def load_ledger(root: str, name: str = LEDGER) -> Ledger | None:
    """None also for one that is damaged."""
    data = _storage.read_if_present(f"{root}/{name}") or b""
    body, checksum = data[:-_CHECKSUM_BYTES], data[-_CHECKSUM_BYTES:]
    return msgspec.msgpack.decode(body, type=Ledger) if checksum == _checksum(body) else None


def save_ledger(root: str, ledger: Ledger, name: str = LEDGER) -> None:
    body = msgspec.msgpack.encode(ledger)
    write_file(root, name, [body, _checksum(body)], is_synced=name == LEDGER)


def remove_ledger(root: str, *names: str) -> None:
    remove(root, [name for name in names if _storage.stat(f"{root}/{name}").exists])


def _checksum(body: bytes) -> bytes:
    return blake2b(body, digest_size=_CHECKSUM_BYTES).digest()
