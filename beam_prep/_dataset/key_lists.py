"""Reading the keys that `--include` and `--exclude` name: from a list, or from findings."""

import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
from msgspec import Struct

from .. import _storage
from .._codecs import documents
from .._errors import BadSample, UsageError, unknown_name
from .._job.edits import holds_findings
from .._model.reference import File
from .._model.settings import flag
from .._storage import paths

ABOUT_CLASSES = ("similar_classes", "missing_class")


class Entry(NamedTuple):
    key: str
    split: str = ""
    """A finding says in which split it was made, as two splits may use one key."""


class _Finding(Struct):
    key: str
    reason: str
    split: str = ""
    others: list[str] = []
    other_splits: list[str] = []


class _Audit(Struct):
    findings: list[_Finding]


def plain_key(key: str) -> str:
    """The same for a key as Windows or macOS would have it typed or saved."""
    key = key.strip().replace("\\", "/").removeprefix("./")
    return key if key.isascii() else unicodedata.normalize("NFC", key)


def read_entries(option: str, given: str | Sequence[str], reasons: Sequence[str]) -> list[Entry]:
    if not isinstance(given, str):
        entries = list(map(Entry, given))
    elif not (file := _storage.stat(given)).exists:
        raise UsageError(f"{given} does not exist; {flag(option)} takes a file of keys, one a line")
    else:
        try:
            if holds_findings(given):
                entries = list(_of_findings(file, reasons, keeps_one=option == "exclude"))
            else:
                entries = [Entry(line) for _, line in documents.read_lines(file)]
        except BadSample as problem:
            raise UsageError(problem.detail) from None
    return list(dict.fromkeys(Entry(plain_key(key), split) for key, split in entries))


def _of_findings(file: File, reasons: Sequence[str], *, keeps_one: bool) -> Iterator[Entry]:
    """With `keeps_one`, what stays of a group is what `--drop-duplicates` would keep."""
    findings = _read_findings(file)
    found = sorted({one.reason for one in findings}.difference(ABOUT_CLASSES))
    if not reasons:
        raise UsageError(f"{file.path} holds findings; choose --reasons from {', '.join(found)}")
    for reason in reasons:
        if reason in ABOUT_CLASSES:
            raise UsageError(f"--reasons: {reason} is about classes, and names no sample")
        if reason not in found:
            raise UsageError(f"{file.path}: {unknown_name('reason', reason, found)}")
    for one in (one for one in findings if one.reason in reasons):
        members = [Entry(one.key, one.split), *map(Entry, one.others, one.other_splits)]
        if keeps_one and one.reason == "split_leak":
            members = [member for member in members if member.split != one.split]
        elif keeps_one and one.reason in ("duplicate", "near_duplicate"):
            members = members[1:] or members
        yield from members


def _read_findings(file: File) -> list[_Finding]:
    text = documents.parse_text(file, documents.read_bytes(file))
    try:
        if paths.suffix(file.path) == ".jsonl":
            return msgspec.json.Decoder(_Finding).decode_lines(text)
        return msgspec.json.decode(text, type=_Audit).findings
    except msgspec.DecodeError as error:
        raise UsageError(
            f"{file.path} is neither what `check --json` prints nor a findings.jsonl ({error}); "
            "a list of keys is a .txt file with one a line"
        ) from None
