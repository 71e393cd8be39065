"""The pipeline's PTransforms. They only wire the functions of `_stages` into Beam."""

from .listing import ReadListing, Screen
from .pixels import Augment, Decode, Encode
from .planning import PlanBatches
from .writing import WriteManifest, WriteShards

__all__ = [
    "Augment",
    "Decode",
    "Encode",
    "PlanBatches",
    "ReadListing",
    "Screen",
    "WriteManifest",
    "WriteShards",
]
