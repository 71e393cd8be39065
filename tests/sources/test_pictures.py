"""Whichever decoder takes a file, it comes out upright and in the same colours."""

import io

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from beam_prep import DataError
from beam_prep._codecs import images
from tests.sources.reading import JPEG, encoded, lay_out, read
from tests.support.datasets import picture
from tests.support.running import prepare

PIXELS = picture(40, 80)
FORMS = {
    "JPEG": encoded(PIXELS, "JPEG"),
    "progressive JPEG": encoded(PIXELS, "JPEG", progressive=True),
    "grey JPEG": encoded(PIXELS[..., 0], "JPEG"),
    "CMYK JPEG": encoded(Image.fromarray(PIXELS).convert("CMYK"), "JPEG"),
    "JPEG with stray bytes": JPEG.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1),
    "PNG": encoded(PIXELS),
    "palette PNG": encoded(Image.fromarray(PIXELS).quantize()),
    **{format: encoded(PIXELS, format) for format in ("WEBP", "GIF", "BMP", "TIFF", "PPM")},
}


def decoded(root, data):
    return read(lay_out(root, {"a.JPG": data}), "ssd-test").samples["a.JPG"].image


def by_pillow(data):
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    if image.mode.startswith("I"):
        levels = np.asarray(image)
        clear = levels == image.info.get("transparency")
        return np.dstack([np.where(clear, 255, levels / 257)] * 3)
    colours, alpha = np.split(np.asarray(image.convert("RGBA"), float), [3], axis=2)
    return colours * alpha / 255 + 255 - alpha


def recorded(root, data):
    [batch], _ = prepare("tf-classification", lay_out(root, {"ant/a.jpg": data}))
    return batch["image/encoded"][0]


@pytest.mark.parametrize("form", FORMS)
def test_the_content_decides_and_bytes_after_the_end_do_not_matter(tmp_path, form):
    for data in (FORMS[form], FORMS[form] + b"\0trailer"):
        np.testing.assert_array_equal(decoded(tmp_path, data), by_pillow(FORMS[form]))


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("form", FORMS)
def test_a_cut_off_file_is_bad(tmp_path, form):
    data = FORMS[form]
    cuts = {f"{length}.jpg": data[:length] for length in (0, 10, len(data) // 2, len(data) - 20)}
    assert read(lay_out(tmp_path, cuts), "ssd-test").bad == dict.fromkeys(cuts, "corrupt_image")


@pytest.mark.parametrize(
    "data",
    [JPEG[:-2], JPEG[:-200] + b"\xff\xd9", JPEG[:-200] + bytes(200), FORMS["PNG"][:-12]],
    ids=["no end marker", "end marker put back", "zeros", "PNG"],
)
def test_damage_that_decoders_forgive_is_never_passed_through(tmp_path, data):
    with pytest.raises(DataError, match=r"a\.jpg is corrupt or cut off"):
        recorded(tmp_path, data)


@pytest.mark.parametrize("form", ["PNG", "palette PNG"])
def test_a_png_with_a_wrong_checksum_is_bad(tmp_path, form):
    data = bytearray(FORMS[form])
    data[-14] ^= 1
    assert read(lay_out(tmp_path, {"a.png": bytes(data)}), "ssd-test").bad == {
        "a.png": "corrupt_image"
    }


def test_only_upright_rgb_is_passed_through(tmp_path):
    for form in ("JPEG", "progressive JPEG"):
        assert recorded(tmp_path, FORMS[form]) == FORMS[form]
    turned = encoded(np.rot90(PIXELS), "JPEG", orientation=6)
    for data in (turned, FORMS["grey JPEG"], FORMS["CMYK JPEG"], FORMS["PNG"]):
        image = Image.open(io.BytesIO(recorded(tmp_path, data)))
        assert (image.format, image.mode, image.size, dict(image.getexif())) == (
            "JPEG",
            "RGB",
            (80, 40),
            {},
        )
        assert abs(np.asarray(image) - by_pillow(data)).mean() < 4


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(10))
def test_every_exif_orientation(tmp_path, format, orientation):
    data = encoded(PIXELS, format, orientation=orientation)
    np.testing.assert_array_equal(decoded(tmp_path, data), by_pillow(data))


def test_alpha_is_blended_onto_white(tmp_path):
    pixels = np.array([[[200, 0, 100, alpha] for alpha in (0, 51, 255)]], np.uint8)
    expected = [[[255, 255, 255], [244, 204, 224], [200, 0, 100]]]
    assert decoded(tmp_path, encoded(pixels)).tolist() == expected


@pytest.mark.parametrize("suffix", [".png", ".tiff"])
@pytest.mark.parametrize("channels", [1, 3])
def test_16_bits_are_scaled(tmp_path, suffix, channels):
    levels = np.dstack([np.array([[0, 257, 100 * 257, 65535]], np.uint16)] * channels)
    image = decoded(tmp_path, cv2.imencode(suffix, levels)[1].tobytes())
    assert image.tolist() == [[[level] * 3 for level in (0, 1, 100, 255)]]


def test_real_odd_images_agree_on_every_decoder(data, monkeypatch):
    folder = data / "odd_images"
    found = read(folder, "ssd-test")
    assert (len(found.samples), found.skips) == (43, {})
    monkeypatch.setattr(images, "_decode_jpeg", lambda *_: None)
    monkeypatch.setattr(images, "png_kind", lambda _: None)
    for key, slow in read(folder, "ssd-test").samples.items():
        np.testing.assert_array_equal(found.samples[key].image, slow.image, key)
        assert abs(slow.image - by_pillow((folder / key).read_bytes())).max() <= 1, key


PHOTO = encoded(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8), "JPEG")
SCAN = PHOTO.index(b"\xff\xda")


@pytest.mark.parametrize("stray", [b"", b"\0\1\2"])
def test_a_scan_that_ends_early_is_bad(tmp_path, stray):
    """The header claims a row of blocks less, so the decoder leaves bytes over, as after damage."""
    height = PHOTO.index(b"\xff\xc0") + 6
    short = PHOTO[:height] + bytes([48]) + PHOTO[height + 1 : SCAN] + stray + PHOTO[SCAN:]
    assert "its scan ends" in read(lay_out(tmp_path, {"a.jpg": short}), "ssd-test").detail("a.jpg")


@pytest.mark.parametrize("padding", [b"\x81\x17\x93", bytes(8), bytes(500)])
@pytest.mark.parametrize("place", [SCAN, -2])
def test_padding_before_a_marker_is_no_damage(tmp_path, padding, place):
    padded = PHOTO[:place] + padding + PHOTO[place:]
    np.testing.assert_array_equal(decoded(tmp_path, padded), by_pillow(PHOTO))
