"""Which keypoints trade places in a mirror, as far as their names tell."""

import re
from collections.abc import Sequence

from ..._model.split_names import words

_OPPOSITE = {"left": "right", "right": "left", "l": "r", "r": "l"}
_JOINED = re.compile(r"^(left|right)(?=.)|(?<=.)(left|right)$")


def flip_order(names: Sequence[str]) -> tuple[int, ...]:
    """The point that each one becomes. Empty unless some have a side, and all those a partner."""
    spelt = [tuple(words(_JOINED.sub(r" \g<0> ", name))) for name in names]
    mirrored = [tuple(_OPPOSITE.get(word, word) for word in name) for name in spelt]
    if mirrored == spelt or len(set(spelt)) < len(spelt) or set(mirrored) != set(spelt):
        return ()
    return tuple(spelt.index(name) for name in mirrored)
