import numpy as np
import pytest

import beam_prep
from tests.frameworks.trainers import data

keras = pytest.importorskip("keras")
tf = pytest.importorskip("tensorflow")
dataset = pytest.importorskip("beam_prep.tensorflow").dataset


class Model(keras.Model):
    def __init__(self):
        super().__init__()
        self.dense, self.seen = keras.layers.Dense(2), {True: [], False: []}
        self.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True))

    def call(self, inputs, training=False):
        def record(image, keys):
            batch = {"image": image, "key": [key.decode() for key in keys]}
            self.seen[training].append(data.seen(batch))

        tf.numpy_function(record, [inputs["image"], inputs["key"]], [])
        return self.dense(tf.reduce_mean(inputs["image"], (2, 3)))


def pairs(batches):
    return batches.map(lambda batch: (batch, batch["label"]))


def test_fit_on_a_loader(root):
    model, train = Model(), pairs(dataset(data.live(root, workers=1)))
    next(iter(train))
    val = pairs(dataset(data.live(root, "val")))
    model.fit(train, validation_data=val, epochs=data.EPOCHS, shuffle=False, verbose=0)
    assert model.seen[True] == data.joined(data.training(root))
    assert sorted(data.joined(model.seen[False])) == sorted(data.validation(root) * data.EPOCHS)


def test_fit_shuffles_an_output_anew_in_each_pass(root):
    model, output = Model(), root / "train2"
    model.fit(pairs(dataset(output, 1, 2, shuffle=True)), epochs=2, shuffle=False, verbose=0)
    epochs = (beam_prep.read(output, 1, 2, epoch=n, shuffle=True) for n in range(2 * data.EPOCHS))
    assert model.seen[True] == [data.seen(batch) for batch in data.joined(epochs)]


def test_no_rank_evaluates_padding(root):
    model, loader = Model(), data.live(root, "val", batch_size=5)
    losses = [model.evaluate(pairs(dataset(loader, rank, 2)), verbose=0) for rank in range(2)]
    assert sorted(data.joined(model.seen[False])) == data.validation(root)
    assert np.isfinite(losses).all()
