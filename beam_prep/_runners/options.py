"""Beam's pipeline options, from flags that are all checked."""

import argparse
import logging
from collections.abc import Sequence
from typing import Any

from .._errors import UsageError, unknown_name
from .._settings import Settings, flag

_OWN_FLAGS = [
    flag(name) for name in (*Settings.__annotations__, "input", "output", "set", "workers")
]


def import_beam() -> None:
    """Importing Beam warns about BigQuery, and in doing so sets up the root logger."""
    root, silence = logging.getLogger(), logging.NullHandler()
    root.addHandler(silence)
    try:
        import apache_beam  # noqa: F401
    finally:
        root.removeHandler(silence)


def pipeline_options(flags: Sequence[str]) -> Any:
    """Also hands them to Beam's file systems. Beam itself would ignore an unknown flag."""
    import_beam()
    from apache_beam.io.filesystems import FileSystems
    from apache_beam.options.pipeline_options import PipelineOptions

    def refuse(message: str) -> None:
        raise UsageError(message)

    def check_flags(parser: argparse.ArgumentParser) -> None:
        parser.error = refuse  # type: ignore[assignment, method-assign]
        if unknown := parser.parse_known_args(flags)[1]:
            # Only the flag's name is repeated, as its value could be a credential.
            name = unknown[0].partition("=")[0]
            if not name.startswith("-"):
                raise UsageError("an argument belongs to no option; see `beam-prep run --help`")
            raise UsageError(
                unknown_name("option", name, [*_OWN_FLAGS, *parser._option_string_actions])
            )

    if flags:
        PipelineOptions([]).get_all_options(add_extra_args_fn=check_flags)
    options = PipelineOptions(list(flags))
    FileSystems.set_options(options)
    return options
