"""Images with more bits or bands than a model takes, and the newer formats."""

import io
import struct

import cv2
import numpy as np
import pytest
from PIL import Image, TiffImagePlugin

from tests.sources.reading import encoded, lay_out, read
from tests.support.datasets import picture


@pytest.mark.parametrize("suffix", [".png", ".tiff"])
@pytest.mark.parametrize("channels", [1, 3])
def test_12_bits_in_16(tmp_path, suffix, channels):
    levels = np.dstack([np.array([[1000, 4095]], np.uint16)] * channels)
    lay_out(tmp_path, {"a.png": cv2.imencode(suffix, levels)[1].tobytes()})
    assert read(tmp_path, "ssd-test").repairs("a.png") == ["dim_16_bit"]
    found = read(tmp_path, "ssd-test", image_bits=12)
    assert found.samples["a.png"].image.tolist() == [[[62] * 3, [255] * 3]]
    assert found.repairs("a.png") == []
    assert read(tmp_path, "ssd-test", image_bits=10).bad == {"a.png": "too_many_bits"}


def test_low_bits_keep_the_order_of_the_colours(tmp_path):
    blue_green_red = np.array([[[16, 160, 1600]]], np.uint16)
    lay_out(tmp_path, {"a.png": cv2.imencode(".png", blue_green_red)[1].tobytes()})
    found = read(tmp_path, "ssd-test", image_bits=12)
    assert found.samples["a.png"].image.tolist() == [[[100, 10, 1]]]


def test_a_fourth_band_is_alpha_only_if_a_tag_says_so(tmp_path):
    tagged = encoded(np.array([[[200, 40, 40, 0]]], np.uint8), "TIFF")
    extra_samples, private_tag = (struct.pack("<HHI", tag, 3, 1) for tag in (338, 65000))
    untagged = tagged.replace(extra_samples, private_tag)
    found = read(lay_out(tmp_path, {"alpha.tif": tagged, "nir.tif": untagged}), "ssd-test")
    assert found.samples["alpha.tif"].image.tolist() == [[[255, 255, 255]]]
    assert found.samples["nir.tif"].image.tolist() == [[[200, 40, 40]]]
    assert found.repairs("nir.tif") == ["extra_band"]


@pytest.mark.parametrize(("format", "name"), [("AVIF", "a.avif"), ("JPEG2000", "a.jp2")])
def test_avif_and_jpeg_2000(tmp_path, format, name):
    data = encoded(picture(40, 80), format)
    found = read(lay_out(tmp_path, {name: data, f"cut-{name}": data[:-40]}), "ssd-test")
    np.testing.assert_array_equal(found.samples[name].image, Image.open(io.BytesIO(data)))
    assert found.bad == {f"cut-{name}": "corrupt_image"}


def tiff(bands, bits, photometric, extra=(), planar=1):
    """One pixel, in which every band is a fifth of the way up."""
    tags = {
        256: [1],
        257: [1],
        258: [bits] * bands,
        262: [photometric],
        277: [bands],
        284: [planar],
    }
    directory = TiffImagePlugin.ImageFileDirectory_v2()
    for tag, values in (tags | {273: [0], 279: [bands * bits // 8], 338: extra}).items():
        if values:
            directory[tag] = tuple(values)
    directory.save(file := io.BytesIO())
    return file.getvalue() + b"3" * (bands * bits // 8)


PAGES = [Image.new("L", (8, 8))] * 2
UNSUPPORTED = {
    "the fourth is no transparency": tiff(4, 16, 2, [2]),
    "has 4 bands;": tiff(4, 16, 2, [0]),
    "has 8 bands": tiff(8, 16, 1, [0] * 7),
    "3 bands that are not tagged as RGB": tiff(3, 8, 1, [0, 0]),
    "separate planes": tiff(3, 16, 2, planar=2),
    "3 bands, one to a page": encoded(PAGES[0], "TIFF", save_all=True, append_images=PAGES),
    "floating-point": encoded(np.ones((8, 8), np.float32), "TIFF"),
}


@pytest.mark.parametrize("fact", UNSUPPORTED)
def test_more_bands_and_depth_are_unsupported_and_not_corrupt(tmp_path, fact):
    found = read(lay_out(tmp_path, {"a.tif": UNSUPPORTED[fact]}), "ssd-test")
    assert found.bad == {"a.tif": "unsupported_image"} and fact in found.detail("a.tif")
