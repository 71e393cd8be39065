import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as coco_mask

from beam_prep import DataError, UsageError
from beam_prep._samples.outlines import _run_lengths
from beam_prep.transforms._kernels.segments import segment_bitmap
from tests.sources.reading import JPEG, coco_json, lay_out, read
from tests.support.running import prepare

DOG = ("dog", 10, 5, 30, 35)
MASKS = {"set": {"masks": True}}


def one_picture(root, *annotations, **categories):
    return lay_out(root, {"a.json": coco_json(["a.jpg"], annotations, **categories), "a.jpg": JPEG})


def compressed(bitmap):
    return coco_mask.encode(np.asfortranarray(bitmap))["counts"].decode()


@pytest.mark.parametrize(
    ("document", "file_name", "picture", "split"),
    [
        ("annotations/instances_val2017.json", "a.jpg", "val2017/a.jpg", "val"),
        ("annotations/instances_val2017.json", "a.jpg", "images/val2017/a.jpg", "val2017"),
        ("annotations/instances_default.json", "a.jpg", "images/a.jpg", None),
        ("annotations/instances_default.json", "a.jpg", "images/default/a.jpg", None),
        ("annotations/instances_Validation.json", "a.jpg", "images/Validation/a.jpg", "val"),
        ("valid/_annotations.coco.json", "a.jpg", "valid/a.jpg", "val"),
        ("annotations.json", "JPEGImages\\a.jpg", "JPEGImages/a.jpg", None),
        ("labels.json", "a.jpg", "data/a.jpg", None),
        ("result.json", "C:\\Users\\me\\images\\a.jpg", "images/a.jpg", None),
    ],
)
def test_layouts_are_found_from_the_folder_or_the_file(
    tmp_path, document, file_name, picture, split
):
    lay_out(tmp_path, {document: coco_json([file_name], [{}]), picture: JPEG})
    for input in (tmp_path, tmp_path / document):
        assert read(input, split=split).boxes == {file_name.replace("\\", "/"): [DOG]}


def test_files_of_other_tasks_are_passed_over(tmp_path):
    files = {f"annotations/{task}_val.json": coco_json(["a.jpg"]) for task in ("captions", "stuff")}
    files |= {"annotations/instances_val.json": coco_json(["a.jpg"], [{}]), "val/a.jpg": JPEG}
    assert read(lay_out(tmp_path, files)).boxes == {"a.jpg": [DOG]}


def test_pictures_keep_the_files_order_with_or_without_annotations(tmp_path):
    document = coco_json(["b.jpg", "a.jpg"], [{"image_id": 2}, {"image_id": 9}])
    found = read(lay_out(tmp_path, {"x.json": document, "a.jpg": JPEG, "b.jpg": JPEG}))
    assert list(found.boxes.items()) == [("b.jpg", []), ("a.jpg", [DOG])]
    assert found.passed_over == {"image_id 9": "no_image"}


@pytest.mark.parametrize(
    ("ids", "in_records"), [((0, 1), (1, 2)), ((3, 90), (3, 90)), ((1, 10**20), (1, 2))]
)
def test_category_ids_may_start_at_0_or_have_gaps(tmp_path, ids, in_records):
    categories = [{"id": str(ids[0]), "name": "cat"}, {"id": str(ids[1]), "name": "dog"}]
    root = one_picture(tmp_path, {"category_id": str(ids[1])}, categories=categories)
    assert read(root).dataset.class_ids == in_records
    [batch], _ = prepare("tf-detection", root)
    assert batch["image/object/class/label"][0].tolist() == [in_records[1]]


def test_two_categories_of_one_name_stay_apart(tmp_path):
    found = read(one_picture(tmp_path, {}, {"category_id": 1}, categories=["dog", "dog"]))
    assert found.dataset.classes == ("dog", "dog")
    assert found.samples["a.jpg"].objects.classes.tolist() == [1, 0]


def test_one_id_for_two_categories_is_refused(tmp_path):
    with pytest.raises(DataError, match="category id 1 to both 'cat' and 'dog'"):
        read(one_picture(tmp_path, categories=["cat", {"id": 1, "name": "dog"}]))


def test_numbers_may_be_written_as_text_or_decimals(tmp_path):
    loose = {"image_id": "1", "category_id": 2.0, "bbox": ["10", 5.0, "20.0", 30], "iscrowd": 0.0}
    assert read(one_picture(tmp_path, loose)).boxes == {"a.jpg": [DOG]}


@pytest.mark.parametrize("size", [0, None, -1, 1e30, "inf"])
def test_a_placeholder_for_the_size_is_no_size(tmp_path, size):
    document = coco_json([{"file_name": "a.jpg", "height": size, "width": size}], [{}])
    found = read(lay_out(tmp_path, {"a.json": document, "a.jpg": JPEG}))
    assert (found.boxes, found.repairs("a.jpg")) == ({"a.jpg": [DOG]}, [])


