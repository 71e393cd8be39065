"""Paint a shape, run a random chain, and see that its box, polygon and masks still sit on it."""

import cv2
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from beam_prep import transforms as t
from beam_prep.transforms._kernels.boxes import clip_polygon
from beam_prep.transforms._kernels.geometry import turn_objects, turn_pixels
from beam_prep.transforms._kernels.segments import segment_bitmap

BLACK = 0, 0, 0
sides = st.integers(150, 260)
sizes = st.tuples(sides, sides)
operations = st.one_of(
    st.just(t.RandomFlip()),
    st.just(t.ShuffleBoxes()),
    st.builds(
        t.Resize, sizes, st.sampled_from(["stretch", "letterbox", "inside"]), fill=st.just(BLACK)
    ),
    st.builds(t.RandomFilterResize, sizes),
    st.builds(t.CentreCrop, sides, sizes),
    st.builds(t.RandomScaleCrop, sides, sizes, st.just((0.8, 1.3))),
    st.builds(t.RandomPlace, sizes, scale=st.just((0.6, 1.4)), fill=st.just(BLACK)),
    st.just(t.RandomExpand(max_ratio=1.5, fill=BLACK)),
    st.just(t.RandomIouCrop(scale=(0.6, 1))),
)


def painted(size, box):
    """A red rectangle, labelled twice: with a polygon, and with a bitmap."""
    x1, y1, x2, y2 = box
    bitmap = np.zeros(size, np.uint8)
    bitmap[y1:y2, x1:x2] = 1
    polygon = np.array([[x1, y1], [x2, y1], [x2, y2], [x1, y2]], float)
    objects = t.Objects.of([box, box], [3, 7], crowd=[False, True], segments=[(polygon,), bitmap])
    return t.Sample("shape", bitmap[..., None] * np.uint8([255, 0, 0]), bitmap, objects)


def bounds(pixels):
    x, y, width, height = cv2.boundingRect(pixels.astype(np.uint8))
    return np.array([x, y, x + width, y + height])


@settings(max_examples=150)
@given(
    sizes,
    st.integers(20, 60),
    st.integers(20, 60),
    st.lists(operations, min_size=1, max_size=4),
    st.integers(0, 99),
)
def test_labels_stay_on_the_shape(size, x, y, chain, seed):
    before = painted(size, (x, y, x + 80, y + 70))
    untouched = before.image.copy(), before.objects.boxes.copy()
    after = t.apply(chain, before, np.random.default_rng(seed))

    np.testing.assert_array_equal(before.image, untouched[0])
    np.testing.assert_array_equal(before.objects.boxes, untouched[1])
    objects = after.objects
    if not len(objects):
        # Only a fixed crop may lose the shape, and then none of it may be left to see.
        assert any(isinstance(operation, t.CentreCrop) for operation in chain)
        assert not (after.mask == 1).any()
        return
    assert sorted(objects.classes) == [3, 7]
    assert objects.crowd.tolist() == (objects.classes == 7).tolist()
    # Grey comes from the letterbox that stands in for an augmentation that was left out.
    red = after.image[..., 0].astype(int) - after.image[..., 1] > 127
    slack = 1.5 * len(chain) + 1
    for box, segment in zip(objects.boxes, objects.segments, strict=True):
        is_sliver = (box[2:] - box[:2]).min() <= 2 * slack
        for pixels in (red, after.mask == 1, segment_bitmap(segment, after.size)):
            # A sliver may cover no whole pixel, but whatever shows must lie under its box.
            if pixels.any() or not is_sliver:
                np.testing.assert_allclose(bounds(pixels), box, atol=slack)


@given(st.integers(2, 8), sizes)
def test_turning_upright_moves_boxes_with_pixels(orientation, size):
    stored = painted(size, (10, 30, 50, 100))
    upright = turn_pixels(stored.mask, orientation)
    objects = turn_objects(stored.objects, orientation, upright.shape)
    np.testing.assert_array_equal(objects.boxes[0], bounds(upright))
    for segment in objects.segments:
        np.testing.assert_array_equal(segment_bitmap(segment, upright.shape), upright)


@given(st.lists(st.tuples(st.integers(-60, 160), st.integers(-60, 160)), min_size=3, max_size=3))
def test_clipping_a_triangle_keeps_the_area_inside(points):
    triangle = np.array(points, np.float32)
    frame = np.float32([[0, 0], [100, 0], [100, 80], [0, 80]])
    clipped = clip_polygon(triangle.astype(float), (80, 100))
    assert ((clipped > -1e-9) & (clipped < np.array([100, 80]) + 1e-9)).all()
    if cv2.contourArea(triangle) > 1:
        area = cv2.contourArea(clipped.astype(np.float32)) if len(clipped) else 0
        assert abs(area - cv2.intersectConvexConvex(triangle, frame)[0]) < 0.1


def test_mixup_keeps_both_shapes_with_their_weights():
    first, second = painted((100, 200), (5, 5, 40, 40)), painted((150, 120), (60, 90, 110, 140))
    mixed = t.apply(
        [t.RandomFlip(1), t.Mixup()], first.replace(partner=second), np.random.default_rng(0)
    )
    assert mixed.size == (150, 200)
    assert mixed.objects.boxes[::2].tolist() == [[160, 5, 195, 40], [10, 90, 60, 140]]
    for box, score, segment in zip(
        mixed.objects.boxes.astype(int), mixed.objects.scores, mixed.objects.segments, strict=True
    ):
        assert abs(mixed.image[box[1], box[0], 0] - 255 * score) < 1
        np.testing.assert_array_equal(bounds(segment_bitmap(segment, mixed.size)), box)


def test_an_augmentation_that_never_leaves_a_box_is_left_out_and_noted():
    def cut_everything(sample, rng):
        rng.random()
        return t.Sample(sample.key, np.zeros((50, 100, 3), np.uint8))

    after = t.apply(
        [cut_everything], painted((200, 200), (20, 40, 100, 120)), np.random.default_rng(0)
    )
    assert after.size == (50, 100)
    assert after.objects.boxes[0].tolist() == [30, 10, 50, 30]
    assert [note.reason for note in after.notes] == ["augmentation_left_out"]
