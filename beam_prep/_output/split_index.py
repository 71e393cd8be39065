"""The file that ties the outputs of several splits together for a format's own readers."""

from collections.abc import Sequence

from .formats.base import Damaged
from .formats.packs import PackFormat, Split
from .manifest import damaged, load_manifest


def split_index(output: str, splits: Sequence[str]) -> dict[str, bytes]:
    """By name, if the format has one. `splits` are the finished outputs in `output`."""
    manifests = {split: load_manifest(f"{output}/{split}") for split in splits}
    format = manifests[splits[0]].format
    if not isinstance(format, PackFormat) or format.tie_name is None:
        return {}
    parts = [
        Split(f"{split}/", manifest.target(f"{output}/{split}"), manifest.files_by_path)
        for split, manifest in manifests.items()
    ]
    try:
        return {format.tie_name: format.tie(parts)}
    except Damaged as fault:
        raise damaged(output, fault) from None
