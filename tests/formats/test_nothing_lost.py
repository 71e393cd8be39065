"""From every source to every format: all comes back equal, or the output names what it lacks."""

import json

import numpy as np
import pytest

from beam_prep import UsageError
from beam_prep._cli.summary import describe_losses
from beam_prep._output.formats import EXPORTS, PACK_FORMATS
from beam_prep._sources.registry import SOURCES
from beam_prep.transforms._kernels.segments import segment_bitmap
from beam_prep.transforms._labels import in_words
from beam_prep.transforms._sample import box_corners
from tests.formats.every_source import make
from tests.sources.reading import read
from tests.support.running import write

_STAND_INS = {"ignore_region": "ignore regions", "single_point": "single points"}
_NEEDS = {
    "coco": {"boxes"},
    "yolo": {"boxes"},
    "folders": {"label", "mask", "segments"},
    "lmdb": {"text"},
}


def plain(value):
    """With its type, and numbers to the digits that YOLO's lines have."""
    if isinstance(value, np.ndarray):
        return value.dtype.name, (value.round(2) if value.dtype.kind == "f" else value).tolist()
    return list(map(plain, value)) if isinstance(value, tuple) else (type(value), value)


def facts_of(found, left_out):
    """All that a dataset says, under the names that `left_out` has for it."""
    dataset, facts = found.dataset, {}

    def add(name, place, value):
        facts.setdefault(name, {})[place] = plain(value)

    for name, info in dataset.class_info:
        for key, value in json.loads(info).items():
            if key != "applies_to":  # It only tells which recipes see the class.
                add("class_info", (name, key), value)
    for number, sample in enumerate(found.samples.values()):
        add("image", number, sample.image)
        if labels := [sample.label] * (sample.label >= 0) + list(sample.labels):
            add("label", number, [dataset.classes[one] for one in labels])
        if sample.text:
            add("text", number, sample.text)
        if sample.mask is not None:
            add("mask", number, (sample.mask, dataset.classes))
        for name, value in sample.metadata.items():
            add(f"metadata:{name}", number, value)
        objects = (sample.objects[row : row + 1] for row in range(len(sample.objects)))
        for row, one in enumerate(one for one in objects if not _is_named(one, left_out)):
            for name, value in _facts_of_object(one, sample.size, dataset).items():
                add(name, (number, row), value)
    return facts


def _attributes(one):
    return {} if one.attributes is None else one.attributes[0]


def _is_named(one, left_out):
    marks = (words for mark, words in _STAND_INS.items() if _attributes(one).get(mark))
    starts = (*marks, "crowds") if one.crowd[0] else tuple(marks)
    return any(loss.startswith(starts) for loss in left_out)


def _facts_of_object(one, size, dataset):
    facts = {"boxes": (one.boxes.round(), dataset.classes[one.classes[0]], one.crowd)}
    [outline] = one.segments
    if one.corners is not None and not np.allclose(one.corners, box_corners(one.boxes)):
        facts["corners"] = one.corners
    if len(outline):
        facts["segments"] = segment_bitmap(_rounded(outline), size)
    if one.keypoints is not None and one.keypoints.any():
        facts["keypoints"] = one.keypoints, dataset.keypoint_names
    flags = {"difficult": one.difficult[0], "truncated": one.truncated[0], "pose": one.poses[0]}
    values = {name: value for name, value in flags.items() if value} | _attributes(one)
    return facts | {f"attribute:{name}": value for name, value in values.items()}


def _rounded(outline):
    return tuple(ring.round(2) for ring in outline) if isinstance(outline, tuple) else outline


def written(source, output, format, labels):
    """The manifest; or None if the format has nothing to hold, and says so."""
    try:
        return write("pack", source, output, format=format)
    except UsageError as error:
        assert not output.exists()
        if "serves one task" in str(error):
            return write("pack", source, output, format=format, set={"labels": ["segments"]})
        assert "multi-label" in str(error) or (labels and _NEEDS[format].isdisjoint(labels))
        return None


@pytest.mark.parametrize("source", SOURCES)
def test_all_comes_back_equal_or_is_named(source, tmp_path):
    given = read(make(source, tmp_path / "in"), "pack")
    assert given.dataset.source == source and given.samples and not given.bad
    for format in PACK_FORMATS:
        manifest = written(tmp_path / "in", tmp_path / format, format, given.dataset.labels)
        if manifest is None:
            continue
        back, left_out = read(tmp_path / format, "pack"), manifest.get("left_out", [])
        assert not back.skips and len(back.samples) == len(given.samples)
        before, after = facts_of(given, left_out), facts_of(back, left_out)
        lost = {name for name in before if before[name] != after.get(name)}
        invented = after.keys() - before.keys()
        if "mask" in invented:  # The polygons were drawn, which is what the format is for.
            drawn = read(tmp_path / "in", "tf-segmentation", split=given.dataset.split)
            assert after["mask"] == facts_of(drawn, [])["mask"]
            invented -= {"mask"}
        if "corners" in before:  # Their outline is a polygon of four points.
            invented -= {"segments"}
        if "keypoints" in after:  # COCO names the points in each category.
            invented -= {"class_info"}
        if "boxes" not in after:  # The flags went with their objects.
            lost -= {"attribute:difficult", "attribute:truncated", "attribute:pose"}
        assert lost <= set(left_out) and not invented, format
        assert format in EXPORTS or not (lost or left_out), format
        summary = describe_losses(left_out)
        for name in lost - {"class_info"}:
            assert (in_words([name]) or name.partition(":")[2]) in summary
