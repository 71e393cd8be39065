"""The SIMD resizer's part of a picture, against the same part of Pillow's whole."""

import numpy as np
import pytest
from PIL import Image

from beam_prep.transforms._kernels.resample import resample_image
from tests.support import datasets

KERNELS = {"bicubic": Image.Resampling.BICUBIC, "lanczos": Image.Resampling.LANCZOS}


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("zoom", [3, 5])
def test_a_crop_may_start_or_end_on_the_centre_of_a_source_pixel(kernel, zoom):
    image = datasets.picture(60, 64)
    size = 60 * zoom, 64 * zoom
    whole = np.asarray(Image.fromarray(image).resize(size[::-1], KERNELS[kernel]), int)
    for start in range(70, 70 + zoom):
        for stop in range(150, 150 + zoom):
            kept = slice(start, stop), slice(start, stop)
            assert abs(resample_image(image, size, kept, kernel) - whole[kept]).max() <= 2
