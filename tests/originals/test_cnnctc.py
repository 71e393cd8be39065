import pickle
import shutil

import numpy as np
import pytest

import beam_prep
from tests.support.datasets import text_records, write_lmdb
from tests.support.running import prepare, write

FIELDS = ("images", "label_indices", "labels", "sequence_length", "label_lengths")


@pytest.fixture(params=["text_lmdb", "text_words_svt"])
def database(request, data, tmp_path):
    """Two copies, ours and theirs, because one process cannot open an LMDB twice."""
    source = data / request.param
    if request.param == "text_words_svt":
        pairs = [line.split("\t") for line in (source / "gt.txt").read_text().splitlines()]
        images = [(source / name).read_bytes() for name, _ in pairs]
        source = write_lmdb(tmp_path / "made", text_records([text for _, text in pairs], images))
    return [shutil.copytree(source, tmp_path / name) for name in ("ours", "theirs")]


def assert_same(batches, expected):
    assert len(batches) == len(expected) > 0
    for ours, theirs in zip(batches, expected, strict=True):
        for field, tensor in zip(FIELDS, theirs, strict=False):
            np.testing.assert_array_equal(ours[field], tensor, strict=True)


def test_test_batches_are_byte_identical(originals, database):
    script = originals.cnnctc_dataset(TEST_DATASET_PATH=str(database[1]), TEST_BATCH_SIZE=4)
    batches, _ = prepare("ctc-test", database[0], batch_size=4, remainder="drop")
    assert_same(batches, list(script.IIIT_Generator_batch()))


@pytest.mark.parametrize("ranks", [1, 3])
def test_training_follows_the_index_on_every_rank(originals, database, tmp_path, ranks):
    usable = [int(key) for batch in prepare("ctc-test", database[0])[0] for key in batch["key"]]
    index = tmp_path / "index.pkl"
    index.write_bytes(pickle.dumps(np.random.default_rng(0).choice(usable, 107).tolist()))
    write("ctc-train", database[0], tmp_path / "out", index=index, batch_size=8, replicas=ranks)
    for rank in range(ranks):
        script = originals.cnnctc_dataset(
            rank,
            ranks,
            TRAIN_DATASET_PATH=str(database[1]),
            TRAIN_DATASET_INDEX_PATH=str(index),
            TRAIN_BATCH_SIZE=8,
        )
        generator = getattr(script, "ST_MJ_Generator_batch_fixed_length" + "_para" * (ranks > 1))()
        expected = [generator[step] for step in range(len(generator))]
        generator.env.close()
        assert_same(list(beam_prep.read(tmp_path / "out", rank, ranks)), expected)
