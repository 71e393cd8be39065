"""The segmentation sources, and how a mask's ids are read."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from beam_prep import DataError
from tests.sources.reading import JPEG, encoded, lay_out, png_chunk, read

RECIPE = "tf-segmentation"
IDS = np.tile(np.arange(4, dtype=np.uint8), (40, 20))


def flat(value):
    return encoded(np.full((40, 80), value, np.uint8))


def ids_of(found):
    return {key: np.unique(sample.mask).tolist() for key, sample in found.samples.items()}


def with_palette(ids, format="PNG", **options):
    image = Image.fromarray(ids)
    image.putpalette(np.random.default_rng(0).integers(0, 256, 768, np.uint8).tobytes())
    return encoded(image, format, **options)


def two_bit_png():
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", 80, 40, 2, 0, 0, 0, 0))
    rows = png_chunk(b"IDAT", zlib.compress((b"\0" + bytes([0b00011011]) * 20) * 40))
    return b"\x89PNG\r\n\x1a\n" + header + rows + png_chunk(b"IEND")


def read_mask(root, mask, picture=JPEG):
    return read(lay_out(root, {"images/a.jpg": picture, "masks/a.png": mask}), RECIPE)


def city(split, name, **masks):
    files = {f"gtFine/{split}/ulm/{name}_gtFine_{kind}.png": flat(n) for kind, n in masks.items()}
    return files | {f"leftImg8bit/{split}/ulm/{name}_leftImg8bit.png": JPEG}


def test_cityscapes_ids_are_mapped_once_and_label_ids_come_first(tmp_path):
    files = city("val", "c", labelIds=8, labelTrainIds=5, color=99) | city("val", "a", labelIds=7)
    files |= city("val", "b", labelTrainIds=7) | city("val", "d", labelIds=0)
    found = ids_of(read(lay_out(tmp_path, files), RECIPE))
    assert list(found.items()) == [("val/a", [0]), ("val/b", [7]), ("val/c", [1]), ("val/d", [255])]


def test_cityscapes_splits(tmp_path):
    for split in ("train", "val", "test"):
        lay_out(tmp_path, city(split, "a", labelIds=7))
    assert list(read(tmp_path, RECIPE, split="train_val").samples) == ["train/a", "val/a"]
    assert list(read(tmp_path, "danet-test").samples) == ["test/a"]


def test_cityscapes_faults(tmp_path):
    files = city("val", "a", labelIds=34) | city("val", "b", labelTrainIds=19) | city("val", "c")
    files["gtFine/val/ulm/d_gtFine_labelIds.png"] = flat(7)
    found = read(lay_out(tmp_path, files), RECIPE)
    assert found.bad == {
        "val/a": "unknown_class",
        "val/b": "unknown_class",
        "val/c": "missing_file",
    }
    assert "a_gtFine_labelIds.png holds the id 34" in found.detail("val/a")
    assert found.passed_over == {"val/d": "no_image"}


def test_paired_lists_pair_by_position(tmp_path):
    files = {"b 1.jpg": JPEG, "a.jpg": JPEG, "x_labelIds.png": flat(8), "y.png": flat(8)}
    files |= {"valImages.txt": "b 1.jpg a.jpg", "valLabels.txt": "x_labelIds.png\ny.png\n"}
    lay_out(tmp_path / "cityscapes", files | city("val", "z", labelIds=7))
    for input in ("", "cityscapes", "cityscapes/valImages.txt"):
        assert list(ids_of(read(tmp_path / input, RECIPE)).items()) == [("b 1", [1]), ("a", [8])]
    (tmp_path / "cityscapes/valLabels.txt").write_text("y.png")
    with pytest.raises(DataError, match=r"names 2 files but .*valLabels\.txt names 1"):
        read(tmp_path, RECIPE)


@pytest.mark.parametrize(
    ("picture", "mask"),
    [
        ("images/a.b.jpg", "masks/a.b.png"),
        ("val/img/x/a.jpg", "val/label/x/a_mask.PNG"),
        ("images/validation/A.jpg", "annotations/validation/a.png"),
    ],
)
def test_mask_folder_layouts(tmp_path, picture, mask):
    found = read(lay_out(tmp_path, {picture: JPEG, mask: flat(3)}), RECIPE, split="val")
    assert ids_of(found) == {picture.removesuffix(".jpg"): [3]}


def test_mask_folder_faults(tmp_path):
    files = {f"images/{name}.jpg": JPEG for name in "abcd"} | {"classes.txt": "sky\nsea"}
    masks = {"a": flat(255), "b": flat(2), "c": encoded(IDS[:20]), "z": flat(0)}
    found = read(lay_out(tmp_path, files | {f"masks/{n}.png": m for n, m in masks.items()}), RECIPE)
    assert ids_of(found) == {"images/a": [255]}
    assert list(found.bad.values()) == ["unknown_class", "size_mismatch", "missing_file"]
    assert "c.png is 80x20 but the image is 80x40" in found.detail("images/c")
    assert found.passed_over == {"masks/z.png": "no_image"}


def test_voc_masks_follow_their_own_lists(tmp_path):
    files = {"ImageSets/Segmentation/val.txt": "b\na", "ImageSets/Main/val.txt": "c"}
    for name in "abc":
        files |= {
            f"JPEGImages/{name}.jpg": JPEG,
            f"SegmentationClass/{name}.png": with_palette(IDS),
        }
    found = read(lay_out(tmp_path / "VOC2012", files).parent, RECIPE)
    assert list(ids_of(found).items()) == [("b", [0, 1, 2, 3]), ("a", [0, 1, 2, 3])]
    assert (len(found.dataset.classes), found.dataset.classes[0]) == (21, "background")


def four_bit_tiff():
    """Pillow writes none, so save pairs of ids as bytes and mend the width and the depth."""
    data = encoded(IDS[:, ::2] << 4 | IDS[:, 1::2], "TIFF")
    for tag, kind, old, new in ((256, 4, 40, 80), (258, 3, 8, 4)):
        data = data.replace(*(struct.pack("<HHII", tag, kind, 1, value) for value in (old, new)))
    return data


SOUND = {
    "grey": (encoded(IDS), IDS),
    "palette": (with_palette(IDS), IDS),
    "2-bit palette": (with_palette(IDS, bits=2), IDS),
    "transparent palette": (with_palette(IDS, transparency=0), IDS),
    "palette BMP": (with_palette(IDS, "BMP"), IDS),
    "palette TIFF": (with_palette(IDS, "TIFF"), IDS),
    "1-bit": (encoded(IDS > 1), IDS > 1),
    "2-bit grey": (two_bit_png(), IDS),
    "4-bit grey TIFF": (four_bit_tiff(), IDS),
    "16-bit": (encoded(IDS * np.uint16(1000)), IDS * np.uint16(1000)),
    "16-bit, small ids": (encoded(IDS.astype(np.uint16)), IDS),
    "grey as RGB": (encoded(np.dstack([IDS] * 3)), IDS),
    "lossless WebP": (encoded(IDS, "WEBP", lossless=True), IDS),
    "float TIFF": (encoded(IDS.astype(np.float32), "TIFF"), IDS),
    "PGM of 21 levels": (b"P5\n# ids\n80 40\n20\n" + IDS.tobytes(), IDS),
    "PGM of 1001 levels": (b"P5 80 40 1000\n" + IDS.astype(">u2").tobytes(), IDS),
}


@pytest.mark.parametrize("kind", SOUND)
def test_ids_are_read_as_stored(tmp_path, kind):
    data, expected = SOUND[kind]
    np.testing.assert_array_equal(read_mask(tmp_path, data).samples["images/a"].mask, expected)


UNSOUND = {
    "holds colours": encoded(np.dstack([IDS, IDS, IDS + 1])),
    "is a JPEG": encoded(IDS, "JPEG"),
    "is a lossy WebP": encoded(IDS, "WEBP"),
    "not ids": encoded(IDS / np.float32(2), "TIFF"),
}


@pytest.mark.parametrize("fact", UNSOUND)
def test_a_file_that_cannot_hold_ids_is_bad(tmp_path, fact):
    found = read_mask(tmp_path, UNSOUND[fact])
    assert found.bad == {"images/a": "bad_mask"} and fact in found.detail("images/a")


@pytest.mark.parametrize("drawn_on", ["upright", "stored"])
def test_a_mask_is_turned_with_its_picture(tmp_path, drawn_on):
    picture = encoded(np.zeros((80, 40, 3), np.uint8), "JPEG", orientation=6)
    mask = encoded(IDS if drawn_on == "upright" else np.rot90(IDS))
    np.testing.assert_array_equal(read_mask(tmp_path, mask, picture).samples["images/a"].mask, IDS)
