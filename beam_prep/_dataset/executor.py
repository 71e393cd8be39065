"""What the stage asks of whoever runs it: Beam, or the caller's own process."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol

Values = Any
"""An executor's handle on a collection, in no set order."""

Step = Callable[..., Iterable[Any]]
"""Called with the job, one value and any side inputs. It must be importable by name."""


class One(NamedTuple):
    """A side input: the only value of a collection."""

    values: Values


class All(NamedTuple):
    """A side input: all values of a collection, which may be gone through more than once."""

    values: Values


class Aside(NamedTuple):
    """What a step yields for its second output."""

    value: Any


class Counted(NamedTuple):
    """What a step yields to add to a counter."""

    name: str
    count: int  # type: ignore[assignment]


class Executor(Protocol):
    writes: bool
    """Whether steps may leave files in the job's output."""

    def start(self) -> Values:
        """One value: the walked folders and the parsed label files that a scan starts from."""

    def once(self, name: str, step: Step, *sides: One | All) -> Values:
        """Run a step on one worker, with only its side inputs."""

    def map(
        self, name: str, step: Step, values: Values, *sides: One | All, is_slow: bool = False
    ) -> Values:
        """Run a step on each value. One that `is_slow` is worth all the cores there are."""

    def fork(
        self, name: str, step: Step, values: Values, *sides: One | All, is_slow: bool = False
    ) -> tuple[Values, Values]:
        """As `map`; what the step puts `Aside` is the second result."""

    def group(self, name: str, step: Step, values: Values, *sides: One | All) -> Values:
        """The step yields (number, value). Each number comes to one worker, with its values."""

    def batch(self, name: str, values: Values, size: int) -> Values:
        """Lists of up to `size` values that lie on one worker anyway."""
