"""A loader hides neither repairs nor damage."""

import json
import shutil
import zipfile

import pytest
import simplejpeg

from beam_prep import DataError, load
from tests.support import datasets
from tests.support.comparing import assert_equal
from tests.support.running import prepare, write

_OPTIONS = {"batch_size": 2, "set": {"size": 32}}


def with_boxes(root, count, boxes):
    """`boxes` replaces those of some annotations, by their position."""
    path = datasets.coco(root, count) / "annotations/instances_train.json"
    document = json.loads(path.read_text())
    for position, annotation in enumerate(document["annotations"]):
        annotation["bbox"] = boxes(position) or annotation["bbox"]
    path.write_text(json.dumps(document))
    return root


def in_order(findings):
    return sorted(findings, key=lambda one: list(one.values()))


@pytest.mark.parametrize(("workers", "edit"), [(0, {"class_map": {"bird": None}}), (1, {})])
def test_repairs_are_those_of_a_run_and_warned_of_once(tmp_path, workers, edit):
    root = with_boxes(tmp_path, 8, {1: [500, 0, 9, 9], 2: [500, 0, 9, 9], 4: [5, 5, 500, 9]}.get)
    options = _OPTIONS | edit
    stored = [
        {"key": one.key, "reason": one.reason, "detail": one.detail}
        for one in prepare("detect-train", root, **options)[1]
        if one.action == "repaired"
    ]
    with (
        load("detect-train", input=root, workers=workers, **options) as loader,
        pytest.warns(UserWarning, match=r"repaired 000\d\.jpg.*loader\.repaired") as caught,
    ):
        assert len([*loader, *loader]) == 8
    assert len(caught) == 1
    assert in_order(loader.repaired) == in_order(stored)
    assert len({one["reason"] for one in stored}) > 1


@pytest.mark.filterwarnings("ignore:repaired")
def test_losing_most_boxes_stops_it(tmp_path):
    root = with_boxes(tmp_path, 300, lambda position: position > 100 and [500, 500, 9, 9])
    with pytest.raises(DataError, match=r"boxes are empty or outside their image"):
        list(load("detect-train", input=root, workers=0, **_OPTIONS))


@pytest.mark.filterwarnings("ignore:repaired")
def test_a_few_bad_boxes_in_a_row_do_not(tmp_path):
    root = with_boxes(tmp_path, 40, lambda position: position >= 70 and [500, 500, 9, 9])
    loader = load("detect-train", input=root, workers=0, shuffle=False, **_OPTIONS)
    assert len(list(loader.epoch(0, start_step=18))) == 2
    assert len(list(loader.epoch(0))) == 20
    assert len(loader.repaired) == 9


@pytest.mark.parametrize("is_zipped", [False, True])
def test_damage_below_every_crop_is_noticed(tmp_path, is_zipped):
    whole = datasets.jpeg_bytes(datasets.picture(800, 100))
    root = datasets.class_folders(tmp_path / "images")
    (root / "ant/0.jpg").write_bytes(whole[:-900] + whole[-300:])
    if is_zipped:
        with zipfile.ZipFile(tmp_path / "images.zip", "w", zipfile.ZIP_STORED) as archive:
            for path in root.rglob("*.jpg"):
                archive.write(path, path.relative_to(root))
        shutil.rmtree(root)
        root = tmp_path / "images.zip"
    loader = load("classify-val", input=root, workers=0, **_OPTIONS)
    with pytest.raises(DataError, match="is corrupt"):
        list(loader)


def test_only_a_packs_images_are_left_early(tmp_path, monkeypatch):
    for name in "ant", "bee":
        datasets.save(tmp_path / f"images/{name}/0.jpg", datasets.picture(800, 100))
    write("pack", tmp_path / "images", tmp_path / "pack")
    decode, heights = simplejpeg.decode_jpeg, []

    def record(*arguments, **options):
        heights.append(simplejpeg.decode_jpeg_header(arguments[0])[0])
        return decode(*arguments, **options)

    monkeypatch.setattr(simplejpeg, "decode_jpeg", record)
    batches = [
        list(load("classify-val", input=tmp_path / name, workers=0, cache=False, **_OPTIONS))
        for name in ("images", "pack")
    ]
    assert_equal(*batches)
    assert [height == 800 for height in heights] == [True, True, False, False]
