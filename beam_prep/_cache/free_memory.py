"""How much more memory this process could use, on this machine and within its container."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class _Controller(NamedTuple):
    """What one version of Linux's control groups calls things."""

    mount: str
    limits: tuple[str, ...]
    usage: str
    stat_prefix: str


_CONTROLLERS = {
    "": _Controller("sys/fs/cgroup", ("memory.max", "memory.high"), "memory.current", ""),
    "memory": _Controller(
        "sys/fs/cgroup/memory", ("memory.limit_in_bytes",), "memory.usage_in_bytes", "total_"
    ),
}


def free_memory(root: Path = Path("/")) -> int:
    """In bytes, with the page cache that the system would give up. 0 except on Linux."""
    try:
        free = _figures(root / "proc/meminfo")["MemAvailable:"] << 10
    except (OSError, KeyError):
        return 0
    for group, controller in _groups(root):
        for name in controller.limits:
            with suppress(OSError, ValueError):  # There is no such group, or its limit is "max".
                limit = int((group / name).read_bytes())
                if limit < 1 << 62:
                    free = min(free, limit - _in_use(group, controller))
    return max(0, free)


def _groups(root: Path) -> Iterator[tuple[Path, _Controller]]:
    """The process's own and those above it: Slurm limits a job, and Kubernetes a pod."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, name, path = line.split(":", 2)
            if controller := _CONTROLLERS.get(name):
                own = Path(path.lstrip("/"))
                for group in (own, *own.parents):
                    yield root / controller.mount / group, controller


def _in_use(group: Path, controller: _Controller) -> int:
    usage = int((group / controller.usage).read_bytes())
    with suppress(OSError):
        figures = _figures(group / "memory.stat")
        for kind in ("active_file", "inactive_file"):
            usage -= figures.get(controller.stat_prefix + kind, 0)
    return usage


def _figures(file: Path) -> dict[str, int]:
    rows = map(str.split, file.read_text().splitlines())
    return {name: int(value) for name, value, *_ in rows}
