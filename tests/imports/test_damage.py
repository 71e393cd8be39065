"""Whatever is done to a file, reading it ends in samples, findings or an error of our own."""

import base64
import gzip
import json
import random
from contextlib import suppress

import pytest

from beam_prep import BeamPrepError
from tests.imports import test_cvat, test_labelme, test_shards
from tests.imports.containers import tar_bytes, zipped
from tests.sources.reading import JPEG, encoded, lay_out, read
from tests.support.datasets import picture

TRIALS = 25
TINY = encoded(picture(2, 2))


def sound_files(folder):
    mask = '<mask label="dog" rle="1, 3" left="0" top="0" width="2" height="2"/>'
    shapes = (*test_labelme.BOX, 0), ("eye", "point", [[1, 1]], 0)
    embedded = base64.b64encode(TINY).decode()
    objects = {"bbox": [[1, 0, 1, 2]], "category": [0]}
    row = {"image": {"bytes": TINY, "path": "a.png"}, "label": 0, "objects": objects}
    features = {"label": test_shards.class_label("dog")}
    tar = tar_bytes({"a.png": TINY, "a.cls": b"0"})[:3072]
    return {
        "a.zip": zipped(folder / "sound.zip", {"cat/a.png": TINY, "dog/b.png": TINY}).read_bytes(),
        "a.tar": tar,
        "a.tgz": gzip.compress(tar, mtime=0),
        "a.parquet": test_shards.parquet_bytes([row], features, compression="none"),
        "a.record": gzip.compress(test_shards.detection(), mtime=0),
        "a.json": json.dumps(test_labelme.document(*shapes, imageData=embedded)).encode(),
        "a.xml": test_cvat.export(test_cvat.image(test_cvat.BOX, mask, name="a.jpg")).encode(),
    }


@pytest.mark.parametrize("suffix", ["zip", "tar", "tgz", "parquet", "record", "json", "xml"])
def test_changed_bytes(tmp_path, suffix):
    name, rng = f"a.{suffix}", random.Random(suffix)
    sound = sound_files(tmp_path)[name]

    def samples(trial, data):
        folder = lay_out(tmp_path / str(trial), {name: data, "a.jpg": JPEG})
        return read(folder / name if suffix == "zip" else folder, "pack").samples

    assert samples("sound", sound)
    for trial in range(TRIALS):
        data = bytearray(sound)
        for _ in range(rng.randint(1, 3)):
            data[rng.randrange(len(data))] = rng.choice([0, 255, *b'09-"', rng.randrange(256)])
        with suppress(BeamPrepError):
            samples(trial, bytes(data))
