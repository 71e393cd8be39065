"""The folder that holds an output for each split."""

from collections.abc import Collection

from .._errors import RunError
from .._job.job import Job, output_of
from .._output.claim import CLAIM, Folder, remove
from .._output.manifest import MANIFEST
from .._storage.tree import OWN_FOLDER


def make_room_for_splits(job: Job, splits: Collection[str]) -> None:
    """Refuse, or with `--overwrite` remove, the outputs there that are not this job's splits.

    A `test` left from an earlier split would share its pictures with the new `train`.
    """
    root = Folder(output_of(job))
    below = {name.partition("/") for name in root.present}
    others = {name for name, _, rest in below if rest in (CLAIM, MANIFEST)} - {*splits}
    folders = [root, *(Folder(f"{root.output}/{name}") for name in sorted(others))]
    for folder in (folder for folder in folders if folder.claim):
        if not job.settings.overwrite:
            raise RunError(
                f"{folder.output} holds an earlier output that is not one of this job's splits; "
                "pass --overwrite to remove it, or choose another --output"
            )
        remove(folder.output, folder.ours & {MANIFEST})
        remove(folder.output, folder.ours - {MANIFEST})
        remove(folder.output, (name for name in folder.present if name.startswith(OWN_FOLDER)))
