"""The work that all workers do before one of them scans the input.

There are two such steps: walking a bucket, and parsing label files. In each, one worker `plan`s
tasks and many `do` them. Both only spare the scan some work, which it would otherwise do itself,
so the references are the same with them and without.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from .. import _storage
from .._errors import DataError, UsageError
from .._model.reference import File
from .._storage.cloud import bucket
from .._storage.cloud.key_ranges import KeyRange, divide, list_ranges
from .._storage.folder_files import Folders, Run, join_runs, runs_of
from .autodetect import locate
from .listing import Query, request_of
from .voc import boxes
from .voc.record import parse_files

# Each worker cuts its ranges further, and lists 32 at once.
_RANGES = 64
_FILES_IN_TASK = 500


class Walked(NamedTuple):
    prefix: str
    runs: list[Run]


class Parsed(NamedTuple):
    records: dict[str, Any]


Result = Walked | Parsed


class _RangeTask(NamedTuple):
    prefix: str
    key_range: KeyRange


class _ParseTask(NamedTuple):
    files: list[File]


class Step(NamedTuple):
    name: str
    plan: Callable[[Sequence[Query], Iterable[Result]], Iterable[Any]]
    """Given the results so far, it gives tasks, and any results that it came by."""
    do: Callable[[list[Any]], Iterable[Result]]
    tasks_at_once: int


def steps_for(queries: Sequence[Query]) -> list[Step]:
    """Only those that can be of use, as each adds to a small job's time."""
    steps = []
    if _bucket_folders(queries):
        steps.append(Step("Walk", _plan_walk, _walk, _RANGES))
    if any(one.settings.source in (None, "voc") and one.needs <= boxes.SUPPLIES for one in queries):
        steps.append(Step("ParseLabels", _plan_parsing, _parse, 1))
    return steps


def gather(results: Iterable[Result]) -> tuple[dict[str, Folders], dict[str, Any]]:
    """The walked folders by prefix, and the parsed label files by path."""
    runs: dict[str, list[Run]] = defaultdict(list)
    parsed: dict[str, Any] = {}
    for result in results:
        if isinstance(result, Walked):
            runs[result.prefix] += result.runs
        else:
            parsed |= result.records
    return {prefix: join_runs(found) for prefix, found in runs.items()}, parsed


def _bucket_folders(queries: Sequence[Query]) -> list[str]:
    given = {path for one in queries for path in (one.input, one.settings.images or "")}
    remote = sorted(path for path in given if path.partition("://")[0] in bucket.EXTRAS)
    return [path for path in remote if not any(path.startswith(f"{one}/") for one in remote)]


def _lister(prefix: str) -> tuple[bucket.Buckets, str]:
    return bucket.client_for(prefix.partition("://")[0]), bucket.split(prefix)[0]


def _plan_walk(queries: Sequence[Query], _: Iterable[Result]) -> Iterator[Walked | _RangeTask]:
    for prefix in _bucket_folders(queries):
        with _storage.failing_to("list", prefix):
            client, name = _lister(prefix)
            keys = bucket.split(f"{prefix}/")[1]
            for found in divide(partial(client.list_page, name), keys, _RANGES):
                if isinstance(found, KeyRange):
                    yield _RangeTask(prefix, found)
                else:
                    yield Walked(prefix, list(runs_of(prefix, found)))


def _walk(tasks: list[_RangeTask]) -> Iterator[Walked]:
    for prefix in {task.prefix for task in tasks}:
        ranges = [task.key_range for task in tasks if task.prefix == prefix]
        with _storage.failing_to("list", prefix):
            client, name = _lister(prefix)
            for page in list_ranges(partial(client.list_page, name), ranges):
                yield Walked(prefix, list(runs_of(prefix, page)))


def _plan_parsing(queries: Sequence[Query], results: Iterable[Result]) -> Iterator[_ParseTask]:
    walked, _ = gather(results)
    for query in queries:
        with suppress(DataError, UsageError):  # The scan will say so, if this source is its choice.
            given = request_of(query, walked)
            if boxes.fits(request := locate("voc", given).request):
                paths = boxes.label_files(request)
                for start in range(0, len(paths), _FILES_IN_TASK):
                    files = map(request.tree.file, paths[start : start + _FILES_IN_TASK])
                    yield _ParseTask(list(files))


def _parse(tasks: list[_ParseTask]) -> Iterator[Parsed]:
    return (Parsed(parse_files(task.files)) for task in tasks)
