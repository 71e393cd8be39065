"""How many processes this machine, or this container, can keep busy."""

import os
from glob import glob

_LOCAL_WORLD_SIZES = "LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"
"""As torchrun and the MPI launchers state the number of ranks on a machine."""


def usable_cores() -> int:
    """The cores that this process may use, within a container's quota."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    try:
        with open("/sys/fs/cgroup/cpu.max", encoding="ascii") as limit:
            quota, period = map(int, limit.read().split())
    except (OSError, ValueError):
        return cores
    return min(cores, -(-quota // period))


def cores_per_rank(world_size: int) -> int:
    """One training process's share of the usable cores."""
    return max(1, usable_cores() // _ranks_sharing_cores(world_size))


def _ranks_sharing_cores(world_size: int) -> int:
    for name in _LOCAL_WORLD_SIZES:
        if (stated := os.environ.get(name, "")).isdecimal():
            return max(1, int(stated))
    if "SLURM_CPUS_PER_TASK" in os.environ and os.environ.get("SLURM_NTASKS") == str(world_size):
        return 1  # Slurm has bound each rank to cores of its own.
    # Lightning's launcher does not say. No machine has more ranks than it has GPUs.
    return min(world_size, len(glob("/dev/nvidia[0-9]*")) or world_size)
