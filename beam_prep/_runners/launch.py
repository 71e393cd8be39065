"""One run from start to end, as the command line and `beam_prep.run` share it."""

import os
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import msgspec

from .._errors import RunError
from .._model.settings import Options
from .engines import start_engine

if TYPE_CHECKING:
    from .._output.manifest import Manifest


class Outcome(NamedTuple):
    manifest: "Manifest"
    kept_shards: int


def launch(
    recipe: str | os.PathLike[str],
    options: Mapping[str, Any],
    beam_args: Sequence[str],
    workers: int | None,
    *,
    shows_progress: bool,
) -> Outcome | None:
    """None if the runner was asked only to build the job."""
    with start_engine(beam_args, workers) as engine:
        # Imported here, while the local engine is starting on another core.
        from .._job.job import Job, output_of
        from .._output.claim import clear_staging, exclusively
        from .._output.manifest import load_manifest
        from .._writing.shards import refuse_taken_output
        from .progress import Progress

        job = Job(recipe, **options)
        output = output_of(job)
        engine.check(job)
        if engine.only_builds:
            engine.run("prepare", job, lambda: None)
            return None
        with exclusively(output):
            refuse_taken_output(job)
            with closing(Progress(output, is_shown=shows_progress)) as progress:
                try:
                    engine.run("prepare", job, progress.tick)
                finally:
                    with suppress(RunError):
                        clear_staging(output)
            return Outcome(load_manifest(output), progress.kept_shards())


def run(
    recipe: str | os.PathLike[str],
    *,
    input: str | os.PathLike[str],
    output: str | os.PathLike[str],
    workers: int | None = None,
    runner: str | None = None,
    beam_args: Sequence[str] = (),
    progress: bool = False,
    set: Mapping[str, Any] | None = None,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Prepare a dataset, and return its manifest.

    `options` are the command line's, with underscores, such as `batch_size=8` or
    `set={"crop_size": 512}`. `beam_args` are Beam's own flags. Running the same again resumes.
    Raises a `BeamPrepError` that names the file, the fact and the remedy.
    """
    flags = [*beam_args, *([f"--runner={runner}"] if runner else [])]
    arguments = {"input": input, "output": output, "set": set, **options}
    outcome = launch(recipe, arguments, flags, workers, shows_progress=progress)
    if outcome is None:
        return {}
    manifest: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(outcome.manifest))
    return manifest
