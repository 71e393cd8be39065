"""Path arithmetic that works alike for local paths and URLs."""

import os
import posixpath
import re
import sys

from .._errors import UsageError

_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+://")


def is_local(path: str) -> bool:
    return not _SCHEME.match(path)


def is_utf8(path: str) -> bool:
    """Bytes that are not UTF-8 come from the file system as lone surrogates."""
    return not re.search("[\udc80-\udcff]", path)


def absolute(path: str | os.PathLike[str]) -> str:
    """A user's path in the form that every worker reads the same, whatever its locale."""
    text = os.fspath(path).removeprefix("file://")
    if is_local(text):
        # An ASCII locale has no bytes of its own for `é`, as in a path that came from here before.
        encoding = sys.getfilesystemencoding().replace("ascii", "utf-8")
        whole = os.path.abspath(os.path.expanduser(text))
        return whole.encode(encoding, "surrogateescape").decode(errors="surrogateescape")
    if re.match(r"[^/]+//[^/]*:[^/]*@", text):
        raise UsageError(
            "a URL must not hold credentials; pass them as options or in the environment"
        )
    return text.rstrip("/")


def join(folder: str, name: str) -> str:
    """`name`, as a dataset wrote it, below `folder`; an absolute name stands for itself."""
    name = name.replace("\\", "/")
    path = posixpath.join(folder, name) if is_local(name) else name
    scheme, separator, rest = path.rpartition("://") if not is_local(path) else ("", "", path)
    return scheme + separator + posixpath.normpath(rest)


def parent(path: str) -> str:
    return posixpath.dirname(path)


def name(path: str) -> str:
    return posixpath.basename(path)


def suffix(path: str) -> str:
    """In lower case, with its dot."""
    return posixpath.splitext(path)[1].lower()


def without_suffix(path: str) -> str:
    return posixpath.splitext(path)[0]


def stem(path: str) -> str:
    return without_suffix(name(path))


def relative(path: str, folder: str) -> str:
    """`path` from `folder`, or unchanged if it lies elsewhere."""
    return path.removeprefix(folder.rstrip("/") + "/") if folder else path


def is_within(path: str, folder: str) -> bool:
    """Whether `path` is `folder`, or lies below it."""
    return f"{path}/".startswith(f"{folder}/")


def stays_inside(name: str) -> bool:
    """Whether a relative name, taken from a recipe or a manifest, cannot leave its folder."""
    return is_local(name) and not {"", ".", ".."} & set(name.replace("\\", "/").split("/"))
