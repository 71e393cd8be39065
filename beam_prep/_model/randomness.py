"""Every random choice of a job, as a function of the seed and of what it is for."""

from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISeedSequence
from numpy.typing import NDArray

_LOW_128_BITS = (1 << 128) - 1


class _Unseeded(ISeedSequence):
    """Spares the cost of seeding. It cannot `spawn`, whose streams would ignore `reseed`."""

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        return np.ones(n_words, dtype)


def digest(*parts: object) -> bytes:
    return blake2b("/".join(map(str, parts)).encode(), digest_size=32).digest()


def generator(*parts: object) -> np.random.Generator:
    bits = np.random.PCG64(_Unseeded())  # type: ignore[arg-type]
    return reseed(np.random.Generator(bits), *parts)


def reseed(rng: np.random.Generator, *parts: object) -> np.random.Generator:
    """Point `rng` at the stream for `parts`. This is faster than making a new generator."""
    bits = int.from_bytes(digest(*parts))
    # PCG reaches its full period only with an odd increment.
    state = {"state": bits >> 128, "inc": (bits & _LOW_128_BITS) | 1}
    rng.bit_generator.state = {
        "bit_generator": "PCG64",
        "state": state,
        "has_uint32": 0,
        "uinteger": 0,
    }
    return rng


def shuffle_order(seed: int, epoch: int, key: str) -> int:
    """A sample's place in a shuffled epoch, as a 64-bit number to sort by."""
    return key_digest(f"{seed}/{epoch}/{key}")


def key_digest(key: str) -> int:
    """A 64-bit number that stands for a sample, wherever it is in the listing."""
    return int.from_bytes(blake2b(key.encode(), digest_size=8).digest())


def key_digests(keys: Sequence[str]) -> NDArray[np.uint64]:
    return np.fromiter(map(key_digest, keys), np.uint64, len(keys))
