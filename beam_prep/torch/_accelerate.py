# mypy: disable-error-code="import-not-found,import-untyped"
"""Preparing a loader of ours in Accelerate, and so in transformers' `Trainer`.

Left alone, Accelerate shards an iterable dataset a second time, starts it at epoch 0, reads the
batches that it skips, and cannot gather a last step whose batches differ in size. Other loaders
are prepared and gathered as ever.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from math import prod
from typing import Any, NamedTuple

import torch
from accelerate import accelerator
from accelerate.data_loader import DataLoaderShard
from accelerate.state import GradientState
from accelerate.utils import (
    pad_across_processes,
    recursively_apply,
    send_to_device,
    synchronize_rng_states,
)

from .._errors import UsageError
from ._dataset import Dataset, datasets_in
from ._mixins import mix_into

_AXES_WITH_THE_SAME_DATA = "tp", "cp"


@cache
def extend_accelerate() -> None:
    mix_into(DataLoaderShard, lambda dataset: _Prepared if isinstance(dataset, Dataset) else None)
    accelerator.prepare_data_loader = partial(_prepare, accelerator.prepare_data_loader)
    accelerator.gather = partial(_gather, accelerator.gather)
    accelerator.gather_object = partial(_gather_object, accelerator.gather_object)


def _prepare(prepare: Callable[..., Any], loader: Any, *args: Any, **options: Any) -> Any:
    if not (datasets := datasets_in(loader.dataset)):
        return prepare(loader, *args, **options)
    for dataset in datasets:
        _check_ranks(dataset, options)
        if dataset is not loader.dataset and options["even_batches"]:
            _refuse_uneven(dataset)
    alone = {"num_processes": 1, "process_index": 0, "torch_device_mesh": None}
    prepared = prepare(loader, *args, **options | alone | {"dispatch_batches": False})
    prepared.even_batches = options["even_batches"]
    return prepared


def _refuse_uneven(wrapped: Dataset) -> None:
    """We cannot know what a user's own dataset makes of our batches."""
    world_size = wrapped._rank().world_size
    layout = wrapped._feed.layout(world_size)
    if (
        world_size > 1
        and layout.remainder == "keep"
        and layout.samples % (layout.batch_size * world_size)
    ):
        raise UsageError(
            "the ranks' last batches differ in size, and could not be gathered through a dataset "
            "that wraps ours; use DataLoader(dataset, batch_size=None, collate_fn=...)"
        )


def _check_ranks(dataset: Dataset, options: dict[str, Any]) -> None:
    if options["split_batches"]:
        raise UsageError("the dataset's batches are one rank's already; leave out split_batches")
    mesh = options.get("torch_device_mesh")
    axes = [name for name in _AXES_WITH_THE_SAME_DATA if mesh and name in mesh.mesh_dim_names]
    replicas = options["num_processes"] // prod(mesh[name].size() for name in axes if mesh)
    if (world_size := dataset._rank().world_size) != replicas:
        raise UsageError(
            f"the dataset is shared among {world_size} ranks, but the model has {replicas} "
            f"replicas; use Dataset(..., rank=<this replica>, world_size={replicas})"
        )


class _Uneven(NamedTuple):
    """This rank's part in a step whose batches may differ in size."""

    samples: int
    """0 for a stand-in."""
    stated_size: int | None
    """The loader's `batch_size`. The Trainer repeats each loss that often, to weigh it."""


class _Prepared(DataLoaderShard):
    """It knows which batch is the last, so it need not fetch one ahead of the saved state."""

    even_batches = True
    """Whether a rank that would end a step early gets a stand-in, to take part in gathers."""
    uneven: _Uneven | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.use_stateful_dataloader = True  # For `save_state` and `load_state`.

    def state_dict(self) -> dict[str, Any]:
        return dict(self.dataset.state_dict())

    def __len__(self) -> int:
        return max(0, self._steps() - int(self.skip_batches))

    def _steps(self) -> int:
        return int(self.dataset._steps(self.dataset._rank(), with_stand_in=self.even_batches))

    def __iter__(self) -> Iterator[Any]:
        if self.rng_types:
            synchronize_rng_states(self.rng_types, self.synchronized_generator)
        epoch, start = self.dataset._progress.upcoming
        if self.skip_batches > start:
            self.dataset.set_epoch(epoch, start := self.skip_batches)
        uneven, batches = self._uneven_steps(epoch), iter(self.base_dataloader)
        self.begin()
        self.remainder = 0  # What is gathered holds no repeats to cut off.
        self.dataset._has_stand_ins = self.even_batches
        try:
            for step, batch in enumerate(batches, start):
                self.uneven, self.end_of_dataloader = uneven(step), step + 1 == self._steps()
                if self.end_of_dataloader:
                    next(batches, None)  # To Accelerate, a state saved now is the next epoch's.
                if self.device is not None:
                    batch = send_to_device(batch, self.device, non_blocking=self._non_blocking)
                yield batch
        finally:
            self.dataset._has_stand_ins = False
            self.end()

    def _uneven_steps(self, epoch: int) -> Callable[[int], _Uneven | None]:
        feed, rank = self.dataset._feed, self.dataset._rank()
        last = self.dataset._steps(rank, with_stand_in=True) - 1
        layout, numbers = feed.layout(rank.world_size), feed.numbers(epoch, rank)

        def uneven(step: int) -> _Uneven | None:
            if layout.remainder == "drop" or (step < last and not feed.is_shuffled):
                return None
            if step == len(numbers):
                return _Uneven(0, self.batch_size)
            is_padded = layout.remainder == "pad"
            samples = layout.batch_size if is_padded else len(layout.positions(numbers[step]))
            return _Uneven(samples, self.batch_size)

        return uneven


def _uneven_step() -> _Uneven | None:
    loader = GradientState().active_dataloader
    return loader.uneven if issubclass(type(loader), _Prepared) else None


def _gather(gather: Callable[[Any], Any], tensors: Any) -> Any:
    if (step := _uneven_step()) is None:
        return gather(tensors)

    def gather_rows(tensor: Any) -> Any:
        tensor = torch.atleast_1d(tensor)
        if not step.samples or len(tensor) == step.stated_size:
            tensor = tensor[: step.samples]
        counts = gather(torch.tensor([len(tensor)], device=tensor.device)).tolist()
        parts = gather(pad_across_processes(tensor)).tensor_split(len(counts))
        return torch.cat([part[:count] for part, count in zip(parts, counts, strict=True)])

    return recursively_apply(gather_rows, tensors, error_on_other_type=True)


def _gather_object(gather_object: Callable[[Any], Any], objects: Any) -> Any:
    step = _uneven_step()
    return gather_object([] if step and not step.samples else objects)
