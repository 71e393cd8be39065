"""Class folders and bare images, and how any source sees folders, links and names."""

import os

import pytest

from beam_prep import DataError, RunError, UsageError
from beam_prep._storage import folder_cache, local
from tests.sources.reading import JPEG, coco_json, lay_out, read, voc_object, voc_xml
from tests.support.running import write

LITTER = [
    ".DS_Store",
    "Thumbs.db",
    "._a.jpg",
    "._a.xml",
    "._a.txt",
    "._val.json",
    ".ipynb_checkpoints/a-checkpoint.jpg",
    ".ipynb_checkpoints/a-checkpoint.xml",
    "__MACOSX/a.jpg",
]
LINE = "0 0.5 0.5 0.5 0.5"


def labels_of(found):
    return {key: found.dataset.classes[sample.label] for key, sample in found.samples.items()}


def test_class_folders_are_numbered_over_all_splits(tmp_path):
    names = "train/bee/a.jpg", "train/ant/deep/a.JPEG", "val/wasp/a.png", "val/stray.jpg"
    lay_out(tmp_path, dict.fromkeys(names, JPEG))
    train, val = (read(tmp_path, "tf-classification", split=split) for split in ("train", "val"))
    assert train.dataset.classes == val.dataset.classes == ("ant", "bee", "wasp")
    assert list(labels_of(train).items()) == [(names[1], "ant"), (names[0], "bee")]
    assert (labels_of(val), val.bad) == ({names[2]: "wasp"}, {names[3]: "unknown_class"})


def test_a_class_may_be_called_train_and_a_class_file_sets_the_order(tmp_path):
    lay_out(tmp_path, {"car/a.jpg": JPEG, "train/a.jpg": JPEG, "order.txt": "train\ncar"})
    found = read(tmp_path, "tf-classification", classes=tmp_path / "order.txt")
    assert {key: s.label for key, s in found.samples.items()} == {"car/a.jpg": 1, "train/a.jpg": 0}


def test_bare_pictures_are_a_folder_a_split_or_one_file(tmp_path):
    lay_out(tmp_path, dict.fromkeys(["test/b.jpg", "test/x/a.webp", "train/c.jpg"], JPEG))
    assert list(read(tmp_path, "ssd-test").samples) == ["test/b.jpg", "test/x/a.webp"]
    assert list(read(tmp_path / "test", "ssd-test").samples) == ["b.jpg", "x/a.webp"]
    assert list(read(tmp_path / "train/c.jpg", "ssd-test").samples) == ["c.jpg"]
    with pytest.raises(DataError, match="found no samples with boxes"):
        read(tmp_path)
    with pytest.raises(
        UsageError, match="has no split 'val'; pass --split with one of: test, train"
    ):
        read(tmp_path, "ssd-test", split="val")


def test_two_layouts_in_one_folder_need_a_choice(tmp_path):
    files = {"a.jpg": JPEG, "a.xml": voc_xml(voc_object("wolf")), "x.json": coco_json(["a.jpg"])}
    with pytest.raises(UsageError, match="fits coco and voc; choose one with --source"):
        read(lay_out(tmp_path, files))
    assert read(tmp_path, source="voc").dataset.classes == ("wolf",)


@pytest.mark.parametrize(
    ("recipe", "files"),
    [
        ("ssd-test", {"x/a.jpg": JPEG}),
        ("tf-classification", {"ant/a.jpg": JPEG}),
        ("tf-detection", {"val.json": coco_json(["a.jpg"]), "a.jpg": JPEG}),
        ("tf-detection", {"Annotations/a.xml": voc_xml(), "JPEGImages/a.jpg": JPEG}),
        ("tf-detection", {"images/a.jpg": JPEG, "labels/a.txt": LINE, "classes.txt": "ant"}),
        ("ctc-test", {"gt.txt": "a.jpg word", "a.jpg": JPEG}),
    ],
)
def test_litter_changes_nothing(tmp_path, recipe, files):
    clean = read(lay_out(tmp_path, files), recipe)
    for folder in {tmp_path, *((tmp_path / name).parent for name in files)}:
        lay_out(folder, dict.fromkeys(LITTER, b"\0\5\26\7"))
    found = read(tmp_path, recipe)
    assert (found.dataset, list(found.samples), found.skips) == (
        clean.dataset,
        [*clean.samples],
        {},
    )


