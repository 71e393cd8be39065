"""Taking the output folder for a job, once its plan has shown that it is sound."""

import os
from collections.abc import Iterable
from functools import lru_cache

from msgspec.structs import replace

from .._dataset.inputs import output_names
from .._dataset.inspection import keeps_inspections
from .._dataset.ledger import LEDGER, PROPOSAL, load_ledger, remove_ledger, save_ledger
from .._job.job import Job, has_splits, identity_of, locations_of, output_of, root_of
from .._model.batch import Plan
from .._model.reference import File, Reference
from .._output.claim import Claim, load_claim
from .._output.formats.packs import PackFormat
from .._output.ownership import (
    WHOLE,
    Takeover,
    Wanted,
    earlier_splits,
    holds_finished_output,
    name_within,
)
from .._storage import local, paths
from .estimate import growth_warning, prepare_probe


class ReadsWithin:
    """Collects the files in an output folder that references lead to, also through links."""

    def __init__(self, output: str | None) -> None:
        self._output = output
        self._is_inside = lru_cache(4096)(self._resolve)
        self._last = ""
        self.files: set[str] = set()

    def add(self, reference: Reference) -> None:
        if self._output is None or (reference.skip and reference.skip.reason == "unused_file"):
            return
        for file in (reference.image, reference.mask, reference.annotation):
            if file and file.data is None and (path := _on_disk(file)) != self._last:
                self._last = path
                if self._leads_inside(path):
                    self.files.add(path)

    def _leads_inside(self, path: str) -> bool:
        if paths.is_local(path) and os.path.islink(local.native(path)):
            return self._resolve(path)
        return self._is_inside(path.rpartition("/")[0])

    def _resolve(self, path: str) -> bool:
        return name_within(self._output or "", f"{path}/file") is not None


def _on_disk(file: File) -> str:
    while file.extent and file.extent.outer:
        file = file.extent.outer
    return file.extent.container if file.extent else file.path


def refuse_taken_output(job: Job) -> None:
    """As much as can be told before the input is listed, which may take long."""
    names = [WHOLE]
    if has_splits(job):
        names = list(job.settings.shares or earlier_splits(output_of(job)))
        names = names or ([] if job.settings.split_column else output_names(job))
    wanted = dict.fromkeys(names, Wanted(Claim(dict(identity_of(job)), locations_of(job))))
    Takeover(output_of(job), wanted, job._paths, overwrite=job.settings.overwrite)


def takeover(job: Job, plans: Iterable[Plan], reads: Iterable[str] = ()) -> Takeover:
    """It changes nothing yet. `reads` are those that `ReadsWithin` found."""
    wanted, ties, inputs = {}, set[str](), set[str]()
    for plan in plans:
        destination, layout = job._destination(plan), plan.layout
        claim = Claim(
            destination.identity,
            locations_of(job),
            str(job.settings.max_rejected),
            plan.input_digest,
            layout.shards,
            layout.placed * layout.epochs,
        )
        earlier = load_claim(destination.folder)
        if earlier and replace(earlier, warning="") == claim:
            claim = earlier  # Measuring the growth again would run the recipe on a sample.
        else:
            if holds_finished_output(destination.folder):
                prepare_probe(job.recipe, job.settings, plan)  # A recipe that fails must do so now.
            claim.warning = growth_warning(job.recipe, job.settings, plan)
        format = destination.format
        name = plan.dataset.split if destination.root else WHOLE
        wanted[name] = Wanted(claim, destination.listed_files(), format.is_sample_file)
        inputs.update(origin.input for origin in plan.dataset.origins if origin.input)
        if isinstance(format, PackFormat) and format.tie_name:
            ties.add(format.tie_name)
    reads = {*job._paths, *inputs, *reads}
    return Takeover(output_of(job), wanted, reads, ties, overwrite=job.settings.overwrite)


def claim_output(job: Job, plans: Iterable[Plan], reads: Iterable[str] = ()) -> None:
    plans, root = list(plans), root_of(job) or ""
    ready = takeover(job, plans, reads)
    was_decided = any(one.is_resplit and one.knows_output for one in plans[0].dataset.origins)
    ledger = load_ledger(root, PROPOSAL) if was_decided else None
    # Whenever a kill comes, the splits that the next run may have to keep are on record.
    if ledger and not ledger.history.is_afresh:
        save_ledger(root, ledger)
    ready.take(keeps_inspections=keeps_inspections(job))
    if ledger and ledger.history.is_afresh:
        save_ledger(root, ledger)
    if job._output_split is None:  # Or the jobs of the other splits may still need it.
        remove_ledger(root, PROPOSAL, *(() if ledger else [LEDGER]))
