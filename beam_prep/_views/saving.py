"""Writing the one file that a view makes."""

from .. import _storage
from .._errors import RunError, UsageError
from .._storage import paths


def check_suffix(path: str, *suffixes: str) -> None:
    """Refused early, which also keeps a slip of the hand from replacing a shard or a manifest."""
    if paths.suffix(path) not in suffixes:
        raise UsageError(f"{path} does not end in {suffixes[0]}; give --output a name that does")


def save(path: str, data: bytes) -> None:
    try:
        with _storage.store_of(path).create(path) as file:
            file.write(data)
    except OSError as error:
        raise RunError(
            f"cannot write {path}: {error.strerror or error}; choose another place"
        ) from None
