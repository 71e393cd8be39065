"""A job's note in its output of what it is. It tells a later run whether it may resume."""

from typing import Any

import msgspec
from msgspec import Struct

from .. import _storage
from .._storage.tree import OWN_FOLDER

CLAIM = f"{OWN_FOLDER}/claim.json"
SPLITS = f"{OWN_FOLDER}/splits"
"""In a folder that holds an output for each split: their names."""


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

    @property
    def is_of_a_split(self) -> bool:
        settings = self.identity.get("settings", {})
        return bool(settings.get("resplit") or settings.get("all_splits"))

    def difference(self, wanted: "Claim") -> str | None:
        """How another job differs from this one, in words. The input's content is not compared."""
        before = {"locations": self.locations} | self.identity
        for part, now in ({"locations": wanted.locations} | wanted.identity).items():
            old = before.get(part, {})
            if changed := [name for name in {**now, **old} if old.get(name) != now.get(name)]:
                name = changed[0]
                values = f" ({old.get(name)}, now {now.get(name)})"
                return f"with another {name}{values if len(values) < 200 else ''}"
        return None


def load_claim(output: str) -> Claim | None:
    claim: Claim | None = _load(f"{output}/{CLAIM}", Claim)
    return claim


def load_split_names(output: str) -> list[str] | None:
    names: list[str] | None = _load(f"{output}/{SPLITS}", list[str])
    return names


def _load(path: str, form: type) -> Any:
    try:
        return msgspec.json.decode(_storage.read_if_present(path) or b"", type=form)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
