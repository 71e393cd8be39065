"""Box tables, DOTA and imagefolder: text that names images."""

import csv
import json

import numpy as np
import pytest

from beam_prep import DataError, UsageError
from tests.sources.reading import JPEG, lay_out, read

HEADER = "filename,width,height,class,xmin,ymin,xmax,ymax\n"
TABLE = HEADER + "a b.jpg,80,40,dog,10,5,30,35\n"
DOG = [("dog", 10, 5, 30, 35)]
SHIP = "20 5 30 15 25 20 15 10 ship"


def test_the_real_table_in_both_forms(data, tmp_path):
    folder = data / "box_table/valid"
    rows = list(csv.DictReader((folder / "_annotations.csv").read_text().splitlines()))
    truth, lines = {}, []
    for row in rows:
        corners = [row[name] for name in ("xmin", "ymin", "xmax", "ymax")]
        truth.setdefault(row["filename"], []).append((row["class"], *map(int, corners)))
        lines.append(",".join([row["filename"], *corners, row["class"]]))
    found = read(data / "box_table", split="val")
    assert (found.boxes, found.skips) == ({f"valid/{k}": v for k, v in truth.items()}, {})
    assert found.dataset.classes == read(data / "box_table", split="test").dataset.classes
    lay_out(tmp_path, {"_annotations.csv": "\n".join(lines)})
    assert read(tmp_path, images=folder).boxes == truth


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        "a b.jpg,10,5,30,35,dog",
        "My boxes,,,,,\na b.jpg,1.0E+01,5,30,35,dog",
        "\ufeff" + TABLE.replace("\n", "\r\n\r\n"),
        "sep=;\n" + TABLE.replace(",", ";").replace(";35", ";35,0"),
        "Boxes\n\n" + TABLE.replace(",", "\t").upper().replace("DOG", "dog") + "\t\t\n",
        ',X Max,y_max,Label,x_min,y_min,image\n0,30,35,"dog",10,5,C:\\data\\a b.jpg\n',
        TABLE + HEADER,
        HEADER + "a b.jpg,80,40,dog,0.125,0.125,0.375,0.875",
        "ImageID,LabelName,XMin,XMax,YMin,YMax\na b,/m/0bt9lr,0.125,0.375,0.125,0.875",
    ],
)
def test_forms_of_one_table(tmp_path, table):
    files = {"boxes.csv": table, "images/a b.jpg": JPEG, "class-descriptions.csv": "/m/0bt9lr,dog"}
    assert read(lay_out(tmp_path, files)).boxes == {"images/a b.jpg": DOG}


@pytest.mark.parametrize("size", ["160,80", "160.0,80.0", "1.6E+02,8E+01", '"160,0","80,00"'])
def test_a_stated_size_is_checked_however_it_is_spelt(tmp_path, size):
    files = {"boxes.csv": TABLE.replace("80,40", size), "a b.jpg": JPEG}
    assert "is 80x40 but was annotated as 160x80" in read(lay_out(tmp_path, files)).detail(
        "a b.jpg"
    )


@pytest.mark.parametrize(("name", "text"), [("_annotations.csv", ""), ("labels.csv", "file,label")])
def test_an_empty_table_does_not_give_a_pack_without_labels(tmp_path, name, text):
    with pytest.raises(DataError, match=f"{name} has no rows"):
        read(lay_out(tmp_path, {name: text, "a.jpg": JPEG}), "pack")


def test_rows_without_a_box_and_bad_rows(tmp_path):
    rows = ["a.jpg,10,5,30,35,dog", "b.jpg,,,,,", "c.jpg,1,2,x,4,dog", "d.jpg,1,2,3,4,dog,cat"]
    pictures = {f"{name}.jpg": JPEG for name in "abcde"}
    found = read(lay_out(tmp_path, {"boxes.csv": "\n".join(rows)} | pictures))
    assert found.boxes == {"a.jpg": DOG, "b.jpg": []}
    assert found.bad == {"c.jpg": "bad_annotation", "d.jpg": "bad_annotation"}
    assert "line 3" in found.detail("c.jpg")
    assert found.passed_over == {"e.jpg": "unused_file"}


def test_other_columns_are_not_taken_for_corners(tmp_path):
    lay_out(tmp_path, {"t.csv": "file,x,y,w,h,class\na.jpg,10,5,20,30,dog", "a.jpg": JPEG})
    with pytest.raises(DataError, match="is no box table"):
        read(tmp_path)


