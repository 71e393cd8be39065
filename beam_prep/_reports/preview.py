"""`preview`: samples on a contact sheet, as they are read and as a recipe leaves them."""

from collections import defaultdict
from itertools import chain, islice, zip_longest

from .._dataset.in_process import split_of
from .._errors import BadSample, DataError, UsageError
from .._job.job import Job
from .._model.reference import Dataset, Reference
from .._storage import paths
from ..transforms._scene import Scene
from .contact_sheet import Heading, sheet_file
from .evidence import decoded_scene
from .first_samples import Pair, first_samples, listed
from .preview_choice import Choice, Chosen, choose
from .saving import check_sheet, save

_USUAL, _MOST = 8, 200
_FIRST = Choice()


def check_preview(path: str, count: int | None, overwrite: bool) -> None:
    check_sheet(path, overwrite)
    if count is not None and not 1 <= count <= _MOST:
        raise UsageError(f"--count must be from 1 to {_MOST}, got {count}")


def write_preview(
    job: Job,
    path: str,
    count: int | None = None,
    choice: Choice = _FIRST,
    *,
    has_recipe: bool = True,
    overwrite: bool = False,
) -> int:
    """Draw `count` samples of `job` in a PNG file. Returns how many there were."""
    check_preview(path, count, overwrite)
    count = count or (_MOST if choice.keys else _USUAL)
    references, splits = listed(job), defaultdict(list)
    for reference in references:
        splits[split_of(reference)].append(reference)
    dataset = references[0].dataset or Dataset()
    if has_recipe and not choice.description:
        heading, pairs = _start_of_run(job, splits, count)
    else:
        if choice.description:
            chosen = choose(job, references, choice, count)
        else:
            chosen = _first_of_each(splits, count)
        pairs = _chosen_pairs(job, splits, chosen, has_recipe)
        facts = (
            f"{len(pairs)} samples {choice.description or 'from the start'} "
            f"({dataset.source}, split {', '.join(splits)})"
        )
        title = job.recipe.name if has_recipe else paths.name(job.inputs[0])
        heading = Heading(title, f"{facts}, with seed {job.seed}" if has_recipe else facts)
    save(path, sheet_file(heading, pairs, dataset.classes))
    return len(pairs)


def _start_of_run(
    job: Job, splits: dict[str, list[Reference]], count: int
) -> tuple[Heading, list[Pair]]:
    """Of several outputs, the first."""
    dataset = next(iter(splits.values()))[0].dataset or Dataset()
    split = next(name for name in (*dataset.outputs, *splits) if name in splits)
    samples = first_samples(job, count, splits[split])
    facts = (
        f"The first {len(samples.pairs)} of {samples.usable:,} samples ({samples.dataset.source}, "
        f"split {split}), with seed {job.seed}"
    )
    warning = (
        f"Too few for a batch of {job.settings.batch_size}: "
        "a run needs a lower --batch-size or --remainder keep"
    )
    return Heading(job.recipe.name, facts, "" if samples.fills_a_batch else warning), samples.pairs


def _first_of_each(splits: dict[str, list[Reference]], count: int) -> list[Chosen]:
    usable = ([one for one in references if not one.skip] for references in splits.values())
    by_turns = filter(None, chain.from_iterable(zip_longest(*usable)))
    if not (first := sorted(islice(by_turns, count), key=lambda one: one.index)):
        raise DataError("no sample can be drawn; `beam-prep check` says why")
    return list(map(Chosen, first))


def _chosen_pairs(
    job: Job, splits: dict[str, list[Reference]], chosen: list[Chosen], has_recipe: bool
) -> list[Pair]:
    prepared = _prepared(job, splits, chosen) if has_recipe else {}
    pairs = []
    for reference, remark in chosen:
        split = split_of(reference)
        pair = prepared.get((split, reference.key)) or _as_read(job, reference, has_recipe)
        name = f"[{split}] {reference.key}" if len(splits) > 1 else reference.key
        remarks = list(dict.fromkeys(filter(None, [remark, *pair.remarks])))
        pairs.append(Pair(pair.before.replace(key=name), pair.after, remarks))
    return pairs


def _prepared(
    job: Job, splits: dict[str, list[Reference]], chosen: list[Chosen]
) -> dict[tuple[str, str], Pair]:
    found = dict[tuple[str, str], Pair]()
    for split, references in splits.items():
        usable = (one.reference for one in chosen if not one.reference.skip)
        if keys := {one.key for one in usable if split_of(one) == split}:
            samples = first_samples(job, len(keys), references, keys)
            found |= {(split, pair.before.key): pair for pair in samples.pairs}
    return found


def _as_read(job: Job, reference: Reference, has_recipe: bool) -> Pair:
    """One that cannot be decoded is drawn as an empty frame, with the reason."""
    if reference.skip and reference.skip.bad:
        return Pair(Scene(reference.key, None), None, [reference.skip.detail])
    try:
        scene = decoded_scene(reference, job.recipe)
    except BadSample as problem:
        return Pair(Scene(reference.key, None), None, [problem.detail])
    if reference.skip:
        return Pair(scene, None, [reference.skip.detail])
    return Pair(scene, None, ["left over from the last full batch"] if has_recipe else [])