def test_joined_splits_may_share_file_names(tmp_path):
    for split in ("train", "val"):
        document = coco_json(["a.jpg"], [{}, {"image_id": 9}])
        lay_out(tmp_path / split, {"_annotations.coco.json": document, "a.jpg": JPEG})
    found = read(tmp_path, split="train_val")
    assert (found.boxes, found.bad) == ({"train/a.jpg": [DOG], "val/a.jpg": [DOG]}, {})
    with pytest.raises(UsageError, match="pass --split with one of: train, val"):
        read(tmp_path)


SQUARE = np.zeros((40, 80), np.uint8)
SQUARE[5:35, 10:30] = 1


@pytest.mark.parametrize("crowd", [0, 1])
@pytest.mark.parametrize(
    "outline",
    [
        [[10, 5, 30, 5, 30, 35, 10, 35]],
        [10, 5, 30, 5, 30, 35, 10, 35],
        [[1, 2, 3, 4], [10, 5, 20, 5, 20, 35, 10, 35], [20, 5, 30, 5, 30, 35, 20, 35]],
        {"size": [40, 80], "counts": [405, *[30, 10] * 19, 30, 2005]},
        {"size": [40, 80], "counts": compressed(SQUARE)},
    ],
)
def test_every_form_of_outline_gives_the_same_mask(tmp_path, outline, crowd):
    root = one_picture(tmp_path, {"segmentation": outline, "iscrowd": crowd})
    objects = read(root, **MASKS).samples["a.jpg"].objects
    np.testing.assert_array_equal(segment_bitmap(objects.segments[0], (40, 80)), SQUARE)
    assert objects.crowd.tolist() == [crowd]


@pytest.mark.parametrize("outline", ["absent", None, [], [[]], {}, "", [[1, 2, 3, 4]]])
def test_an_object_without_an_outline_keeps_its_box_and_is_named(tmp_path, outline):
    root = one_picture(tmp_path, {} if outline == "absent" else {"segmentation": outline})
    found = read(root, **MASKS)
    assert (found.boxes, found.repairs("a.jpg")) == ({"a.jpg": [DOG]}, ["no_outline"])


@pytest.mark.parametrize(
    ("outline", "fact"),
    [
        ([[1, 2, 3, 4, 5]], "an x and a y"),
        ([[1, 2, 3, 4, 5, "nan"]], "not finite"),
        ({"size": [80, 40], "counts": [3200]}, "for the size (80, 40)"),
        ({"size": [40, 80], "counts": [5, 5]}, "do not add up"),
        ({"size": [40, 80], "counts": "55"}, "do not add up"),
        ({"size": [40, 80], "counts": f"b'{compressed(SQUARE)}'"}, "not COCO's compressed"),
    ],
)
def test_a_broken_outline_is_bad_only_where_it_is_needed(tmp_path, outline, fact):
    root = one_picture(tmp_path, {"segmentation": outline})
    found = read(root, **MASKS)
    assert found.bad == {"a.jpg": "bad_annotation"} and fact in found.detail("a.jpg")
    assert read(root).boxes == {"a.jpg": [DOG]}


@given(st.lists(st.integers(0, 40) | st.integers(0, 10**8), min_size=1, max_size=20))
def test_compressed_runs_unpack_to_what_pycocotools_packed(runs):
    packed = coco_mask.frPyObjects({"size": [1, sum(runs)], "counts": runs}, 1, sum(runs))
    assert _run_lengths(packed["counts"].decode()) == runs


@pytest.mark.parametrize(
    ("change", "reason", "fact"),
    [
        ({"category_id": 7}, "unknown_class", "a.json, annotation 1: category_id 7"),
        ({"bbox": []}, "bad_annotation", "a.json, annotation 1: bbox must be"),
        ({"bbox": [1, 2, "inf", 4]}, "bad_annotation", "not finite"),
    ],
)
def test_a_bad_annotation_is_named(tmp_path, change, reason, fact):
    found = read(one_picture(tmp_path, change))
    assert found.bad == {"a.jpg": reason} and fact in found.detail("a.jpg")


def test_pictures_that_share_an_id_are_bad(tmp_path):
    document = coco_json(["a.jpg", {"id": 1, "file_name": "b.jpg"}], [{}])
    found = read(lay_out(tmp_path, {"x.json": document, "a.jpg": JPEG, "b.jpg": JPEG}))
    assert found.bad == {"a.jpg": "bad_annotation", "b.jpg": "bad_annotation"}


@pytest.mark.parametrize(
    ("text", "fact"),
    [
        ('{"images": [{"id": 1', "cannot be parsed"),
        ('{"images": [{"width": NaN', 'near .*"width": NaN'),
        ('{"images": [{"id": 1}]}', "`file_name`"),
    ],
)
def test_a_broken_file_ends_the_run(tmp_path, text, fact):
    with pytest.raises(DataError, match=rf"a\.json .*{fact}"):
        read(lay_out(tmp_path, {"a.json": text}))
