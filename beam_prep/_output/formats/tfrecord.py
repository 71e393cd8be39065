"""Sharded TFRecord files, plain or GZIP, with DALI index files on request."""

import zlib

from ... import _storage
from ..._errors import DataError
from ..._model.batch import Batch
from ..._model.settings import Settings
from ...transforms._arrangements.base import Columns
from .base import Damaged, Files, Format, ShardWriter, Target, byte_count
from .example import decode_example, encode_example
from .features import batch_columns, batch_features, sample_columns, sample_features
from .framing import HEADER, read_records, write_record
from .packs import ContainerWriter, Packed, PackFormat, columns_of

LARGEST_RECORD = 2**31 - 1
# Higher levels are several times slower on tensors, and gain a few percent.
_GZIP_LEVEL = 1


class TfRecord(Format):
    suffixes = (".tfrecord", ".gz")
    takes_gzip = takes_dali_index = True

    def libraries(self, settings: Settings) -> dict[str, str]:
        return {"zlib": zlib.ZLIB_RUNTIME_VERSION} if settings.compression == "gzip" else {}

    def shard_files(self, target: Target, shard: int) -> list[str]:
        return [_shard_name(target, shard), *target.dali_names(shard), self.table_name(shard)]

    def writer(self, target: Target, shard: int) -> ShardWriter:
        return _Writer(self, target, shard)

    def read_batch(
        self, target: Target, batch: int, entry: list[int], files: Files
    ) -> tuple[list[str], Columns]:
        name = _shard_name(target, target.layout.shard_of(batch))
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


class TfRecordPack(PackFormat):
    """A record for each sample. It is never compressed, since a pack is read by offset."""

    suffixes = (".tfrecord",)
    takes_dali_index = True

    def shard_files(self, target: Target, shard: int) -> list[str]:
        return [_shard_name(target, shard), *target.dali_names(shard), self.table_name(shard)]

    def writer(self, target: Target, shard: int) -> ShardWriter:
        return _PackWriter(self, target, shard)


def _shard_name(target: Target, shard: int) -> str:
    return target.stem(shard) + (".tfrecord.gz" if target.is_gzip else ".tfrecord")


class _Writer(ShardWriter):
    """Its table holds each batch's offset and length in the file."""

    def __init__(self, format: Format, target: Target, shard: int) -> None:
        super().__init__(format, target, shard)
        self._file = self.stream(_shard_name(target, shard))
        self._dali_lines: list[bytes] = []
        self._gzip = zlib.compressobj(_GZIP_LEVEL, wbits=31) if target.is_gzip else None
        self._end_batch()

    def add(self, batch: Batch) -> None:
        keys, columns = batch._keys, batch.fields
        start, fields = self._file.size, self.target.fields
        if self.target.is_per_sample:
            records = list(sample_features(keys, columns, fields))
        else:
            records = [batch_features(keys, columns, fields)]
        for parts in map(encode_example, records):
            if (size := byte_count(parts)) > LARGEST_RECORD:
                raise DataError(
                    f"batch {batch.number} takes {size:,} bytes, but a TFRecord record must stay "
                    "under 2 GiB; lower --batch-size to "
                    f"{max(1, len(keys) * LARGEST_RECORD // size)} or less, or use --format bin or "
                    "--store-images"
                )
            offset = self._file.size
            self._dali_lines.append(b"%d %d\n" % (offset, write_record(self._write, parts)))
        self._end_batch()
        self.table.append((start, self._file.size - start))

    def close(self) -> bytes:
        if self._gzip:
            self._file.write(self._gzip.flush())
        for name in self.target.dali_names(self.shard):
            self.put(name, [b"".join(self._dali_lines)])
        return super().close()

    def _write(self, data: bytes | memoryview) -> None:
        self._file.write(self._gzip.compress(data) if self._gzip else data)

    def _end_batch(self) -> None:
        # After a full flush the stream can be inflated from that point, so readers can seek.
        if self._gzip:
            self._file.write(self._gzip.flush(zlib.Z_FULL_FLUSH))


class _PackWriter(ContainerWriter):
    def write(self, sample: Packed) -> None:
        [features] = sample_features([sample.record.key], columns_of([sample]), self.target.fields)
        example, offset = b"".join(encode_example(features)), self.file.size  # type: ignore[arg-type]
        self.dali_lines.append(f"{offset} {write_record(self.file.write, [example])}")
        self.index.add(sample.record)
        for member, data in self.members(sample).items():
            self.index.place(member, self.name, offset + HEADER + example.index(data), data)
