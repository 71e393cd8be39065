"""Check, edit and pack computer-vision datasets with Apache Beam, and feed them to a model.

Pack once, and augment anew in every epoch:

    beam_prep.run("pack", input="coco", output="packed", all_splits=True)
    loader = beam_prep.load("mosaic-train", input="packed", batch_size=16)
    for batch in loader.epoch(0):
        batch["image"], batch["boxes"], batch["labels"]

Or store a recipe's tensors, and read them back:

    beam_prep.run("danet-val", input="cityscapes", output="out", batch_size=8)
    for batch in beam_prep.read("out"):
        batch["image"], batch["label"], batch["key"]

The names in `__all__`, `beam_prep.transforms`, `beam_prep.torch` and `beam_prep.tensorflow` are
the public interface. Whatever starts with an underscore may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._errors import BeamPrepError, DataError, RunError, UsageError

if TYPE_CHECKING:
    from ._beam import (
        Augment,
        Decode,
        DecodeSamples,
        Edit,
        Encode,
        FromRows,
        Merge,
        PartitionSplits,
        PlanBatches,
        ReadBatches,
        ReadDataset,
        ReadListing,
        Screen,
        WriteDataset,
        WriteManifest,
        WriteShards,
    )
    from ._job.job import Job
    from ._loader.loader import Loader, load
    from ._model.batch import Batch
    from ._model.reference import Annotation, File, Reference
    from ._output.integrity import verify
    from ._output.reader import read
    from ._runners.auditing import check, diff
    from ._runners.launch import run
    from ._sources.common.base import Listing, SourceRequest
    from .transforms import Sample

__version__ = "1.2.0"

__all__ = [
    "Annotation",
    "Augment",
    "Batch",
    "BeamPrepError",
    "DataError",
    "Decode",
    "DecodeSamples",
    "Edit",
    "Encode",
    "File",
    "FromRows",
    "Job",
    "Listing",
    "Loader",
    "Merge",
    "PartitionSplits",
    "PlanBatches",
    "ReadBatches",
    "ReadDataset",
    "ReadListing",
    "Reference",
    "RunError",
    "Sample",
    "Screen",
    "SourceRequest",
    "UsageError",
    "WriteDataset",
    "WriteManifest",
    "WriteShards",
    "check",
    "diff",
    "load",
    "read",
    "run",
    "verify",
]

# Loaded on first use: `--help` and a training job that only reads should not wait for Beam.
_HOMES = {
    "Annotation": "_model.reference",
    "Batch": "_model.batch",
    "File": "_model.reference",
    "Job": "_job.job",
    "Listing": "_sources.common.base",
    "Loader": "_loader.loader",
    "Reference": "_model.reference",
    "SourceRequest": "_sources.common.base",
    "Sample": "transforms",
    "check": "_runners.auditing",
    "diff": "_runners.auditing",
    "load": "_loader.loader",
    "read": "_output.reader",
    "run": "_runners.launch",
    "verify": "_output.integrity",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "transforms":
            return import_module(".transforms", __name__)
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".{_HOMES.get(name, '_beam')}", __name__), name)


def __dir__() -> list[str]:
    return __all__
