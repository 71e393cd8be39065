"""Reading datasets: `open_listing` turns one input into its facts and its samples.

`registry` lists the sources, which lie in a folder for each family. `autodetect` chooses one.
"""

from . import prefetch
from .common.base import Listing, Part, SourceRequest
from .listing import Query, given_classes, input_splits, open_listing, safe_split
from .registry import named_reader
from .shards.pack_rows import Rows

__all__ = [
    "Listing",
    "Part",
    "Query",
    "Rows",
    "SourceRequest",
    "given_classes",
    "input_splits",
    "named_reader",
    "open_listing",
    "prefetch",
    "safe_split",
]
