"""Naming files so that keys and findings are the same wherever the dataset lies."""

from collections.abc import Iterator

from . import paths

_FOLDERS_UP = 2
"""As far as datasets reach with `../`. A file further away was named by an absolute path."""


def _prefixes(root: str, images: str | None) -> Iterator[tuple[str, str]]:
    """What a path may start with, the most particular first, and what stands for that."""
    yield f"{root}/", ""
    if images:
        yield f"{images}/", ""
    for steps in range(1, _FOLDERS_UP + 1):
        root = paths.parent(root)
        if not paths.name(root) or root.endswith(":"):
            return
        yield f"{root}/", "../" * steps


def from_root(path: str, root: str, images: str | None) -> str:
    """A file's path from `--images` if it lies there, or else from the dataset's root."""
    if images and path.startswith(f"{images}/"):
        return paths.relative(path, images)
    if path.startswith(f"{root}/"):
        return path[len(root) + 1 :]
    for prefix, stand_in in _prefixes(root, None):
        if path.startswith(prefix):
            return stand_in + path[len(prefix) :]
    return path


def without_places(text: str, root: str, images: str | None) -> str:
    """`text`, with every path in it cut to the dataset's root or to `--images`."""
    for prefix, stand_in in _prefixes(root, images):
        text = text.replace(prefix, stand_in)
    return text
