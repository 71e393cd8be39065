"""A note in the output, of the Dataflow job that writes there.

Such a job outlives the command that started it, and a bucket has no lock to keep a second one out.
"""

from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from ... import _storage
from ..._errors import RunError
from ..._output.formats.base import write_file
from ..._storage.cloud.bucket import missing_extra
from ..._storage.tree import OWN_FOLDER

_NOTE = f"{OWN_FOLDER}/dataflow.json"


class Note(Struct):
    """It goes by name, since it is left before the job has an id."""

    project: str
    region: str
    name: str


def leave_note(output: str, note: Note) -> None:
    write_file(output, _NOTE, [msgspec.json.encode(note)])


def remove_note(output: str) -> None:
    with suppress(RunError):  # One that stays only costs the next run a question.
        _storage.delete([f"{output}/{_NOTE}"])


def refuse_running_job(options: Any, output: str) -> None:
    """Raise unless the service says that the noted job, if there is one, is over."""
    path = f"{output}/{_NOTE}"
    if (data := _storage.read_if_present(path)) is None:
        return
    try:
        from .job import SERVICE_ERRORS, Service, describe
    except ImportError:
        raise missing_extra(f"asking about the Dataflow job in {path}", "gcp") from None
    try:
        note = msgspec.json.decode(data, type=Note)
        job = Service(options, note.project, note.region).active_job(note.name)
    except (*SERVICE_ERRORS, msgspec.DecodeError) as error:
        raise RunError(
            f"a Dataflow job may still be writing to {output}, and asking about it failed "
            f"({describe(error)}); if you know that it has ended, delete {path}"
        ) from None
    if job:
        raise RunError(
            f"Dataflow job {job.id} is still writing to {output}; wait for it to end "
            f"({job.console}), or stop it with `{job.cancel_command}`"
        )
    remove_note(output)
