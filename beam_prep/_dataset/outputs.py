"""The folder that holds an output for each split."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from .._errors import RunError
from .._job.job import Job, output_of
from .._output.claim import CLAIM, Folder, load_claim, remove
from .._output.formats import PACK_FORMATS
from .._output.formats.base import write_file
from .._output.manifest import MANIFEST
from .._output.split_index import refuse_foreign_ties
from .._storage.tree import OWN_FOLDER

_MARK = f"{OWN_FOLDER}/splits"
"""It keeps the folder from being read as data, should it lie within the input."""


@contextmanager
def holding_splits(job: Job, splits: Collection[str]) -> Iterator[None]:
    """Make the job's output ready for `splits`. If none of them is begun, no trace is left."""
    refuse_foreign_ties(output_of(job), job.settings.format)
    root = Folder(output_of(job))
    _clear_other_outputs(root, splits, overwrite=job.settings.overwrite)
    if job.settings.overwrite:
        _remove_ties(root)
    if _MARK not in root.present:
        write_file(root.output, _MARK, [b"Each folder here is the output of one split.\n"])
    try:
        yield
    except BaseException:
        with suppress(RunError):
            if not any(load_claim(f"{root.output}/{split}") for split in splits):
                remove(root.output, [_MARK])
        raise


def _clear_other_outputs(root: Folder, splits: Collection[str], *, overwrite: bool) -> None:
    """A `test` left from an earlier split would share its pictures with the new `train`."""
    below = (name.partition("/") for name in root.present)
    others = {name for name, _, rest in below if rest in (CLAIM, MANIFEST)}.difference(splits)
    folders = [root, *(Folder(f"{root.output}/{name}") for name in sorted(others))]
    for folder in (folder for folder in folders if folder.claim):
        if not overwrite:
            raise RunError(
                f"{folder.output} holds an earlier output that is not one of this job's splits; "
                "pass --overwrite to remove it, or choose another --output"
            )
        remove(folder.output, folder.ours & {MANIFEST})
        remove(folder.output, folder.ours - {MANIFEST})
        remove(folder.output, {n for n in folder.present if n.startswith(OWN_FOLDER)} - {_MARK})


def _remove_ties(root: Folder) -> None:
    """They are written anew when every split is finished."""
    for name, format in PACK_FORMATS.items():
        if format.tie_name in root.present:
            with suppress(RunError):  # Someone else's file stays.
                refuse_foreign_ties(root.output, name)
                remove(root.output, [str(format.tie_name)])
