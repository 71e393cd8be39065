"""The file that ties the outputs of several splits together for a format's own readers."""

from collections.abc import Sequence

from .. import _storage
from .._errors import RunError
from .._formats import PACK_FORMATS
from .._formats.base import Damaged, write_file
from .._formats.cards import TIE_MARK
from .._formats.packs import PackFormat, Split
from .._output.claim import clear_staging
from .._output.manifest import damaged, load_manifest
from .._sources.splits import standard_name


def refuse_foreign_ties(output: str, format: str) -> None:
    """To call before any work: raises if the tie would replace someone else's file."""
    name = PACK_FORMATS[format].tie_name if format in PACK_FORMATS else None
    data = _storage.read_if_present(f"{output}/{name}") if name else None
    if data is not None and TIE_MARK.encode() not in data.splitlines()[:2]:
        raise RunError(
            f"{output}/{name} was not written by beam_prep, so it will not be replaced; "
            "move it away, or choose another --output"
        )


def tie_splits(output: str, splits: Sequence[str]) -> list[str]:
    """`splits` are the finished outputs in `output`. Returns the names of what ties them."""
    manifests = {split: load_manifest(f"{output}/{split}") for split in splits}
    format = manifests[splits[0]].format
    if not isinstance(format, PackFormat) or format.tie_name is None:
        return []
    refuse_foreign_ties(output, manifests[splits[0]].settings["format"])
    parts: list[Split] = []
    for split, manifest in manifests.items():
        role = standard_name(split)
        is_taken = any(role == part.role for part in parts) or (role != split and role in splits)
        target = manifest.target(f"{output}/{split}")
        parts.append(
            Split(f"{split}/", split if is_taken else role, target, manifest.files_by_path)
        )
    try:
        data = format.tie(parts)
    except Damaged as fault:
        raise damaged(output, fault) from None
    if _storage.read_if_present(f"{output}/{format.tie_name}") != data:
        write_file(output, format.tie_name, [data])
        clear_staging(output)
    return [format.tie_name]
