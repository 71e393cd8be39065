import pytest

from beam_prep import DataError, UsageError
from tests.sources.reading import JPEG, lay_out, read, voc_object, voc_xml

DOG = ("dog", 10, 5, 30, 35)
XML = voc_xml(voc_object())


def samples(*ids):
    pairs = ({f"Annotations/{one}.xml": XML, f"JPEGImages/{one}.jpg": JPEG} for one in ids)
    return {name: content for pair in pairs for name, content in pair.items()}


def one_picture(root, *children):
    return lay_out(root, {"a.xml": voc_xml(*children), "a.jpg": JPEG})


@pytest.mark.parametrize(
    ("xml", "picture", "more"),
    [
        ("Annotations/a.xml", "JPEGImages/a.jpg", {}),
        ("annotations/a.XML", "images/a.PNG", {}),
        ("VOCdevkit/VOC2007/Annotations/a.xml", "VOCdevkit/VOC2007/JPEGImages/a.jpg", {}),
        ("valid/a.xml", "valid/a.jpg", {"train/b.xml": XML}),
        ("Annotations/val/a.xml", "images/val/a.jpg", {"Annotations/train/b.xml": XML}),
        (
            "Annotations/a.xml",
            "JPEGImages/a.jpg",
            {
                "ImageSets/Main/default.txt": "a\n",
                "labelmap.txt": "# label:color_rgb:parts:actions\nbackground:0,0,0::\ndog:1,2,3::",
            },
        ),
        ("Annotations/a.xml", "JPEGImages/a.jpg", {"class_names.txt": "_background_\ndog"}),
    ],
)
def test_layouts(tmp_path, xml, picture, more):
    found = read(lay_out(tmp_path, {xml: XML, picture: JPEG} | more), "yolov3-val")
    assert (found.boxes, found.dataset.classes) == ({"a": [DOG]}, ("dog",))


def test_several_years_need_a_choice(tmp_path):
    for year in ("VOC2007", "VOC2012"):
        lay_out(tmp_path / year, samples("a"))
    with pytest.raises(UsageError, match="VOC2007, VOC2012"):
        read(tmp_path)


def test_decimals_parts_and_optional_tags(tmp_path):
    part = voc_object("head", (1, 1, 2, 2)).replace("object", "part")
    root = one_picture(
        tmp_path,
        "<size><width>0</width><height>0</height></size><filename>other.jpg</filename>",
        voc_object(" dog ", (10.5, " 5 ", "3e1", 35.25), f"{part}<difficult/><pose></pose>"),
        voc_object(more="<difficult>1</difficult><truncated>True</truncated><pose>Left</pose>"),
    )
    found = read(root)
    assert (found.boxes, found.repairs("a")) == ({"a": [("dog", 10.5, 5, 30, 35.25), DOG]}, [])
    objects = found.samples["a"].objects
    assert objects.difficult.tolist() == objects.truncated.tolist() == [False, True]
    assert objects.poses.tolist() == ["", "Left"]


def test_an_id_too_long_for_a_record_gives_way_to_the_position(tmp_path):
    assert read(one_picture(tmp_path, "<id>42</id>")).samples["a"].image_id == 42
    assert read(one_picture(tmp_path, f"<id>{10**30}</id>")).samples["a"].image_id == 0


def test_filename_finds_a_picture_of_another_name_but_never_anothers(tmp_path):
    files = samples("a") | {
        "Annotations/b.xml": voc_xml("<filename>D:\\x\\photo.jpg</filename>"),
        "Annotations/c.xml": voc_xml("<filename>a.jpg</filename>"),
        "JPEGImages/photo.jpg": JPEG,
        "JPEGImages/spare.jpg": JPEG,
    }
    found = read(lay_out(tmp_path, files))
    assert (found.boxes, found.bad) == ({"a": [DOG], "b": []}, {"c": "missing_file"})
    assert found.passed_over == {"JPEGImages/spare.jpg": "no_annotation"}


def test_two_pictures_of_one_id_are_bad_unless_filename_chooses(tmp_path):
    files = samples("a", "b") | {"JPEGImages/a.png": JPEG, "JPEGImages/b.png": JPEG}
    files |= {"Annotations/b.xml": voc_xml("<filename>b.png</filename>")}
    found = read(lay_out(tmp_path, files | {"ImageSets/Main/val.txt": "a\nb"}))
    assert found.bad == {"a": "duplicate_key"} and "a.png" in found.detail("a")
    assert found.samples["b"].file_name == "b.png"


def test_split_lists_give_the_order_and_empty_ones_are_no_splits(tmp_path):
    lists = {"train": "c\na\n", "val": "", "dog_train": "a  1\nb -1\n"}
    lay_out(tmp_path, samples("a", "b", "c"))
    folder = lay_out(tmp_path / "ImageSets/Main", {f"{n}.txt": text for n, text in lists.items()})
    assert list(read(tmp_path).boxes) == list(read(folder / "train.txt").boxes) == ["c", "a"]
    assert list(read(folder / "dog_train.txt").boxes) == ["a", "b"]
    for input, split in ((tmp_path, "val"), (folder / "val.txt", None)):
        with pytest.raises(DataError, match="lists no samples"):
            read(input, split=split)
    (folder / "train.txt").write_text("")
    assert list(read(tmp_path).boxes) == ["a", "b", "c"]


def test_joined_splits_may_share_ids(tmp_path):
    for split in ("train", "val"):
        one_picture(tmp_path / split, voc_object())
    assert read(tmp_path, split="train_val").boxes == {"train/a": [DOG], "val/a": [DOG]}


def test_an_official_set_has_all_twenty_classes(tmp_path):
    classes = read(one_picture(tmp_path, "<folder>VOC2007</folder>", voc_object())).dataset.classes
    assert (len(classes), classes.index("dog")) == (20, 11)


def test_an_unknown_class_names_the_file_and_line(tmp_path):
    one_picture(tmp_path, "<!-- an <object> -->", voc_object(), voc_object("wolf"))
    found = read(lay_out(tmp_path, {"classes.txt": "cat\ndog"}))
    assert found.bad == {"a": "unknown_class"}
    assert f"{tmp_path}/a.xml line 4: class 'wolf'" in found.detail("a")


@pytest.mark.parametrize(
    ("text", "fact"),
    [
        (voc_xml(voc_object(box=("10,5", 5, 30, 35))), "line 2: an object needs"),
        (voc_xml(voc_object(), voc_object(box=("nan", 5, 30, 35))), "line 3: an object needs"),
        (voc_xml(voc_object("")), "line 2: an object needs"),
        (XML[:-9], "is not well-formed XML"),
        ("<annotations/>", "starts with <annotations>"),
    ],
)
def test_a_bad_file_costs_only_its_own_sample(tmp_path, text, fact):
    found = read(lay_out(tmp_path, samples("a", "b") | {"Annotations/a.xml": text}))
    assert (found.boxes, found.bad) == ({"b": [DOG]}, {"a": "bad_annotation"})
    assert f"a.xml {fact}" in found.detail("a")
