"""Writing a small dataset from a dictionary, and reading it as a job would."""

import io
import json
import struct
import zlib
from typing import NamedTuple

from PIL import Image

from beam_prep import Job
from beam_prep._dataset.in_process import references_of
from beam_prep._errors import BadSample
from beam_prep._samples.decoding import decode_sample, fetch
from tests.support.datasets import picture


def encoded(image, format="PNG", *, orientation=None, **options):
    image = image if isinstance(image, Image.Image) else Image.fromarray(image)
    if orientation is not None:
        options["exif"] = exif = Image.Exif()
        exif[0x0112] = orientation
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


JPEG = encoded(picture(40, 80), "JPEG")
"""80 pixels wide and 40 high."""


def png_chunk(kind, data=b""):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def lay_out(root, files):
    """`files` maps each path to bytes, text, or a value to be saved as JSON."""
    for name, content in files.items():
        if not isinstance(content, bytes):
            content = (content if isinstance(content, str) else json.dumps(content)).encode()
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


def coco_json(images, annotations=(), categories=("cat", "dog")):
    """Images and categories that are only names get ids from 1; annotations get defaults."""

    def numbered(items, key):
        return [{"id": n} | (i if type(i) is dict else {key: i}) for n, i in enumerate(items, 1)]

    default = {"image_id": 1, "category_id": 2, "bbox": [10, 5, 20, 30]}
    return {
        "images": numbered(images, "file_name"),
        "annotations": [default | one for one in numbered(annotations, None)],
        "categories": numbered(categories, "name"),
    }


def voc_object(name="dog", box=(10, 5, 30, 35), more=""):
    tags = ("xmin", "ymin", "xmax", "ymax")
    corners = "".join(f"<{tag}>{value}</{tag}>" for tag, value in zip(tags, box, strict=True))
    return f"<object>{more}<name>{name}</name><bndbox>{corners}</bndbox></object>"


def voc_xml(*children):
    """Each child has a line of its own, from line 2."""
    return "\n".join(["<annotation>", *children, "</annotation>", ""])


class Read(NamedTuple):
    dataset: object
    samples: dict
    skips: dict
    """Each key's reason, detail, and whether it is bad."""

    @property
    def boxes(self):
        """Each sample's objects as (class name, x1, y1, x2, y2)."""
        return {
            key: [
                (self.dataset.classes[label], *box)
                for label, box in zip(
                    s.objects.classes, s.objects.boxes.round(4).tolist(), strict=True
                )
            ]
            for key, s in self.samples.items()
        }

    @property
    def texts(self):
        return {key: sample.text for key, sample in self.samples.items()}

    @property
    def bad(self):
        return {key: reason for key, (reason, _, is_bad) in self.skips.items() if is_bad}

    @property
    def passed_over(self):
        return {key: reason for key, (reason, _, is_bad) in self.skips.items() if not is_bad}

    def detail(self, key):
        return self.skips[key][1]

    def repairs(self, key):
        return [note.reason for note in self.samples[key].notes]


def read(input, recipe="tf-detection", **options):
    """Every sample, decoded but not yet augmented, in the order for evaluation."""
    job, dataset, samples, skips = Job(recipe, input=input, **options), None, {}, {}
    for reference in references_of(job):
        dataset, key, skip = reference.dataset, reference.key, reference.skip
        if skip:
            skips[key] = skip.reason, skip.detail, skip.bad
            continue
        try:
            needs = job.recipe.labels_from(dataset)
            samples[key] = decode_sample(fetch(reference, needs), dataset, needs)
        except BadSample as problem:
            skips[key] = problem.reason, problem.detail, True
    return Read(dataset, samples, skips)
