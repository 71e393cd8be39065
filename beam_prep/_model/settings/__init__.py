"""The options of a job. Each is also a command-line flag of the same name."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from .batches import BatchSettings
from .declaration import PathLike, flag, options_of, require
from .edits import EditSettings
from .files import FileSettings
from .inputs import MASK_RULES, InputSettings
from .keywords import Options

__all__ = [
    "EDITS",
    "GROUPS",
    "OPTIONS",
    "READING_OPTIONS",
    "Options",
    "PathLike",
    "Settings",
    "flag",
    "is_location",
]

GROUPS: dict[str, type] = {
    "input": InputSettings,
    "filters, splits, tiles and crops": EditSettings,
    "batches": BatchSettings,
    "files": FileSettings,
}


# Dataclasses take the fields of the last base first.
@dataclass(frozen=True)
class Settings(FileSettings, BatchSettings, EditSettings, InputSettings):
    """A job's options, with the recipe's defaults filled in."""

    def __post_init__(self) -> None:
        for name, option in OPTIONS.items():
            _check_range(name, getattr(self, name), option.least, option.most)
            if option.needs and self.is_set(name) and not self.is_set(option.needs):
                raise ValueError(f"{flag(name)} needs {flag(option.needs)}")
        self.check_inputs()
        self.check_edits()
        rules = {
            "--shards must be at least --replicas, since each rank has files of its own": (
                (self.shards or self.replicas) >= self.replicas
            ),
            "--label-total needs full batches; add --remainder drop": (
                not self.label_total or self.remainder == "drop"
            ),
            "--label-total would reorder the entries of --index; use one of them": (
                not (self.label_total and self.index)
            ),
        }
        require(rules)

    def is_set(self, name: str) -> bool:
        return bool(getattr(self, name) != getattr(Settings, name))

    @property
    def edits(self) -> dict[str, Any]:
        """Those of the editing options that are set, by name."""
        return {name: getattr(self, name) for name in EDITS if self.is_set(name)}

    @property
    def limits_last(self) -> bool:
        """Whether `limit` counts what the split and the key lists leave, and not the listing."""
        return bool(self.limit and (self.resplit or self.selects_keys))

    @property
    def locations(self) -> dict[str, str]:
        """The options that are paths, by name."""
        return {name: value for name, value in vars(self).items() if is_location(name, value)}

    @property
    def recorded(self) -> dict[str, Any]:
        """Those that decide an output's bytes."""
        return {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in dataclasses.asdict(self).items()
            if not is_location(name, value) and OPTIONS[name].recorded != "never"
            if OPTIONS[name].recorded == "always" or self.is_set(name)
        }


OPTIONS = options_of(Settings)
EDITS = tuple(options_of(EditSettings))
READING_OPTIONS = options_of(InputSettings).keys() - {"index", "limit", "max_rejected"}
"""Those that say what an input is, and leave out none of it."""


def is_location(name: str, value: object) -> bool:
    """Some options take either a path or something else."""
    if name not in OPTIONS or not OPTIONS[name].is_path or isinstance(value, list | tuple | None):
        return False
    return not (name == "mask_values" and value in MASK_RULES)


def _check_range(name: str, value: object, least: int | None, most: int | None) -> None:
    if least is None or not isinstance(value, int | float):
        return
    if most is None and not value >= least:
        raise ValueError(f"{flag(name)} must be at least {least}, got {value}")
    if most is not None and not least <= value <= most:
        raise ValueError(f"{flag(name)} must be from {least} to {most:,}, got {value:,}")
