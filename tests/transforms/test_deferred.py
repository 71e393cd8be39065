"""Pixels that are put off: the same as Pillow's, whoever looks, and with damage still named."""

import colorsys
import dataclasses
import io
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from beam_prep import DataError, Job
from beam_prep import transforms as t
from beam_prep._batching.serial import plan_batches
from beam_prep._codecs.jpeg import open_image
from beam_prep._dataset.in_process import references_of
from beam_prep._errors import SampleError
from beam_prep._samples.batch_decoder import BatchDecoder
from beam_prep._samples.batches import augment, encode
from beam_prep.transforms._affine import invert, scaling
from beam_prep.transforms._deferred import Deferred
from beam_prep.transforms._kernels.canvas import with_kernel
from beam_prep.transforms._kernels.geometry import turn_picture, warp
from tests.support import datasets
from tests.support.running import prepare


def smooth(height, width):
    coarse = np.random.default_rng(0).integers(0, 256, (7, 9, 3), np.uint8)
    return np.asarray(Image.fromarray(coarse).resize((width, height), Image.BICUBIC))


def jpeg(pixels, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", **{"quality": 90} | options)
    return file.getvalue()


def opened(data, may_stop_early=False):
    stored = open_image(data, "a.jpg", "a")
    stored.picture.may_stop_early = may_stop_early
    return t.Sample("a", turn_picture(stored.picture, stored.orientation))


def run(chain, sample, seed=0):
    return t.apply(chain, sample, np.random.default_rng(seed))


def distance(first, second):
    return abs(np.asarray(first, float) - second).mean()


kernels = st.sampled_from(["bilinear", "bicubic", "lanczos"])
quarters = st.integers(0, 4 * 23).map(lambda n: n / 4)


@settings(max_examples=300)
@given(kernels, quarters, quarters, quarters, quarters, st.integers(1, 90), st.integers(1, 90))
def test_any_window_is_resized_as_pillow_does_it(kernel, left, top, across, down, height, width):
    # Mid-tones, as the two clip overshoot between their passes, which go in different orders.
    noise = np.random.default_rng(0).integers(64, 192, (47, 47, 3), np.uint8)
    across, down = across + 1, down + 1
    matrix = invert(scaling(across / width, down / height, left, top))
    ours = warp(t.Sample("", with_kernel(noise, kernel)), matrix, (height, width)).image
    box = left, top, left + across, top + down
    pillows = Image.fromarray(noise).resize((width, height), Image.Resampling[kernel.upper()], box)
    np.testing.assert_allclose(ours, pillows, atol=2)


@pytest.mark.parametrize("degrees", [7, -33, 90, 120, 180])
def test_a_rotation_is_pillows(degrees):
    image = smooth(90, 130)
    ours = run([t.RandomRotation((degrees, degrees))], t.Sample("", image)).image
    pillows = Image.fromarray(image).rotate(degrees, Image.BILINEAR, fillcolor=(114, 114, 114))
    assert distance(ours, pillows) < 0.7


def test_shrinking_while_rotating_does_not_alias():
    stripes = np.zeros((300, 300, 3), np.uint8)
    stripes[::2] = 255
    after = run([t.RandomAffine(40, (0.3, 0.3), degrees=30, translate=0)], t.Sample("", stripes))
    assert after.image.std() < 6


STEPS = [
    t.RandomFlip(),
    t.RandomVerticalFlip(),
    t.RandomQuarterTurn(),
    t.RandomHsv(0.03, 1.2, 1.2),
    t.RandomExpand(max_ratio=1.5),
    t.RandomResizedCrop(120, (0.4, 1)),
    t.Resize((110, 140), "letterbox", "fast", (10, 200, 30)),
    t.Resize((170, 150), filter="lanczos"),
    t.RandomDistort(),
    t.RandomAffine(130, (0.8, 1.3)),
    t.RandomRotation(40),
]
chains = st.lists(st.sampled_from(STEPS), min_size=2, max_size=4)


def interleaved(chain, step):
    return [one for operation in chain for one in (operation, step)]


@given(chains, st.integers(0, 99))
def test_a_joined_chain_is_close_to_one_done_step_by_step(chain, seed):
    def finish(sample, rng):
        return sample.replace(image=sample.image.copy())

    joined, stepwise = (
        run(steps, t.Sample("", smooth(150, 190)), seed).image
        for steps in (chain, interleaved(chain, finish))
    )
    # Edges between the image and its padding are blurred by each step, and sharp when joined.
    assert np.percentile(abs(joined.astype(int) - stepwise), 85) <= 3


@settings(max_examples=40)
@given(chains, st.integers(0, 99))
def test_looking_at_the_pixels_changes_none(chain, seed):
    def look(sample, rng):
        assert sample.image.shape == (*sample.size, 3)
        return sample

    data = jpeg(smooth(420, 530))
    unseen = run(chain, opened(data, may_stop_early=True), seed)
    seen = run([look, *interleaved(chain, look)], opened(data), seed)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(unseen)).image, seen.image)
    copied = dataclasses.replace(seen, text="copied")
    np.testing.assert_array_equal(copied.to_original, unseen.to_original, strict=True)


