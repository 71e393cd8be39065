"""Applying a recipe's operations to a batch."""

from functools import partial

import numpy as np

from .._errors import DataError, describe_exception
from .._job.job import Job
from .._model.batch import Batch
from .._model.randomness import generator, reseed
from ..transforms import apply


def augment(batch: Batch, job: Job) -> Batch:
    """A sample's draws follow from (seed, epoch, key); a batch's from (seed, epoch, step)."""
    if not job._recipe.operations:
        return batch
    seed, epoch, layout = job._settings.seed, batch.epoch, batch._plan.layout
    step = batch.number % layout.batches_per_epoch // layout.replicas

    def draws(position: int, every: int) -> np.random.Generator:
        return generator("step", seed, epoch, position, step // every)

    operations = [
        op.for_step(partial(draws, position)) if hasattr(op, "for_step") else op
        for position, op in enumerate(job._recipe.operations)
    ]
    rng, samples = generator(), []
    for sample in batch.samples:
        try:
            samples.append(
                apply(operations, sample, reseed(rng, "sample", seed, epoch, sample.key))
            )
        except Exception as error:
            raise DataError(
                f"{sample.key}: an operation failed with {describe_exception(error)}; "
                "correct the operation or its parameters"
            ) from error
    return batch.replace(samples=samples)
