"""Which keypoints trade places in a mirror, as far as their names tell."""

import re
from collections.abc import Sequence

from ..._model.split_names import words

_OPPOSITE = {"left": "right", "right": "left", "l": "r", "r": "l"}
_JOINED = re.compile(r"^(left|right)(?=.)|(?<=.)(left|right)$")


def flip_order(names: Sequence[str]) -> tuple[int, ...]:
    """The point that each one becomes. Empty unless some have a side, and all those a partner."""
    lower = {name.lower() for name in names}
    spelt = [tuple(words(_with_side_apart(name, lower))) for name in names]
    mirrored = [tuple(_OPPOSITE.get(word, word) for word in name) for name in spelt]
    if mirrored == spelt or len(set(spelt)) < len(spelt) or set(mirrored) != set(spelt):
        return ()
    return tuple(spelt.index(name) for name in mirrored)


def _with_side_apart(name: str, names: set[str]) -> str:
    """A single letter is a side only if the other side is there too: `lear`, but not `rump`."""
    lower = name.lower()
    if {f"l{lower[1:]}", f"r{lower[1:]}"} <= names and lower[:1] in "lr":
        return f"{name[:1]} {name[1:]}"
    if {f"{lower[:-1]}l", f"{lower[:-1]}r"} <= names and lower[-1:] in "lr":
        return f"{name[:-1]} {name[-1:]}"
    return _JOINED.sub(r" \g<0> ", name)