class Windowed(Deferred):
    """It gives `poison` for every pixel that was not asked for."""

    def __init__(self, pixels, poison, reductions=(1,)):
        self.size, self.reductions = pixels.shape[:2], reductions
        self.pixels, self.poison, self.windows = pixels, poison, []

    def _make(self):
        return self.read(1, (0, 0, *self.size))

    def read(self, reduction, window):
        top, left, bottom, right = window
        whole = self.pixels[::reduction, ::reduction]
        assert 0 <= top < bottom <= whole.shape[0]
        assert 0 <= left < right <= whole.shape[1]
        self.windows.append(window)
        pixels = np.full_like(whole[:bottom], self.poison)
        pixels[top:, left:right] = whole[top:bottom, left:right]
        return pixels


CROPS = [t.RandomScaleCrop(None, 40, (0.5, 9), "fast"), t.RandomScaleCrop(300, 40, (1, 1))]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(STEPS + CROPS), min_size=1, max_size=3), st.integers(0, 99))
def test_nothing_is_read_outside_the_window_that_was_asked_for(chain, seed):
    image = datasets.picture(300, 421)
    mask = image[..., 0] // 8
    dark, light = (
        run(chain, t.Sample("", Windowed(image, level, (1, 2, 4)), Windowed(mask, level)), seed)
        for level in (0, 200)
    )
    np.testing.assert_array_equal(dark.image, light.image)
    np.testing.assert_array_equal(light.mask, run(chain, t.Sample("", image, mask), seed).mask)


def test_a_crop_asks_only_for_its_own_part_of_the_image_and_the_mask():
    image, mask = Windowed(smooth(400, 800), 0), Windowed(np.zeros((400, 800), np.uint8), 0)
    chain = [t.RandomHsv(), t.RandomScaleCrop(200, 50, (1, 1), "fast"), t.RandomFlip(1)]
    assert run(chain, t.Sample("", image, mask)).image.shape == (50, 50, 3)
    for [(top, left, bottom, right)] in image.windows, mask.windows:
        assert 99 <= bottom - top <= 104
        assert 99 <= right - left <= 104


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_large_photo_is_decoded_small_and_upright(orientation, decodings):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = jpeg(smooth(603, 805), exif=exif)
    ours = run([t.Resize(128, "inside", "fast")], opened(data)).image
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    assert decodings == [(151, 202)]
    assert distance(ours, upright.resize(ours.shape[1::-1], Image.BILINEAR)) < 1


@pytest.mark.parametrize("kernel", ["bilinear", "bicubic", "lanczos"])
@pytest.mark.parametrize("factor", [3.05, 6.1, 16.3])
def test_a_reduced_decode_of_real_photos_is_within_one_and_a_half_levels(data, kernel, factor):
    distances = []
    for path in sorted((data / "coco/val2017").glob("*.jpg"))[:30]:
        photo = Image.open(path).convert("RGB")
        chain = [t.Resize(int(max(photo.size) / factor), "inside", kernel)]
        ours = run(chain, opened(path.read_bytes())).image
        pillows = photo.resize(ours.shape[1::-1], Image.Resampling[kernel.upper()])
        distances.append(distance(ours, pillows))
    assert len(distances) == 30
    assert np.mean(distances) < 1.5


@settings(max_examples=60)
@given(
    st.sampled_from([0, 1, 2]),
    st.sampled_from([{}, {}, {"progressive": True}, {"restart_marker_rows": 1}]),
    st.sampled_from([1, 2, 4, 8]),
    st.floats(0, 1),
)
def test_stopping_early_gives_the_same_rows(subsampling, options, reduction, share):
    data = jpeg(datasets.picture(203, 77), subsampling=subsampling, **options)
    rows = max(1, int(203 / reduction * share))
    window = 0, 0, rows, 1
    whole, top = (opened(data, early)._picture.read(reduction, window) for early in (False, True))
    np.testing.assert_array_equal(top[:rows], whole[:rows])


