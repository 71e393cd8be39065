"""Teach a tiny Keras model which cells of a YOLO grid hold an object.

beam-prep demo
python examples/train_tensorflow.py out/demo/yolov3
"""

import sys

import keras

from beam_prep.tensorflow import dataset


def main(output: str, epochs: int = 6) -> None:
    keras.utils.set_random_seed(0)
    # The strides multiply to 16, so there is one output for each cell of bbox_true_26.
    model = keras.Sequential(
        [
            keras.Input((None, None, 3)),
            keras.layers.Conv2D(8, 4, strides=4, activation="relu"),
            keras.layers.Conv2D(16, 4, strides=4, activation="relu"),
            keras.layers.Conv2D(3, 3, padding="same"),
        ]
    )
    model.compile(keras.optimizers.Adam(0.003), keras.losses.BinaryCrossentropy(from_logits=True))
    batches = dataset(output, shuffle=True)
    pairs = batches.map(lambda batch: (batch["images"], batch["bbox_true_26"][..., 4]))
    losses = model.fit(pairs, epochs=epochs, shuffle=False, verbose=0).history["loss"]
    for epoch, loss in enumerate(losses):
        print(f"epoch {epoch}: loss {loss:.4f}")


if __name__ == "__main__":
    main(sys.argv[1])
