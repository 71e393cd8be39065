"""The job that compares two versions."""

from typing import Any

from .._errors import UsageError
from .._job.job import Input, Job, path_of
from .._model.settings import READING_OPTIONS
from .._storage import local

OLD, NEW = 0, 1


class Comparison(Job):
    """To a runner, a job with two inputs. Each is listed by a job of its own, in `versions`."""

    def __init__(self, old: Input, new: Input, *, output: str, **options: Any) -> None:
        if unknown := sorted(options.keys() - READING_OPTIONS):
            raise UsageError(f"diff compares datasets as they are, and takes no {unknown[0]}")
        options |= {"all_splits": not options.get("split")}
        self.versions = [Job("pack", input=one, **options) for one in (old, new)]
        is_one = local.resolved(path_of(old)) == local.resolved(path_of(new))
        super().__init__("pack", input=[new] if is_one else [old, new], output=output, **options)
