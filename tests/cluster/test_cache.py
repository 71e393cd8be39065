"""A loader fetches a bucket's bytes once."""

import pytest

from beam_prep import load
from beam_prep._cache import memory
from tests.cache.test_batches import epochs, flat_image, level_of
from tests.support import datasets
from tests.support.comparing import assert_equal
from tests.support.running import write

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

_OPTIONS = {"batch_size": 2, "workers": 0, "set": {"size": 32, "dtype": "uint8"}}


@pytest.mark.parametrize("scheme", ["s3", "gs"])
@pytest.mark.parametrize("is_packed", [False, True])
def test_later_epochs_ask_for_nothing(scheme, is_packed, stand_in, tmp_path):
    folder, service = datasets.coco(tmp_path / "in"), stand_in(scheme)
    if is_packed:
        write("pack", folder, folder := tmp_path / "pack")
    loader = load("mosaic-train", input=service.upload(folder, "in"), **_OPTIONS)
    epochs(loader, 1)
    service.requests.clear()
    plain = load("mosaic-train", input=folder, cache=False, **_OPTIONS)
    assert_equal(epochs(loader), epochs(plain))
    assert not service.requests


def test_files_come_before_pixels_where_there_is_no_room_for_both(stand_in, tmp_path, monkeypatch):
    for number in range(20):
        datasets.save(tmp_path / f"{number % 2}/{number}.jpg", datasets.picture(400, 400, number))
    service, size = stand_in("s3"), 400 * 400 * 3
    allowed = sum(path.stat().st_size for path in tmp_path.glob("*/*")) + 4 * size
    monkeypatch.setattr(memory.MemoryStore, "room", lambda store: allowed - store.size())
    options = _OPTIONS | {"set": {"size": 300}}
    loader = load("classify-val", input=service.upload(tmp_path, "in"), **options)
    epochs(loader, 1)
    service.requests.clear()
    epochs(loader, 2)
    assert not service.requests
    assert 0 < loader.cache_info().hits <= 2 * 4


@pytest.mark.parametrize("scheme", ["s3", "gs"])
def test_a_later_run_fetches_only_what_changed_even_within_a_second(scheme, stand_in, tmp_path):
    service, options = stand_in(scheme), _OPTIONS | {"cache": tmp_path, "batch_size": 1}

    def run(level, seconds):
        service.put("in/ant/0.bmp", flat_image(level))
        service.objects["in/ant/0.bmp"] = service.objects["in/ant/0.bmp"]._replace(seconds=seconds)
        loader = load("classify-val", input=f"{service.url}/in", source="class-folders", **options)
        service.requests.clear()
        return level_of(loader), any("0.bmp" in one.path for one in service.requests)

    assert [run(10, 1e9), run(10, 1e9), run(20, 1e9 + 0.5)] == [(10, True), (10, False), (20, True)]
