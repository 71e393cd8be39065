import numpy as np
import pytest

import beam_prep
from tests.support.running import write

torch = pytest.importorskip("torch")
Dataset = pytest.importorskip("beam_prep.torch").Dataset
DataLoader = torch.utils.data.DataLoader


@pytest.fixture(scope="module")
def output(inputs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("output")
    write("ctc-train", inputs["text"], folder, batch_size=4, epochs=2, replicas=2)
    return folder


def keys(batches):
    return [batch["key"] for batch in batches]


@pytest.mark.parametrize("workers", [0, 2])
def test_ranks_and_workers_repeat_nothing(output, workers):
    seen = []
    for rank in range(2):
        loader = DataLoader(Dataset(output, rank, 2), batch_size=None, num_workers=workers)
        assert len(loader) == 5
        for batch, expected in zip(loader, beam_prep.read(output, rank, 2, epoch=0), strict=True):
            np.testing.assert_array_equal(batch["images"].numpy(), expected["images"])
            seen += batch["key"]
    assert len(seen) == len(set(seen)) == 40


@pytest.mark.parametrize(("start", "workers"), [("fork", 2), ("spawn", 1)])
def test_set_epoch_reaches_persistent_workers(output, start, workers):
    dataset = Dataset(output, shuffle=True, seed=3)
    loader = DataLoader(
        dataset, None, num_workers=workers, persistent_workers=True, multiprocessing_context=start
    )
    for epoch, step in ((0, 3), (1, 0), (2, 0)):
        dataset.set_epoch(epoch, step)
        expected = beam_prep.read(output, epoch=epoch, shuffle=True, seed=3, start_step=step)
        assert len(loader) == 10
        assert keys(loader) == keys(expected)


def test_the_rank_comes_from_torch_distributed(output, monkeypatch):
    for name, answer in {"is_initialized": True, "get_rank": 1, "get_world_size": 2}.items():
        monkeypatch.setattr(torch.distributed, name, lambda answer=answer: answer)
    assert keys(Dataset(output)) == keys(beam_prep.read(output, 1, 2, epoch=0))


@pytest.fixture(scope="module")
def live(inputs):
    return beam_prep.load("ctc-train", input=inputs["text"], batch_size=4, workers=1)


@pytest.mark.parametrize(("workers", "start"), [(0, None), (2, "fork"), (1, "spawn")])
def test_a_loader_gives_what_its_output_would(output, live, workers, start):
    dataset = Dataset(live, 1, 2)
    loader = DataLoader(
        dataset,
        None,
        num_workers=workers,
        persistent_workers=bool(workers),
        multiprocessing_context=start,
    )
    for epoch, step in ((1, 2), (0, 0)):
        dataset.set_epoch(epoch, step)
        assert len(loader) == 5
        stored = beam_prep.read(output, 1, 2, epoch=epoch, start_step=step)
        for batch, expected in zip(list(loader), stored, strict=True):
            assert batch["key"] == expected["key"]
            np.testing.assert_array_equal(batch["images"].numpy(), expected["images"])


def test_a_loader_keeps_its_order_and_any_rank_of_its_own(output, inputs, live, monkeypatch):
    for name, answer in {"is_initialized": True, "get_rank": 1, "get_world_size": 2}.items():
        monkeypatch.setattr(torch.distributed, name, lambda answer=answer: answer)
    assert keys(Dataset(live, shuffle=True)) == keys(beam_prep.read(output, 1, 2, epoch=0))
    first = beam_prep.load("ctc-train", input=inputs["text"], batch_size=4, world_size=2, workers=0)
    assert keys(Dataset(first)) == keys(beam_prep.read(output, 0, 2, epoch=0))
    with pytest.raises(beam_prep.UsageError, match="its own order"):
        Dataset(live, seed=3)


def test_mistakes_show_at_once(output, tmp_path):
    with pytest.raises(beam_prep.DataError, match="not a finished output"):
        Dataset(tmp_path)
    with pytest.raises(beam_prep.UsageError, match="rank"):
        Dataset(output, 2, 2)
    for mistake in ({}, {"batch_size": 3, "collate_fn": list}):
        with pytest.raises(beam_prep.UsageError, match=r"batch_size=None.*per_device.* 4$"):
            DataLoader(Dataset(output), **mistake)
