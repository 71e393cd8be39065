"""The demo: the main job on generated data, with each command shown as a user would type it."""

import shlex
from collections.abc import Callable, Sequence
from itertools import islice

from .._loader.loader import load
from .demo_dataset import write_demo_dataset, write_messy_dataset


def show_demo(folder: str, run_command: Callable[[Sequence[str]], int]) -> None:
    def type_in(line: str) -> None:
        words = [word.replace("DEMO", folder) for word in line.split()]
        print(f"$ beam-prep {shlex.join(words)}", flush=True)
        run_command(words)

    write_messy_dataset(f"{folder}/messy")
    write_demo_dataset(f"{folder}/shapes")

    print("1. Check a small COCO export. We have planted a cut-off file, a duplicate and a leak.\n")
    type_in("check --input DEMO/messy --output DEMO/audit.html --max-rejected 1")

    print("\n2. Pack it: without those, in a new stratified split, as WebDataset shards.\n")
    type_in(
        "run pack --input DEMO/messy --max-rejected 1 --drop-duplicates "
        "--resplit train=80,val=20 --output DEMO/packed --overwrite"
    )

    print("\n3. Decode, augment and encode in the Beam pipeline, into TFRecord shards.\n")
    type_in(
        "run yolov3-train --input DEMO/shapes --batch-size 8 --set input_shape=[256,384] "
        "--store-images uint8 --output DEMO/yolov3 --overwrite"
    )
    type_in("report DEMO/yolov3 --output DEMO/report.html")

    print("\n4. Or augment the pack while you train.\n")
    _show_loading(f"{folder}/packed")

    print(_ENDING.format(folder=folder))


def _show_loading(pack: str) -> None:
    print(f'>>> for batch in beam_prep.load("mosaic-train", input={pack!r}, batch_size=8): ...')
    with load("mosaic-train", input=pack, batch_size=8, workers=0) as loader:
        for batch in islice(loader, 3):
            image, boxes = batch["image"], sum(map(len, batch["boxes"]))
            print(f"image {image.dtype} {image.shape}, with {boxes} boxes")


_ENDING = """
Look at
  {folder}/audit.html    what the check found, with the images side by side
  {folder}/report.html   what a model will see, drawn from the TFRecord shards
Then try it on a dataset of your own: a folder or a zip. In a clone, ./run.sh stands for beam-prep.
  beam-prep check --input PATH --output audit.html
  beam-prep run pack --input PATH --resplit train=80,val=20 --output packed
  beam-prep preview mosaic-train --input packed --output preview.png"""
