"""A loader's worker processes, as the training process sees them.

Each is a new interpreter, so the caller's threads, CUDA context and main module play no part.
"""

import os
import signal
import socket
import subprocess
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .._errors import RunError
from . import worker
from .processes import WORKER_ENVIRONMENT, python_command
from .shared_memory import Slot
from .worker import Kind, Task

_AHEAD = 2
"""Results that one worker may make before the first of them is taken."""
_MOST_LENT = 3
"""While the caller holds this many of a worker's slots, further results are copied out."""
_ONE_THREAD = {name: value for name, value in WORKER_ENVIRONMENT.items() if "THREADS" in name}
"""These hold over the caller's own, which are meant for the model."""


class Workers:
    """Processes that share some state and run one task at a time. They end with this object."""

    def __init__(self, count: int, state: object) -> None:
        self._children: list[_Child] = []
        self._owner = os.getpid()
        self.stop = weakref.finalize(self, _stop, self._children, self._owner)
        try:
            self._children.extend(_Child() for _ in range(count))
            self._send_all(Kind.STATE, state)
            for child in self._children:
                for _ in range(_AHEAD):
                    child.lend_slot()
        except BaseException:
            self.stop()
            raise

    @property
    def are_usable(self) -> bool:
        """Not once they are stopped, nor in a fork of the process that started them."""
        return self.stop.alive and os.getpid() == self._owner

    def results(self, task: Task) -> Iterator[Any]:
        """A result of each worker in turn. Leaving before the last one stops the workers."""
        try:
            self._send_all(Kind.TASK, (task, len(self._children)))
            turns = deque(range(len(self._children)))
            while turns:
                if not self.are_usable:
                    raise RunError("the loader was closed, or belongs to another process")
                turn = turns.popleft()
                kind, number = self._children[turn].wait()
                if kind != Kind.END:
                    turns.append(turn)
                    yield self._children[turn].take(kind, number)
        except BaseException:
            self.stop()
            raise

    def _send_all(self, kind: Kind, value: object) -> None:
        slot = Slot()
        slot.write(value)
        for number, child in enumerate(self._children):
            child.send(kind, number, slot)


class InProcess:
    """Stands for `Workers` where the caller wants no other process."""

    are_usable = True

    def __init__(self, state: object) -> None:
        self._state = state

    def results(self, task: Task) -> Iterator[Any]:
        return task(self._state, 0, 1)

    def stop(self) -> None:
        pass


def start_workers(count: int, state: object) -> Workers | InProcess:
    return Workers(count, state) if count else InProcess(state)


def _stop(children: list["_Child"], owner: int) -> None:
    if os.getpid() != owner:
        return
    for child in children:
        child.process.kill()  # They write nothing, so there is nothing for them to finish.
    while children:
        children.pop().release()


class _Child:
    def __init__(self) -> None:
        self._line, theirs = socket.socketpair()
        self._line.settimeout(None)  # Whatever default the caller has set for sockets.
        theirs.settimeout(None)
        with theirs:
            self.process = subprocess.Popen(
                python_command(f"{worker.__name__}:main", theirs.fileno()),
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=WORKER_ENVIRONMENT | os.environ | _ONE_THREAD,
            )
        self._slots: dict[int, Slot] = {}
        self._with_worker: set[int] = set()

    def send(self, kind: Kind, number: int, slot: Slot | None) -> None:
        with suppress(ConnectionError):  # `wait` reports it, after the results that were finished.
            worker.send(self._line, kind, number, slot)

    def lend_slot(self) -> None:
        slots = self._slots
        free = (n for n, slot in slots.items() if n not in self._with_worker and not slot.is_lent)
        number = next(free, len(slots))
        if number in slots and not slots[number].may_be_inherited:
            self.send(Kind.SLOT, number, None)
        else:
            slots[number] = Slot()
            self.send(Kind.SLOT, number, slots[number])
        self._with_worker.add(number)

    def wait(self) -> tuple[int, int]:
        try:
            kind, number, _ = worker.receive(self._line)
        except ConnectionError:
            raise RunError(_cause_of_death(self.process.wait())) from None
        return kind, number

    def take(self, kind: int, number: int) -> Any:
        lent = sum(slot.is_lent for slot in self._slots.values())
        value = self._slots[number].read(copy=lent >= _MOST_LENT)
        if kind == Kind.ERROR:
            raise value
        self._with_worker.remove(number)
        self.lend_slot()
        return value

    def release(self) -> None:
        self.process.wait()
        self._line.close()
        self._slots.clear()


def _cause_of_death(status: int) -> str:
    if status == -signal.SIGKILL:
        return "a worker was killed, perhaps for lack of memory; lower workers or batch_size"
    how = f"the signal {signal.strsignal(-status)!r}" if status < 0 else f"the status {status}"
    return f"a worker ended with {how}; with workers=0 the fault shows in this process"
