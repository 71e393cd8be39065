"""One run from start to end, as the command line and `beam_prep.run` share it."""

import os
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import msgspec

from .._errors import RunError
from .._model.settings import Options
from .engines import Engine, start_engine

if TYPE_CHECKING:
    from .._dataset.ledger import History
    from .._job.job import Inputs, Job
    from .._output.manifest import Manifest


class Outcome(NamedTuple):
    manifest: "Manifest"
    kept_shards: int


class SplitOutcomes(NamedTuple):
    """Of a job with an output for each split."""

    splits: dict[str, Outcome]
    ties: list[str]
    """The files beside those outputs that tie them together."""
    history: "History | None"
    """Where its samples lay before, if it has split them."""


def launch(
    recipe: str | os.PathLike[str],
    options: Mapping[str, Any],
    beam_args: Sequence[str],
    workers: int | None,
    *,
    shows_progress: bool,
) -> Outcome | SplitOutcomes | None:
    """None if the runner was asked only to build the job."""
    with start_engine(beam_args, workers) as engine:
        # Imported here, while the local engine is starting on another core.
        from .._job.job import Job, output_of

        job = Job(recipe, **options)
        output_of(job)
        engine.check(job)
        if engine.only_builds:
            engine.run("prepare", job, lambda: None)
            return None
        return _write(engine, job, shows_progress=shows_progress)


def _write(engine: Engine, job: "Job", *, shows_progress: bool) -> Outcome | SplitOutcomes:
    from .._batching.claiming import refuse_taken_output
    from .._dataset.ledger import load_ledger
    from .._job.job import has_splits, output_of
    from .._output.claim import load_split_names
    from .._output.folder import Folder, clear_staging, exclusively
    from .._output.manifest import load_manifest
    from .progress import Progress

    with exclusively(root := output_of(job)):
        refuse_taken_output(job)
        with closing(Progress(root, has_splits(job), is_shown=shows_progress)) as progress:
            try:
                engine.run("prepare", job, progress.tick)
            finally:
                with suppress(RunError):
                    for folder in {root, *progress.outputs()}:
                        clear_staging(folder)
        outcomes = [
            Outcome(load_manifest(one), progress.kept_shards(one)) for one in progress.outputs()
        ]
        if not has_splits(job):
            return outcomes[0]
        splits = dict(zip(load_split_names(root) or (), outcomes, strict=True))
        ledger = load_ledger(root)
        return SplitOutcomes(splits, sorted(Folder(root).ours), ledger.history if ledger else None)


def run(
    recipe: str | os.PathLike[str],
    *,
    input: "Inputs",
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
    Several inputs are merged. With `resplit` or `all_splits`, it returns
    `{"splits": {name: manifest}}`. Raises a `BeamPrepError` that names the file, the fact and
    the remedy.
    """
    flags = [*beam_args, *([f"--runner={runner}"] if runner else [])]
    arguments = {"input": input, "output": output, "set": set, **options}
    outcome = launch(recipe, arguments, flags, workers, shows_progress=progress)
    if outcome is None:
        return {}
    if isinstance(outcome, SplitOutcomes):
        return {"splits": {name: _plain(one.manifest) for name, one in outcome.splits.items()}}
    return _plain(outcome.manifest)


def _plain(manifest: "Manifest") -> dict[str, Any]:
    plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(manifest))
    return plain
