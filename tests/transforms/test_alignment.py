"""Paint a shape, run a random chain, and see that all of its labels still sit on it."""

import cv2
import numpy as np
import pytest
from hypothesis import assume, given, settings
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
    st.just(t.RandomVerticalFlip()),
    st.just(t.RandomQuarterTurn()),
    st.builds(t.Resize, sizes, st.just("letterbox"), st.just("fast"), st.just(BLACK)),
    st.builds(t.ResizeShortSide, sides, st.just((0.8, 1))),
    st.builds(t.ResizedCentreCrop, sizes),
    st.builds(t.RandomResizedCrop, sizes, st.just((0.5, 1))),
    st.builds(t.RandomAffine, sizes, st.just((0.7, 1.3)), fill=st.just(BLACK)),
)
turns = st.one_of(
    st.builds(t.RandomRotation, st.just(180), expand=st.booleans(), fill=st.just(BLACK)),
    st.builds(
        t.RandomAffine, sizes, st.just((0.7, 1.3)), st.just(90), st.just(10), fill=st.just(BLACK)
    ),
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
        assert any(isinstance(operation, t.CentreCrop | t.ResizedCentreCrop) for operation in chain)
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


def painted_aslant(size, angle):
    """A turned red rectangle, with a green dot on its first keypoint and a blue on its second."""
    centre = size[1] / 2 + 7, size[0] / 2 - 9
    corners = cv2.boxPoints((centre, (90, 44), angle)).astype(float)
    mask = segment_bitmap((corners,), size)
    image = mask[..., None] * np.uint8([255, 0, 0])
    dots = np.int32([(corners[0] * 2 + corners[2]) / 3, (corners[0] + corners[2] * 2) / 3])
    for dot, colour in zip(dots.tolist(), [(255, 255, 0), (255, 0, 255)], strict=True):
        cv2.circle(image, dot, 6, colour, -1)
    keypoints = [[*(dots[0] + 0.5), 2], [*(dots[1] + 0.5), 1], [0, 0, 0]]
    box = [*corners.min(axis=0), *corners.max(axis=0)]
    objects = t.Objects.of([box], segments=[(corners,)], keypoints=[keypoints], corners=[corners])
    return t.Sample("shape", image, mask, objects, flip_order=(1, 0, 2))


def centres_of(pixels):
    return np.argwhere(pixels)[:, ::-1] + 0.5


def depth_in(polygon, points):
    """How far inside the polygon the outermost of the points lies."""
    hull = cv2.convexHull(np.float32(points)).reshape(-1, 2).tolist()
    return min(cv2.pointPolygonTest(np.float32(polygon), point, True) for point in hull)


@settings(max_examples=150)
@given(
    sizes,
    st.integers(0, 179),
    st.lists(operations | turns, min_size=1, max_size=4),
    st.integers(0, 99),
)
def test_points_corners_and_the_way_back_stay_on_the_shape(size, angle, chain, seed):
    before = painted_aslant(size, angle)
    after = t.apply(chain, before, np.random.default_rng(seed))
    assume(len(after.objects))
    slack = 1.5 * len(chain) + 1
    red, green, blue = (after.image.astype(int) - after.image.min(axis=2, keepdims=True)).T > 160
    shape = centres_of(red.T)
    assume(len(shape) > 50)

    [corners], [keypoints] = after.objects.corners, after.objects.keypoints
    sides = np.roll(corners, -1, axis=0) - corners
    np.testing.assert_allclose((sides * np.roll(sides, 1, axis=0)).sum(axis=1), 0, atol=0.01)
    for pixels in shape, centres_of(after.mask == 1):
        assert depth_in(corners, pixels) > -slack

    matrix = after.to_original
    assert after.original_size == size
    assert depth_in(before.objects.corners[0], shape @ matrix[:, :2].T + matrix[:, 2]) > -2 * slack

    order = [1, 0, 2] if np.linalg.det(matrix[:, :2]) < 0 else [0, 1, 2]
    first, second, unlabelled = keypoints[order]
    assert not unlabelled.any()
    for point, dot, old in zip(
        (first, second), (green.T, blue.T), before.objects.keypoints[0], strict=False
    ):
        if point[2]:
            assert point[2] == old[2]
            np.testing.assert_allclose(matrix @ [*point[:2], 1], old[:2], atol=1e-6)
            assert np.linalg.norm(centres_of(dot) - point[:2], axis=1).min() < slack
        else:
            assert not point.any()
            assert dot.sum() < 0.75 * np.pi * 6.5**2 / abs(np.linalg.det(matrix[:, :2]))


@given(st.integers(0, 179), st.integers(-180, 180), st.sampled_from(["segments", "corners"]))
def test_a_rotated_box_fits_the_outline_or_the_oriented_box_closely(angle, degrees, kind):
    before = painted_aslant((200, 200), angle)
    only = {kind: list(getattr(before.objects, kind))}
    before = before.replace(objects=t.Objects.of(before.objects.boxes, areas=3960, **only))
    after = t.RandomRotation((degrees, degrees))(before, np.random.default_rng(0))
    np.testing.assert_allclose(after.objects.boxes[0], bounds(after.mask == 1), atol=2.5)
    np.testing.assert_allclose(after.objects.areas, 3960)


@pytest.mark.parametrize("flip", [t.RandomFlip(1), t.RandomVerticalFlip(1)])
def test_keypoints_without_pairs_are_not_mirrored(flip):
    before = painted_aslant((150, 160), 30).replace(flip_order=())
    after = t.apply([flip], before, np.random.default_rng(0))
    np.testing.assert_array_equal(after.image, before.image)
    np.testing.assert_array_equal(after.objects.keypoints, before.objects.keypoints)
    assert [note.reason for note in after.notes] == ["flip_left_out"]


@settings(max_examples=30)
@given(st.lists(sizes, min_size=4, max_size=4), st.integers(0, 99))
def test_a_mosaic_keeps_each_shape_with_its_labels(four_sizes, seed):
    def numbered(number, size):
        sample = painted(size, (40, 50, 120, 130))
        objects = sample.objects[:1].replace(classes=np.array([number]))
        image = sample.mask[..., None] * np.uint8([255, 60 * number, 0])
        return t.Sample(str(number), image, sample.mask * number, objects)

    own, *partners = (numbered(number, size) for number, size in enumerate(four_sizes, 1))
    chain = [t.RandomFlip(), t.Mosaic(200), t.RandomAffine(300, (0.7, 1.1))]
    after = t.apply(chain, own.replace(partners=tuple(partners)), np.random.default_rng(seed))
    assert (after.size, after.partners) == ((300, 300), ())
    assert len(after.objects)
    for box, number in zip(after.objects.boxes, after.objects.classes, strict=True):
        is_its_colour = (abs(after.image - np.array([255, 60 * number, 0])) < 9).all(axis=2)
        for pixels in is_its_colour, after.mask == number:
            np.testing.assert_allclose(bounds(pixels), box, atol=2.5)
        x, y = after.to_original @ [*(box[:2] + box[2:]) / 2, 1]
        assert (0 < x < own.size[1] and 0 < y < own.size[0]) == (number == 1)


def brighten(sample, rng):
    return sample.replace(image=sample.image // 2 + 100)


def halve(sample, rng):
    objects = sample.objects.replace(boxes=sample.objects.boxes / 2)
    return sample.replace(image=sample.image[::2, ::2], mask=None, objects=objects)


def mirror_anew(sample, rng):
    x1, y1, x2, y2 = sample.objects.boxes[0]
    box = sample.size[1] - x2, y1, sample.size[1] - x1, y2
    return t.Sample(sample.key, sample.image[:, ::-1], objects=t.Objects.of([box, box]))


def halve_and_say_so(sample, rng):
    return halve(sample, rng).replace(to_original=sample.to_original * (2, 2, 1))


@pytest.mark.parametrize(
    ("operation", "scale"),
    [(brighten, 2), (halve, None), (mirror_anew, None), (halve_and_say_so, 4)],
)
def test_the_way_back_through_an_own_operation_is_right_or_unknown(operation, scale):
    chain = [t.Resize(100), operation, t.RandomGrey(1)]
    after = t.apply(chain, painted((200, 200), (20, 40, 100, 120)), np.random.default_rng(0))
    assert after.original_size == (200, 200)
    if scale is None:
        assert after.to_original is None
    else:
        assert after.to_original.tolist() == [[scale, 0, 0], [0, scale, 0]]


def test_an_own_operation_that_forgets_the_keypoints_is_refused():
    with pytest.raises(ValueError, match=r"halve moved the boxes but not `objects\.keypoints`"):
        t.apply([halve], painted_aslant((150, 160), 30), np.random.default_rng(0))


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
        [t.RandomFlip(1), t.Mixup()], first.replace(partners=(second,)), np.random.default_rng(0)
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
