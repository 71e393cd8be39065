"""Shrink photos with Pillow's reduced decode, in a pool: `pillow_pool FILTER INPUT OUTPUT`."""

import sys
from multiprocessing import Pool
from os import sched_getaffinity
from pathlib import Path

from PIL import Image

SIDE, QUALITY = 640, 95


def shrink(path: Path) -> None:
    photo = Image.open(path)
    size = SIDE, round(photo.height * SIDE / photo.width)
    photo.draft("RGB", size)
    photo.resize(size, Image.Resampling[kernel]).save(output / path.name, quality=QUALITY)


if __name__ == "__main__":
    kernel, input, output = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    output.mkdir()
    with Pool(len(sched_getaffinity(0))) as pool:
        pool.map(shrink, sorted(input.glob("*/*.jpg")), chunksize=4)