def test_an_output_inside_the_input_is_no_class(tmp_path):
    write("tf-classification", lay_out(tmp_path, {"ant/a.jpg": JPEG}), tmp_path / "out")
    assert read(tmp_path, "tf-classification").dataset.classes == ("ant",)


@pytest.mark.parametrize(
    ("recipe", "files", "key"),
    [
        ("tf-detection", {"a.png": JPEG, "a.txt": LINE, "classes.txt": "ant"}, "a"),
        ("tf-detection", {"x.json": coco_json(["a.jpg", "a.jpg"])}, "a.jpg"),
        ("ctc-test", {"gt.txt": "a.jpg one\n./a.jpg two"}, "a.jpg"),
    ],
)
def test_a_key_used_twice_is_bad(tmp_path, recipe, files, key):
    found = read(lay_out(tmp_path, files | {"a.jpg": JPEG}), recipe)
    assert (list(found.samples), found.bad) == ([key], {key: "duplicate_key"})


def test_links_are_followed_but_not_in_circles(tmp_path):
    lay_out(tmp_path, {"store/a.jpg": JPEG, "in [1]/bee/b.jpg": JPEG})
    links = {
        "ant": "../store",
        "bee/c.jpg": "../../store/a.jpg",
        "bee/up": "..",
        "bee/d.jpg": "gone",
    }
    for name, target in links.items():
        (tmp_path / "in [1]" / name).symlink_to(target)
    found = read(tmp_path / "in [1]", "tf-classification")
    assert list(found.samples) == ["ant/a.jpg", "bee/b.jpg", "bee/c.jpg"]
    assert found.bad == {"bee/d.jpg": "missing_file"}


def test_a_name_is_never_a_pattern_or_a_namesake(tmp_path):
    names = ["a/1.jpg", "a/2.jpg", "a/3.jpg", "a/*.jpg", "b/1.jpg", "b\0/1.jpg"]
    files = dict.fromkeys([*names[:3], "1.jpg"], JPEG) | {"x.json": coco_json(names)}
    found = read(lay_out(tmp_path, files))
    assert found.bad == dict.fromkeys(names[3:], "missing_file")


def test_a_name_that_is_not_utf8_is_named(tmp_path):
    latin = os.fsdecode(b"caf\xe9")
    lay_out(tmp_path / "in", {"ant/a.jpg": JPEG, f"ant/{latin}.jpg": JPEG})
    assert read(tmp_path / "in", "tf-classification").bad == {"ant/caf\\udce9.jpg": "bad_name"}
    lay_out(tmp_path / "in", {f"{latin}/a.jpg": JPEG})
    with pytest.raises(DataError, match=r"class folder 'caf.*' is not UTF-8"):
        read(tmp_path / "in", "tf-classification")
    lay_out(tmp_path / "in", {f"{latin}/data.mdb": b""})
    with pytest.raises(DataError, match=r"database '.*caf.*' is not UTF-8"):
        read(tmp_path / "in", "ctc-test")


@pytest.mark.parametrize(
    "files",
    [
        {"train.txt": "{}/val/a.jpg 1,2,3,4,0", "classes.txt": "ant"},
        {"data.yaml": "path: {}\nval: val\nnames: [ant]", "val/a.txt": LINE},
    ],
)
def test_a_prefix_that_may_not_be_read_counts_as_gone(tmp_path, monkeypatch, files):
    closed, children = [f"{tmp_path}/home"], local.children

    def guarded(folder):
        if folder.startswith(closed[-1]):
            raise PermissionError(13, "Permission denied")
        return children(folder)

    monkeypatch.setattr(local, "children", guarded)
    files = {name: text.format(closed[0]) for name, text in files.items()}
    root = lay_out(tmp_path / "in", files | {"val/a.jpg": JPEG})
    assert [len(boxes) for boxes in read(root).boxes.values()] == [1]
    closed.append(f"{root}/val")
    with pytest.raises(RunError, match="Permission denied"):
        read(root)


def test_a_web_address_is_a_prefix_that_is_gone(tmp_path, monkeypatch):
    monkeypatch.setattr(folder_cache, "list_folders", pytest.fail)
    name = "https://labels.invalid/upload/images/a.jpg"
    found = read(lay_out(tmp_path, {"x.json": coco_json([name]), "images/a.jpg": JPEG}))
    assert list(found.samples) == [name]
