"""Bare tensors: a folder for each field, and in it one file for each batch."""

from typing import Any

from .. import _storage
from .._storage.staged import crc32c
from ..transforms._arrangements.base import Columns
from .base import Damaged, ShardWriter, Target, write_file
from .columns import Flat, flatten, restore, split_values


def _name(target: Target, field: str, batch: int) -> str:
    if field in target.bin_names:
        return target.bin_names[field].replace("{}", str(batch))
    # Equal widths, because some consumers sort the names as text.
    return f"{field}/{batch:0{max(6, len(str(target.layout.batches - 1)))}d}.bin"


def shard_files(target: Target, shard: int) -> list[str]:
    batches = target.layout.batches_in(shard)
    names = [_name(target, field, batch) for batch in batches for field in target.fields]
    return [*names, target.table_name(shard)]


class Writer(ShardWriter):
    """Its table holds what the files cannot: each batch's keys, shapes and list lengths."""

    def add(self, batch: int, keys: list[str], columns: Columns) -> None:
        forms = {}
        for name, field in self.target.fields.items():
            flat = flatten(columns[name], field)
            path = _name(self.target, name, batch)
            self.files.append(write_file(self.target.folder, path, flat.values))
            forms[name] = {"shape": flat.shapes} | (
                {"lengths": flat.lengths} if field.nesting else {}
            )
        self.table.append({"keys": keys, "fields": forms})


def read_batch(
    target: Target, batch: int, entry: dict[str, Any], checksums: dict[str, int]
) -> tuple[list[str], Columns]:
    columns = {}
    for name, field in target.fields.items():
        path, form = _name(target, name, batch), entry["fields"][name]
        data = _storage.read(target.path(path))
        if crc32c(data) != checksums.get(path):
            raise Damaged(f"{path} fails its checksum")
        values = list(split_values(data, form["shape"], field))
        columns[name] = restore(Flat(values, form["shape"], form.get("lengths", ())), field)
    return entry["keys"], columns
