"""Timing a command and everything that it starts."""

import mmap
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

from tests.support import PROJECT

Command = Sequence[object]

_SPARED = 16
"""One batch in so many keeps its bytes, for comparing."""


class Run(NamedTuple):
    seconds: float
    peaks: list[list[float]]
    """Each process's peak resident MB, by generation: the command, its children, theirs."""
    total: float
    """The most that they held together at any look, with shared pages counted once."""

    @property
    def largest(self) -> float:
        return max(max(generation) for generation in self.peaks)


@cache
def python_of(environment: str) -> str:
    """Set up one of the heavy environments, with its libraries compiled as pip would leave them."""
    setup = f"root=$PWD && source scripts/environment.sh && environment {environment}"
    subprocess.run(["bash", "-ec", setup], cwd=PROJECT, check=True)
    folder = PROJECT / f".venv-{environment}"
    subprocess.run([sys.executable, "-Wignore", "-m", "compileall", "-qq", "-j0", folder / "lib"])
    return str(folder / "bin/python")


def beam_prep(*arguments: object, python: object = sys.executable) -> Command:
    return python, "-m", "beam_prep", *arguments


def side(module: str, *arguments: object, python: object = sys.executable) -> Command:
    return python, "-m", f"benchmarks.sides.{module}", *arguments


def _megabytes(process: psutil.Process, table: str, *names: str) -> list[float]:
    text = Path(f"/proc/{process.pid}/{table}").read_text()
    return [int(text.split(f"{name}:")[1].split()[0]) * 1024 / 1e6 for name in names]


def measure(command: Command, *, sums: bool = False) -> Run:
    """`sums` fills in `Run.total`, which costs some processor time."""
    peaks: dict[int, dict[int, float]] = {}
    totals, ended = [0.0], threading.Event()

    def look(process: psutil.Process, generation: int) -> float:
        with suppress(psutil.Error, OSError, IndexError):
            resident, mapped = _megabytes(process, "status", "VmHWM", "RssShmem")
            # The pages of an input LMDB count as resident, though they are the file's own.
            own = peaks.setdefault(generation, {})
            own[process.pid] = max(resident - mapped, own.get(process.pid, 0))
            shares = _megabytes(process, "smaps_rollup", "Pss_Anon", "Pss_File") if sums else ()
            return sum(shares) + sum(look(child, generation + 1) for child in process.children())
        return 0

    def watch(pid: int) -> None:
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            while not ended.wait(0.5):
                totals.append(look(process, 0))

    with tempfile.TemporaryFile() as log:
        started = time.perf_counter()
        environment = os.environ | {"PYTHONPATH": str(PROJECT)}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        child = subprocess.Popen([*map(str, command)], stdout=log, stderr=log, env=environment)
        threading.Thread(target=watch, args=[child.pid], daemon=True).start()
        status, seconds = child.wait(), time.perf_counter() - started
        ended.set()
        if status:
            log.seek(0)
            raise SystemExit(f"{command} failed:\n{log.read().decode(errors='replace')[-3000:]}")
    by_generation = [list(peaks[generation].values()) for generation in sorted(peaks)]
    return Run(seconds, by_generation or [[0]], max(totals))


@contextmanager
def draining(output: Path) -> Iterator[None]:
    """Free the pages of finished bin files, so that later ones are written to pages in use before.

    A virtual machine that hands free memory back to its host is several times slower on fresh ones.
    The files keep their names and sizes, and those that `is_spared` their bytes too.
    """
    ended, seen = threading.Event(), set()

    def drain() -> None:
        while not ended.wait(0.2):
            for folder in output.glob("*/"):
                with suppress(FileNotFoundError):
                    new = {f"{folder}/{name}" for name in os.listdir(folder)} - seen
                    new = sorted((path for path in new if path.endswith(".bin")), key=_number)
                    for path in new[:-1]:  # The last may still be open.
                        seen.add(path)
                        if not is_spared(path):
                            _free_pages(path)

    (thread := threading.Thread(target=drain)).start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def _free_pages(path: str) -> None:
    """The size never changes, for the job checks it at its end."""
    if os.path.getsize(path):
        with open(path, "r+b") as file, mmap.mmap(file.fileno(), 0) as pages:
            pages.madvise(mmap.MADV_REMOVE)


def is_spared(path: str | Path) -> bool:
    return not str(path).endswith(".bin") or _number(path) % _SPARED == 0


def _number(path: str | Path) -> int:
    return int(re.findall(r"\d+", str(path))[-1])


def spread(ratios: Sequence[float]) -> str:
    return f"{median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    lines = [header, ["---"] * len(header), *rows]
    return ["| " + " | ".join(map(str, line)) + " |" for line in lines]
