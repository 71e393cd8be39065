"""Our own outputs, where they lie within an input."""

from ..._codecs.images import SUFFIXES
from ..._output.folder import Folder
from ..._storage.tree import Outputs


def outputs_within(coming: str | None) -> Outputs:
    return Outputs(coming, _written_in, SUFFIXES | {".xml", ".txt", ".json"})


def _written_in(output: str) -> set[str]:
    folder = Folder(output)
    # People keep a preview with the shards that it shows.
    ours = folder.ours | {name for name in folder.present if "preview" in name and "/" not in name}
    # Ultralytics leaves a cache among the labels.
    foreign = {name for name in folder.present - ours if not name.endswith(".cache")}
    return _tops(ours) - _tops(foreign)


def _tops(names: set[str]) -> set[str]:
    return {name.partition("/")[0] for name in names}
