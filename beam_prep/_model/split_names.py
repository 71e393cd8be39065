"""The names that people give to splits, and which of them mean the same one."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

_STANDARD = {
    **dict.fromkeys(("train", "training", "trainset"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "valset", "validset"), "val"),
    **dict.fromkeys(("test", "testing", "testset"), "test"),
    "trainval": "trainval",
}
# These also name other things, so they count only beside a split with a usual name.
_UNUSUAL = {"dev": "val", "eval": "val", "evaluation": "val", "minival": "val", "holdout": "test"}
_FILLERS = {"set", "split", "data", "dataset", "images", "image", "imgs", "img"}
_VARIANTS = {"extra", "dev", "aug", "challenge", "public", "private", "a", "b"}
_WHOLE = ("all", "full", "annotation")
"""What a list of all samples is called. The last is MJSynth's."""
_ORDER = ("train", "trainval", "val", "test")

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\dA-Za-z_]+")
_JOINED = re.compile(r"^(train|valid|val|test)(?=annot|label|mask|image|img|data|gt$)")
_IN_FILE_NAME = re.compile(
    r"(?<![a-z0-9])(train[_-]?val|train(ing)?|val(id(ation)?)?|test(ing|-dev)?)(\d{4})?(?![a-z0-9])",
    re.IGNORECASE,
)


class _Spelling(NamedTuple):
    standard: str
    year: str
    others: tuple[str, ...]
    """The words that say more than which split it is: `seg` of `seg_train`."""


def words(name: str) -> list[str]:
    """In lower case. Words end at punctuation, at digits and where a capital follows."""
    return [word.lower() for word in _WORD.findall(_JOINED.sub(r"\1 ", name))]


def _spelling(name: str) -> _Spelling | None:
    found = re.sub(r"\btrain(ing)? val(id|idation)?\b", "trainval", " ".join(words(name))).split()
    if usual := [word for word in found if word in _STANDARD]:
        standard, others = _STANDARD[usual[0]], [word for word in found if word != usual[0]]
    elif unusual := [word for word in found if word in _UNUSUAL]:
        standard, others = _UNUSUAL[unusual[0]], found
    else:
        return None
    year = next((word for word in others if word.isdecimal() and len(word) == 4), "")
    return _Spelling(standard, year, tuple(w for w in others if w != year and w not in _FILLERS))


def standard_name(name: str) -> str:
    """`train`, `val`, `test` or `trainval` for any spelling of one; else the name itself."""
    spelling = _spelling(name)
    return spelling.standard if spelling else name


def is_split(name: str) -> bool:
    """Whether a name says by itself that it is a split, as `Training Set` or `val2017` does."""
    spelling = _spelling(name)
    return spelling is not None and not spelling.others


def same_split(first: str, second: str) -> bool:
    """`valid` is `val2017` and `seg_val`, but `train_extra` is not `train`."""
    one, other = _spelling(first), _spelling(second)
    if one is None or other is None:
        return first.casefold() == second.casefold()
    return (
        one.standard == other.standard
        and len({one.year, other.year} - {""}) < 2
        and _variant(one) == _variant(other)
    )


def _variant(spelling: _Spelling) -> list[str]:
    others = spelling.others
    if len(others) == 1 and _UNUSUAL.get(others[0]) == spelling.standard:
        return []
    return [word for word in others if word in _VARIANTS or word.isdecimal()]


def splits_among(names: Iterable[str]) -> list[str]:
    """Which of some neighbouring folders are splits.

    A class may be called `bullet_train`, so a longer name needs evidence: a neighbour that differs
    only in the split, as `seg_test` from `seg_train`, or a plain one, as `train` for `train_extra`.
    """
    spellings = {name: spelling for name in names if (spelling := _spelling(name))}
    families = defaultdict(set)
    for spelling in spellings.values():
        families[_family(spelling)].add(spelling.standard)

    def counts(spelling: _Spelling) -> bool:
        rest = _family(spelling)
        is_variant = all(word in _VARIANTS or word.isdecimal() for word in rest)
        has_plain = any(not other.others for other in spellings.values())
        return len(families[rest]) > 1 or (has_plain and is_variant)

    return [name for name, spelling in spellings.items() if counts(spelling)]


def _family(spelling: _Spelling) -> tuple[str, ...]:
    return tuple(word for word in spelling.others if word not in _UNUSUAL)


def split_in(name: str) -> str:
    """The split within a longer name, as it is spelt there: `val2017` in `instances_val2017`."""
    if found := _IN_FILE_NAME.search(name):
        return found[0]
    return next((word for word in words(name) if word in _STANDARD or word in _UNUSUAL), "")


def listed_in(option: str | None) -> list[str]:
    """The names in `--split a,b`."""
    return [name.strip() for name in (option or "").split(",") if name.strip()]


def find(wanted: str, names: Collection[str]) -> list[str]:
    """The splits that `wanted` means, such as `val`, `train_val` or `a,b`; none if not clear."""
    if wanted in names:
        return [wanted]
    if "," in wanted:
        found = [find(one, names) for one in listed_in(wanted)]
        return list(dict.fromkeys(name for own in found for name in own)) if all(found) else []
    parts = [_alike(part, names) for part in wanted.split("_")]
    if len(parts) > 1 and all(parts) and len(set(parts)) == len(parts):
        return parts
    if alike := _alike(wanted, names):
        return [alike]
    is_both = wanted != "train_val" and is_split(wanted) and standard_name(wanted) == "trainval"
    return find("train_val", names) if is_both else []


def _alike(wanted: str, names: Collection[str]) -> str:
    if wanted in names:
        return wanted
    alike = [name for name in names if name.casefold() == wanted.casefold()]
    if not alike and is_split(wanted):
        year = re.sub(r"\D", "", wanted)
        alike = [name for name in names if same_split(wanted, name) and year in name]
        alike = [name for name in alike if is_split(name)] or alike
    return alike[0] if len(alike) == 1 else ""


def training_first(names: Iterable[str]) -> list[str]:
    def rank(name: str) -> tuple[int, bool]:
        standard = standard_name(name)
        return _ORDER.index(standard) if standard in _ORDER else len(_ORDER), not is_split(name)

    return sorted(names, key=rank)


def without_overlaps(names: Iterable[str]) -> tuple[str, ...]:
    """Splits that share no sample by design, training first: not `trainval` beside its parts."""
    ordered = training_first(name for name in names if name)
    present = {standard_name(name) for name in ordered}
    overlapping = set(_WHOLE) if len(present.intersection(_ORDER)) > 1 else set()
    if "trainval" in present:
        overlapping |= {"trainval"} if {"train", "val"} <= present else {"train", "val"}
    return tuple(
        name
        for name in ordered
        if standard_name(name) not in overlapping
        # COCO's test-dev is a part of its test.
        and not ("test-dev" in name and name.replace("test-dev", "test") in ordered)
    )
