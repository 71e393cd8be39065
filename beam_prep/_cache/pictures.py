"""An image or mask that is decoded once. Each reduced scale of a JPEG is an entry of its own."""

from collections.abc import Callable

import msgspec

from .._codecs.images import Decoded
from .._codecs.jpeg import REDUCTIONS
from .._errors import BadSample, SampleError
from ..transforms._deferred import Deferred, Picture, Window, size_of
from ..transforms._sample import Array, Note, Size
from .files import CachedFile

Decode = Callable[[bytes], Decoded]


class _Facts(msgspec.Struct, array_like=True):
    """All else that decoding finds out, so that a hit need not open the file."""

    size: Size
    reductions: tuple[int, ...]
    orientation: int
    format: str
    is_plain: bool
    notes: tuple[Note, ...]
    is_regular: bool = True


_decode_facts = msgspec.msgpack.Decoder(_Facts).decode


def decoded_once(file: CachedFile, decode: Decode, how: str, key: str) -> Decoded:
    """What `decode` gives. `how` names what else that depends on, and `key` the sample."""
    picture = _CachedPicture(file, decode, how, key)
    facts = picture.facts
    return Decoded(picture, facts.orientation, facts.format, facts.is_plain, facts.notes)


class _CachedPicture(Deferred):
    """Only what was decoded to its end is kept, so a damaged file fails in every epoch."""

    def __init__(self, file: CachedFile, decode: Decode, how: str, key: str) -> None:
        self._file, self._how, self._decode, self._key = file, how, decode, key
        self._source: Picture | None = None
        self._counted: set[int] = set()
        entries = (file.find(self._what(reduction)) for reduction in REDUCTIONS)
        entry = next(filter(None, entries), None)
        self.facts = _decode_facts(entry.facts) if entry else self._first_facts()
        self.size, self.reductions = self.facts.size, self.facts.reductions

    def _first_facts(self) -> _Facts:
        source, orientation, format, is_plain, notes = self._decode(self._file())
        self._source, reductions = source, getattr(source, "reductions", (1,))
        return _Facts(size_of(source), reductions, orientation, format, is_plain, notes)

    def _make(self) -> Array:
        return self.read(1, (0, 0, *self.size))

    def read(self, reduction: int, window: Window) -> Array:
        if reduction == 1 and self._image is not None:
            return self._image
        pixels = self._file.read(self._what(reduction), window)
        if reduction not in self._counted:
            self._counted.add(reduction)
            self._file.cache.count(is_hit=pixels is not None)
        return self._read_source(reduction, window) if pixels is None else pixels

    def check(self) -> bool:
        source = self._source
        return source.check() if isinstance(source, Deferred) else self.facts.is_regular

    def _what(self, reduction: int) -> str:
        return f"{self._how} 1/{reduction}"

    def _read_source(self, reduction: int, window: Window) -> Array:
        source = self._open()
        height, width = (-(-side // reduction) for side in self.size)
        size = height * width * 3 if isinstance(source, Deferred) else source.nbytes
        is_kept = self._file.has_room_for_pixels(size)
        if isinstance(source, Deferred):
            source = source.read(reduction, (0, 0, height, width) if is_kept else window)
        if is_kept:
            self.facts.is_regular = self.check()
            self._file.put(self._what(reduction), source, msgspec.msgpack.encode(self.facts))
        return source

    def _open(self) -> Picture:
        if self._source is None:
            try:
                source = self._decode(self._file()).picture
            except BadSample as problem:
                raise SampleError(problem.reason, problem.detail, self._key) from None
            if size_of(source) != self.size:
                raise SampleError("damaged_file", "its file changed while it was read", self._key)
            self._source = source
        return self._source