def test_rows_below_the_crop_are_not_decoded(decodings):
    sample = opened(jpeg(datasets.picture(400, 100)), may_stop_early=True)
    assert warp(sample, scaling(1, 1), (50, 100)).image.shape == (50, 100, 3)
    assert decodings == [(56, 100)]


DAMAGE = {
    "cut off": lambda data: data[: len(data) * 9 // 10],
    "a stray marker": lambda data: data[:-900] + b"\xff\xc4" + data[-898:],
    "a hole": lambda data: data[:-4000] + bytes(300) + data[-2:],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_below_the_crop_is_still_named(damage):
    sample = opened(DAMAGE[damage](jpeg(datasets.picture(400, 100))), may_stop_early=True)
    with pytest.raises(SampleError, match=r"^a: a\.jpg is corrupt"):
        _ = warp(sample, scaling(1, 1), (50, 100)).image


@pytest.mark.parametrize("recipe", ["mosaic-train", "detect-val", "ssd-train", "tf-detection"])
def test_a_run_names_a_picture_that_lacks_its_middle(recipe, tmp_path):
    data = jpeg(datasets.picture(100, 100))
    root = datasets.coco(tmp_path, 4)
    (root / "train/0002.jpg").write_bytes(data[:900] + data[-300:])
    with pytest.raises(DataError, match=r"^0002\.jpg: .*is corrupt"):
        prepare(recipe, root, split="train", batch_size=4)
    _, findings = prepare(recipe, root, split="train", batch_size=1, limit=2, shuffle=False)
    assert not [finding for finding in findings if finding.action == "skipped"]


def test_stray_bytes_after_the_pixels_change_none():
    data, chain = jpeg(smooth(400, 400)), [t.RandomResizedCrop(40, (0.5, 0.6))]
    padded = data[:-2] + b"stray bytes" * 3 + data[-2:]
    for may_stop_early in False, True:
        ours = run(chain, opened(padded, may_stop_early)).image
        np.testing.assert_array_equal(ours, run(chain, opened(data)).image)


@pytest.mark.parametrize("batch_size", [1, 16])
def test_each_picture_is_decoded_once_for_all_its_mosaics(batch_size, tmp_path, decodings):
    root = datasets.coco(tmp_path, 16)
    job = Job("mosaic-train", input=root, batch_size=batch_size, set={"size": 32})
    decoder, images = BatchDecoder(job.recipe), []
    for planned in sorted(plan_batches(job, references_of(job)), key=lambda one: one.number):
        for batch in decoder.add(planned):
            batch = encode(augment(batch, job.recipe, job.settings), job.recipe, job.settings)
            images += list(batch.fields["image"])
    assert len(decodings) == len(images) == 16
    uncached, _ = prepare("mosaic-train", root, batch_size=batch_size, set={"size": 32})
    np.testing.assert_array_equal(images, np.concatenate([one["image"] for one in uncached]))


@pytest.mark.parametrize("method", ["exact", "matrix"])
def test_both_hsv_methods_turn_the_hue_by_the_drawn_amount(method):
    def hues(image):
        return np.array([colorsys.rgb_to_hsv(*pixel / 255)[0] for pixel in image[0]])

    wheel = [colorsys.hsv_to_rgb(hue / 36, 0.6, 150) for hue in range(36)]
    sample = t.Sample("", np.array([wheel], np.uint8))
    for seed in range(10):
        turn = np.random.default_rng(seed).uniform(-0.1, 0.1)
        after = run([t.RandomHsv(0.1, 1.2, 1.2, method)], sample, seed).image
        error = (hues(after) - hues(sample.image) - turn + 0.5) % 1 - 0.5
        assert abs(error).max() < 0.012


def test_a_picture_that_ends_inside_a_pixel_is_not_stretched_to_fill_it():
    ramp = np.tile(np.arange(0, 240, 3, dtype=np.uint8)[None, :, None], (80, 1, 3))
    row = warp(t.Sample("", ramp), scaling(1 / 8, 1 / 8, 0.4, 0), (10, 12)).image[5, :, 0]
    centres = (np.arange(12) + 0.5 - 0.4) * 8
    np.testing.assert_allclose(row[2:9], (centres[2:9] - 0.5) * 3, atol=1)
