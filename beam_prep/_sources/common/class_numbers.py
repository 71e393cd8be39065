"""Classes that are given as numbers. Only here is it decided whether they count from 0 or 1."""

from collections.abc import Collection, Sequence

from ..._errors import BadSample, UsageError
from .base import Request, numeric_id
from .class_files import BACKGROUND, ClassFile
from .named_labels import NamedSet

_MOST_UNNAMED = 100_000


def by_number(
    request: Request, found: NamedSet, listed: ClassFile | None, first: int | None = None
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
    elif numbers and not listed.states_ids:
        start = first_number(request, numbers, listed, first)
        listed = listed._replace(ids=tuple(range(start, start + len(listed.names))))
    found.classes, found.class_ids = listed.names, kept_ids(listed)
    positions = {number: position for position, number in enumerate(listed.ids)}
    # An id that the list lacks becomes a name, by which its sample is refused.
    found.rename(lambda n: positions.get(n, f"id {n}") if isinstance(n, int) else n)


def _unnamed(numbers: set[int], first: int | None) -> ClassFile:
    """With the numbers that no sample has, so that a label keeps its value."""
    ids = sorted(number for number in numbers if number >= 0) or [0]
    if first is not None and ids[-1] < _MOST_UNNAMED:
        ids = list(range(min(first, ids[0]), ids[-1] + 1))
    return ClassFile("", tuple(map(str, ids)), tuple(ids))


def first_number(
    request: Request,
    numbers: Collection[int],
    listed: ClassFile,
    rule: int | None = None,
    habit: int | None = None,
) -> int:
    """The number of a plain list's first class, given the `numbers` that labels use.

    A format's `rule` goes before the evidence of the highest number, and its `habit` after that.
    """
    if 0 in numbers or listed.names[0].lower() in BACKGROUND:
        return 0
    if rule is not None:
        return rule
    if max(numbers) >= len(listed.names):
        return 1
    if habit is not None:
        return habit
    raise UsageError(
        f"the labels in {request.input} run from {min(numbers)} to {max(numbers)}, and "
        f"{listed.path} has {len(listed.names)} names, so they may count from 0 or from 1; "
        "put a label map (.pbtxt) beside the data, or start the list with `background` for 0"
    )


def from_zero(file: ClassFile) -> tuple[str, ...]:
    if file.ids[0]:
        raise UsageError(
            f"{file.path} numbers its classes from {file.ids[0]}, but label files count from 0; "
            "add a line for 0, or pass it as --classes if its first line is class 0"
        )
    return file.by_id()


def class_position(number: float, class_count: int, place: str) -> int:
    if not (number.is_integer() and 0 <= number < class_count):
        fact = f"class {number:g} is unknown; the class list has 0 to {class_count - 1}"
        raise BadSample("unknown_class", f"{place}: {fact}")
    return int(number)


def kept_ids(listed: ClassFile) -> tuple[int, ...]:
    """The ids that our own records can keep. TensorFlow reserves 0 for the background."""
    return listed.ids if listed.ids[0] > 0 else ()


def shifted_ids(ids: Sequence[str | None]) -> list[int]:
    """COCO's own ids, moved up by one if they use 0, which TensorFlow keeps for the background."""
    numbers = [number for one in ids if (number := numeric_id(one or "")) is not None]
    if len(set(numbers)) < len(ids):
        return []
    return [number + (0 in numbers) for number in numbers]
