"""Starting a process that prepares samples: a new interpreter, never a fork of the caller."""

import os
import sys

WORKER_ENVIRONMENT = {
    # One worker for each core leaves nothing for a library's own threads to do.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "RAYON_NUM_THREADS": "1",
    # Let glibc reuse an image's memory for the next, rather than fault in fresh pages each time.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
    "MALLOC_ARENA_MAX": "1",  # Else each thread keeps such memory of its own.
}

_BOOT = """
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
sys.path[:] = sys.argv[2:]
from {module} import {function}
{function}(int(sys.argv[1]))
"""


def python_command(target: str, descriptor: int) -> list[str]:
    """A command that calls `target`, a `module:function`, with a file descriptor.

    It has this process's import path. It ignores Ctrl-C, which is for its parent to act on.
    """
    module, _, function = target.partition(":")
    boot = _BOOT.format(module=module, function=function)
    # -P keeps the working folder, which may hold a user's transforms.py, off the path.
    python = [sys.executable, "-P", "-X", "utf8", "-c", boot]
    return [*python, str(descriptor), *map(os.path.abspath, sys.path)]
