"""Copies of images, made the ways that they really come about; and images that only look so."""

import io
import string

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

from beam_prep._duplicates.fingerprints import fingerprint
from beam_prep._duplicates.groups import COPIES, group
from beam_prep._duplicates.links import find_links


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


def _without_edges(image, shares):
    left, top, right, bottom = np.multiply(shares, image.size * 2).round().astype(int).tolist()
    return saved(image.crop((left, top, image.width - right, image.height - bottom)), 90)


def cropped(image, rng):
    """By 1% or 2% all round, or by 2% at one edge or at two."""
    ways = [[1, 1, 1, 1], [2, 2, 2, 2], [2, 0, 0, 0], [2, 2, 0, 0]]
    return _without_edges(image, np.roll(ways[rng.integers(4)], rng.integers(4)) / 100)


def cropped_more(image, rng):
    """By up to 5% at each edge."""
    return _without_edges(image, rng.uniform(0, 0.05, 4))


def turned(image, rng):
    return saved(image.rotate(int(rng.choice([90, 270])), expand=True), 90)


def turned_and_cropped(image, rng):
    return turned(cropped(resized(image, rng), rng), rng)


CHANGES = (resized, stretched, recompressed, mirrored, brightened, all_at_once)
CHANGES += (turned, cropped, cropped_more, turned_and_cropped)


def video(seed, frames, step=4, size=(72, 96)):
    """A camera that pans across a scene of its own."""
    height, width = size
    cells = np.random.default_rng([1, seed]).integers(0, 256, (6, 8 + frames * step // 12, 3))
    scene = Image.fromarray(cells.astype(np.uint8)).resize((width + frames * step, height))
    return [np.asarray(scene)[:, step * n : step * n + width] for n in range(frames)]


def _canvas(size, colour):
    image = Image.new("RGB", size, colour)
    return image, ImageDraw.Draw(image)


def plain_background(rng):
    """A wall or a sky: some light falling across one of a few colours, and grain."""
    rows, columns = np.mgrid[-1:1:96j, -1:1:128j]
    light = rng.uniform(0, 25) * rows + rng.uniform(0, 25) * columns
    light -= rng.uniform(0, 25) * (rows**2 + columns**2)
    levels = light[..., None] + (rng.choice([90, 150, 200]) + rng.normal(0, 4, (96, 128, 3)))
    return Image.fromarray(levels.clip(0, 255).astype(np.uint8))


def object_on_white(rng):
    """A product photo: a few coloured shapes about the middle."""
    image, pen = _canvas((160, 160), "white")
    for _ in range(rng.integers(1, 4)):
        (x, y), (across, down) = rng.integers(60, 100, 2), rng.integers(8, 50, 2)
        shape = pen.ellipse if rng.random() < 0.5 else pen.rectangle
        shape((x - across, y - down, x + across, y + down), tuple(rng.integers(0, 220, 3)))
    return image


def printed_word(rng):
    """Black on white, always in the same font and place."""
    word = "".join(rng.choice(list(string.ascii_lowercase), rng.integers(4, 10)))
    image, pen = _canvas((128, 32), "white")
    pen.text((4, 2), word, "black", ImageFont.load_default(22))
    return image


def printed_page(rng):
    """Lines of different words in the same layout."""
    image, pen = _canvas((240, 320), "white")
    pen.rectangle((16, 12, 224, 40), "navy")
    for top in range(56, 300, 14):
        words = [
            "".join(rng.choice(list(string.ascii_lowercase), n)) for n in rng.integers(2, 8, 7)
        ]
        pen.text((16, top), " ".join(words), "black", ImageFont.load_default(10))
    return image


LOOKALIKES = (plain_background, object_on_white, printed_word, printed_page)
"""Each call makes an image that is much like the others, and a copy of none."""


_REAL_SETS = {
    "COCO photos": "coco/*/*.jpg",
    "Blood smears": "voc_bccd/JPEGImages/*",
    "Raccoons": "voc_raccoon/JPEGImages/*",
    "Word crops": "text_words_*/*/*.jpg",
    "Road signs": "box_table/*/*.jpg",
    "ImageNet": "image_folder_imagenet10/*/*/*",
    "Aerial tiles": "yolo_dota8/images/*/*",
    "Streets": "cityscapes/leftImg8bit/*/*/*",
    "Mushrooms": "keras_yolo3_mushrooms/*/*.jpg",
    "People": "yolo_coco8_pose/images/*/*",
    "CVAT exports": "cvat_*/**/*.[jp][pn]g",
}
_REAL_COPIES = ("chanterelle_03_jpg.rf.c", "chicken09_jpg.rf.f", "BloodImage_00038")
"""Second copies that the sets came with. The last is the field of 00037, in another focus."""


def real_sets(data):
    """Different images, by set."""
    found = {name: sorted(data.glob(pattern)) for name, pattern in _REAL_SETS.items()}
    return {
        name: [Image.open(p).convert("RGB") for p in paths if not p.name.startswith(_REAL_COPIES)]
        for name, paths in found.items()
    }


def plant_and_find(pictures, changes, rng):
    """Whether each change of each image was found; and the groups that mix two originals.

    Each kind of copy is looked for by itself, so that none is found by way of another.
    """

    def fingerprints(images, start):
        numbered = enumerate(images, start)
        return np.concatenate([fingerprint(np.asarray(image), n) for n, image in numbered])

    count = len(pictures)
    originals, numbers = fingerprints(pictures, 0), np.arange(count)
    planted = [fingerprints((change(one, rng) for one in pictures), count) for change in changes]
    found, false_groups = [], set()
    for extra in planted or [originals[:0]]:
        groups = group(find_links(np.concatenate([originals, extra])), COPIES)
        found.append(groups.first_of(numbers) == groups.first_of(count + numbers))
        origins = (frozenset((members % count).tolist()) for members in groups.members())
        false_groups.update(own for own in origins if len(own) > 1)
    return np.array(found), len(false_groups)
