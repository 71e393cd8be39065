"""Settling what the values in a dataset's masks mean: from `--mask-values`, or on evidence."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain

import numpy as np
from msgspec.structs import replace

from ..._codecs import documents, limits
from ..._codecs.mask_images import decode_mask, decode_mask_colours
from ..._errors import BadSample, DataError, UsageError
from ..._model import split_names
from ..._model.reference import Dataset, File, Reference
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
_OTHER_MAPS = frozenset("depth depths disparity disp instance instances inst panoptic".split())
_MASK_NAME = re.compile(r"mask|seg|label|annot", re.IGNORECASE)
_MOST_CLASSES_IN_A_MASK = 100
_FOLDERS_ABOVE = 2
"""CVAT's table is often left where the export was unpacked."""
_PROBES = 16


def settle_mask_values(
    request: Request, option: str | None, dataset: Dataset, references: Iterable[Reference]
) -> tuple[Dataset, Iterable[Reference]]:
    """`option` is `--mask-values`. Without it, reading the references may stop the job."""
    classes = dataset.classes
    if option is None and dataset.mask_colours:  # The dataset says what its ids mean.
        return dataset, references
    dataset = replace(dataset, mask_colours=())
    if option == "ids":
        return dataset, references
    if option == "zero-ignored":
        names_zero = classes[:1] == (UNLABELLED,)  # As for a class file with ids from 1.
        classes = classes[1:] if names_zero else classes
        return replace(dataset, classes=classes, mask_values="zero-ignored"), references
    if option == "binary":
        classes = _two_classes(request, classes)
        return replace(dataset, classes=classes, mask_values="binary"), references
    if option:
        return _by_table(request, request.tree.given(option), dataset), references
    rest = iter(references)
    first = _up_to_enough_masks(rest)
    masks = [mask for reference in first if (mask := _own_mask(reference))]
    table = _table_near(request, masks[0]) if masks else None
    if table and any(_needs_table(mask, table) for mask in masks):
        if not paths.is_within(table.path, request.top):
            raise DataError(
                f"masks such as {masks[0].path} hold colours, and the input has no table of them; "
                f"if {table.path} is theirs, pass it as --mask-values"
            )
        return _by_table(request, table, dataset), chain(first, rest)
    if masks and not classes:
        _refuse_other_maps(request, masks[0])
    return dataset, _refusing_binary(chain(first, rest))


def _refuse_other_maps(request: Request, mask: File) -> None:
    """Depth maps and instance maps lie where masks do, and also have one channel."""
    way = "/".join(request.relative(mask.path).split("/")[-3:-1]) or paths.name(request.root)
    try:
        values = np.unique(decode_mask(_read(mask), mask.path).pixels)
    except BadSample:  # It is named when its turn comes.
        return
    may_be_ids = _MASK_NAME.search(way) and len(values) <= _MOST_CLASSES_IN_A_MASK
    if _OTHER_MAPS.intersection(split_names.words(way)) or (values[-1] > IGNORE and not may_be_ids):
        raise DataError(
            f"{mask.path} holds values from {values[0]:,} to {values[-1]:,} and lies in {way}/, so "
            "it seems to hold depth or instance ids, which are not supported; if its values are "
            "class ids, pass --mask-values ids"
        )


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


def _by_table(request: Request, file: File, dataset: Dataset) -> Dataset:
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
    return replace(dataset, classes=classes, mask_values="colours", mask_colours=colours)


def _own_mask(reference: Reference) -> File | None:
    """Cityscapes' masks need no evidence."""
    mask = reference.mask
    return mask if mask and mask.exists and not reference.cityscapes_ids else None


def _table_near(request: Request, mask: File) -> File | None:
    """The nearest one in the folders above a mask. One above the input is only ever suggested."""
    for folder in _folders_above(mask.path, request.top):
        for name in TABLE_NAMES:
            if request.tree.file(f"{folder}/{name}").exists:
                return request.file(f"{folder}/{name}")
    folder = request.top
    for _ in range(_FOLDERS_ABOVE if paths.is_local(folder) else 0):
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
