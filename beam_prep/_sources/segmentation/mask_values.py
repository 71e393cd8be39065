"""Settling what the values in a dataset's masks mean: from `--mask-values`, or on evidence."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

import numpy as np

from ..._codecs import documents, limits
from ..._codecs.mask_images import decode_mask, decode_mask_colours
from ..._errors import BadSample, DataError, UsageError
from ..._model.reference import File, MaskValues, Reference
from ..._storage import paths
from ...transforms._sample import IGNORE
from ..common.base import Request
from ..common.class_files import UNLABELLED
from .colour_tables import colour_codes, read_colour_table

TABLE_NAMES = (
    "labelmap.txt",
    "label_colors.txt",
    "label_colours.txt",
    "class_dict.csv",
    "label_class_dict.csv",
    "labels_class_dict.csv",
)
_FOLDERS_ABOVE = 2
"""CVAT's table is often left where the export was unpacked."""
_PROBES = 16


class MaskReading(NamedTuple):
    references: Iterable[Reference]
    """Those that were given. Reading them may stop the job, if the masks look binary."""
    classes: tuple[str, ...]
    values: MaskValues = "ids"
    colours: tuple[tuple[int, int], ...] = ()


def settle_mask_values(
    request: Request, option: str | None, references: Iterable[Reference], classes: tuple[str, ...]
) -> MaskReading:
    """`option` is `--mask-values`, and `classes` are those that the source found."""
    if option == "ids":
        return MaskReading(references, classes)
    if option == "zero-ignored":
        names_zero = classes[:1] == (UNLABELLED,)  # As for a class file with ids from 1.
        return MaskReading(references, classes[1:] if names_zero else classes, "zero-ignored")
    if option == "binary":
        return MaskReading(references, _two_classes(request, classes), "binary")
    if option:
        return _by_table(request, request.tree.given(option), references)
    rest = iter(references)
    first = _up_to_enough_masks(rest)
    masks = [mask for reference in first if (mask := _own_mask(reference))]
    table = _table_near(request, masks[0]) if masks else None
    if table and any(_needs_table(mask, table) for mask in masks):
        return _by_table(request, table, chain(first, rest))
    return MaskReading(_refusing_binary(chain(first, rest)), classes)


def _up_to_enough_masks(references: Iterator[Reference]) -> list[Reference]:
    """Where only some samples have a mask, the first ones may have none."""
    taken, masks = [], 0
    for reference in references:
        taken.append(reference)
        masks += reference.mask is not None
        if masks == _PROBES:
            break
    return taken


def _two_classes(request: Request, classes: tuple[str, ...]) -> tuple[str, ...]:
    if len(classes) == 2:
        return classes
    if len(classes) == 1:
        return "background", *classes
    if request.classes:
        raise UsageError(f"--mask-values binary has two classes, but --classes has {len(classes)}")
    return "background", "foreground"


def _by_table(request: Request, file: File, references: Iterable[Reference]) -> MaskReading:
    if not file.exists:
        raise UsageError(
            f"--mask-values takes ids, binary, zero-ignored or a table's file, and {file.path} "
            "does not exist"
        )
    request.used.add(file.path)
    table = read_colour_table(file)
    classes = request.classes or tuple(dict.fromkeys(table.values()))
    if lacking := [name for name in table.values() if name not in classes]:
        raise UsageError(f"{file.path} names {lacking[0]!r}, which --classes lacks; add it")
    if len(classes) > IGNORE:
        raise DataError(f"{file.path} has {len(classes)} classes; a table may have up to {IGNORE}")
    colours = tuple((code, classes.index(name)) for code, name in table.items())
    return MaskReading(references, classes, "colours", colours)


def _own_mask(reference: Reference) -> File | None:
    """Cityscapes' masks need no evidence."""
    mask = reference.mask
    return mask if mask and mask.exists and not reference.cityscapes_ids else None


def _table_near(request: Request, mask: File) -> File | None:
    """The nearest one in the folders above a mask."""
    for folder in _folders_above(mask.path, request.top):
        for name in TABLE_NAMES:
            if request.tree.file(f"{folder}/{name}").exists:
                return request.file(f"{folder}/{name}")
    if not paths.is_local(folder := request.root):
        return None
    for _ in range(_FOLDERS_ABOVE):
        folder = paths.parent(folder)
        for name in TABLE_NAMES:
            if (file := request.tree.given(f"{folder}/{name}")).exists:
                return file
    return None


def _folders_above(path: str, root: str) -> Sequence[str]:
    below = paths.relative(path, root)
    parts = below.split("/")[:-1] if below != path else []
    return ["/".join([root, *parts[:depth]]) for depth in range(len(parts), -1, -1)]


def _needs_table(mask: File, table_file: File) -> bool:
    """Whether the mask holds colours, or a palette that numbers the table's colours otherwise."""
    with suppress(BadSample):  # It is named when its turn comes.
        data = _read(mask)
        colours, is_lossy, has_palette = decode_mask_colours(data, mask.path)
        if not has_palette:
            return not is_lossy and bool((colours.pixels != colours.pixels[..., :1]).any())
        with suppress(DataError):  # A plain list of classes may have a table's name.
            table = read_colour_table(table_file)
            names = list(dict.fromkeys(table.values()))
            ids, firsts = np.unique(decode_mask(data, mask.path).pixels, return_index=True)
            codes = colour_codes(colours.pixels).ravel()[firsts[ids != IGNORE]].tolist()
            if all(code in table for code in codes):
                by_colour = [names.index(table[code]) for code in codes]
                return not np.array_equal(by_colour, ids[ids != IGNORE])
    return False


def _refusing_binary(references: Iterable[Reference]) -> Iterator[Reference]:
    """Looks at masks until one holds a third value, which for most datasets is the first."""
    rest, seen, with_white = iter(references), set[int](), []
    for reference in rest:
        yield reference
        if reference.cityscapes_ids:
            break
        if (mask := _own_mask(reference)) is None:
            continue
        try:
            values = np.flatnonzero(np.bincount(decode_mask(_read(mask), mask.path).pixels.ravel()))
        except BadSample:
            break
        seen.update(values.tolist())
        if IGNORE in values:
            with_white.append(mask.path)
        if seen - {0, IGNORE} or len(with_white) == _PROBES:
            break
    if seen == {0, IGNORE}:
        raise DataError(
            f"masks such as {with_white[0]} hold only 0 and {IGNORE}, and {IGNORE} means no class; "
            "pass --mask-values binary if it is the foreground, or else --mask-values ids"
        )
    yield from rest


def _read(mask: File) -> bytes:
    return documents.read_later(mask, limits.IMAGE_FILE_BYTES)()
