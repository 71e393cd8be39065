"""Tile a COCO set with SAHI's defaults, as JPEG: `sahi_tiles INPUT OUTPUT`."""

import sys

from sahi.slicing import slice_coco

if __name__ == "__main__":
    root, output = sys.argv[1:]
    slice_coco(f"{root}/annotations.json", root, "tiles", output, out_ext=".jpg")
