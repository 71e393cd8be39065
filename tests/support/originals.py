"""The five original scripts, which are not part of this project, and DANet's missing companion."""

import importlib.util
import random

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from . import SHARED

LOADER = SHARED / "reference" / "load.py"


def load_originals():
    """The module whose functions import each script without its framework."""
    spec = importlib.util.spec_from_file_location("originals", LOADER)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class DanetSteps:
    """What DANet's reader expects of its dataset class, on whole images with Pillow."""

    def __init__(self, images, labels, base=1024, crop=768, draws=random, np_draws=np.random):
        self.pairs = [str(path) for path in images], [str(path) for path in labels]
        self.base, self.crop, self.draws, self.np_draws = base, crop, draws, np_draws

    def get_path_pairs(self):
        return self.pairs

    def sync_val_transform(self, image, label):
        image, label = self._resized(image, label, self.base)
        x, y = (round((side - self.crop) / 2) for side in image.size)
        return self._cut(image, label, x, y)

    def sync_transform(self, image, label):
        side = self.draws.randint(int(0.75 * self.base), int(2 * self.base))
        if self.draws.random() > 0.5:
            image, label = ImageOps.mirror(image), ImageOps.mirror(label)
        image, label = self._resized(image, label, side)
        across, down = (max(0, self.crop - side) for side in image.size)
        if across or down:
            border = across // 2, down // 2, across - across // 2, down - down // 2
            image, label = ImageOps.expand(image, border, 0), ImageOps.expand(label, border, 255)
        x, y = (self.draws.randint(0, side - self.crop) for side in image.size)
        image, label = self._cut(image, label, x, y)
        if self.draws.random() > 0.7:
            image = image.filter(ImageFilter.GaussianBlur(self.draws.uniform(0, 1)))
        if self.draws.random() > 0.7:
            for name in ("Brightness", "Color", "Contrast", "Sharpness"):
                image = getattr(ImageEnhance, name)(image).enhance(
                    self.np_draws.uniform(0.75, 1.25)
                )
        return image, label

    def _resized(self, image, label, side):
        w, h = image.size
        size = (side, int(h / w * side)) if h > w else (int(w / h * side), side)
        return image.resize(size, Image.BILINEAR), label.resize(size, Image.NEAREST)

    def _cut(self, image, label, x, y):
        square = x, y, x + self.crop, y + self.crop
        return image.crop(square), label.crop(square)
