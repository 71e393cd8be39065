"""Naming the classes of a dataset that gives them only as numbers."""

from collections.abc import Mapping

from .._errors import UsageError
from . import label_maps
from .base import Request
from .class_files import ClassFile
from .marked import MarkedSet, Name

_MOST_UNNAMED = 100_000


def by_number(
    request: Request, found: MarkedSet, listed: ClassFile | None, first: int | None = None
) -> None:
    """Settle the class list, and turn each number of `found` into its position there.

    `first` is the number at which the format starts to count, if it has a rule.
    """
    names = (*(one.name for one in found.objects()), *(t for sample in found for t in sample.tags))
    numbers = {name for name in names if isinstance(name, int)}
    if listed is None and not numbers:
        return
    if listed is None:
        request.warn("the classes are known only by their numbers; name them with --classes")
        listed = _unnamed(numbers, first)
    elif numbers and not label_maps.states_ids(listed):
        start = _start(request, numbers, listed) if first is None or 0 in numbers else first
        listed = listed._replace(ids=tuple(range(start, start + len(listed.names))))
    found.classes, found.class_ids = listed.names, label_maps.record_ids(listed)
    positions = {number: position for position, number in enumerate(listed.ids)}
    for sample in found:
        sample.tags = [_position(tag, positions) for tag in sample.tags]
        for one in sample.objects:
            one.name = _position(one.name, positions)


def _unnamed(numbers: set[int], first: int | None) -> ClassFile:
    """With the numbers that no sample has, so that a label keeps its value."""
    ids = sorted(number for number in numbers if number >= 0) or [0]
    if first is not None and ids[-1] < _MOST_UNNAMED:
        ids = list(range(min(first, ids[0]), ids[-1] + 1))
    return ClassFile("", tuple(map(str, ids)), tuple(ids))


def _start(request: Request, numbers: set[int], listed: ClassFile) -> int:
    if 0 in numbers or "background" in listed.names[0].lower():
        return 0
    if max(numbers) >= len(listed.names):
        return 1
    raise UsageError(
        f"the labels in {request.input} run from {min(numbers)} to {max(numbers)}, and "
        f"{listed.path} has {len(listed.names)} names, so they may count from 0 or from 1; "
        "put a label map (.pbtxt) beside the data, or start the list with `background` for 0"
    )


def _position(name: Name, positions: Mapping[int, int]) -> Name:
    # An id that the list lacks stays a name, so that its sample is refused by it.
    return positions.get(name, f"id {name}") if isinstance(name, int) else name
