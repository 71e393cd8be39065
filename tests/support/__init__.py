"""What the tests share."""

import os
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
SHARED = Path(os.environ.get("BEAM_PREP_SHARED", PROJECT.parent / "shared"))
"""Holds `data/`, real public datasets, and `reference/`, the original scripts."""
