"""The file that stands for an unchanged image in an output, where that is not its own."""

import math

from .._codecs.portability import hindrance
from .._codecs.stripping import without_metadata
from .._model.reference import Dataset
from .._model.settings import Settings
from .._output.formats import EXPORTS
from ..transforms._kernels.encoding import encode_image
from ..transforms._sample import Sample


def with_stored_file(sample: Sample, settings: Settings, dataset: Dataset) -> Sample:
    """With `--store-images` it has no metadata. In an export, every reader sees our pixels."""
    original, export = sample.original, EXPORTS.get(settings.format)
    if original is None or not sample.is_untouched:
        return sample
    if settings.store_images != "default":
        if original.format == settings.store_images and original.data:
            original = original._replace(contents=without_metadata(original.file, original.format))
        return sample.replace(original=original)
    if original.is_plain or not (export or _has_mixed_depths(dataset)):
        return sample
    pixels, follows_exif = math.prod(sample.size), bool(export and export.follows_exif)
    why = hindrance(original.file, original.format, pixels, follows_exif=follows_exif)
    if why is None:
        return sample
    format = "jpeg" if original.format == "jpeg" else "png"
    file = encode_image(sample.image, format, settings.jpeg_quality)
    detail = f"it {why}, which other readers see differently; written as an RGB {format.upper()}"
    converted = original._replace(contents=file, format=format, is_plain=True)
    return sample.replace(original=converted).note("image_converted", detail)


def _has_mixed_depths(dataset: Dataset) -> bool:
    """A pack states `--image-bits` once for all its files."""
    return any(origin.dataset.image_bits != dataset.image_bits for origin in dataset.origins)
