"""The image files of an output: no location with --store-images, and our pixels in an export."""

import io

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image, PngImagePlugin

from tests.sources.reading import coco_json, encoded, lay_out, read
from tests.support.datasets import picture
from tests.support.running import findings_of, prepare, write

PIXELS = picture(40, 80)
XMP = b'<x:xmpmeta><rdf:Description exif:GPSLatitude="48,8.2N"/></x:xmpmeta>'
PROFILE = b"a colour profile"


def exif_with_location():
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.GPSInfo).update({1: "N", 2: (48.0, 8.0, 12.0), 27: "somewhere"})
    return exif


def located_jpeg(**options):
    tags = {"exif": exif_with_location(), "xmp": XMP, "comment": "somewhere"}
    photo = encoded(PIXELS, "JPEG", icc_profile=PROFILE, **tags, **options)
    return photo + photo  # As a phone appends a second image, or a video.


def located_png(**options):
    chunks = PngImagePlugin.PngInfo()
    chunks.add_itxt("XML:com.adobe.xmp", XMP.decode(), zip=True)
    chunks.add_text("Location", "somewhere")
    return encoded(PIXELS, pnginfo=chunks, icc_profile=PROFILE, **options) + b"somewhere"


@pytest.mark.parametrize(
    ("recipe", "field"), [("pack", "image"), ("tf-classification", "image/encoded")]
)
@pytest.mark.parametrize(
    ("format", "data"),
    [
        ("jpeg", located_jpeg()),
        ("jpeg", located_jpeg(progressive=True)),
        ("jpeg", located_jpeg(restart_marker_blocks=1)),
        ("png", located_png()),
        ("png", located_png(exif=exif_with_location())),
    ],
    ids=["jpeg", "progressive", "restarts", "png", "png with exif"],
)
def test_no_location_survives_and_no_pixel_changes(recipe, field, format, data, tmp_path):
    lay_out(tmp_path, {f"cat/a.{format}": data, f"dog/b.{format}": data})
    [batch], _ = prepare(recipe, tmp_path, store_images=format, batch_size=2, remainder="keep")
    image = Image.open(io.BytesIO(stored := batch[field][0]))
    assert np.array_equal(image, Image.open(io.BytesIO(data)))
    assert b"somewhere" not in stored and not image.getexif()
    assert not {"xmp", "XML:com.adobe.xmp", "Location", "comment"} & image.info.keys()
    assert format == "png" or image.info["icc_profile"] == PROFILE


def with_alpha():
    return np.dstack([PIXELS, np.tile(np.arange(80, dtype=np.uint8) * 3, (40, 1))])


ODD_IMAGES = {
    **{f"turned{n}.jpg": encoded(PIXELS, "JPEG", orientation=n, quality=95) for n in range(2, 9)},
    "turned.png": encoded(PIXELS, orientation=6),
    "turned.webp": encoded(PIXELS, "WEBP", orientation=8, lossless=True),
    "turned.tif": encoded(PIXELS, "TIFF", orientation=6),
    "alpha.png": encoded(with_alpha()),
    "alpha.webp": encoded(with_alpha(), "WEBP", lossless=True),
    "keyed.png": encoded(Image.fromarray(PIXELS).quantize(8), transparency=2),
    "deep.png": encoded(PIXELS[..., 0].astype(np.uint16) * 16),
    "inks.jpg": encoded(Image.fromarray(PIXELS).convert("CMYK"), "JPEG"),
    "frames.gif": encoded(PIXELS, "GIF"),
}
ORDINARY_IMAGES = {
    "grey.jpg": encoded(PIXELS[..., 0], "JPEG"),
    "palette.png": encoded(Image.fromarray(PIXELS).quantize(8)),
    "opaque.png": encoded(Image.fromarray(PIXELS).convert("RGBA")),
    "lossy.webp": encoded(PIXELS, "WEBP"),
    "plain.bmp": encoded(PIXELS, "BMP"),
    "plain.tif": encoded(PIXELS, "TIFF"),
}


def odd_dataset(root):
    files = {
        name.replace(".", "_") + name[name.index(".") :]: data
        for name, data in (ODD_IMAGES | ORDINARY_IMAGES).items()
    }
    boxes = [{"image_id": number + 1} for number in range(len(files))]
    return lay_out(root, files | {"train.json": coco_json(files, boxes)})


READERS = {
    "coco": lambda path: np.asarray(Image.open(path).convert("RGB")),
    "yolo": lambda path: cv2.imread(str(path), cv2.IMREAD_COLOR_RGB),
}


@pytest.mark.parametrize("format", READERS)
def test_an_exports_reader_sees_our_pixels(format, tmp_path):
    source, output = odd_dataset(tmp_path / "in"), tmp_path / "out"
    write("pack", source, output, format=format, image_bits=12)
    converted = {one["key"] for one in findings_of(output) if one["reason"] == "image_converted"}
    for key, sample in read(source, "pack", image_bits=12).samples.items():
        [path] = output.glob(f"images/{key.partition('.')[0]}.*")
        difference = np.abs(READERS[format](path) - sample.image.astype(int))
        assert difference.mean() < (3 if key in converted and key.endswith(".jpg") else 1e-9), key
        is_kept = path.read_bytes() == (source / key).read_bytes()
        assert is_kept == (key not in converted)
    kept_turns = 5 if format == "yolo" else 0
    assert len(converted) == len(ODD_IMAGES) - kept_turns


def test_a_pack_of_two_depths_keeps_the_levels_of_both(tmp_path):
    for bits in (12, 14):
        levels = PIXELS[..., 0].astype(np.uint16) << (bits - 8)
        source = lay_out(tmp_path / "in", {"a.png": encoded(levels)})
        write("pack", source, tmp_path / str(bits), image_bits=bits)
    write("pack", [tmp_path / "12", tmp_path / "14"], tmp_path / "both")
    first, second = read(tmp_path / "both", "pack").samples.values()
    assert (first.image == PIXELS[..., :1]).all() and (second.image == PIXELS[..., :1]).all()
