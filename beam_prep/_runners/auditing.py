"""Running an audit on any engine, with a scratch folder that its workers can reach."""

import argparse
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import TYPE_CHECKING, Any, Unpack

import msgspec

from .._errors import RunError, UsageError
from .._model.settings import Options, PathLike
from .._storage import paths
from .engines import start_engine
from .options import pipeline_options

if TYPE_CHECKING:
    from .._check.audit import Audit
    from .._job.job import Inputs, Job

EVERY_LABEL = "pack"
"""The recipe that stands in where none is named: it reads every label that the source has."""


def check(
    input: "Inputs",
    *,
    recipe: PathLike | None = None,
    workers: int | None = None,
    runner: str | None = None,
    beam_args: Sequence[str] = (),
    progress: bool = False,
    set: Mapping[str, Any] | None = None,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Find bad samples, duplicates, leaks and suspect labels: what `beam-prep check --json` prints.

    Without a `recipe` it covers every split and label. The other arguments are those of `run`.
    """
    flags = [*beam_args, *([f"--runner={runner}"] if runner else [])]
    with auditor(flags, workers, shows_progress=progress) as run_audit:
        _, audit = run_audit(job_options(recipe, {"input": input, "set": set, **options}))
        document: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(audit.document()))
    return document


def job_options(recipe: PathLike | None, options: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of a `Job`. Without a recipe, it covers every split unless one is named."""
    if recipe:
        return {"recipe": recipe, **options}
    chooses_splits = options.get("split") or options.get("resplit")
    return {"recipe": EVERY_LABEL, "all_splits": not chooses_splits, **options}


@contextmanager
def auditor(
    beam_args: Sequence[str],
    workers: int | None,
    page: str | None = None,
    *,
    shows_progress: bool = False,
) -> Iterator[Callable[[Mapping[str, Any]], "tuple[Job, Audit]"]]:
    """Gives a function of a `Job`'s arguments. The audit's records last until the block ends."""
    with start_engine(beam_args, workers) as engine, ExitStack() as cleanup:
        # Imported here, while the local engine is starting on another core.
        from .._check.audit import assemble
        from .._check.records import Records
        from .._job.job import Job, without_screening
        from .progress import SampleCount

        def run(arguments: Mapping[str, Any]) -> "tuple[Job, Audit]":
            if shared := _temp_location(beam_args):
                scratch = paths.join(paths.absolute(shared), f"beam-prep-check-{uuid.uuid4().hex}")
            else:
                scratch = cleanup.enter_context(tempfile.TemporaryDirectory())
            job, records = Job(**arguments, output=scratch), Records(scratch)
            engine.check(job)
            if engine.only_builds:
                raise UsageError("check has no results unless it runs; leave out --dry_run")
            if not all(map(paths.is_local, job.inputs)):
                pipeline_options(beam_args)  # This process reads the pictures that it draws.
            if shared:
                cleanup.callback(_quietly, records.clear)
            records.start()
            with closing(
                SampleCount("checked", records.examined, is_shown=shows_progress)
            ) as count:
                engine.run("check", without_screening(job), count.tick)
            return job, assemble(records)

        if page and not paths.is_local(paths.absolute(page)):
            pipeline_options(beam_args)
        yield run


def _temp_location(beam_args: Sequence[str]) -> str | None:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--temp_location")
    location: str | None = parser.parse_known_args(beam_args)[0].temp_location
    return location


def _quietly(clear: Callable[[], None]) -> None:
    """A failure to tidy up must not hide the findings, or the error that came first."""
    with suppress(RunError):
        clear()
