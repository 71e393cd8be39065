"""An original script, writing the same tensors as we do: `original RECIPE INPUT OUTPUT`."""

import os
import sys
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from tests.support.originals import DanetSteps, load_originals


def save(output: Path, number: int, fields: dict[str, np.ndarray]) -> None:
    for name, tensor in fields.items():
        (output / name).mkdir(parents=True, exist_ok=True)
        tensor.tofile(output / name / f"{number:06d}.bin")


def ocrnet(input: Path, output: Path) -> None:
    script = load_originals().ocrnet_bins()
    script.os = SimpleNamespace(**vars(os) | {"listdir": lambda path: sorted(os.listdir(path))})
    script.main(Namespace(src_path=input, bin_file_path=output, batch_size=1, aipp_mode=False))


def danet_train(input: Path, output: Path) -> None:
    steps = DanetSteps(*(sorted(input.glob(f"{kind}/*/*/*")) for kind in ("leftImg8bit", "gtFine")))
    script = load_originals().danet_reader(steps)
    with ThreadPoolExecutor(4) as threads:
        samples = threads.map(
            script.mapper_train, [(*pair, steps) for pair in zip(*steps.pairs, strict=True)]
        )
        for number, pair in enumerate(zip(samples, samples, strict=True)):
            images, labels = map(np.stack, zip(*pair, strict=True))
            save(output, number, {"image": images, "label": labels})


def yolov3_train(input: Path, output: Path) -> None:
    originals, classes = load_originals(), input.with_name("classes.txt").read_text().split()
    script = originals.yolov3_datagen((416, 416), 32, classes)
    # Both sides keep one input size: a few draws of it would decide the result.
    script.random = SimpleNamespace(choice=lambda sizes: sizes[0], shuffle=lambda lines: None)
    generator = script.DataGen(originals.yolov3_config(), input.read_text().splitlines(), [])
    for number, batch in enumerate(iter(generator.next_batch_train, None)):
        shape = np.array(batch["input_shape"], np.int32)
        save(
            output,
            number,
            batch | {"images": batch["images"].astype(np.float32), "input_shape": shape},
        )


def ctc_test(input: Path, output: Path) -> None:
    names = "images", "label_indices", "labels", "sequence_length", "label_lengths"
    script = load_originals().cnnctc_dataset(TEST_DATASET_PATH=str(input))
    for number, tensors in enumerate(script.IIIT_Generator_batch()):
        save(output, number, dict(zip(names, tensors, strict=True)))


if __name__ == "__main__":
    recipe, *folders = sys.argv[1:]
    globals()[recipe.replace("-", "_")](*map(Path, folders))
