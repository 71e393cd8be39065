"""What one sample of a dataset costs, for sizing a cluster. Give it a small part of your data:

python scripts/cost_per_sample.py RECIPE --input PATH [the options of `beam-prep run`]
"""

import sys
import time

import cv2

from beam_prep import BeamPrepError, Job
from beam_prep._cli.arguments import parse
from beam_prep._cli.commands import _job_options
from beam_prep._stages.augmenting import augment
from beam_prep._stages.decoding import decode
from beam_prep._stages.encoding import encode
from beam_prep._stages.listing import open_listing
from beam_prep._stages.ordering import Bucketer
from beam_prep._stages.packing import pack
from beam_prep._stages.serial import list_references, plan_batches, plan_shards

_ROUNDS = 5


def shuffled_bytes(job: Job) -> float:
    """In all three shuffles: of the listing's parts, by bucket, and by shard."""
    references, bucketer = list(list_references(job)), Bucketer(job)
    for reference in references:
        bucketer.add(reference)
    packs = [pack(part) for _, part in open_listing(job)[1]]
    packs += (packed for _, packed in bucketer.flush()[1])
    packs += (packed for shard in plan_shards(job, references)[1].values() for packed in shard)
    return sum(map(len, packs)) / len(references)


def samples_a_second(job: Job) -> float:
    """Of processor time on one core, to read, decode, augment and encode."""
    batches, started = list(plan_batches(job, list_references(job))), time.process_time()
    for batch in batches:
        encode(augment(decode(batch, job._needs), job), job)
    return sum(len(batch.references) for batch in batches) / (time.process_time() - started)


def main() -> None:
    _, options = parse(["check", *sys.argv[1:]])
    if unknown := options.pop("beam_args"):
        sys.exit(f"unknown option {unknown[0]}")
    cv2.setNumThreads(1)
    try:
        job = Job(**_job_options(**options))
        rate = max(samples_a_second(job) for _ in range(_ROUNDS))
        print(f"{rate:,.0f} samples/s on one core; {shuffled_bytes(job):,.0f} bytes shuffled each")
    except BeamPrepError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
