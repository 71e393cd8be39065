"""What a `DataLoader` gains when its dataset is ours.

An iterable dataset is told nothing: not that a pass begins in the workers, nor how many of the
batches that they made were used. Trainers, for their part, look for state and epochs on the loader
alone. So the loader has to join the two.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from torch.utils.data import DataLoader, default_collate

from .._errors import UsageError
from ._dataset import Dataset, datasets_in
from ._mixins import mix_into


def extend_data_loader() -> None:
    mix_into(DataLoader, _mixin_for)


def _mixin_for(dataset: object) -> type | None:
    if isinstance(dataset, Dataset):
        return _Direct
    return _Tracking if datasets_in(dataset) else None


class _Tracking(DataLoader):
    """Starts and counts the passes that its workers make."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if type(self.dataset).__name__ == "IterableDatasetShard":
            raise UsageError(
                "the dataset holds one rank's batches, and would be sharded twice; "
                "use accelerator.prepare(DataLoader(dataset, batch_size=None))"
            )
        self.sampler.set_epoch = partial(_follow_trainer, datasets_in(self.dataset))

    def __iter__(self) -> Iterator[Any]:
        if not self.num_workers:
            return super().__iter__()  # type: ignore[no-any-return]
        is_step_known = isinstance(self.dataset, Dataset) and getattr(self, "in_order", True)
        batches = self._from_workers()
        for dataset in datasets_in(self.dataset):
            batches = dataset._next_pass(partial(_given, batches), is_step_known=is_step_known)
        return batches

    def _from_workers(self) -> Iterator[Any]:
        """A generator, so that they start only once the pass has been posted."""
        batches = super().__iter__()
        for dataset in datasets_in(self.dataset):
            dataset._noticeboard.confirm_start()
        yield from batches

    @property
    def _is_accelerate_prepared(self) -> bool:
        """Accelerate asks this first. No one else need wait for it to be imported."""
        from ._accelerate import extend_accelerate

        extend_accelerate()
        return False


class _Direct(_Tracking):
    """Each item is one step, so the loader has the dataset's length and state."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.batch_size is None:
            return
        own = self.dataset._feed.layout(self.dataset._feed.own_rank.world_size).batch_size
        if self.batch_size not in (1, own) or self.collate_fn is default_collate:
            raise UsageError(
                f"the dataset's items are whole batches of {own}; use DataLoader(dataset, "
                f"batch_size=None). In transformers' Trainer, set per_device_train_batch_size and "
                f"per_device_eval_batch_size to the datasets' own, here {own}"
            )
        # The Trainer always states a size. Its collator gets a list of one whole batch.
        self.batch_sampler.batch_size = 1

    def __len__(self) -> int:
        return len(self.dataset)

    def set_epoch(self, epoch: int) -> None:
        self.dataset.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        return dict(self.dataset.state_dict())

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if state:  # torchdata takes an empty one to mean the start.
            self.dataset.load_state_dict(state)


def _follow_trainer(datasets: Iterable[Dataset], epoch: int) -> None:
    for dataset in datasets:
        dataset._follow_trainer(epoch)


def _given(batches: Iterator[Any], *_: object) -> Iterator[Any]:
    return batches
