"""The settings that order samples and put them in batches."""

from dataclasses import dataclass
from typing import Literal

from .declaration import option

Remainder = Literal["keep", "drop", "pad"]


# The upper limits are far above any real job. Past them, planning would take all the memory.
@dataclass(frozen=True)
class BatchSettings:
    batch_size: int = option(
        1,
        "samples in a batch; most recipes set their own",
        "N",
        recorded="always",
        least=1,
        most=1_000_000,
        aliases=("--batch_size",),
    )
    remainder: Remainder = option(
        "keep", "what becomes of the last, short batch; -train recipes drop it", recorded="always"
    )
    shuffle: bool = option(
        False, "reorder the samples in each epoch, as -train recipes do", recorded="always"
    )
    seed: int = option(
        0, "of the order and the augmentation", "N", recorded="always", least=0, most=2**63 - 1
    )
    epochs: int = option(
        1,
        "passes to store, each ordered and augmented anew",
        "N",
        recorded="always",
        least=1,
        most=10_000,
    )
    replicas: int = option(
        1,
        "give N ranks equal steps and files of their own",
        "N",
        recorded="always",
        least=1,
        most=100_000,
    )
    columns: list[str] | None = option(
        None,
        "metadata, or attributes of objects, to give as fields; a pack keeps all unless told",
        "A,B",
        accepts="str | Sequence[str]",
    )
    label_total: int | Literal["mean"] | None = option(
        None, "give every text batch N label characters", "N|mean", recorded="always", least=1
    )