def test_both_spellings_of_an_accent_are_one_class(tmp_path):
    table = "a.jpg,1,2,3,4,caf\u00e9\na.jpg,5,6,7,8,cafe\u0301"
    found = read(lay_out(tmp_path, {"t.csv": table, "a.jpg": JPEG}))
    assert (found.dataset.classes, len(found.boxes["a.jpg"])) == (("caf\u00e9",), 2)


def test_tables_that_share_a_folder_of_pictures(tmp_path):
    files = {
        "data/train_labels.csv": HEADER + "c.jpg,80,40,cat,1,2,3,4",
        "data/test_labels.csv": TABLE,
    }
    lay_out(tmp_path, files | {"images/a b.jpg": JPEG, "images/c.jpg": JPEG})
    found = read(tmp_path, split="test")
    assert (found.dataset.classes, found.skips) == (("cat", "dog"), {})


def test_numbered_classes_need_evidence_of_where_they_start(tmp_path):
    files = {"t.csv": TABLE.replace("dog", "1"), "a b.jpg": JPEG, "classes.txt": "dog\ncat"}
    with pytest.raises(UsageError, match="from 0 or from 1"):
        read(lay_out(tmp_path, files))
    assert read(lay_out(tmp_path, {"map.pbtxt": "item { id: 1 name: 'dog' }"})).boxes == {
        "a b.jpg": DOG
    }


def test_the_real_dota_picture(data):
    rows = [
        line.split() for line in (data / "dota/labelTxt/P0706.txt").read_text().splitlines()[2:]
    ]
    found = read(data / "dota", "pack")
    objects = found.samples["images/P0706"].objects
    assert len(objects.boxes) == len(rows) == 536
    assert [found.dataset.classes[label] for label in objects.classes] == [row[8] for row in rows]
    assert objects.difficult.tolist() == [row[9] == "1" for row in rows]
    quadrilaterals = np.array([row[:8] for row in rows], float).reshape(-1, 4, 2)
    assert np.median(abs(objects.corners - quadrilaterals)) < 1


@pytest.mark.parametrize(
    ("labels", "pictures"),
    [
        ("{}/labelTxt", "{}/images"),
        ("{}/labelTxt-v1.0/labelTxt", "{}/images/part1"),
        ("labels/{}", "images/{}"),
    ],
)
def test_dota_layouts(tmp_path, labels, pictures):
    texts = {"train": SHIP.replace("ship", "plane"), "val": f"gsd:null\r\n{SHIP} 2\r\n"}
    for split, text in texts.items():
        files = {f"{labels.format(split)}/a.txt": text, f"{pictures.format(split)}/a.jpg": JPEG}
        lay_out(tmp_path, files | {"data.yaml": "train: train\nval: val\nnames: [plane, ship]"})
    found = read(tmp_path, split="val")
    assert (found.dataset.source, found.dataset.classes) == ("dota", ("plane", "ship"))
    assert found.boxes == {f"{pictures.format('val')}/a": [("ship", 15, 5, 30, 20)]}


def test_dota_faults(tmp_path):
    texts = {"a": SHIP, "bad": "1 2 3 ship", "empty": "", "lost": SHIP}
    lay_out(tmp_path, {f"labelTxt/{name}.txt": text for name, text in texts.items()})
    lay_out(tmp_path, {f"images/{name}.jpg": JPEG for name in ("a", "bad", "empty", "bare")})
    found = read(tmp_path)
    assert (found.boxes["images/empty"], found.bad) == ([], {"images/bad": "bad_annotation"})
    assert found.passed_over == {"labelTxt/lost": "no_image", "images/bare.jpg": "no_annotation"}
    with pytest.raises(DataError, match="several sets of labels"):
        read(lay_out(tmp_path, {"labelTxt-v1.5/a.txt": SHIP}))


def test_imagefolder(tmp_path):
    objects = {"bbox": [[10, 5, 20, 30], [50, 1, 2, 3]], "categories": [1, 0]}
    line = json.dumps({"file_name": "a.jpg", "text": "a dog", "objects": objects})
    files = {"train/metadata.jsonl": line, "train/a.jpg": JPEG, "classes.txt": "cat\ndog"}
    found = read(lay_out(tmp_path, files), "pack")
    assert found.boxes == {"train/a.jpg": [*DOG, ("cat", 50, 1, 52, 4)]}
    assert (found.texts, found.skips) == ({"train/a.jpg": "a dog"}, {})
