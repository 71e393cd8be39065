"""The text recipes, and alphabets."""

import math

import numpy as np
import pytest
from PIL import Image

import beam_prep
from beam_prep._reports.first_samples import first_samples
from tests.support import datasets
from tests.support.comparing import assert_equal
from tests.support.running import prepare, write

WORDS = ["Été", "to be", "TEA", "tea"]


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    return datasets.write_lmdb(tmp_path_factory.mktemp("words"), datasets.text_records(WORDS))


def decoded(batch, alphabet):
    ends = batch["label_lengths"].cumsum()[:-1]
    return ["".join(alphabet[code] for code in codes) for codes in np.split(batch["labels"], ends)]


@pytest.mark.parametrize("recipe", ["text-train", "text-val"])
def test_real_words_keep_their_aspect_with_little_padding(recipe, data):
    root = data / "text_words_svt"
    truth = dict(line.split("\t") for line in (root / "gt.txt").read_text().splitlines())
    batches = list(beam_prep.load(recipe, input=root, workers=0))
    for batch in batches:
        assert batch["text"] == [truth[key] for key in batch["key"]]
        assert batch["image"].shape[1:] == (3, 48, batch["width"].max())
        for key, image, width in zip(batch["key"], batch["image"], batch["width"], strict=True):
            across, down = Image.open(root / key).size
            assert width == math.ceil(48 * (across / down))
            assert not image[..., width:].any()
    used = sum(batch["width"].sum() for batch in batches)
    assert used > 0.85 * sum(batch["image"][:, 0, 0].size for batch in batches)


@pytest.mark.parametrize("recipe", ["ctc-train", "text-train"])
def test_an_alphabet_from_the_data_serves_validation_too(recipe, words, tmp_path):
    options = {"input": words, "batch_size": 4, "shuffle": False, "set": {"alphabet": "auto"}}
    alphabet = write(recipe, output=tmp_path, **options)["classes"]
    assert alphabet == sorted(set("".join(WORDS)))
    [batch], loader = beam_prep.read(tmp_path), beam_prep.load(recipe, workers=0, **options)
    assert decoded(batch, alphabet) == WORDS
    assert loader.classes == alphabet
    assert_equal(list(loader), [batch])
    [pair] = first_samples(beam_prep.Job(recipe, **options), 1).pairs
    assert pair.after.text == WORDS[0]
    [fewer], _ = prepare(
        "text-val", words, limit=2, set={"alphabet_file": tmp_path / "alphabet.txt"}
    )
    assert decoded(fewer, alphabet) == WORDS[:2]


def test_splits_never_get_different_codes_in_silence(words):
    with pytest.raises(beam_prep.UsageError, match="codes of its own"):
        prepare("text-val", words, resplit="a=50,b=50", set={"alphabet": "auto"})
    with pytest.warns(UserWarning, match="the split val's own"):
        beam_prep.load("text-val", input=words, split="val", set={"alphabet": "auto"})


@pytest.mark.parametrize(
    ("chosen", "expected"),
    [
        ({"alphabet": "aetAET"}, ["TEA", "tea"]),
        ({"alphabet": "aetAET", "lowercase": True}, ["TEA", "tea"]),
        ({"alphabet": "aet"}, ["tea", "tea"]),
        ({"alphabet": "aet", "lowercase": False}, ["tea"]),
    ],
)
def test_the_capitals_of_an_alphabet_are_trained(chosen, expected, words):
    [batch], _ = prepare("ctc-test", words, set=chosen)
    assert decoded(batch, chosen["alphabet"]) == expected
