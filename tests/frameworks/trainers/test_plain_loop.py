"""PyTorch's and torchdata's loaders, in a loop of the user's own."""

import copy
import inspect
import pickle
import time
from itertools import islice

import pytest

from beam_prep import UsageError
from tests.frameworks.trainers import data
from tests.frameworks.trainers.data import joined, live, seen
from tests.support.running import write

torch = pytest.importorskip("torch")
StatefulDataLoader = pytest.importorskip("torchdata.stateful_dataloader").StatefulDataLoader
Dataset = pytest.importorskip("beam_prep.torch").Dataset
DataLoader = torch.utils.data.DataLoader

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")

WORKERS = [{}, {"num_workers": 2}, {"num_workers": 3, "persistent_workers": True}]
every_loader = pytest.mark.parametrize(
    ("kind", "workers"),
    [(kind, one) for kind in (DataLoader, StatefulDataLoader) for one in WORKERS],
)


@pytest.fixture(params=["live", "stored"])
def source(request, root):
    return live(root) if request.param == "live" else root / "train1"


@pytest.fixture(scope="module")
def epochs(root):
    return data.training(root)


def steps(batches, count=None):
    return [seen(batch) for batch in islice(batches, count)]


@every_loader
def test_each_pass_is_the_next_epoch_and_a_peek_is_none(source, epochs, kind, workers):
    loader = kind(Dataset(source), batch_size=None, **workers)
    assert seen(next(iter(loader))) == epochs[0][0]
    assert steps(loader) == epochs[0]
    assert steps(loader, 2) == epochs[1][:2]
    assert steps(loader, 3) == epochs[1][:3]
    assert steps(loader) == epochs[2]
    loader.dataset.set_epoch(1, 3)
    assert steps(loader, 1) == epochs[1][3:4]
    assert [steps(loader), steps(loader), len(loader)] == [epochs[1][3:], epochs[2], 10]


@every_loader
def test_a_state_resumes_on_any_number_of_workers(source, epochs, kind, workers):
    loader, states = kind(Dataset(source), batch_size=None, **workers), []
    for _ in range(2):
        states += [loader.dataset.state_dict() for _ in loader]
    assert loader.state_dict()["epoch"] == 2
    for taken, others in zip((1, 10, 13), WORKERS[::-1], strict=True):
        resumed = kind(Dataset(source), batch_size=None, **others)
        resumed.load_state_dict(states[taken - 1])
        assert steps(resumed) + steps(resumed) == joined(epochs)[taken : 20 if taken <= 10 else 30]


def test_resuming_reads_nothing_that_it_passes_over(tmp_path):
    root = data.make(tmp_path)
    _, second, _ = data.training(root)
    dataset = Dataset(live(root))
    dataset.set_epoch(1)
    steps(dataset, 4)
    torch.save(dataset.state_dict(), tmp_path / "state")
    resumed = Dataset(live(root))
    for sample in joined(second[:4]):
        next(root.glob(f"images/train/**/{sample.split()[0].split('/')[-1]}")).unlink()
    resumed.load_state_dict(torch.load(tmp_path / "state"))
    resumed.set_epoch(1)  # As a loop over the remaining epochs does.
    assert steps(DataLoader(resumed, None, num_workers=2)) == second[4:]


def test_a_peek_during_an_epoch_leaves_its_state(root):
    loader = DataLoader(Dataset(live(root)), batch_size=None)
    steps(batches := iter(loader), 4)
    next(iter(loader))
    assert (loader.state_dict()["epoch"], loader.state_dict()["step"]) == (0, 4)
    assert len(steps(batches)) == 6


@pytest.mark.parametrize(
    "change", [{"batch_size": 2}, {"seed": 1}, {"world_size": 2}, {"limit": 20}]
)
def test_a_step_is_not_resumed_in_another_order(root, change):
    steps(dataset := Dataset(live(root)), 3)
    other = Dataset(live(root, **change))
    other.load_state_dict(dataset.state_dict())
    with pytest.raises(UsageError, match=r"step 3 of epoch 0 was saved with.*set_epoch\(1\)"):
        steps(other)
    other.set_epoch(1)
    assert steps(other) == steps(live(root, **change).epoch(1))


def test_the_rank_is_read_when_a_pass_starts_also_for_spawned_workers(root, monkeypatch):
    loader = DataLoader(
        Dataset(live(root)),
        None,
        num_workers=1,
        persistent_workers=True,
        multiprocessing_context="spawn",
    )
    assert steps(loader) == data.training(root)[0]
    for name, answer in {"is_initialized": True, "get_rank": 1, "get_world_size": 2}.items():
        monkeypatch.setattr(torch.distributed, name, lambda answer=answer: answer)
    assert (len(loader), steps(loader)) == (5, data.training(root, 1, 2)[1])


