"""Labels and options that a reading would pass over stop the run."""

import cv2
import numpy as np
import pytest

from beam_prep import DataError, UsageError, load
from tests.sources.reading import JPEG, encoded, lay_out, read
from tests.support import datasets

SUPERVISELY = {"objects": [{"classTitle": "lime", "points": {"exterior": [[4, 6], [30, 20]]}}]}
IMAGES = {"img/first.jpg": JPEG, "img/second.jpg": JPEG, "img/third.jpg": JPEG}


@pytest.mark.parametrize(
    ("files", "fact"),
    [
        ({"ann/first.jpg.json": SUPERVISELY}, "format of Supervisely"),
        ({"det.json": [{"name": "first.jpg", "labels": [{"box2d": {}}]}]}, "BDD100K"),
        ({"gt/gt.txt": "1,1,912,484,97,109,0,7,1\n"}, "MOTChallenge"),
        ({"notes/first_gt.txt": "lime at 4 6"}, "No source knows"),
        ({"export.json": ""}, "export.json has no rows"),
        ({"imagelabels.mat": b"MATLAB 5.0"}, "MATLAB"),
    ],
)
@pytest.mark.parametrize("limit", [None, 1])
def test_a_pack_does_not_lose_labels_in_an_unknown_format(tmp_path, files, fact, limit):
    with pytest.raises(DataError, match=f"{fact}.*--source images") as refusal:
        read(lay_out(tmp_path, IMAGES | files), "pack", limit=limit)
    assert "mend" not in str(refusal.value)
    assert len(read(tmp_path, "pack", source="images").samples) == 3


@pytest.mark.parametrize("recipe", ["detect-train", "classify-train", "segment-train"])
def test_a_loader_names_the_format_too(tmp_path, recipe):
    lay_out(tmp_path, IMAGES | {"ann/first.jpg.json": SUPERVISELY})
    with pytest.raises(DataError, match="format of Supervisely"):
        next(iter(load(recipe, input=tmp_path, workers=0)))


def test_a_few_labels_do_not_hide_the_others(tmp_path):
    files = {name.replace("img", "images"): data for name, data in IMAGES.items()}
    files |= {"labels/first.txt": "0 .5 .5 .2 .2", "classes.txt": "lime"}
    lay_out(tmp_path, files | {f"ann/{name}.json": SUPERVISELY for name in ("second", "third")})
    with pytest.raises(DataError, match="as darknet, 1 of 3 images have labels"):
        read(tmp_path)
    lay_out(tmp_path, {"labels/second.txt": "0 .5 .5 .2 .2"})
    assert len(read(tmp_path).samples) == 3


def test_files_that_label_nothing_stop_nothing(tmp_path):
    others = {
        "all.txt": "img/first.jpg\nimg/second.jpg",
        "camera.json": {"focus": 3},
        "labels.txt": "a\nb",
    }
    assert len(read(lay_out(tmp_path, IMAGES | others), "pack").samples) == 3


@pytest.mark.parametrize("folder", ["depth", "instance"])
@pytest.mark.parametrize("recipe", ["pack", "tf-classification", "tf-segmentation"])
def test_depth_and_instance_maps_are_neither_classes_nor_masks(tmp_path, folder, recipe):
    levels = np.linspace(500, 5500, 3200).reshape(40, 80).astype(np.uint16)
    files = {"image_2/a.png": JPEG, f"{folder}/a.png": cv2.imencode(".png", levels)[1].tobytes()}
    with pytest.raises(DataError, match="not supported"):
        read(lay_out(tmp_path, files), recipe)


def test_classes_may_use_the_same_file_names(tmp_path):
    files = {f"{name}/{number}.jpg": JPEG for name in ("cat", "dog") for number in range(2)}
    assert read(lay_out(tmp_path, files), "pack").dataset.classes == ("cat", "dog")


@pytest.mark.parametrize(
    ("make", "option"),
    [
        (datasets.cityscapes, {"classes": ["road"]}),
        (datasets.coco, {"mask_values": "binary"}),
        (datasets.class_folders, {"input_boxes": "xyxy"}),
        (datasets.class_folders, {"label_frame": "stated"}),
    ],
)
def test_an_option_that_the_source_would_ignore(tmp_path, make, option):
    with pytest.raises(UsageError, match=f"no use for --{next(iter(option)).replace('_', '-')}"):
        read(make(tmp_path), "pack", **option)


YAML = "train: images/train\nnames: [wall, sky]\n"


def test_ultralytics_masks_and_their_mapping(tmp_path):
    mask = encoded(np.repeat([[0] * 20 + [1] * 20 + [7] * 40], 40, axis=0).astype(np.uint8))
    described = f"{YAML}masks_dir: ann\nlabel_mapping: {{-1: ignore_label, 0: ignore_label, 7: 0}}"
    files = {"data.yaml": described, "images/train/a.jpg": JPEG, "ann/train/a.png": mask}
    for recipe in ("pack", "tf-segmentation"):
        found = read(lay_out(tmp_path, files), recipe)
        assert (found.dataset.classes, found.skips) == (("wall", "sky"), {})
        assert found.samples["images/train/a"].mask[0, ::20].tolist() == [255, 1, 0, 0]


@pytest.mark.parametrize("line", ["channels: 10", "depth_scale: 256"])
def test_what_an_ultralytics_file_says_and_is_not_supported(tmp_path, line):
    with pytest.raises(DataError, match="supported"):
        read(lay_out(tmp_path, {"data.yaml": YAML + line, "images/train/a.jpg": JPEG}), "pack")


def test_one_folder_that_is_named_twice_is_one_split(tmp_path):
    files = {"data.yaml": f"{YAML}val: images/train", "images/train/a.jpg": JPEG}
    assert list(read(lay_out(tmp_path, files), "pack").samples) == ["images/train/a"]


def test_the_end_of_a_path_that_is_gone(tmp_path):
    files = {"data.yaml": f"path: /Users/me/project/data\n{YAML}", "data/images/train/a.jpg": JPEG}
    found = read(lay_out(tmp_path, files | {"data/labels/train/a.txt": "1 .5 .5 .5 .5"}))
    assert found.boxes == {"data/images/train/a": [("sky", 20, 10, 60, 30)]}
