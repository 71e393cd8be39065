"""The PTransforms. They only wire the plain functions of the layers below into Beam."""

from .datasets import ReadBatches, ReadDataset, WriteDataset
from .pixels import Augment, Decode, Encode
from .plan_batches import PlanBatches
from .references import Edit, Merge, PartitionSplits, ReadListing, Screen
from .rows import FromRows
from .samples import DecodeSamples
from .write import WriteManifest, WriteShards

__all__ = [
    "Augment",
    "Decode",
    "DecodeSamples",
    "Edit",
    "Encode",
    "FromRows",
    "Merge",
    "PartitionSplits",
    "PlanBatches",
    "ReadBatches",
    "ReadDataset",
    "ReadListing",
    "Screen",
    "WriteDataset",
    "WriteManifest",
    "WriteShards",
]
