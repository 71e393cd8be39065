"""The file that ties the outputs of several splits together for a format's own readers."""

from collections.abc import Sequence

from .. import _storage
from .._errors import RunError
from .._model.split_names import standard_name
from .claim import clear_staging
from .formats import PACK_FORMATS
from .formats.base import Damaged, write_file
from .formats.cards import TIE_MARK
from .formats.packs import PackFormat, Split
from .manifest import damaged, load_manifest


def refuse_foreign_ties(output: str, format: str) -> None:
    """To call before any work: raises if the tie would replace someone else's file."""
    name = PACK_FORMATS[format].tie_name if format in PACK_FORMATS else None
    if name and _storage.stat(f"{output}/{name}").exists and not _is_ours(f"{output}/{name}"):
        raise RunError(
            f"{output}/{name} was not written by beam_prep, so it will not be replaced; "
            "move it away, or choose another --output"
        )


def _is_ours(path: str) -> bool:
    return TIE_MARK.encode() in (_storage.read_if_present(path) or b"").splitlines()[:2]


def tie_splits(output: str, splits: Sequence[str]) -> list[str]:
    """`splits` are the finished outputs in `output`. Returns the names of what ties them."""
    manifests = {split: load_manifest(f"{output}/{split}") for split in splits}
    format = manifests[splits[0]].format
    own = format.tie_name if isinstance(format, PackFormat) else None
    others = {one.tie_name for one in PACK_FORMATS.values()} - {own, None}
    _storage.delete(filter(_is_ours, (f"{output}/{name}" for name in others)))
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
