"""The settings that order samples and put them in batches."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from .declaration import option

Remainder = Literal["keep", "drop", "pad"]
_RULES = "class-balanced, repeat-factor or column:NAME"
Weights = Annotated[str, Meta(pattern="^(class-balanced|repeat-factor|column:.+)$", title=_RULES)]
Shares = Annotated[
    list[Annotated[float, Meta(gt=0, le=1e15)]], Meta(title="a number above 0 for each input")
]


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
    shuffle: bool | None = option(
        False,
        "reorder the samples in each epoch, as -train recipes do; without either flag, a pack of "
        "image classes mixes them over its shards",
        recorded="always",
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
    weights: Weights | None = option(
        None, f"how often each sample occurs in an epoch: {_RULES}", "RULE", accepts="str"
    )
    repeat_threshold: float = option(
        0.001,
        "for repeat-factor: repeat the classes that are in a smaller share of the images",
        "SHARE",
        least=0,
        most=1,
        needs="weights",
    )
    input_weights: Shares | None = option(
        None,
        "each input's share of an epoch, such as 70,30",
        "A,B",
        accepts="str | Sequence[float]",
    )
    repeats: int = option(
        1,
        "repeated augmentation: N versions of each sample in a row; the epoch keeps its length",
        "N",
        least=1,
        most=1000,
    )
    aspect_window: int = option(
        0,
        "sort the samples of every N steps by aspect ratio, so that a batch needs less padding",
        "N",
        least=0,
        most=1_000_000,
    )

    @property
    def is_sampled(self) -> bool:
        """Whether a sample may occur in an epoch other than once."""
        return bool(self.weights or self.input_weights or self.repeats > 1)

    @property
    def needs_sampler(self) -> bool:
        """Whether a sample's place in an epoch depends on the others."""
        return self.is_sampled or self.aspect_window > 0
