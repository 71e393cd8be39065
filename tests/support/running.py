"""Three ways to run a recipe, from the quickest to the real thing."""

import hashlib
import json
import subprocess
import sys
from pathlib import Path

from beam_prep import Job
from beam_prep._batching.batches import cut_unfinished_batches
from beam_prep._batching.claiming import claim_output, refuse_taken_output
from beam_prep._batching.serial import plan_batches, plan_shards
from beam_prep._dataset.in_process import references_of
from beam_prep._job.job import has_splits
from beam_prep._output.finishing import write_manifests
from beam_prep._output.shards import ShardSequence
from beam_prep._samples import batches as preparing

COMMAND = [sys.executable, "-P", "-m", "beam_prep"]


def encoded_batches(job):
    for batch in plan_batches(job, references_of(job)):
        yield preparing.prepare(batch, job.recipe, job.settings)


def prepare(recipe, input, **options):
    """In this process, writing nothing: the batches as `read` gives them, and the findings."""
    batches = sorted(encoded_batches(Job(recipe, input=input, **options)), key=lambda b: b.number)
    findings = [finding for batch in batches for finding in batch._findings]
    return [batch.fields | {"key": batch._keys} for batch in batches], findings


def write(recipe, input, output, **options):
    """In this process, with the pipeline's own functions: a whole output, and its manifest.

    With several splits, it gives the manifests by name.
    """
    job = Job(recipe, input=input, output=output, **options)
    paths = write_manifests(job, write_shards(job)[0])
    manifests = {Path(path).parent.name: json.loads(Path(path).read_bytes()) for path in paths}
    return manifests if has_splits(job) else manifests.popitem()[1]


def write_shards(job):
    """As a run does. Returns the finished shards, and which of them were written anew."""
    refuse_taken_output(job)
    planned, shards = plan_shards(job, references_of(job))
    claim_output(job, planned.plans.values(), planned.reads)
    sequence, done, written = ShardSequence(job), [], set()
    for (split, shard), blobs in shards.items():
        for batch in cut_unfinished_batches(job, planned.plans[split], shard, blobs):
            if batch.references:
                written.add(shard)
            done.append(sequence.add(preparing.prepare(batch, job.recipe, job.settings)))
    return list(filter(None, done)), written


def cli(*arguments, status=0, **keywords):
    """The real command, in a process of its own. It must never show a traceback."""
    result = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        timeout=300,
        **keywords,
    )
    assert "Traceback" not in result.stderr, result.stderr
    assert result.returncode == status, result.stdout + result.stderr
    return result


def digests(output, *, hidden=False):
    """Every file of an output by name; with `hidden`, the bookkeeping too."""
    files = (path for path in Path(output).rglob("*") if path.is_file())
    found = {str(p.relative_to(output)): hashlib.sha256(p.read_bytes()).hexdigest() for p in files}
    return {name: digest for name, digest in found.items() if hidden or ".beam_prep/" not in name}


def findings_of(output):
    lines = (Path(output) / "findings.jsonl").read_bytes().splitlines()
    return [json.loads(line) for line in lines]
