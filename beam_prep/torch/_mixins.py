"""Extending another library's class for our datasets, and for no others."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any


def mix_into(base: type, choose: Callable[[object], type | None]) -> None:
    """`base(dataset, ...)` and its subclasses gain the mixin that `choose(dataset)` gives, if any.

    As `Path` gives a `PosixPath`, the result is an instance of a subclass.
    """

    @wraps(base.__init__, assigned=())  # type: ignore[misc]  # For `inspect.signature(base)`.
    def new(cls: type, dataset: object = None, *_: object, **__: object) -> object:
        mixin = choose(dataset)
        return _blank(cls, None if mixin is None or issubclass(cls, mixin) else mixin)

    base.__new__ = staticmethod(new)  # type: ignore[method-assign,assignment]


def _blank(cls: type, mixin: type | None) -> object:
    return object.__new__(_mixed(cls, mixin) if mixin else cls)


@cache
def _mixed(cls: type, mixin: type) -> type:
    def reduce(self: object) -> tuple[Any, ...]:
        return _blank, (cls, mixin), vars(self)  # Pickle could not find this class by its name.

    return type(cls.__name__, (mixin, cls), {"__reduce__": reduce})
