"""Writing the one file that a view makes."""

from .. import _storage
from .._errors import RunError, UsageError
from .._storage import paths
from .._storage.staged import staged

SOFTWARE = "beam-prep"
_PAGE_MARK = f" \N{MIDDLE DOT} {SOFTWARE}</title>".encode()
_PNG_MARK = f"tEXtSoftware\0{SOFTWARE}".encode()
_HEAD_BYTES = 8192


def check_page(path: str, overwrite: bool) -> None:
    _check(path, (".html", ".htm"), _PAGE_MARK, overwrite)


def check_sheet(path: str, overwrite: bool) -> None:
    _check(path, (".png",), _PNG_MARK, overwrite)


def _check(path: str, suffixes: tuple[str, ...], mark: bytes, overwrite: bool) -> None:
    """Before any work. A slip of the hand must not replace a shard, an image or a user's page."""
    if paths.suffix(path) not in suffixes:
        raise UsageError(f"{path} does not end in {suffixes[0]}; give --output a name that does")
    if overwrite or (size := _storage.stat(path).size) <= 0:
        return
    if mark not in _storage.read(path, 0, min(size, _HEAD_BYTES)):
        raise UsageError(
            f"{path} exists and has no mark of beam-prep; "
            "choose another --output, or add --overwrite to replace it"
        )


def save(path: str, data: bytes) -> None:
    try:
        # Under another name first, so that a link is replaced and not written through.
        staged(path, paths.parent(path), [data]).commit()
    except RunError as error:
        raise RunError(f"{str(error).partition('. Put that')[0]}; choose another place") from None
