"""Through any mix of edits, every sample and every object is written or accounted for."""

import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

from beam_prep import DataError
from tests.support.editing import messy_exports, outputs

PICTURES, OBJECTS, TILES_IN_PICTURE = 18, 17, 4
EDITS = st.fixed_dictionaries(
    {},
    optional={
        "class_map": st.sampled_from([{"cat": "dog"}, {"cat": None}, {"bird": "dog", "fox": None}]),
        "keep_classes": st.just("dog"),
        "keep_empty": st.sampled_from([0, 0.5]),
        "min_box": st.sampled_from([4, 11]),
        "drop_duplicates": st.just(True),
        "seed": st.integers(0, 9),
    },
)
SPLITS = st.sampled_from([{"all_splits": True}, {"resplit": "a=50,b=50"}, {"resplit": "all=100"}])
TILES = st.sampled_from([{}, {}, {"tile": 40}, {"tile": 40, "tile_keep_empty": 0.5}])


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    return messy_exports(tmp_path_factory.mktemp("exports"))


@settings(max_examples=25)
@given(EDITS, SPLITS, TILES)
def test_listed_equals_written_plus_skipped(exports, edits, splits, tiles):
    try:
        written = outputs("detect-val", exports, **edits, **splits, **tiles).values()
    except DataError as error:
        if "nothing to write" not in str(error) and "make only" not in str(error):
            raise
        reject()
    keys = []
    for one in written:
        skipped = [finding.key for finding in one.findings if finding.action == "skipped"]
        assert one.plan.listed == len(one.samples) + len(skipped)
        keys += ((one.plan.dataset.split, key) for key in (*one.samples, *skipped))
    assert len(set(keys)) == len(keys)
    pictures = {(split, key.partition("_y0")[0]) for split, key in keys}
    assert len(pictures) == PICTURES
    assert sum("_y0" in key for _, key in keys) % TILES_IN_PICTURE == 0
    if not tiles and not edits.get("drop_duplicates"):
        kept = sum(len(sample.objects) for one in written for sample in one.samples.values())
        changes = [one.reasons("repaired") for one in written]
        assert kept + sum(own["class_dropped"] + own["small_box"] for own in changes) == OBJECTS
