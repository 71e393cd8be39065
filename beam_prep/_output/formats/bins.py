"""Bare tensors: a folder for each field, and in it one file for each batch."""

from typing import Any

from ..._model.batch import Batch
from ...transforms._arrangements.base import Columns
from .base import Damaged, Files, Format, ShardWriter, Target
from .columns import Flat, flatten, restore, split_values


class Bins(Format):
    suffixes = (".bin",)

    def shard_files(self, target: Target, shard: int) -> list[str]:
        batches = target.layout.batches_in(shard)
        names = [_name(target, field, batch) for batch in batches for field in target.fields]
        return [*names, self.table_name(shard)]

    def writer(self, target: Target, shard: int) -> ShardWriter:
        return _Writer(self, target, shard)

    def read_batch(
        self, target: Target, batch: int, entry: dict[str, Any], files: Files
    ) -> tuple[list[str], Columns]:
        columns = {}
        for name, field in target.fields.items():
            path, form = _name(target, name, batch), entry["fields"][name]
            if path not in files:
                raise Damaged(f"the manifest does not list {path}")
            values = list(split_values(target.read(files[path]), form["shape"], field))
            columns[name] = restore(Flat(values, form["shape"], form.get("lengths", ())), field)
        return entry["keys"], columns


def _name(target: Target, field: str, batch: int) -> str:
    if field in target.bin_names:
        return target.bin_names[field].replace("{}", str(batch))
    # Equal widths, because some consumers sort the names as text.
    return f"{field}/{batch:0{max(6, len(str(target.layout.batches - 1)))}d}.bin"


class _Writer(ShardWriter):
    """Its table holds what the files cannot: each batch's keys, shapes and list lengths."""

    def add(self, batch: Batch) -> None:
        keys, columns = batch._keys, batch.fields
        forms = {}
        for name, field in self.target.fields.items():
            flat = flatten(columns[name], field)
            self.put(_name(self.target, name, batch.number), flat.values)
            forms[name] = {"shape": flat.shapes} | (
                {"lengths": flat.lengths} if field.nesting else {}
            )
        self.table.append({"keys": keys, "fields": forms})
