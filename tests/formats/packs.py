"""A pack of very many tiny samples, written without a file for each to list and decode."""

import json
import tempfile
from pathlib import Path

from msgspec.structs import replace

from beam_prep import Job
from beam_prep._batching.claiming import claim_output
from beam_prep._model.layout import Layout
from beam_prep._output.finishing import write_manifests
from beam_prep._output.shards import ShardSequence
from tests.support.datasets import class_folders
from tests.support.running import encoded_batches

_BATCH = 100


def big_pack(folder, count):
    """One real batch of two classes, repeated under new keys, in shards of 2,000."""
    with tempfile.TemporaryDirectory() as source:
        class_folders(Path(source), _BATCH)
        job = Job(
            "pack", input=source, output=folder, batch_size=_BATCH, split="train", shuffle=False
        )
        [model] = encoded_batches(job)
    layout = Layout(count, _BATCH, shards=-(-count // 2000))
    plan = replace(model._plan, layout=layout, listed=count, probe=None)
    records = [json.loads(text) for text in model.fields["json"]]
    claim_output(job, [plan])
    shards, done = ShardSequence(job), []
    for number in range(layout.batches):
        positions = layout.positions(number)
        keys = [f"class/photo_{position:09d}.jpg" for position in positions]
        fields = {name: column[: len(keys)] for name, column in model.fields.items()}
        fields["json"] = [
            json.dumps(record | {"key": key, "file_name": key, "image_id": position})
            for record, key, position in zip(records, keys, positions, strict=False)
        ]
        done.append(shards.add(model.replace(number=number, fields=fields, _keys=keys, _plan=plan)))
    write_manifests(job, filter(None, done))
    return folder
