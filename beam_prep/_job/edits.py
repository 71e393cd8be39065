"""The options that edit a dataset: reading them as users write them, and checking them."""

import math
import os
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import yaml

from .. import _storage
from .._codecs import documents
from .._errors import BadSample, UsageError
from .._model.settings import Settings, flag
from .._model.settings.edits import column_in
from .._recipes.recipe import Recipe
from .._storage import paths

_SHARE = re.compile(r"\s*([^=:]*?)\s*[=:]\s*(\d+\.?\d*|\.\d+)\s*%?\s*")
_SPLIT_NAME = re.compile(r"[^\W_]([\w-]{0,48}[^\W_])?")
MOST_SPLITS = 100


def plain_edits(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that users may give as a file or as text, in the form that `Settings` holds."""
    plain: dict[str, Any] = {}
    if (renames := options.get("class_map")) is not None:
        is_file = isinstance(renames, str | os.PathLike)
        plain["class_map"] = _read_class_map(paths.absolute(renames)) if is_file else renames
    for option in ("keep_classes", "columns", "reasons"):
        if isinstance(names := options.get(option), str):
            plain[option] = [name.strip() for name in names.split(",") if name.strip()]
    if isinstance(shares := options.get("resplit"), str) and not column_in(shares):
        plain["resplit"] = _parse_shares(shares)
    return plain


def _read_class_map(path: str) -> dict[str, str | None]:
    file = _storage.stat(path)
    if not file.exists:
        raise UsageError(f"{path} does not exist; --class-map takes a YAML file of `old: new`")
    try:
        # Every name stays text: `no` and `007` are classes, not False and 7.
        document = documents.read_yaml(file, typed=False)
    except BadSample as problem:
        raise UsageError(problem.detail) from None
    if not isinstance(document, dict) or not document:
        raise UsageError(f"{path} is not a class map; write a line `old: new` for each class")
    # Only the typed reading tells the null that drops a class from the name 'null'.
    nodes: Any = yaml.compose(
        documents.parse_text(file, documents.read_bytes(file)), yaml.SafeLoader
    )
    is_null = {key.value: value.tag.endswith(":null") for key, value in nodes.value}
    for old, new in document.items():
        if not isinstance(new, str):
            raise UsageError(
                f"{path}: {old!r} must become one name, or null; to join classes, give each a "
                "line `old: new` with the same new name"
            )
        if not new:
            raise UsageError(f"{path}: {old!r} has no new name; give it one, or null to drop it")
        if new == "None":
            raise UsageError(f"{path}: {old!r} would be named {new!r}; write null to drop it")
    return {old: None if is_null.get(old) else new for old, new in document.items()}


def _parse_shares(text: str) -> dict[str, float]:
    shares = {}
    for part in text.split(","):
        if not (match := _SHARE.fullmatch(part)):
            raise UsageError(
                f"--resplit takes shares such as train=80,val=20, or column:NAME, not {text!r}"
            )
        if match[1] in shares:
            raise UsageError(f"--resplit names {match[1]!r} twice")
        shares[match[1]] = float(match[2])
    return shares


def check_edits(recipe: Recipe, settings: Settings, inputs: int) -> None:
    edits = settings.edits
    if settings.index and (edits or inputs > 1):
        raise UsageError("--index fixes the samples of one input; it cannot be edited or merged")
    if settings.all_splits and (settings.split or settings.resplit):
        other = "--split" if settings.split else "--resplit"
        raise UsageError(f"--all-splits keeps the input's own splits; leave out it or {other}")
    for name in ("min_box", "keep_empty"):
        if name in edits and "boxes" not in recipe.input_needs | recipe.input_wants:
            raise UsageError(f"{flag(name)} is about objects, which {recipe.name} does not read")
    _check_classes(settings)
    _check_key_lists(settings)
    if settings.shares is not None:
        _check_shares(settings.shares)
    for name in ("split_seed", "previous", "group_by") if settings.split_column else ():
        if name in edits:
            raise UsageError(f"{flag(name)} has no say in a split by a column; leave it out")
    if settings.group_by is not None and not settings.group_column:
        _check_pattern(settings.group_by)
    if settings.tile and "text" in recipe.needs:
        raise UsageError("--tile would cut words away from their labels; leave it out")


def holds_findings(given: object) -> bool:
    """For the value of `--include` or `--exclude`."""
    return isinstance(given, str) and paths.suffix(given) in (".json", ".jsonl")


def _check_key_lists(settings: Settings) -> None:
    if settings.reasons and not any(map(holds_findings, (settings.include, settings.exclude))):
        raise UsageError(
            "--reasons needs --include or --exclude with a .json or .jsonl of findings"
        )


def _check_classes(settings: Settings) -> None:
    for old, new in (settings.class_map or {}).items():
        if new is not None and not new.strip():
            raise UsageError(f"--class-map gives {old!r} an empty name; null drops a class")
    if settings.keep_classes == []:
        raise UsageError("--keep-classes names no class; write them as in cat,dog")
    for name, count in Counter(settings.keep_classes).items():
        if count > 1:
            raise UsageError(f"--keep-classes names {name!r} twice")


def _check_shares(shares: Mapping[str, float]) -> None:
    for name, share in shares.items():
        if not _SPLIT_NAME.fullmatch(name):
            raise UsageError(f"--resplit: {name!r} cannot name a folder; use letters and digits")
        if not share > 0:
            raise UsageError(f"--resplit gives {name} a share of {share:g}; leave it out")
    if len({name.casefold() for name in shares}) < len(shares):
        raise UsageError("--resplit has names that differ only in case; rename one")
    if len(shares) > MOST_SPLITS:
        raise UsageError(f"--resplit makes up to {MOST_SPLITS} splits, not {len(shares)}")
    total = sum(shares.values())
    # Three times 33 is meant as the whole.
    if not any(math.isclose(total, whole, rel_tol=0.015) for whole in (1, 100)):
        raise UsageError(f"the shares of --resplit add up to {total:g}; make that 100, or 1")


def _check_pattern(pattern: str) -> None:
    try:
        groups = re.compile(pattern).groups
    except re.error as error:
        raise UsageError(f"--group-by {pattern!r} is not a regular expression: {error}") from None
    if not groups:
        raise UsageError(
            f"--group-by {pattern!r} has no group; put brackets around the part that names "
            r"the patient or the video, as in '(video\d+)_'"
        )
