"""What each command does. Results go to standard output, progress and warnings to standard error.

Each imports what it needs only when it runs, to keep the others quick to start.
"""

import time
from collections.abc import Callable, Sequence
from typing import Any

from .._errors import DataError, UsageError, unknown_name
from .._recipes import NAMES, builtin_path
from .._runners.launch import launch
from .._storage import paths
from . import check as check_command
from . import diff as diff_command
from . import preview as preview_command
from .arguments import parse
from .console import job_options, use_storage_flags


def run(
    recipe: str,
    beam_args: Sequence[str],
    workers: int | None = None,
    dry_run: bool = False,
    as_json: bool = False,
    **options: Any,
) -> int:
    if dry_run:
        return _dry_run(recipe, beam_args, as_json, job_options(**options))
    started = time.monotonic()
    outcome = launch(recipe, job_options(**options), beam_args, workers, shows_progress=True)
    if outcome is None:
        print("{}" if as_json else "The job was built, and not run.")
        return 0
    from . import summary

    summary.show(outcome, options["output"], time.monotonic() - started, as_json=as_json)
    return 0


def _dry_run(recipe: str, beam_args: Sequence[str], as_json: bool, options: dict[str, Any]) -> int:
    from .._job.job import Job
    from . import dry_run

    job = Job(recipe, **options)
    use_storage_flags(beam_args, *job.inputs)
    would_succeed = dry_run.show(job, as_json=as_json)
    return 0 if would_succeed else 1


def check(recipe: str | None, beam_args: Sequence[str], **options: Any) -> int:
    return check_command.check(recipe, beam_args, **job_options(**options))


def diff(**arguments: Any) -> int:
    return diff_command.diff(**arguments)


def verify(folder: str, beam_args: Sequence[str]) -> int:
    use_storage_flags(beam_args, folder)
    from .._output import integrity
    from .._output.manifest import load_manifest, outputs_in
    from . import summary

    if faults := integrity.verify(folder):
        lines = "\n  ".join([f"{folder} is damaged:", *faults])
        raise DataError(f"{lines}\nRun the command that made it again to repair it.")
    splits = [f"{folder.rstrip('/')}/{name}" for name in outputs_in(paths.absolute(folder))]
    for output in splits or [folder]:
        print(summary.of_verified(load_manifest(paths.absolute(output)), output))
    return 0


def preview(recipe: str | None, beam_args: Sequence[str], **options: Any) -> int:
    from .._job.job import path_of

    given = options["input"] if isinstance(options["input"], list) else [options["input"]]
    use_storage_flags(beam_args, *map(path_of, given), options["output"])
    return preview_command.preview(recipe, beam_args, **job_options(**options))


def report(folder: str, output: str, beam_args: Sequence[str], **options: Any) -> int:
    use_storage_flags(beam_args, folder, output)
    from .._reports.report import write_report

    write_report(paths.absolute(folder), paths.absolute(output), **options)
    print(f"Wrote {output}")
    return 0


def recipes(name: str | None) -> int:
    if name is None:
        import yaml

        for one in NAMES:
            print(f"{one:19}{yaml.safe_load(builtin_path(one).read_bytes())['description']}")
        return 0
    if name not in NAMES:
        raise UsageError(unknown_name("recipe", name, NAMES))
    from .._recipes.recipe import load_recipe

    print(builtin_path(name).read_text("utf-8"), end="")
    print("# To choose and order the output's fields, list them; to rename, write {new: old}.")
    print(f"# fields: [{', '.join(load_recipe(name, {}).fields)}]")
    return 0


def demo(folder: str) -> int:
    from .demo import show_demo

    show_demo(folder, _run_command)
    return 0


def _run_command(words: Sequence[str]) -> int:
    name, arguments = parse(words)
    commands: dict[str, Callable[..., int]] = {"check": check, "run": run, "report": report}
    return commands[name](**arguments)
