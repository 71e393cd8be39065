"""Every recipe's rate, and how near it comes to its floor: decoding and writing alone."""

import json
import os
import shutil
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import zstandard

from beam_prep import Job
from beam_prep._batching.ordering import Bucketer
from beam_prep._batching.serial import plan_shards
from beam_prep._codecs.blobs import to_blob
from beam_prep._codecs.images import decode_image
from beam_prep._codecs.mask_images import decode_mask
from beam_prep._dataset.in_process import references_of
from beam_prep._job.job import queries_of
from beam_prep._recipes import NAMES
from beam_prep._samples.decoding import fetch
from beam_prep._sources.listing import open_listing

from .inputs import Inputs
from .measure import beam_prep, draining, markdown, measure

# Some seconds of work each.
_SAMPLES = {
    "ocrnet": 96,
    "danet": 192,
    "tf-segmentation": 192,
    "segment": 192,
    "classify": 2048,
    "detect": 256,
    "pack": 3072,
    "ctc": 24_576,
    "rcnn-train": 256,
    "rcnn-eval": 256,
    "ssd-train": 1024,
    "tf-detection": 3072,
    "tf-classification": 3072,
}


def table(inputs: Inputs, runs: int) -> list[str]:
    header = (
        "Recipe",
        "Samples",
        "Samples/s, whole process",
        "Once started",
        "Floor",
        "Share of the floor",
        "Shuffled, B/sample",
        "Written, kB/sample",
    )
    return markdown(header, _rows(inputs))


def _rows(inputs: Inputs) -> Iterator[list[str]]:
    output = inputs.folder / "out"
    tiny = beam_prep("run", "ctc-test", "--input", inputs.words(10), "--output", output)
    start_up = min(measure((*tiny, "--overwrite", f"--seed={n}")).seconds for n in range(3))
    shutil.rmtree(output)
    for recipe in NAMES:
        count = inputs.count(_SAMPLES.get(recipe) or _SAMPLES.get(recipe.split("-")[0], 512), 32)
        input = _input_for(recipe, inputs)(count)
        seconds = _seconds(recipe, input, output)
        manifest = json.loads((output / "manifest.json").read_bytes())
        written = manifest["counts"]["written"]
        size = sum(file["bytes"] for file in manifest["files"]) // written
        shutil.rmtree(output)
        floor = len(os.sched_getaffinity(0)) / (
            _decoding(recipe, input) + min(_writing(size, inputs.folder) for _ in range(2))
        )
        steady = written / (seconds - start_up)
        rates = (f"{rate:,.0f}" for rate in (written / seconds, steady, floor))
        sizes = (
            f"{_shuffled_bytes(Job(recipe, input=input, split=_split(input), limit=2048)):,.0f}",
            f"{size / 1000:,.0f}",
        )
        yield [f"`{recipe}`", f"{written:,}", *rates, f"{steady / floor:.0%}", *sizes]


def _split(input: Path) -> str | None:
    """The COCO input has only `train`, which a validation recipe must be told to take."""
    return "train" if input.name.startswith("coco") else None


def _seconds(recipe: str, input: Path, output: Path) -> float:
    flags = () if Job(recipe, input=input).recipe.is_per_sample else ("--format=bin",)
    flags += ("--split=train",) if _split(input) else ()
    with draining(output):
        return measure(
            beam_prep("run", recipe, "--input", input, "--output", output, *flags)
        ).seconds


def _input_for(recipe: str, inputs: Inputs):
    if recipe.startswith(("ocrnet", "danet", "tf-segmentation", "segment")):
        return inputs.cityscapes
    if recipe.startswith(("ctc", "text")):
        return inputs.words
    return inputs.class_folders if "classif" in recipe or "timm" in recipe else inputs.coco


def _decoding(recipe: str, input: Path) -> float:
    """Seconds for each sample, over one round of the real files."""
    job = Job(recipe, input=input, split=_split(input))
    distinct = 6 if "cityscapes" in input.name else 200 if "words" in input.name else 50
    fetched = [fetch(one, job.recipe.needs) for one in islice(references_of(job), distinct)]
    started = time.perf_counter()
    for one in fetched:
        decode_image(one.image(), "")
        if one.mask:
            decode_mask(one.mask(), "")
    return (time.perf_counter() - started) / len(fetched)


def _shuffled_bytes(job: Job) -> float:
    """In all three shuffles, before compression, which the repeated files would flatter."""
    references, bucketer = list(references_of(job)), Bucketer(job.recipe, job.settings)
    for reference in references:
        bucketer.add(reference)
    blobs = [to_blob(part) for _, part in open_listing(queries_of(job)[0])[1]]
    blobs += (blob for _, blob in bucketer.flush()[1])
    blobs += (blob for shard in plan_shards(job, references)[1].values() for blob in shard)
    return sum(len(zstandard.decompress(blob)) for blob in blobs) / len(references)


def _writing(size: int, folder: Path) -> float:
    data, count = b"x" * size, max(1, 100_000_000 // size)
    started = time.perf_counter()
    with open(folder / "floor", "wb") as file:
        file.writelines([data] * count)
    seconds = time.perf_counter() - started
    (folder / "floor").unlink()
    return seconds / count
