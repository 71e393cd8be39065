"""This very installation as a wheel for workers, with the versions that decide the bytes pinned.

It is made from the imported files, so it needs no clone, no build tool and no network.
"""

import base64
import hashlib
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import cv2

from .. import __version__, transforms
from .._errors import UsageError
from .._job.identity import CODECS

_OPENCV = "opencv-python-headless"
_OPENCV_BUILDS = (
    _OPENCV,
    "opencv-python",
    "opencv-contrib-python-headless",
    "opencv-contrib-python",
)
_WHEEL = "Wheel-Version: 1.0\nGenerator: beam_prep\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def build_wheel(folder: str, also: Iterable[str] = ()) -> str:
    """`also` are further requirements. Returns the wheel's path."""
    info = f"beam_prep-{__version__}.dist-info"
    fields = ["Metadata-Version: 2.1", "Name: beam-prep", f"Version: {__version__}"]
    fields += (f"Requires-Dist: {one}" for one in sorted({*requirements(), *also}))
    files = dict(_package_files())
    files[f"{info}/METADATA"] = "".join(f"{field}\n" for field in fields).encode()
    files[f"{info}/WHEEL"] = _WHEEL.encode()
    record = "".join(f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()
    path = f"{folder}/beam_prep-{__version__}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)  # With a fixed date, so equal code gives equal wheels.
            entry.external_attr = 0o100644 << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return path


def requirements() -> list[str]:
    try:
        declared = metadata.requires("beam-prep") or []
    except metadata.PackageNotFoundError:
        raise UsageError(
            "beam_prep must be installed to be sent to workers; run `pip install .` in its folder"
        ) from None
    pins = {name: metadata.version(name) for name in (*CODECS, "apache-beam")}
    pins[_OPENCV] = _opencv_version()
    pinned = set(map(_project, pins))
    others = [one for one in declared if "extra ==" not in one and _project(one) not in pinned]
    return sorted([*others, *(f"{name}=={version}" for name, version in pins.items())])


def _optional_requirements() -> list[str]:
    """What only some jobs need. A worker image holds it, as its workers may have no network."""
    wanted = [f"apache-beam[aws,gcp]=={metadata.version('apache-beam')}"]
    with suppress(metadata.PackageNotFoundError):
        wanted.append(f"albumentations=={metadata.version('albumentations')}")
    return wanted


def _project(requirement: str) -> str:
    return re.sub(r"[._]", "-", re.split(r"[^\w.-]", requirement)[0]).lower()


def _opencv_version() -> str:
    """Workers have no display, so they get the headless build of whichever was imported here."""
    for name in _OPENCV_BUILDS:
        with suppress(metadata.PackageNotFoundError):
            if (version := metadata.version(name)).startswith(f"{cv2.__version__}."):
                return version
    return f"{cv2.__version__}.*"


def _package_files() -> Iterator[tuple[str, bytes]]:
    # In a clone, the transforms lie beside the package.
    roots = {
        "beam_prep": Path(__file__).parents[1],
        "beam_prep/transforms": Path(transforms.__path__[0]),
    }
    found = {
        f"{package}/{path.relative_to(root).as_posix()}": path
        for package, root in roots.items()
        for path in root.rglob("*")
        if path.is_file() and "__pycache__" not in path.relative_to(root).parts
    }
    found.pop("beam_prep/transforms", None)  # A checkout without links makes it a file.
    return ((name, found[name].read_bytes()) for name in sorted(found))


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()


if __name__ == "__main__":
    print(*requirements(), *_optional_requirements(), sep="\n")
