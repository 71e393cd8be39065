"""A worker's process, and the few messages that pass between it and the loader.

The loader sends the state once, then tasks, and lends slots. The worker puts each result of a task
into a slot and answers with its number. It waits when it has no slot, which bounds reading ahead.
"""

import os
import socket
import struct
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import IntEnum
from typing import Any

import cv2

from .._errors import BeamPrepError, RunError, describe_exception
from ..transforms._kernels.memory import fields_from
from .shared_memory import Slot

Task = Callable[[Any, int, int], Iterator[Any]]
"""Given the state, a worker's number and how many there are, it yields that worker's results."""

_MESSAGE = struct.Struct("ii")
_PARENT_CHECK_SECONDS = 0.25


class Kind(IntEnum):
    STATE = 0
    TASK = 1
    SLOT = 2
    RESULT = 3
    END = 4
    ERROR = 5


def send(line: socket.socket, kind: Kind, number: int = 0, slot: Slot | None = None) -> None:
    message = _MESSAGE.pack(kind, number)
    if slot is None:
        line.sendall(message)
    else:
        socket.send_fds(line, [message], [slot.descriptor])


def receive(line: socket.socket) -> tuple[int, int, Slot | None]:
    """Raises `ConnectionError` once the other side has gone."""
    message, descriptors, _, _ = socket.recv_fds(line, _MESSAGE.size, 1)
    if not message:
        raise ConnectionResetError
    kind, number = _MESSAGE.unpack(message)
    return kind, number, Slot(descriptors[0]) if descriptors else None


def main(descriptor: int) -> None:
    os.set_inheritable(descriptor, False)
    threading.Thread(target=_leave_with_parent, args=[os.getppid()], daemon=True).start()
    cv2.setNumThreads(1)
    with suppress(ConnectionError):
        _Worker(socket.socket(fileno=descriptor)).serve()
    os._exit(0)  # A normal exit would wait for the threads that read from a bucket.


def _leave_with_parent(parent: int) -> None:
    """The line alone would not tell: we may be busy, or a fork of the parent may hold it open."""
    while os.getppid() == parent:
        time.sleep(_PARENT_CHECK_SECONDS)
    os._exit(0)


class _Worker:
    def __init__(self, line: socket.socket) -> None:
        self._line = line
        self._state: Any = None
        self._slots: dict[int, Slot] = {}
        self._free: deque[int] = deque()
        self._orders: deque[tuple[int, Slot]] = deque()

    def serve(self) -> None:
        try:
            self._state = self._next_order()[1].read()
            while True:
                self._run(*self._next_order())
        except Exception as error:
            number = self._next_slot()
            self._slots[number].write(_explained(error))
            send(self._line, Kind.ERROR, number)
        while True:
            self._listen()  # Until the loader has read the error, and ends this process.

    def _run(self, worker: int, order: Slot) -> None:
        task, workers = order.read()
        results = task(self._state, worker, workers)
        while True:
            number = self._next_slot()
            slot = self._slots[number]
            try:
                with fields_from(slot.allocate):
                    slot.write(next(results))
            except StopIteration:
                send(self._line, Kind.END)
                return
            self._free.popleft()
            send(self._line, Kind.RESULT, number)

    def _next_order(self) -> tuple[int, Slot]:
        while not self._orders:
            self._listen()
        return self._orders.popleft()

    def _next_slot(self) -> int:
        while not self._free:
            self._listen()
        return self._free[0]

    def _listen(self) -> None:
        kind, number, slot = receive(self._line)
        if kind == Kind.SLOT:
            self._free.append(number)
            if slot is not None:
                self._slots[number] = slot
        elif slot is not None:
            self._orders.append((number, slot))


def _explained(error: Exception) -> BeamPrepError:
    if isinstance(error, BeamPrepError):
        return error
    if isinstance(error, MemoryError):
        return RunError("a worker ran out of memory; lower workers or batch_size")
    return RunError(f"a worker failed with {describe_exception(error)}")
