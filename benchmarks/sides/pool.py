"""Our own functions in a bare process pool, to show what Beam costs: `pool INPUT OUTPUT`."""

import os
import sys
from multiprocessing import get_context

import cv2

from beam_prep import Job
from beam_prep._batching.batches import cut_batches
from beam_prep._batching.claiming import claim_output
from beam_prep._batching.serial import plan_shards
from beam_prep._dataset.in_process import references_of
from beam_prep._output.finishing import write_manifests
from beam_prep._output.shards import FinishedShard, ShardSequence
from beam_prep._samples import batches


def write_shard(shard: tuple[str, int]) -> FinishedShard | None:
    sequence = ShardSequence(job)
    for batch in cut_batches(job.recipe, job.seed, plan, shards[shard]):
        done = sequence.add(batches.prepare(batch, job.recipe, job.settings))
    return done


if __name__ == "__main__":
    cv2.setNumThreads(1)
    job = Job(
        "tf-detection", input=sys.argv[1], output=sys.argv[2], set={"size": 416, "fit": "letterbox"}
    )
    planned, shards = plan_shards(job, references_of(job))
    [plan] = planned.plans.values()
    claim_output(job, [plan])
    with get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
        write_manifests(job, pool.map(write_shard, shards, chunksize=1))
