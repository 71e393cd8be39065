"""FromRows: the way in for a pipeline that has a table of its own."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import apache_beam as beam
from msgspec.structs import replace

from .._dataset.normalising import class_list, labels_of, normalised, with_positions
from .._dataset.rows import RowColumns, reference_of
from .._model.classes import ids_from_one
from .._model.reference import Dataset, Reference
from .._model.settings import PathLike, Settings
from .._sources.listing import given_classes
from .._storage import READ_AHEAD, paths
from .._storage.tree import Tree
from .references import in_one_window


class FromRows(beam.PTransform):
    """Make a `Reference` of each `beam.Row`, named tuple or dictionary.

    Each argument but `classes` names a column, and the other columns become `metadata`.

    - `image` and `mask` hold a path, a bucket's URL, or a file's bytes.
    - `key` is unique. Without it, the image's path is the key.
    - `label` holds a class's name or position, or a list of them.
    - `objects` holds a list, each with a `label` and a `box` (x1, y1, x2, y2) or a `bbox` (x, y,
      width, height), in pixels. Fields that `Annotation` lacks become its `attributes`.
    - `classes` is the list of names, or a file of them. Without it, the rows' names are sorted.
    """

    def __init__(
        self,
        *,
        image: str,
        key: str | None = None,
        label: str | None = None,
        objects: str | None = None,
        mask: str | None = None,
        text: str | None = None,
        classes: PathLike | Sequence[str] | None = None,
    ) -> None:
        super().__init__()
        self._columns = RowColumns(image, key, label, objects, mask, text)
        if isinstance(classes, str | os.PathLike):
            settings = Settings(classes=paths.absolute(classes))
            classes = given_classes(settings, Tree(), for_masks=mask is not None)
        self._classes = tuple(map(str, classes or ()))

    def expand(self, rows: beam.PCollection[Any]) -> beam.PCollection[Reference]:
        columns = self._columns
        references = (
            in_one_window(rows)
            | "Batch" >> beam.BatchElements(READ_AHEAD, 4 * READ_AHEAD, record_metrics=False)
            | "Convert" >> beam.Map(_references_of, columns, os.getcwd())
        )
        classes: Any = self._classes
        if not classes and (columns.label or columns.objects):
            labels = references | "Labels" >> beam.Map(_labels_in) | beam.CombineGlobally(_union)
            classes = beam.pvalue.AsSingleton(labels | "Classes" >> beam.Map(class_list))
        numbered = beam.FlatMap(_numbered, columns, classes).with_output_types(Reference)
        return references | "Number" >> numbered

    def display_data(self) -> dict[str, Any]:
        named = {part: name for part, name in self._columns._asdict().items() if name}
        return named | {"classes": len(self._classes)}


def _references_of(rows: list[Any], columns: RowColumns, folder: str) -> list[Reference]:
    return list(normalised([reference_of(row, columns, folder) for row in rows]))


def _labels_in(references: list[Reference]) -> set[int | str]:
    return {label for reference in references for label in labels_of(reference)}


def _union(sets: Iterable[set[int | str]]) -> set[int | str]:
    return set[int | str]().union(*sets)


def _numbered(
    references: list[Reference], columns: RowColumns, classes: tuple[str, ...]
) -> Iterator[Reference]:
    kinds = {
        "boxes": columns.objects,
        "label": columns.label,
        "mask": columns.mask,
        "text": columns.text,
    }
    labels = tuple(kind for kind, column in kinds.items() if column)
    dataset = Dataset("rows", classes=classes, class_ids=ids_from_one(classes), labels=labels)
    return (replace(one, dataset=dataset) for one in with_positions(references, classes))