@pytest.mark.parametrize("world_size", [1, 2, 3, 4])
@pytest.mark.parametrize("batch_size", [1, 2, 5])
def test_validation_has_each_image_once_and_no_padding(root, tmp_path, world_size, batch_size):
    options = data.OPTIONS["val"] | {"batch_size": batch_size}
    write("classify-val", root / "images", tmp_path, replicas=3, **options)
    for source in live(root, "val", batch_size=batch_size), tmp_path:
        shares = [Dataset(source, rank, world_size) for rank in range(world_size)]
        assert [len(share) for share in shares] == [len(steps(share)) for share in shares]
        assert sorted(joined(joined(map(steps, shares)))) == data.validation(root)


def test_padding_is_given_if_it_was_asked_for(root):
    source = live(root, "val", batch_size=5, remainder="pad")
    assert [batch["key"] for batch in Dataset(source, 1, 2)][1:] == [[""] * 5]


def test_training_ranks_get_equal_steps_or_an_error(root, tmp_path):
    write("classify-train", root / "images", tmp_path, **data.OPTIONS["train"])
    with pytest.warns(UserWarning, match=r"leaves out 1 of the 10 batches.*--replicas 3"):
        shares = [Dataset(tmp_path, rank, 3, shuffle=True) for rank in range(3)]
    epochs = [joined(joined(map(steps, shares))) for _ in range(2)]
    assert [len(share) for share in shares] == [3, 3, 3]
    assert [len(set(epoch)) for epoch in (*epochs, joined(epochs))] == [27, 27, 30]
    with pytest.raises(UsageError, match=r"equal steps.*remainder='drop'"):
        Dataset(live(root, remainder="keep", limit=7), 0, 2)


class Samples(torch.utils.data.IterableDataset):
    def __init__(self, batches):
        self.batches = batches

    def __iter__(self):
        batches = self.batches() if callable(self.batches) else self.batches
        return (sample for batch in batches for sample in seen(batch))


@pytest.mark.parametrize("workers", WORKERS)
def test_a_dataset_inside_another_moves_on_too(root, epochs, workers):
    loader = DataLoader(Samples(Dataset(live(root))) + Samples([]), batch_size=4, **workers)
    assert [sorted(joined(loader)) for _ in epochs] == [sorted(joined(one)) for one in epochs]


class Late(Dataset):
    """Its second worker gets to each pass only after a peek at it is over."""

    def __iter__(self):
        time.sleep(0.3 * torch.utils.data.get_worker_info().id)
        yield from super().__iter__()


def test_a_slow_persistent_worker_stays_in_step(root, epochs):
    loader = DataLoader(
        Late(live(root)), None, num_workers=2, persistent_workers=True, prefetch_factor=8
    )
    next(iter(loader))
    assert steps(loader) == epochs[0]


class Endless(Samples):
    def __iter__(self):
        while True:
            yield from self.batches


def test_a_worker_that_loops_by_itself_moves_on(root, epochs):
    loader = DataLoader(Endless(Dataset(live(root))), None, num_workers=2, persistent_workers=True)
    assert steps(loader, 30) == joined(epochs)


def test_what_cannot_be_followed_is_refused(root, epochs):
    dataset = Dataset(live(root))
    hidden = DataLoader(Samples(lambda: dataset), None, num_workers=1)
    assert list(hidden) == joined(epochs[0])
    with pytest.raises(UsageError, match="epoch 0 would be repeated"):
        list(hidden)
    dataset.set_epoch(2)
    assert list(hidden) == joined(epochs[2])
    list(islice(DataLoader(Samples(dataset), None, num_workers=1), 4))
    with pytest.raises(UsageError, match="collate_fn"):
        dataset.state_dict()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda one: pickle.loads(pickle.dumps(one))])
def test_a_copy_of_a_loader_goes_on_by_itself(source, epochs, clone):
    loader = DataLoader(Dataset(source), None, num_workers=1)
    steps(loader)
    other = clone(loader)
    assert [steps(other), steps(other), steps(loader)] == [epochs[1], epochs[2], epochs[1]]


def test_other_datasets_get_a_plain_loader():
    assert type(DataLoader(range(3))) is type(DataLoader(dataset=Samples([]))) is DataLoader
    assert "batch_size" in inspect.signature(DataLoader).parameters
