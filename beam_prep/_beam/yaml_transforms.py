"""ReadDataset and WriteDataset for Beam YAML, whose elements are rows."""

from collections.abc import Mapping
from typing import Any

import apache_beam as beam

from .._dataset.rows import RowColumns
from . import datasets
from .rows import FromRows


class ReadDataset(datasets.ReadDataset):
    """As `beam_prep.ReadDataset`. Its references are for a `WriteDataset`."""

    _yaml_requires_inputs = False


class WriteDataset(beam.PTransform):
    """`FromRows`, if `image` names a column, and then `beam_prep.WriteDataset`.

    It gives a row with the `manifest`'s path. With `error_handling`, the output that it names has
    a row for each bad sample.
    """

    def __init__(
        self,
        recipe: str,
        output: str,
        error_handling: Mapping[str, str] | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        columns = {name: options.pop(name) for name in RowColumns._fields if name in options}
        self._from_rows = (
            FromRows(**columns, classes=options.pop("classes", None)) if columns else None
        )
        self._write = datasets.WriteDataset(recipe, output, **options)
        self._errors = error_handling["output"] if error_handling else None
        if self._errors:
            self._write = self._write.with_exception_handling()

    def expand(self, elements: beam.PCollection[Any]) -> Any:
        written = (elements | self._from_rows if self._from_rows else elements) | self._write
        manifests = written.manifest | "AsRows" >> beam.Select(manifest=lambda path: str(path))
        return {"good": manifests, self._errors: written.rejected} if self._errors else manifests
