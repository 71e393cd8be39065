"""One output of a planned job, as the code that writes it needs to know it."""

from dataclasses import dataclass
from typing import Any, Protocol

from .._model.batch import Plan
from .._model.settings import Settings
from .formats.base import Format, Target
from .manifest import FINDINGS, MANIFEST


@dataclass(frozen=True)
class Destination:
    plan: Plan
    format: Format
    target: Target
    settings: Settings
    identity: dict[str, Any]
    side_files: dict[str, bytes]
    """Those of the recipe's arrangement."""
    root: str | None
    """The folder that holds it, if it is one of several that this pipeline writes."""

    @property
    def folder(self) -> str:
        return self.target.folder

    def listed_files(self) -> set[str]:
        """All that it will have, apart from the files of single samples."""
        shards = range(self.plan.layout.shards)
        names = {name for shard in shards for name in self.format.shard_files(self.target, shard)}
        return names | {*self.side_files, *self.format.final_files(self.target), FINDINGS, MANIFEST}


class Writes(Protocol):
    """A job."""

    def _destination(self, plan: Plan) -> Destination: ...
