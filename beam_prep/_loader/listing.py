"""From a job to its inventory, by the quickest way that gives what a run would plan."""

from .._job.job import Job
from .._planning.serial import list_references
from .inventory import Inventory, take_inventory
from .screening import screened


def inventory_of(job: Job, workers: int) -> Inventory:
    references = list_references(job)
    if job.settings.tolerates_bad_samples:
        references = screened(job.recipe, workers, references)
    return take_inventory(job, references)
