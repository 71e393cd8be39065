"""Running `check` or `diff` on any engine, with a scratch folder that its workers can reach."""

import argparse
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import msgspec

from .._errors import RunError, UsageError
from .._model.settings import Options, PathLike
from .._storage import paths
from .engines import Engine, start_engine
from .options import pipeline_options

if TYPE_CHECKING:
    from .._check.audit import Audit
    from .._dataset.scratch import Scratch
    from .._diff.changes import Diff
    from .._diff.comparison import Comparison
    from .._job.job import Input, Inputs, Job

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
    with scratch_runs(flags, workers, shows_progress=progress) as runs:
        _, audit = runs.audit(job_options(recipe, {"input": input, "set": set, **options}))
        document: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(audit.document()))
    return document


def diff(
    old: "Input",
    new: "Input",
    *,
    workers: int | None = None,
    runner: str | None = None,
    beam_args: Sequence[str] = (),
    progress: bool = False,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """What has changed from one dataset or pack to another: what `beam-prep diff --json` prints."""
    flags = [*beam_args, *([f"--runner={runner}"] if runner else [])]
    with scratch_runs(flags, workers, shows_progress=progress) as runs:
        return runs.diff(old, new, options)[1].document()


def job_options(recipe: PathLike | None, options: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of a `Job`. Without a recipe, it covers every split unless one is named."""
    if recipe:
        return {"recipe": recipe, **options}
    chooses_splits = options.get("split") or options.get("resplit")
    return {"recipe": EVERY_LABEL, "all_splits": not chooses_splits, **options}


@contextmanager
def scratch_runs(
    beam_args: Sequence[str],
    workers: int | None,
    page: str | None = None,
    *,
    shows_progress: bool = False,
) -> Iterator["_ScratchRuns"]:
    """An audit's records last until the block ends. Import what is slow within it."""
    with start_engine(beam_args, workers) as engine, ExitStack() as cleanup:
        if page and not paths.is_local(paths.absolute(page)):
            pipeline_options(beam_args)
        yield _ScratchRuns(engine, beam_args, cleanup, shows_progress)


class _ScratchRuns(NamedTuple):
    """Each method imports what it needs, while the local engine is starting on another core."""

    engine: Engine
    beam_args: Sequence[str]
    cleanup: ExitStack
    shows_progress: bool

    def audit(self, arguments: Mapping[str, Any]) -> "tuple[Job, Audit]":
        """`arguments` are those of a `Job`."""
        from .._check.audit import assemble
        from .._check.records import Records
        from .._job.job import Job, without_screening

        folder = self._folder("check")
        job, records = Job(**arguments, output=folder), Records(folder)
        self._run("check", without_screening(job), records, "checked")
        return job, assemble(records)

    def diff(
        self, old: "Input", new: "Input", options: Mapping[str, Any]
    ) -> "tuple[Comparison, Diff]":
        from .._dataset.scratch import Scratch
        from .._diff.changes import assemble
        from .._diff.comparison import Comparison

        folder = self._folder("diff")
        job, scratch = Comparison(old, new, output=folder, **options), Scratch(folder)
        self._run("diff", job, scratch, "read")
        return job, assemble(scratch)

    def _folder(self, command: str) -> str:
        if shared := _temp_location(self.beam_args):
            return paths.join(paths.absolute(shared), f"beam-prep-{command}-{uuid.uuid4().hex}")
        return self.cleanup.enter_context(tempfile.TemporaryDirectory())

    def _run(self, graph: str, job: "Job", scratch: "Scratch", verb: str) -> None:
        from .progress import SampleCount

        self.engine.check(job)
        if self.engine.only_builds:
            raise UsageError(f"{graph} has no results unless it runs; leave out --dry_run")
        if not all(map(paths.is_local, job.inputs)):
            pipeline_options(self.beam_args)  # This process reads the images that it draws.
        if _temp_location(self.beam_args):
            self.cleanup.callback(_quietly, scratch.clear)
        scratch.start()
        with closing(SampleCount(verb, scratch.progress, is_shown=self.shows_progress)) as count:
            self.engine.run(graph, job, count.tick)


def _temp_location(beam_args: Sequence[str]) -> str | None:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--temp_location")
    location: str | None = parser.parse_known_args(beam_args)[0].temp_location
    return location


def _quietly(clear: Callable[[], None]) -> None:
    """A failure to tidy up must not hide the findings, or the error that came first."""
    with suppress(RunError):
        clear()
