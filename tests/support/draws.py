"""Giving our operations the very draws that an original made."""

from collections import defaultdict, deque
from types import SimpleNamespace


class Replay:
    """Stands in for a NumPy generator, answering each method from a list of its own."""

    bit_generator = SimpleNamespace(state=None)

    def __init__(self, **answers):
        self.answers = defaultdict(deque, {name: deque(values) for name, values in answers.items()})

    def __getattr__(self, method):
        return lambda *_: self.answers[method].popleft()

    def record(self, method, value):
        self.answers[method].append(value)
        return value

    def is_used_up(self):
        return not any(self.answers.values())


class Legacy:
    """Stands in for a NumPy generator with the stream of the legacy global one."""

    bit_generator = SimpleNamespace(state=None)

    def __init__(self, state):
        self.random, self.permutation = state.rand, state.permutation
        self.uniform = lambda low, high: state.rand() * (high - low) + low
