"""An output or a loader as a PyTorch dataset.

dataset = beam_prep.torch.Dataset("out", shuffle=True)
loader = torch.utils.data.DataLoader(dataset, batch_size=None, num_workers=4)
"""

import os
import warnings
from collections.abc import Iterator
from typing import Any

try:
    import torch
except ModuleNotFoundError as error:
    if error.name != "torch":
        raise
    raise ModuleNotFoundError(
        "beam_prep.torch needs PyTorch; run `pip install torch`", name="torch"
    ) from None

from ._errors import UsageError
from ._loader import loader as live
from ._output.manifest import load_manifest
from ._output.reader import read
from ._storage import paths

__all__ = ["Dataset"]


class Dataset(torch.utils.data.IterableDataset):
    """One epoch of one rank's batches, as `beam_prep.read` gives them.

    Items are whole batches, so give the loader `batch_size=None`. Its workers take turns, and the
    order is the same with any number of them. `rank` and `world_size` default to those of
    `torch.distributed` if it is initialised.

    `output` may also be a `beam_prep.Loader`. Its own workers then make the batches, unless
    PyTorch's are there to do it.
    """

    def __init__(
        self,
        output: str | os.PathLike[str] | live.Loader,
        rank: int | None = None,
        world_size: int | None = None,
        *,
        shuffle: bool = False,
        seed: int = 0,
    ) -> None:
        group = torch.distributed
        is_distributed = group.is_available() and group.is_initialized()
        has_rank = isinstance(output, live.Loader) and live.is_one_of_several(output)
        if is_distributed and not has_rank:
            rank = group.get_rank() if rank is None else rank
            world_size = group.get_world_size() if world_size is None else world_size
        # The epoch and the first step are shared, as persistent workers keep their copy of us.
        self._position = torch.zeros(2, dtype=torch.int64).share_memory_()
        self._loader = None
        if isinstance(output, live.Loader):
            self._loader = live.adapted(output, rank, world_size, shuffle=shuffle, seed=seed)
            self._steps = len(self._loader)
            return
        rank, world_size = rank or 0, 1 if world_size is None else world_size
        self._output, self._rank, self._world_size = paths.absolute(output), rank, world_size
        self._shuffle, self._seed = shuffle, seed
        iter(self)  # Mistakes are raised here rather than in a worker.
        batches = load_manifest(self._output).layout.batches_per_epoch
        self._steps = len(range(rank, batches, world_size))
        if batches % world_size:
            warnings.warn(
                f"{self._output} has {batches} batches, so {world_size} ranks get unequal steps "
                f"and may wait for each other for ever; write it with --replicas {world_size}",
                stacklevel=2,
            )

    def set_epoch(self, epoch: int, start_step: int = 0) -> None:
        """Choose what the next pass yields. `start_step` passes over steps without reading them."""
        if min(epoch, start_step) < 0:
            raise UsageError("epoch and start_step cannot be negative")
        self._position[0], self._position[1] = epoch, start_step

    def __len__(self) -> int:
        """The number of batches in the next pass."""
        return max(0, self._steps - int(self._position[1]))

    def __iter__(self) -> Iterator[dict[str, Any]]:
        worker = torch.utils.data.get_worker_info()
        epoch, start_step = self._position.tolist()
        if self._loader is not None:
            if worker is None:
                return self._loader.epoch(epoch, start_step)
            return live.share_of(self._loader, epoch, start_step, worker.id, worker.num_workers)
        return read(
            self._output,
            self._rank,
            self._world_size,
            worker=worker.id if worker else 0,
            num_workers=worker.num_workers if worker else 1,
            epoch=epoch,
            shuffle=self._shuffle,
            seed=self._seed,
            start_step=start_step,
        )
