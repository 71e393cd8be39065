"""Text labels: as they are, and as codes for connectionist temporal classification (CTC)."""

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
from .base import (
    ORIGIN_FIELDS,
    Arrangement,
    Columns,
    Context,
    Field,
    Listed,
    Need,
    Objection,
    origin_columns,
    value_at,
)

NormalForm = Literal["NFC", "NFD", "NFKC", "NFKD"]
FROM_THE_DATA = "auto"


class TextLabels(Arrangement):
    """A character's code is its position in the alphabet, and the blank is the next number."""

    alphabet: str
    max_length: int | None
    lowercase: bool | None
    normalise: NormalForm | None

    def __post_init__(self) -> None:
        check_positive(max_length=self.max_length)
        if repeated := "".join(c for c, count in Counter(self._stated).items() if count > 1):
            raise ValueError(f"alphabet holds {repeated!r} more than once")

    def needs(self) -> frozenset[Need]:
        return frozenset({"text"})

    def for_several_labels(self) -> Arrangement:
        raise ValueError("an image of a word has one text")

    @property
    def learns_alphabet(self) -> bool:
        """Whether the dataset's characters become its classes."""
        return not self._stated and "text" in self.needs()

    @cached_property
    def _stated(self) -> str:
        return "" if self.alphabet == FROM_THE_DATA else self.alphabet

    @cached_property
    def _characters(self) -> frozenset[str]:
        return frozenset(self._stated)

    @cached_property
    def _is_lowered(self) -> bool:
        if self._stated != self._stated.lower():  # Its capitals would never be trained.
            return False
        return bool(self._stated) if self.lowercase is None else self.lowercase

    def fold(self, text: str) -> str:
        """`text` as it will be encoded."""
        if self.normalise:
            text = unicodedata.normalize(self.normalise, text)
        return text.lower() if self._is_lowered else text

    def label_length(self, text: str) -> int:
        return len(self.fold(text))

    def objection(self, listed: Listed) -> Objection | None:
        text = listed.text
        label = self.fold(text)
        if self.max_length and len(label) > self.max_length:
            detail = f"{text!r} has {len(label)} characters; max_length is {self.max_length}"
            return Objection("label_too_long", detail)
        if self._stated and not self._characters.issuperset(label):
            foreign = "".join(sorted(set(label) - self._characters))
            detail = f"{text!r} holds {foreign!r}, which the alphabet lacks"
            return Objection("foreign_character", detail, foreign)
        return None

    def side_files(self, context: Context) -> dict[str, bytes]:
        if not self.learns_alphabet:
            return {}
        return {"alphabet.txt": "".join(f"{one}\n" for one in context.classes).encode()}

    def _encoded(self, labels: Sequence[str], context: Context) -> Columns:
        codes = {one: code for code, one in enumerate(self._stated or context.classes)}
        if foreign := set("".join(labels)).difference(codes):
            raise ValueError(f"a text gained {min(foreign)!r} after planning; state the alphabet")
        return {
            "labels": np.array([codes[one] for one in "".join(labels)], np.int32),
            "label_lengths": np.array([len(label) for label in labels], np.int64),
        }

    def to_scene(self, scene: Scene, columns: Columns, slot: int, context: Context) -> Scene:
        if "labels" in columns and "label_indices" in columns:
            codes = columns["labels"][columns["label_indices"][:, 0] == slot]
        elif "labels" in columns and "label_lengths" in columns:
            start = columns["label_lengths"][:slot].sum()
            codes = columns["labels"][start : start + columns["label_lengths"][slot]]
        else:
            return scene.replace(text=value_at(columns, "text", slot))
        alphabet = self._stated or context.classes
        return scene.replace(text="".join(alphabet[code] for code in codes))


@dataclass(frozen=True)
class CtcLabels(TextLabels):
    """`images`, and the batch's labels as one sparse tensor, as MindSpore's CNN-CTC takes them.

    A character's code is its position in `alphabet`; the blank is the next number. `auto` takes the
    alphabet from the data. Labels longer than `max_length`, with other characters, or needing more
    than `sequence_length` steps are skipped. `normalise` names a Unicode normal form to apply
    first. Labels are never lower-cased for an alphabet that has capitals; for any other that is
    stated, a null `lowercase` means that they are.
    """

    alphabet: str
    sequence_length: int = 26
    max_length: int = 13
    lowercase: bool | None = None
    normalise: NormalForm | None = None

    image_field: ClassVar[str] = "images"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive(MOST_OF_A_KIND, sequence_length=self.sequence_length)
        if not self.alphabet:
            raise ValueError("alphabet is empty")

    def fields(self) -> dict[str, Field]:
        return {
            "label_indices": Field("int64"),
            "labels": Field("int32"),
            "sequence_length": Field("int32"),
            "label_lengths": Field("int64"),
        }

    def objection(self, listed: Listed) -> Objection | None:
        if found := super().objection(listed):
            return found
        text = listed.text
        if 2 * len(label := self.fold(text)) - 1 > self.sequence_length:
            # CTC needs a blank between equal neighbours.
            steps = len(label) + sum(map(operator.eq, label, label[1:]))
            if steps > self.sequence_length:
                detail = f"{text!r} needs {steps} steps; sequence_length is {self.sequence_length}"
                return Objection("label_does_not_fit", detail)
        return None

    def __call__(self, samples: Sequence[Sample], context: Context) -> Columns:
        columns = self._encoded([self.fold(sample.text) for sample in samples], context)
        lengths = columns["label_lengths"]
        return columns | {
            "label_indices": np.argwhere(np.arange(lengths.max()) < lengths[:, None]),
            "sequence_length": np.full(len(samples), self.sequence_length, np.int32),
        }


@dataclass(frozen=True)
class Text(TextLabels):
    """`image`, each image's `width` without its padding, and its `text`.

    An `alphabet`, or `auto` to take it from the data, adds the targets of a CTC loss: all codes in
    a row as `labels`, and `label_lengths`. `max_length`, `lowercase` and `normalise` are as in
    `ctc_labels`. `origin` adds `image_id`, `original_size` and `to_original`. Without `labels`, it
    takes images that have no text.
    """

    alphabet: str = ""
    max_length: int | None = None
    lowercase: bool | None = None
    normalise: NormalForm | None = None
    origin: bool = False
    labels: bool = True

    def needs(self) -> frozenset[Need]:
        return frozenset({"text"} if self.labels else ())

    def objection(self, listed: Listed) -> Objection | None:
        return super().objection(listed) if self.labels else None

    def fields(self) -> dict[str, Field]:
        fields = {"width": Field("int64")}
        if self.labels:
            fields["text"] = Field("str", nesting=1)
        if self.labels and self.alphabet:
            fields |= {"labels": Field("int32"), "label_lengths": Field("int64")}
        return fields | (ORIGIN_FIELDS if self.origin else {})

    def __call__(self, samples: Sequence[Sample], context: Context) -> Columns:
        columns = origin_columns(samples, context) if self.origin else {}
        widths = [context.tensor.zoom(one.size)[1][1] if one.key else 0 for one in samples]
        columns["width"] = np.array(widths, np.int64)
        if self.labels:
            columns["text"] = [self.fold(sample.text) for sample in samples]
        if self.labels and self.alphabet:
            columns |= self._encoded(columns["text"], context)
        return columns
