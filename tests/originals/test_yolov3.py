import json
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from beam_prep import Job
from beam_prep._batching.serial import plan_batches
from beam_prep._dataset.in_process import references_of
from beam_prep._samples.batch_decoder import decode
from beam_prep.transforms import apply
from tests.support.draws import Legacy
from tests.support.running import prepare

GRIDS = ("bbox_true_13", "bbox_true_26", "bbox_true_52")


@pytest.fixture(scope="module")
def coco_list(data, tmp_path_factory):
    """Real COCO photos as a keras-yolo3 list."""
    document = json.loads((data / "coco/annotations/instances_val2017.json").read_bytes())
    ids = [category["id"] for category in document["categories"]]
    lines = []
    for image in document["images"][:24]:
        own = [a for a in document["annotations"] if a["image_id"] == image["id"]]
        boxes = [(*map(int, a["bbox"]), ids.index(a["category_id"])) for a in own]
        fields = [f"{x},{y},{x + w},{y + h},{c}" for x, y, w, h, c in boxes if w > 2 and h]
        lines += [" ".join([str(data / "coco/val2017" / image["file_name"]), *fields])] * bool(
            fields
        )
    folder = tmp_path_factory.mktemp("keras")
    (folder / "val.txt").write_text("\n".join(lines))
    (folder / "classes.txt").write_text("\n".join(map(str, ids)))
    return SimpleNamespace(path=folder / "val.txt", lines=lines, classes=ids)


@pytest.fixture
def mushrooms(data):
    path = data / "keras_yolo3_mushrooms/valid/_annotations.txt"
    lines = [f"{path.parent}/{line}" for line in path.read_text().splitlines()]
    return SimpleNamespace(path=path, lines=lines, classes=["CoW", "chanterelle"])


@pytest.mark.parametrize("shape", [(352, 640), (416, 416)])
@pytest.mark.parametrize("name", ["coco_list", "mushrooms"])
def test_val_is_identical(originals, request, monkeypatch, name, shape):
    listed = request.getfixturevalue(name)
    monkeypatch.setattr(np.random, "shuffle", lambda rows: None)
    script = originals.yolov3_datagen(shape, len(listed.lines), listed.classes)
    theirs = script.DataGen(originals.yolov3_config(), [], listed.lines).next_batch_validate()

    [ours], findings = prepare("yolov3-val", listed.path, set={"input_shape": shape})

    np.testing.assert_array_equal(ours["images"], theirs["images"].astype(np.float32), strict=True)
    lost_classes = 0
    for grid in GRIDS:
        np.testing.assert_array_equal(ours[grid][..., :5], theirs[grid][..., :5], strict=True)
        # The original also leaves the class of a box that lost its cell.
        np.testing.assert_array_equal(ours[grid][..., 5:].sum(axis=-1), ours[grid][..., 4])
        assert (ours[grid] <= theirs[grid]).all()
        lost_classes += int((theirs[grid] - ours[grid]).sum())
    assert lost_classes <= sum(finding.reason == "grid_collision" for finding in findings)


def test_train_agrees_given_the_same_draws(originals, coco_list):
    shape = 352, 640
    script = originals.yolov3_datagen(shape, 1, coco_list.classes)
    generator = script.DataGen(originals.yolov3_config(), [], [])
    job = Job("yolov3-train", input=coco_list.path, shuffle=False, remainder="keep")
    [batch] = plan_batches(job, references_of(job))
    compared = 0
    for seed, (line, sample) in enumerate(
        zip(coco_list.lines, decode(batch, job.recipe).samples, strict=True)
    ):
        np.random.seed(seed)
        image, boxes = generator.read_data(line, shape, True)
        # The original shuffles before it drops boxes, so only the set of them can be compared.
        ours = apply(job.recipe.operations, sample, Legacy(np.random.RandomState(seed)))
        if image is None:
            assert not len(ours.objects)
            continue
        compared += 1
        rows = np.column_stack([ours.objects.boxes, ours.objects.classes])
        assert sorted(rows.tolist()) == sorted(boxes[boxes.any(axis=1)].tolist())
        assert abs(ours.image - image * 255).mean() < 1
    assert compared > 15


def test_a_centre_on_a_cell_border_rounds_as_in_the_original(originals, tmp_path):
    Image.new("RGB", (640, 352)).save(tmp_path / "a.png")
    (tmp_path / "val.txt").write_text("a.png 219,100,229,113,0")
    (tmp_path / "classes.txt").write_text("person")
    generator = originals.yolov3_datagen(class_names=["person"]).DataGen(
        originals.yolov3_config(), [], []
    )
    theirs = generator.preprocess_true_boxes(np.array([[[219, 100, 229, 113, 0]]]), (352, 640))[2]
    [ours], _ = prepare("yolov3-val", tmp_path / "val.txt")
    np.testing.assert_array_equal(ours["bbox_true_52"], theirs)
    assert np.argwhere(theirs[0, ..., 4]).tolist() == [[13, 27, 0]]
