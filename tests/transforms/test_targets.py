"""What the arrangements do in the cases where the originals go wrong."""

import doctest

import numpy as np
import pytest

import beam_prep.transforms
from beam_prep import File, Reference
from beam_prep.transforms import Objects, Sample, _sample, arrange_rcnn_train
from beam_prep.transforms._arrangements.base import Context
from beam_prep.transforms._arrangements.paddle import PaddleYolo
from beam_prep.transforms._arrangements.text import CtcLabels
from beam_prep.transforms._arrangements.yolo import YoloGrids

ANCHORS = (10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119, 116, 90, 156, 198, 163, 326)


def arrange(arrangement, boxes, classes):
    context = Context(classes="abc", canvas=(64, 128))
    sample = Sample("s", np.zeros((64, 128, 3), np.uint8), objects=Objects.of(boxes, classes))
    return arrangement([sample], context), [note.reason for _, note in context.notes]


def test_only_the_winner_of_a_cell_has_its_class_set():
    grids, reasons = arrange(YoloGrids(ANCHORS), [[8, 8, 18, 21], [9, 8, 19, 20]], [0, 2])
    assert grids["bbox_true_52"][0, 1, 1, 0].tolist() == [
        14 / 128,
        14 / 64,
        10 / 128,
        12 / 64,
        1,
        0,
        0,
        1,
    ]
    assert reasons == ["grid_collision"]


def test_a_box_without_width_costs_no_other_box_its_anchor():
    grids, reasons = arrange(
        YoloGrids(ANCHORS), [[5, 5, 5, 9], [0, 0, 120, 64], [60, 30, 70, 43]], [0, 1, 2]
    )
    marked = {
        name: grid[grid[..., 4] == 1][:, 5:].tolist()
        for name, grid in grids.items()
        if grid.ndim == 5
    }
    assert marked == {"bbox_true_13": [[0, 1, 0]], "bbox_true_26": [], "bbox_true_52": [[0, 0, 1]]}
    assert reasons == ["empty_box"]


def test_six_anchors_make_two_layers():
    grids, _ = arrange(YoloGrids(ANCHORS[:12]), [[0, 0, 10, 13], [60, 0, 122, 45]], [0, 1])
    assert list(grids) == ["bbox_true_13", "bbox_true_26", "input_shape"]
    assert np.argwhere(grids["bbox_true_13"][0, ..., 4]).tolist() == [[0, 2, 1]]
    assert np.argwhere(grids["bbox_true_26"][0, ..., 4]).tolist() == [[0, 0, 0]]


@pytest.mark.parametrize(
    "arrangement", [YoloGrids(ANCHORS, max_boxes=2), PaddleYolo("eval", max_boxes=2)]
)
def test_each_box_past_the_limit_is_noted(arrangement):
    _, reasons = arrange(arrangement, [[20 * n, 0, 20 * n + 10, 13] for n in range(5)], 0)
    assert reasons == ["box_limit"] * 3


def test_an_empty_outline_costs_no_later_box_its_mask():
    triangle = np.array([[1.0, 1], [5, 1], [1, 5]])
    bitmap = np.zeros((9, 9), np.uint8)
    bitmap[2:6, 3:8] = 1
    objects = Objects.of(
        [[0, 0, 9, 9]] * 4, crowd=[0, 0, 1, 0], segments=[(), (triangle,), bitmap, bitmap]
    )
    sample = Sample("s", np.zeros((9, 9, 3), np.uint8), objects=objects)
    masks = arrange_rcnn_train(sample, (9, 9, 1), masks=True)["gt_masks"]
    corners = [[3.5, 2.5], [3.5, 5.5], [7.5, 5.5], [7.5, 2.5]]
    assert [[p.tolist() for p in outline] for outline in masks] == [
        [],
        [triangle.tolist()],
        [[[0, 0]]],
        [corners],
    ]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("Ab", None),
        ("", None),
        ("abab", None),
        ("ababa", "label_too_long"),
        ("aab", None),
        ("aabb", "label_does_not_fit"),
        ("aé", "foreign_character"),
    ],
)
def test_which_labels_ctc_admits(text, reason):
    objection = CtcLabels("ab", sequence_length=4, max_length=4).objection(
        Reference("k", File("k"), text=text)
    )
    assert (objection and objection.reason) == reason


def test_a_batch_of_empty_labels_has_two_columns_of_indices():
    fields = CtcLabels("ab")([Sample("s", np.zeros((1, 1, 3), np.uint8))], Context())
    assert fields["label_indices"].shape == (0, 2)


@pytest.mark.parametrize("module", [beam_prep.transforms, _sample])
def test_the_docstring_examples_hold(module):
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed
