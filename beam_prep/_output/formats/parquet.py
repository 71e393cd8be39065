"""Parquet, laid out as Hugging Face `datasets` writes images with their labels."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version

from ..._model.settings import Settings
from .base import Content, Files, ShardWriter, Target
from .cards import CARD, dataset_card
from .packs import PackFormat, Split, records_name


class Parquet(PackFormat):
    suffixes = (".parquet",)
    tie_name = CARD

    def libraries(self, settings: Settings) -> dict[str, str]:
        return {"pyarrow": version("pyarrow")}

    def shard_files(self, target: Target, shard: int) -> list[str]:
        return [f"data/{target.stem(shard)}.parquet", records_name(shard), self.table_name(shard)]

    def writer(self, target: Target, shard: int) -> ShardWriter:
        from .parquet_writer import ParquetWriter  # It imports pyarrow, which is slow to load.

        return ParquetWriter(self, target, shard)

    def final_files(self, target: Target) -> Sequence[str]:
        return [CARD]

    def finish(self, target: Target, files: Files) -> Mapping[str, Content]:
        return {CARD: lambda: [self.tie([Split("", target, files)])]}

    def tie(self, splits: Sequence[Split]) -> bytes:
        return dataset_card(splits, "data/*.parquet")
