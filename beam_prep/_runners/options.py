"""Beam's pipeline options, from flags that are all checked."""

import argparse
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from .._errors import UsageError, unknown_name
from .._model.settings import OPTIONS, flag

_AWS_CREDENTIALS = ("access_key_id", "secret_access_key", "session_token")
_OWN_FLAGS = [flag(name) for name in (*OPTIONS, "input", "output", "set", "workers")] + [
    "--dry-run",
    "--json",
    "--strict",
    "--key",
    "--class",
    "--finding",
]
# Each asks for the job to be run later, elsewhere or not at all. Any runner but those named would
# pass over it, and write the output here and now.
_HEEDED_ONLY_BY = {
    "dry_run": ("Dataflow",),
    "template_location": ("Dataflow",),
    "dataflow_job_file": ("Dataflow",),
    "update": ("Dataflow",),
    "output_executable_path": ("Spark", "Flink", "Portable"),
    "job_endpoint": ("Spark", "Flink", "Portable", "Prism"),
    "spark_master_url": ("Spark",),
    "flink_master": ("Flink",),
}


@contextmanager
def logging_left_alone() -> Iterator[None]:
    """Beam sets up the root logger at every turn, unless it already has a handler."""
    root, silence = logging.getLogger(), logging.NullHandler()
    root.addHandler(silence)
    try:
        yield
    finally:
        root.removeHandler(silence)


@logging_left_alone()
def import_beam() -> None:
    """Without its warning about BigQuery."""
    import apache_beam  # noqa: F401


@logging_left_alone()
def pipeline_options(flags: Sequence[str]) -> Any:
    """Also hands them to Beam's file systems. Beam itself would ignore an unknown flag."""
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
    if flags:
        _refuse_unheeded(options.get_all_options(drop_default=True))
    FileSystems.set_options(options)
    return options


def _refuse_unheeded(given: Mapping[str, Any]) -> None:
    runner = str(given.get("runner", "")).lower()
    for name, runners in _HEEDED_ONLY_BY.items():
        if name in given and not any(one.lower() in runner for one in runners):
            remedy = "did you mean --dry-run?" if name == "dry_run" else "add that, or leave it out"
            raise UsageError(
                f"--{name} is for --runner {runners[0]}Runner, and would be passed over here; "
                + remedy
            )


def credential_options(options: Any) -> list[str]:
    """The options that hold a secret itself, and not a secret manager's name for it."""
    given = options.get_all_options()
    if given.get("aws_credentials_secret_manager"):
        return []
    names = (f"{service}_{name}" for service in ("aws", "s3") for name in _AWS_CREDENTIALS)
    return [name for name in names if given.get(name)]


def without_credentials(options: Any) -> Any:
    """A runner stores a job's options, logs them and shows them."""
    given = options.get_all_options(drop_default=True)
    secret = credential_options(options)
    # Beam keeps the flags that options were parsed from, so the copy starts from none.
    return type(options)([], **{k: v for k, v in given.items() if k not in secret})


def credentials_as_environment(options: Any) -> dict[str, str]:
    given = options.get_all_options()
    found = {
        f"AWS_{name.partition('_')[2].upper()}": given[name] for name in credential_options(options)
    }
    # A token from the environment would belong to other keys.
    return {"AWS_SESSION_TOKEN": ""} | found if found else {}
