"""Scene-text LMDB: `num-samples`, then `image-%09d` and `label-%09d`, numbered from 1.

A database has one writer, so each shard is a database of its own, and there is one unless the user
asks for more.
"""

import mmap
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import lmdb

from ... import _storage
from ..._errors import DataError, RunError
from ..._model.settings import Settings
from ..._storage.archives import databases
from .base import Damaged, Format, ShardWriter, Target
from .exports import Export, ExportWriter
from .index import Place
from .packs import Packed, records_name

IMAGE, LABEL, KEY = b"image-%09d", b"label-%09d", b"key-%09d"
"""`key-` is ours. Other readers never ask for it."""
COUNT = b"num-samples"

_MAP_BYTES = 1 << 40
"""Only a limit. The file grows as it is filled."""
_TRANSACTION_BYTES = 32 << 20
_PIECE = 1 << 20


class TextLmdb(Export):
    name = "lmdb"
    holds = frozenset({"text"})
    default_shards = 1

    def version_for(self, target: Target) -> int:
        return 3

    def libraries(self, settings: Settings) -> dict[str, str]:
        return {"lmdb": f"{lmdb.__version__}, with pages of {mmap.PAGESIZE} bytes"}

    def shard_files(self, target: Target, shard: int) -> list[str]:
        name = "data.mdb" if target.layout.shards == 1 else f"data/{target.stem(shard)}/data.mdb"
        return [name, records_name(shard), self.table_name(shard)]

    def writer(self, target: Target, shard: int) -> ShardWriter:
        return _Writer(self, target, shard)

    def read_member(self, target: Target, member: str, places: Sequence[Place]) -> list[bytes]:
        """An image's offset is the number of its record."""
        if member != "image":
            return super().read_member(target, member, places)
        database = _storage.stat(target.path(places[0].file))
        try:
            return [databases.read_record(database, IMAGE % one.offset) or b"" for one in places]
        except DataError:
            raise Damaged(f"{places[0].file} cannot be read") from None


class _Writer(ExportWriter):
    """LMDB maps its file into memory, so the database is made on this host's disk and copied."""

    def __init__(self, format: Format, target: Target, shard: int) -> None:
        super().__init__(format, target, shard)
        self._name = format.shard_files(target, shard)[0]
        self._pending: list[tuple[bytes, bytes]] = []
        self._pending_bytes = 0
        # The name goes at once, so that not even a killed run leaves the file behind.
        with self._building(), tempfile.NamedTemporaryFile(suffix=".mdb") as named:
            self._database = lmdb.open(
                named.name, _MAP_BYTES, subdir=False, lock=False, sync=False, metasync=False
            )
            self._scratch = open(named.name, "rb")  # noqa: SIM115

    def write(self, sample: Packed) -> None:
        record, has_epochs = sample.record, self.target.layout.epochs > 1
        self.write_record(record)
        number = len(self.index)
        key = f"{record.key}#{sample.epoch}" if has_epochs else record.key
        self.index.place("image", self._name, number, sample.image)
        values = {IMAGE: sample.image, LABEL: record.text.encode(), KEY: key.encode()}
        self._pending += ((name % number, value) for name, value in values.items())
        self._pending_bytes += len(sample.image)
        if self._pending_bytes >= _TRANSACTION_BYTES:
            self._store_pending()

    def close(self) -> bytes:
        self._pending.append((COUNT, b"%d" % len(self.index)))
        self._store_pending()
        self._database.close()
        file = self.stream(self._name)
        with self._scratch:
            for piece in iter(partial(self._scratch.read, _PIECE), b""):
                file.write(piece)
        return super().close()

    def discard(self) -> None:
        self._database.close()
        self._scratch.close()
        super().discard()

    def _store_pending(self) -> None:
        with self._building(), self._database.begin(write=True) as transaction:
            transaction.cursor().putmulti(self._pending)
        self._pending, self._pending_bytes = [], 0

    @contextmanager
    def _building(self) -> Iterator[None]:
        try:
            yield
        except (lmdb.Error, OSError) as error:
            raise RunError(
                f"cannot build {self._name} in {tempfile.gettempdir()} ({error}); "
                "point TMPDIR at a disk with room for it, or write more --shards"
            ) from None
