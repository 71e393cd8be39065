"""Riding out a service's bad minutes: exponential back-off, and fewer requests at once."""

import random
import threading
from collections.abc import Callable
from enum import Enum, auto
from itertools import count
from time import monotonic, sleep
from typing import TypeVar

T = TypeVar("T")

TRANSIENT_STATUSES = frozenset({408, 429, 500, 502, 503, 504})
_MOST_AT_ONCE = 64


class Fault(Enum):
    LASTING = auto()
    TRANSIENT = auto()
    UNREACHABLE = auto()
    """Transient if the service has answered before. If not, its address is probably wrong."""


class Retrier:
    """Repeats the requests of all of a process's threads to one service, for up to `seconds`.

    Each fault halves the number that may be under way, and each success allows one more.
    """

    def __init__(
        self,
        classify: Callable[[Exception], Fault],
        seconds: float,
        attempts: int | None = None,
        on_long_wait: Callable[[Exception], None] = lambda _: None,
    ) -> None:
        self._classify, self._attempts, self._on_long_wait = classify, attempts, on_long_wait
        self.seconds = seconds
        # For five minutes: pauses from 0.1 s to 20 s, and a word to the user after 10 s.
        self.first_pause, self.longest_pause = seconds / 3000, seconds / 15
        self._brief_seconds = seconds / 30
        self._turn = threading.Condition()
        self._allowed, self._under_way = _MOST_AT_ONCE, 0
        self._has_answered = self._has_told_user = False

    @property
    def is_holding_back(self) -> bool:
        return self._allowed < _MOST_AT_ONCE

    def call(self, request: Callable[[], T]) -> T:
        """`request` must be safe to repeat. Its last error is raised as it is."""
        started, pause, attempts = monotonic(), self.first_pause, count(1)
        while True:
            try:
                return self._in_turn(request)
            except Exception as error:
                waited = monotonic() - started
                if waited >= self._seconds_for(error) or next(attempts) == self._attempts:
                    raise
                if waited > self._brief_seconds and not self._has_told_user:
                    self._has_told_user = True
                    self._on_long_wait(error)
            sleep(random.uniform(pause / 2, pause))
            pause = min(2 * pause, self.longest_pause)

    def _seconds_for(self, error: Exception) -> float:
        fault = self._classify(error)
        if fault is Fault.UNREACHABLE and not self._has_answered:
            return self._brief_seconds
        return 0 if fault is Fault.LASTING else self.seconds

    def _in_turn(self, request: Callable[[], T]) -> T:
        with self._turn:
            self._turn.wait_for(lambda: self._under_way < self._allowed)
            self._under_way += 1
        fault = None
        try:
            return request()
        except Exception as error:
            fault = self._classify(error)
            raise
        finally:
            with self._turn:
                self._under_way -= 1
                self._adapt(fault)
                self._turn.notify(2)  # One takes this request's place, and one a new place.

    def _adapt(self, fault: Fault | None) -> None:
        if fault is not Fault.UNREACHABLE:
            self._has_answered = True
        if fault in (Fault.TRANSIENT, Fault.UNREACHABLE):
            self._allowed = max(1, self._allowed // 2)
        elif self.is_holding_back:
            self._allowed += 1
        else:
            self._has_told_user = False
