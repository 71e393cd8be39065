"""Masks that hold something other than class ids."""

import numpy as np
import pytest
from PIL import Image

from beam_prep import DataError, UsageError
from tests.sources.reading import JPEG, encoded, lay_out, read

RECIPE = "tf-segmentation"
ROAD, CAR = (128, 64, 128), (0, 0, 142)


def halves(left, right):
    return np.array([[left] * 40 + [right] * 40] * 40, np.uint8)


def read_masks(root, *masks, files=None, **options):
    for number, mask in enumerate(masks):
        lay_out(root, {f"images/{number:02}.jpg": JPEG, f"masks/{number:02}.png": mask})
    return read(lay_out(root, files or {}), RECIPE, **options)


def assert_halves(found, left, right, key="images/00"):
    np.testing.assert_array_equal(found.samples[key].mask, halves(left, right))


def test_masks_of_only_0_and_255_stop_until_the_user_says_what_they_are(tmp_path):
    masks = [encoded(halves(0, 0))] * 20 + [encoded(halves(0, 255))]
    with pytest.raises(DataError, match=r"20\.png hold only 0 and 255.*--mask-values binary"):
        read_masks(tmp_path, *masks)
    assert_halves(read(tmp_path, RECIPE, mask_values="ids"), 0, 255, "images/20")
    found = read(tmp_path, RECIPE, mask_values="binary")
    assert_halves(found, 0, 1, "images/20")
    assert found.dataset.classes == ("background", "foreground")


def test_one_mask_of_background_and_void_is_no_alarm(tmp_path):
    assert_halves(read_masks(tmp_path, encoded(halves(0, 255)), encoded(halves(0, 1))), 0, 255)


@pytest.mark.parametrize(
    "mask",
    [
        encoded(halves(0, 1)),
        encoded(halves(0, 255), "JPEG", quality=60),
        encoded(halves((0, 0, 0), (128, 0, 0))),
        encoded(halves(0, 255) > 0),
        encoded(halves(0, 1).astype(np.uint16) * 65535),
    ],
    ids=["0 and 1", "JPEG", "red", "1-bit", "16-bit"],
)
def test_binary_masks(tmp_path, mask):
    found = read_masks(tmp_path, mask, files={"classes.txt": "crack"}, mask_values="binary")
    assert_halves(found, 0, 1)
    assert found.dataset.classes == ("background", "crack")


def test_zero_may_be_ignored(tmp_path):
    masks = encoded(halves(0, 3)), encoded(halves(1, 255))
    found = read_masks(
        tmp_path, *masks, files={"classes.txt": "a\nb\nc"}, mask_values="zero-ignored"
    )
    assert_halves(found, 255, 2)
    assert_halves(found, 0, 255, "images/01")


TABLES = {
    "class_dict.csv": "name,r,g,b\nroad,128,64,128\ncar,0,0,142\n",
    "labelmap.txt": "# label:color_rgb:parts:actions\nroad:128,64,128::\ncar:0,0,142::\n",
    "label_colors.txt": "128 64 128\troad\n0 0 142\t\tcar\n",
    "label_class_dict.csv": "\ufeffID;Name;B;G;R\r\n7;road;128;64;128\r\n9;car;142;0;0\r\n;;;;\r\n",
}


@pytest.mark.parametrize("name", TABLES)
def test_a_colour_table_is_found_by_itself(tmp_path, name):
    found = read_masks(tmp_path, encoded(halves(ROAD, CAR)), files={name: TABLES[name]})
    assert_halves(found, 0, 1)
    assert (found.dataset.classes, found.skips) == (("road", "car"), {})


@pytest.mark.parametrize(
    ("text", "mask"),
    [
        ("road: [128, 64, 128]\ncar: [0, 0, 142]", halves(ROAD, CAR)),
        ('"#804080": road\n"#00008e": car', halves(ROAD, CAR)),
        ("Pixel Value, Class\n100, road\n200, car", halves(100, 200)),
        ("road 100\ncar 200\nroad 50", halves(50, 200)),
    ],
)
def test_a_given_table_may_hold_colours_or_grey_levels(tmp_path, text, mask):
    (tmp_path / "table").write_text(text)
    found = read_masks(tmp_path / "set", encoded(mask), mask_values=tmp_path / "table")
    assert_halves(found, 0, 1)
    assert found.dataset.classes == ("road", "car")


def test_a_colour_that_the_table_lacks_is_counted_and_ignored(tmp_path):
    files = {"class_dict.csv": TABLES["class_dict.csv"]}
    found = read_masks(tmp_path, encoded(halves((*CAR, 9), (1, 2, 3, 255))), files=files)
    assert_halves(found, 1, 255)
    [note] = found.samples["images/00"].notes
    assert note.reason == "unknown_colour"
    assert "1,600 pixels" in note.detail and "(1, 2, 3)" in note.detail


def test_a_palette_that_numbers_the_colours_otherwise_follows_the_table(tmp_path):
    mask = Image.fromarray(halves(0, 1))
    mask.putpalette([*CAR, *ROAD])
    files = {"labelmap.txt": TABLES["labelmap.txt"]}
    assert_halves(read_masks(tmp_path, encoded(mask), files=files), 1, 0)


def test_grey_ids_beside_a_table_stay_ids(tmp_path):
    files = {"labelmap.txt": TABLES["labelmap.txt"]}
    assert_halves(read_masks(tmp_path, encoded(halves(1, 0)), files=files), 1, 0)


@pytest.mark.parametrize(
    ("text", "error", "fact"),
    [
        ("road,1,2,3\ncar,1,2,3", DataError, "line 2 gives the colour .1, 2, 3. to both"),
        ("road,1,2,300", DataError, "line 1 is not a class name with a colour"),
        ("7,road,1,2,3", DataError, "line 1 is not a class name with a colour"),
        ("name,r,g,b\nroad,#DIV/0!,2,3", DataError, "line 2 is not a class name"),
        ('name,r,g,b\n"two\nlines",1,2,3', DataError, "line 2 is not a class name"),
        (None, UsageError, "takes ids, binary, zero-ignored or a table"),
    ],
)
def test_a_wrong_table_is_named(tmp_path, text, error, fact):
    if text:
        (tmp_path / "table").write_text(text)
    with pytest.raises(error, match=fact):
        read_masks(tmp_path / "set", encoded(halves(0, 1)), mask_values=tmp_path / "table")


def test_real_colour_masks(data):
    with pytest.raises(DataError, match=r"colour_masks/labelmap\.txt is theirs"):
        read(data / "colour_masks/data/fox", RECIPE, split="train")
    found = read(data / "colour_masks", RECIPE, split="train")
    assert found.dataset.classes[:3] == ("background", "cheetah", "fox") and found.samples
    for key, sample in found.samples.items():
        colours = Image.open(data / f"colour_masks/data/fox/SegmentationClass/{key}.png")
        is_fox = (np.asarray(colours.convert("RGB")) == (160, 96, 64)).all(axis=2)
        np.testing.assert_array_equal(sample.mask, is_fox * 2)
