"""Planting copies of pictures, the ways that they really come about."""

import io

import numpy as np
from PIL import Image, ImageEnhance, ImageOps


def saved(image, quality):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return Image.open(file).convert("RGB")


def resized(image, rng):
    scale = rng.choice([0.5, 0.6, 0.75, 0.9, 1.25, 1.5])
    how = rng.choice(
        [Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS]
    )
    return saved(image.resize([max(1, round(side * scale)) for side in image.size], how), 90)


def stretched(image, rng):
    side = int(rng.choice([224, 416, 640]))
    return saved(image.resize((side, side), Image.Resampling.BILINEAR), 85)


def recompressed(image, rng):
    return saved(image, int(rng.integers(30, 81)))


def mirrored(image, rng):
    return saved(ImageOps.mirror(image) if rng.random() < 0.75 else ImageOps.flip(image), 90)


def brightened(image, rng):
    change = rng.uniform(0.05, 0.2) * rng.choice([-1, 1])
    if rng.random() < 0.5:
        return saved(ImageEnhance.Brightness(image).enhance(1 + change), 90)
    levels = (np.asarray(image) + 120 * change).clip(0, 255).astype(np.uint8)
    return saved(Image.fromarray(levels), 90)


def all_at_once(image, rng):
    return recompressed(brightened(mirrored(resized(image, rng), rng), rng), rng)


CHANGES = (resized, stretched, recompressed, mirrored, brightened, all_at_once)
