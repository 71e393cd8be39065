"""Labels for connectionist temporal classification (CTC), as MindSpore's CNN-CTC takes them."""

import operator
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from .._checks import MOST_OF_A_KIND, check_positive
from .._sample import Sample
from .._scene import Scene
from .base import Arrangement, Columns, Context, Field, Listed, Need, Objection


@dataclass(frozen=True)
class CtcLabels(Arrangement):
    """`images`, and the batch's labels as one sparse tensor.

    A character's code is its position in `alphabet`; the blank is the next number. Labels longer
    than `max_length`, with other characters, or needing more than `sequence_length` steps are
    skipped. `normalise` names a Unicode normal form to apply first.
    """

    alphabet: str
    sequence_length: int = 26
    max_length: int = 13
    lowercase: bool = True
    normalise: Literal["NFC", "NFD", "NFKC", "NFKD"] | None = None

    image_field: ClassVar[str] = "images"

    def __post_init__(self) -> None:
        check_positive(MOST_OF_A_KIND, sequence_length=self.sequence_length)
        check_positive(max_length=self.max_length)
        if not self.alphabet:
            raise ValueError("alphabet is empty")
        if repeated := "".join(c for c, count in Counter(self.alphabet).items() if count > 1):
            raise ValueError(f"alphabet holds {repeated!r} more than once")

    def needs(self) -> frozenset[Need]:
        return frozenset({"text"})

    def fields(self) -> dict[str, Field]:
        return {
            "label_indices": Field("int64"),
            "labels": Field("int32"),
            "sequence_length": Field("int32"),
            "label_lengths": Field("int64"),
        }

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {character: code for code, character in enumerate(self.alphabet)}

    @cached_property
    def _characters(self) -> frozenset[str]:
        return frozenset(self.alphabet)

    def fold(self, text: str) -> str:
        """`text` as it will be encoded."""
        if self.normalise:
            text = unicodedata.normalize(self.normalise, text)
        return text.lower() if self.lowercase else text

    def label_length(self, text: str) -> int:
        return len(self.fold(text))

    def objection(self, listed: Listed) -> Objection | None:
        text = listed.text
        label = self.fold(text)
        if len(label) > self.max_length:
            detail = f"{text!r} has {len(label)} characters; max_length is {self.max_length}"
            return Objection("label_too_long", detail)
        if not self._characters.issuperset(label):
            foreign = "".join(sorted(set(label) - self._characters))
            detail = f"{text!r} holds {foreign!r}, which the alphabet lacks"
            return Objection("foreign_character", detail, foreign)
        if 2 * len(label) - 1 > self.sequence_length:
            # CTC needs a blank between equal neighbours.
            steps = len(label) + sum(map(operator.eq, label, label[1:]))
            if steps > self.sequence_length:
                detail = f"{text!r} needs {steps} steps; sequence_length is {self.sequence_length}"
                return Objection("label_does_not_fit", detail)
        return None

    def __call__(self, samples: Sequence[Sample], context: Context) -> Columns:
        labels = [self.fold(sample.text) for sample in samples]
        lengths = np.array([len(label) for label in labels], np.int64)
        return {
            "label_indices": np.argwhere(np.arange(lengths.max()) < lengths[:, None]),
            "labels": np.array([self._codes[c] for c in "".join(labels)], np.int32),
            "sequence_length": np.full(len(labels), self.sequence_length, np.int32),
            "label_lengths": lengths,
        }

    def to_scene(self, scene: Scene, columns: Columns, slot: int, context: Context) -> Scene:
        if "labels" in columns and "label_indices" in columns:
            codes = columns["labels"][columns["label_indices"][:, 0] == slot]
        elif "labels" in columns and "label_lengths" in columns:
            start = columns["label_lengths"][:slot].sum()
            codes = columns["labels"][start : start + columns["label_lengths"][slot]]
        else:
            return scene
        return scene.replace(text="".join(self.alphabet[code] for code in codes))
