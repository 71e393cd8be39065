"""A user's own operations, which workers import by name."""

import os
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Log:
    """Appends each sample's key to a file."""

    path: str

    def __call__(self, sample, rng):
        with open(self.path, "a") as file:
            file.write(sample.key + "\n")
        return sample


@dataclass(frozen=True)
class Trip:
    """At one sample it raises, ends the process or never returns."""

    key: str
    how: str

    def __call__(self, sample, rng):
        if sample.key == self.key:
            if self.how == "exit":
                os._exit(3)
            if self.how == "hang":
                time.sleep(600)
            raise ZeroDivisionError("tripped")
        return sample
