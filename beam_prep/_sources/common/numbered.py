"""Naming the classes of a dataset that gives them only as numbers."""

from ..._errors import UsageError
from . import label_maps
from .base import Request
from .class_files import BACKGROUND, ClassFile
from .named_labels import MarkedSet

_MOST_UNNAMED = 100_000


def by_number(
    request: Request, found: MarkedSet, listed: ClassFile | None, first: int | None = None
) -> None:
    """Settle the class list, and turn each number of `found` into its position there.

    `first` is the number at which the format starts to count, if it has a rule.
    """
    names = (*(one.name for one in found.objects()), *(t for sample in found for t in sample.tags))
    numbers = {name for name in names if isinstance(name, int)}
    has_masks = "mask" in request.required and any(sample.reference.mask for sample in found)
    if has_masks:  # Their pixels are the ids, whatever other labels there are.
        found.classes = listed.by_id() if listed else ()
        for sample in found:
            sample.objects, sample.fault = (), None
        return
    if listed is None and not numbers:
        return
    if listed is None:
        request.warn("the classes are known only by their numbers; name them with --classes")
        listed = _unnamed(numbers, first)
    elif numbers and not label_maps.states_ids(listed):
        start = _start(request, numbers, listed, first)
        listed = listed._replace(ids=tuple(range(start, start + len(listed.names))))
    found.classes, found.class_ids = listed.names, label_maps.record_ids(listed)
    positions = {number: position for position, number in enumerate(listed.ids)}
    # An id that the list lacks becomes a name, by which its sample is refused.
    found.rename(lambda n: positions.get(n, f"id {n}") if isinstance(n, int) else n)


def _unnamed(numbers: set[int], first: int | None) -> ClassFile:
    """With the numbers that no sample has, so that a label keeps its value."""
    ids = sorted(number for number in numbers if number >= 0) or [0]
    if first is not None and ids[-1] < _MOST_UNNAMED:
        ids = list(range(min(first, ids[0]), ids[-1] + 1))
    return ClassFile("", tuple(map(str, ids)), tuple(ids))


def _start(request: Request, numbers: set[int], listed: ClassFile, first: int | None) -> int:
    if 0 in numbers or listed.names[0].lower() in BACKGROUND:
        return 0
    if first is not None:
        return first
    if max(numbers) >= len(listed.names):
        return 1
    raise UsageError(
        f"the labels in {request.input} run from {min(numbers)} to {max(numbers)}, and "
        f"{listed.path} has {len(listed.names)} names, so they may count from 0 or from 1; "
        "put a label map (.pbtxt) beside the data, or start the list with `background` for 0"
    )
