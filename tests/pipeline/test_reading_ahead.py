"""How far the decoder asks ahead of what it decodes."""

from types import SimpleNamespace

import pytest

from beam_prep import Batch, File, Reference
from beam_prep._model.reference import Dataset, Origin
from beam_prep._recipes.recipe import load_recipe
from beam_prep._samples.batch_decoder import BatchDecoder
from tests.sources.reading import JPEG

PLAN = SimpleNamespace(dataset=Dataset(origins=(Origin("", Dataset()),)))
RECIPE = load_recipe("ssd-test", {})


@pytest.mark.parametrize(
    ("folder", "size", "least", "most"),
    [("/data", 1000, 0, 0), ("s3://data", 1000, 64, 95), ("s3://data", 16 << 20, 4, 4)],
)
def test_batches_keep_their_order_and_a_bounded_lead(folder, size, least, most, monkeypatch):
    monkeypatch.setattr("beam_prep._storage.read_later", lambda _: lambda: JPEG)
    decoder, leads, numbers = BatchDecoder(RECIPE), [], []
    for number in range(200):
        reference = Reference(f"{number}.jpg", File(f"{folder}/{number}.jpg", size))
        for decoded in decoder.add(Batch(number, [reference], _plan=PLAN)):
            leads.append(number - decoded.number)
            numbers.append(decoded.number)
    numbers += (decoded.number for decoded in decoder.finish())
    assert numbers == list(range(200))
    assert (min(leads), max(leads)) == (least, most)
