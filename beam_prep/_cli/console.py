"""What the commands share: their options as a job takes them, JSON, and warnings."""

import json
import logging
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from .._recipes.parameters import Typed
from .._runners.options import pipeline_options
from .._storage import paths


def job_options(set: Iterable[tuple[str, str]] = (), **options: Any) -> dict[str, Any]:
    return options | {"set": {name: Typed(value) for name, value in set}}


def use_storage_flags(beam_args: Sequence[str], *locations: str) -> None:
    """For a command that runs no pipeline, but may be given a bucket and its options."""
    if beam_args or not all(paths.is_local(paths.absolute(one)) for one in locations):
        pipeline_options(beam_args)


def print_json(result: object) -> None:
    # Escaped to ASCII, so that no locale can spoil it on its way to a script.
    print(json.dumps(msgspec.to_builtins(result), indent=2))


def warn(warnings: Iterable[str]) -> None:
    """Each once, although several splits may share it."""
    sys.stdout.flush()  # So that they follow the summary where both streams go to one file.
    for warning in dict.fromkeys(warnings):
        logging.getLogger("beam_prep").warning("%s", warning)
