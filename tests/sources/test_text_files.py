"""Annotation files read the same however they were saved, whatever their images are named."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest

from beam_prep import DataError
from tests.sources.reading import JPEG, coco_json, encoded, lay_out, read, voc_object, voc_xml
from tests.support import PROJECT
from tests.support.datasets import text_records, write_lmdb

MASK = encoded(np.full((40, 80), 3, np.uint8))
LINE = "1 0.25 0.5 0.25 0.75\n"
CLASSES = "cat\ncafé\n"
RECIPES = {"paired-lists": "tf-segmentation", "label-list": "ctc-test"}


def dataset(source, name="é"):
    """Two images with the same label. The text files are those whose content is a string."""
    names = "z", name
    pictures = {f"images/{one}.jpg": JPEG for one in names}
    labels = {f"labels/{one}.txt": LINE for one in names}

    def lines(pattern):
        return "".join(pattern.format(one) + "\n" for one in names)

    coco = coco_json([*pictures], [{}, {"image_id": 2}], CLASSES.split())
    return (
        pictures
        | {
            "coco": {"val.json": json.dumps(coco, indent=1, ensure_ascii=False) + "\n"},
            "voc": {f"Annotations/{one}.xml": voc_xml(voc_object("café")) for one in names}
            | {"ImageSets/Main/val.txt": lines("{}"), "classes.txt": CLASSES},
            "keras-yolo": {"val.txt": lines("images/{}.jpg 10,5,30,35,1"), "classes.txt": CLASSES},
            "ultralytics": labels | {"data.yaml": "val: images\nnames:\n- cat\n- café\n"},
            "darknet": labels
            | {"obj.data": "valid = data/val.txt\nnames = data/obj.names\n"}
            | {"val.txt": lines("data/images/{}.jpg"), "obj.names": CLASSES},
            "paired-lists": {f"gt/{one}.png": MASK for one in names}
            | {"valImages.txt": lines("images/{}.jpg"), "valLabels.txt": lines("gt/{}.png")},
            "label-list": {"gt.txt": lines("images/{}.jpg word")},
        }[source]
    )


def assert_read_rightly(root, source):
    found = read(root, RECIPES.get(source, "tf-detection"))
    assert (found.dataset.source, found.skips) == (source, {})
    if source == "paired-lists":
        assert [sample.mask.max() for sample in found.samples.values()] == [3, 3]
    elif source == "label-list":
        assert list(found.texts.values()) == ["word", "word"]
    else:
        assert found.dataset.classes == ("cat", "café")
        assert list(found.boxes.values()) == [[("café", 10, 5, 30, 35)]] * 2


SOURCES = ["coco", "voc", "keras-yolo", "ultralytics", "darknet", "paired-lists", "label-list"]
every_source = pytest.mark.parametrize("source", SOURCES)
SAVED = {
    "BOM": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n\n"),
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "no last newline": lambda text: text.rstrip("\n"),
    "tabs": lambda text: re.sub(r"(?<=[\dg]) ", "\t", text),
    "decimals": lambda text: re.sub(r"\b(10|30|35)\b", r"\1.00", text.replace("1 0.", "1.0 0.")),
    "backslashes": lambda text: re.sub(r"(images|data|gt)/", r"\1\\\\", text),
}


@every_source
@pytest.mark.parametrize("way", SAVED)
def test_ways_of_saving(tmp_path, source, way):
    files = {n: SAVED[way](c) if isinstance(c, str) else c for n, c in dataset(source).items()}
    assert_read_rightly(lay_out(tmp_path, files), source)


def test_lists_joined_with_their_byte_order_marks(tmp_path):
    files = dataset("label-list") | {"gt.txt": "\ufeffimages/z.jpg word\n\ufeffimages/é.jpg word\n"}
    assert_read_rightly(lay_out(tmp_path, files), "label-list")


@every_source
@pytest.mark.parametrize("name", ["my photo (1)", "[a-z]*?", "a.b.rf.c", "猫 Кот", "50% #1, 'x'"])
def test_odd_names(tmp_path, source, name):
    assert_read_rightly(lay_out(tmp_path / name, dataset(source, name)), source)


@every_source
def test_names_in_another_case_or_unicode_form(tmp_path, source):
    files = dataset(source)
    files["images/E\u0301.JPG"] = files.pop("images/é.jpg")
    assert_read_rightly(lay_out(tmp_path, files), source)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
@every_source
def test_another_encoding_is_named_as_such(tmp_path, source, encoding):
    files = dataset(source)
    for name, text in files.items():
        if isinstance(text, bytes) or text.encode(encoding) == text.encode():
            continue
        lay_out(tmp_path, files | {name: text.encode(encoding)})
        try:
            found = read(tmp_path, RECIPES.get(source, "tf-detection"))
            [message] = map(found.detail, found.bad)
        except DataError as error:
            message = str(error)
        assert message == f"{tmp_path}/{name} is in another encoding than UTF-8; save it as UTF-8"


IN_ASCII_LOCALE = """
import sys
from beam_prep._storage.paths import absolute
from tests.sources.test_text_files import SOURCES, assert_read_rightly, read
assert sys.getfilesystemencoding() == "ascii"
assert absolute(absolute(sys.argv[1])).endswith("/donn\\xe9es")
for source in SOURCES:
    assert_read_rightly(f"{sys.argv[1]}/{source}", source)
print(*read(sys.argv[2], "ctc-test").texts.values())
"""


def test_a_locale_that_is_not_utf8(tmp_path):
    root = tmp_path / "données"
    for source in SOURCES:
        lay_out(root / source, dataset(source))
    database = write_lmdb(root / "lmdb", text_records(["word"]))
    result = subprocess.run(
        [sys.executable, "-c", IN_ASCII_LOCALE, root, database],
        cwd=PROJECT,
        env=os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
        capture_output=True,
        text=True,
    )
    assert result.stdout == "word\n", result.stderr
