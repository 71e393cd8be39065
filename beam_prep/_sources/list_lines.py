"""What the line-based annotation formats have in common."""

import re

from .._codecs.images import SUFFIXES
from .._errors import BadSample

IMAGE_SUFFIX = f"(?i:{'|'.join(sorted(map(re.escape, SUFFIXES)))})"
_FORMS = (
    rf"([^\t]+?{IMAGE_SUFFIX}) *\t[ \t]*(.*)",
    rf"([^\t]+?{IMAGE_SUFFIX})(?: +(.*))?",
    r"([^\t]+)\t(.*)",
    r"(\S+) *(.*)",
)
_LEADING_PATH = re.compile("|".join(_FORMS), re.DOTALL)


def split_path(line: str) -> tuple[str, str]:
    """A leading path and the rest. The path ends at its suffix, so both may hold spaces."""
    match = _LEADING_PATH.fullmatch(line)
    path, *rest = [part for part in match.groups() if part is not None] if match else [line]
    return path, "".join(rest)


def class_position(number: float, class_count: int, place: str) -> int:
    if not (number.is_integer() and 0 <= number < class_count):
        fact = f"class {number:g} is unknown; the class list has 0 to {class_count - 1}"
        raise BadSample("unknown_class", f"{place}: {fact}")
    return int(number)
