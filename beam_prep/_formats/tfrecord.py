"""Sharded TFRecord files, plain or GZIP, with DALI index files on request."""

import zlib

from .. import _storage
from .._errors import DataError
from .._storage.staged import StagedFile
from ..transforms._arrangements.base import Columns
from .base import Damaged, FileEntry, ShardWriter, Target, entry_of, staging_folder, write_file
from .example import decode_example, encode_example
from .features import batch_columns, batch_features, sample_columns, sample_features
from .framing import byte_count, read_records, write_record

LARGEST_RECORD = 2**31 - 1
# Higher levels are several times slower on tensors, and gain a few percent.
_GZIP_LEVEL = 1


def _stem(target: Target, shard: int) -> str:
    return f"{target.split}-{shard:05d}-of-{target.layout.shards:05d}"


def shard_name(target: Target, shard: int) -> str:
    suffix = ".tfrecord.gz" if target.is_gzip else ".tfrecord"
    return _stem(target, shard) + suffix


def _index_name(target: Target, shard: int) -> str:
    return f"index/{_stem(target, shard)}.idx"


def shard_files(target: Target, shard: int) -> list[str]:
    index = [_index_name(target, shard)] if target.has_dali_index else []
    return [shard_name(target, shard), *index, target.table_name(shard)]


class Writer(ShardWriter):
    """Its table holds each batch's offset and length in the file."""

    def __init__(self, target: Target, shard: int) -> None:
        super().__init__(target, shard)
        self._file = StagedFile(
            target.path(shard_name(target, shard)), staging_folder(target.folder)
        )
        self._index: list[bytes] = []
        self._gzip = zlib.compressobj(_GZIP_LEVEL, wbits=31) if target.is_gzip else None
        self._end_batch()

    def add(self, batch: int, keys: list[str], columns: Columns) -> None:
        start, fields = self._file.size, self.target.fields
        if self.target.is_per_sample:
            records = list(sample_features(keys, columns, fields))
        else:
            records = [batch_features(keys, columns, fields)]
        for parts in map(encode_example, records):
            if (size := byte_count(parts)) > LARGEST_RECORD:
                raise DataError(
                    f"batch {batch} takes {size:,} bytes, but a TFRecord record must stay under "
                    f"2 GiB; lower --batch-size to {max(1, len(keys) * LARGEST_RECORD // size)} "
                    "or less, or use --format bin or --store-images"
                )
            offset = self._file.size
            self._index.append(b"%d %d\n" % (offset, write_record(self._write, parts)))
        self._end_batch()
        self.table.append((start, self._file.size - start))

    def commit(self) -> list[FileEntry]:
        if self._gzip:
            self._file.write(self._gzip.flush())
        self._file.commit()
        self.files.append(entry_of(shard_name(self.target, self.shard), self._file))
        if self.target.has_dali_index:
            name = _index_name(self.target, self.shard)
            self.files.append(write_file(self.target.folder, name, [b"".join(self._index)]))
        return super().commit()

    def discard(self) -> None:
        self._file.discard()

    def _write(self, data: bytes | memoryview) -> None:
        self._file.write(self._gzip.compress(data) if self._gzip else data)

    def _end_batch(self) -> None:
        # After a full flush the stream can be inflated from that point, so readers can seek.
        if self._gzip:
            self._file.write(self._gzip.flush(zlib.Z_FULL_FLUSH))


def read_batch(
    target: Target, batch: int, entry: list[int], checksums: dict[str, int]
) -> tuple[list[str], Columns]:
    name = shard_name(target, target.layout.shard_of(batch))
    data = _storage.read(target.path(name), *entry)
    try:
        if target.is_gzip:
            data = zlib.decompressobj(wbits=-15).decompress(data)
        records = [decode_example(record) for record in read_records(data)]
        expected = len(target.layout.positions(batch)) if target.is_per_sample else 1
        if len(records) != expected:
            raise Damaged("a record is missing")
        if target.is_per_sample:
            return sample_columns(records, target.fields)
        return batch_columns(records[0], target.fields)
    except (Damaged, zlib.error, KeyError) as error:
        raise Damaged(f"{name}: {error}") from None
