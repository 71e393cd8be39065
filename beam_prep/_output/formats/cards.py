"""The dataset card from which Hugging Face `datasets` learns an output's splits and types."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import yaml

from .packs import Split

CARD = "README.md"
TIE_NAMES = {CARD, "data.yaml"}
TIE_MARK = "# Written by beam_prep."
"""Near the top of every file that ties splits together, so that we know our own."""


def dataset_card(
    splits: Sequence[Split], pattern: str, extra: Mapping[str, Any] | None = None
) -> bytes:
    """`pattern` finds a split's shards in its own folder. `extra` joins the card's header."""
    names = [_split_name(split.target.dataset.split) for split in splits]
    data_files = [
        {"split": name, "path": split.prefix + pattern}
        for name, split in zip(names, splits, strict=True)
    ]
    header = {"configs": [{"config_name": "default", "data_files": data_files}], **(extra or {})}
    # A copy shares no part, so YAML writes no alias: `datasets` empties a type as it reads it.
    header = msgspec.to_builtins(header)
    layouts = (split.target.layout for split in splits)
    rows = "".join(
        f"| {name} | {layout.placed * layout.epochs:,} |\n"
        for name, layout in zip(names, layouts, strict=True)
    )
    return (
        f"---\n{TIE_MARK}\n{yaml.safe_dump(header, sort_keys=False)}---\n\n"
        f"| Split | Samples |\n|---|---|\n{rows}\n"
        "Open this folder with `datasets.load_dataset`.\n"
    ).encode()


def _split_name(split: str) -> str:
    """`datasets` takes no hyphen, and keeps `all` for itself."""
    return "all_" if split.lower() == "all" else re.sub(r"\W", "_", split)
