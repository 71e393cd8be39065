"""The pipeline's PTransforms. They only wire the plain functions of the layers below into Beam."""

from .editing import Edit, PartitionSplits
from .merging import Merge
from .pixels import Augment, Decode, Encode
from .plan_batches import PlanBatches
from .read_listing import ReadListing, Screen
from .write import WriteManifest, WriteShards

__all__ = [
    "Augment",
    "Decode",
    "Edit",
    "Encode",
    "Merge",
    "PartitionSplits",
    "PlanBatches",
    "ReadListing",
    "Screen",
    "WriteManifest",
    "WriteShards",
]
