"""The SIMD resizer's part of an image, against the same part of Pillow's whole."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from beam_prep.transforms import Sample, warp
from beam_prep.transforms._kernels.geometry import Placement, reframe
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
            placement = Placement(size, (stop - start, stop - start), -start, -start)
            ours = reframe(Sample("", image), placement, filter=kernel).image
            assert abs(ours - whole[start:stop, start:stop]).max() <= 2


def test_shrinking_and_enlarging_again_still_loses_the_detail():
    image = datasets.picture(60, 64)
    ours, pillows = Sample("", image), Image.fromarray(image)
    for side in 8, 64:
        ours = reframe(ours, Placement((side, side), (side, side)), filter="bicubic")
        pillows = pillows.resize((side, side), Image.Resampling.BICUBIC)
    assert abs(ours.image - np.asarray(pillows, int)).mean() < 1


@given(st.integers(1, 5000), st.integers(1, 5000), st.sampled_from([np.uint16, np.int64]))
def test_a_mask_keeps_the_pixels_that_pillow_picks(old, new, dtype):
    ramp = np.arange(old, dtype=np.int32)[None]
    pillows = Image.fromarray(ramp).resize((new, 1), Image.Resampling.NEAREST)
    sample = Sample("", np.zeros((1, old, 3), np.uint8), ramp.astype(dtype))
    ours = reframe(sample, Placement((1, new), (1, new))).mask
    np.testing.assert_array_equal(ours, np.asarray(pillows, dtype), strict=True)


@pytest.mark.parametrize("mirror", [(-1, 1), (1, -1), (-1, -1)])
def test_a_mirror_that_is_joined_with_a_resize_only_moves_its_pixels(mirror):
    x, y = mirror
    resized = reframe(Sample("", datasets.picture(60, 64)[::-1, 3:]), Placement((40, 90), (40, 90)))
    mirrored = warp(resized, [[x, 0, 90 * (x < 0)], [0, y, 40 * (y < 0)]])
    np.testing.assert_array_equal(mirrored.image, resized.image[::y, ::x])
