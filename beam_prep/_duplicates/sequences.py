"""Links between the frames of a video: images of one stem whose neighbours in number look alike.

A name is no evidence, and nor is likeness by itself, since all X-rays look alike. The evidence is
that neighbours are more alike than other pairs. Distances are 1 less the features' correlation.
"""

import numpy as np

from ..transforms._sample import Array
from .groups import LINK, Kind, links_between
from .names import NAME
from .similarity import FEATURES

FRAME = np.dtype([("number", "<i8"), *NAME.descr, ("features", "i1", FEATURES)])

_ALIKE, _CLOSE, _NEARLY_SAME = 0.6, 0.35, 0.1
_VISIBLE = 0.005
"""Less is noise, or a speck on a part that lies under a fixed camera."""
_WINDOW = 9
_CHUNK = 1 << 16


def frames_of(numbers: Array, names: Array, vectors: Array) -> Array:
    frames = np.empty(len(numbers), FRAME)
    frames["number"], frames["features"] = numbers, (vectors // 8).clip(max=127)
    for field in NAME.names or ():
        frames[field] = names[field]
    return frames


def link_frames(frames: Array) -> Array:
    """One video may lie in several folders, and each of several folders may hold one."""
    links, count = [np.empty(0, LINK)], 0
    for fields in (["stem"], ["stem", "folder"], ["stem", "folder", "place"]):
        series = _Series(frames, fields)
        is_new, count = series.count != count, series.count
        if is_new:
            links.append(series.links(series.are_moving(), Kind.MOVING))
        # Classes in folders of their own may be numbered through, and each look like one scene.
        if fields[-1] == "folder" or (is_new and fields[-1] == "place"):
            links.append(series.links(series.are_still(), Kind.STILL))
    return np.concatenate(links)


class _Series:
    """Frames in order, one for each number, divided into series by some fields of their names.

    A pair is a frame and the next of its series.
    """

    def __init__(self, frames: Array, fields: list[str]) -> None:
        ties = [name for name in ("folder", "place", "number") if name not in fields]
        order = np.lexsort([frames[name] for name in reversed([*fields, "frame", *ties])])
        rows = order[_changes(frames, order, [*fields, "frame"])]
        is_start = _changes(frames, rows, fields)
        self._numbers, self._features = frames["number"][rows], frames["features"][rows]
        self._series = np.cumsum(is_start) - 1
        bounds = np.append(np.flatnonzero(is_start), len(rows))
        self.count = len(bounds) - 1

        self._pairs = np.flatnonzero(~is_start[1:])
        self._own = self._series[self._pairs]
        self._first, self._last = bounds[self._own], bounds[self._own + 1] - 1
        self._gaps = self._distances(self._pairs, self._pairs + 1)
        self._lengths = self._last - self._first + 1

        strangers = (self._pairs + len(rows) // 2) % len(rows)
        self._is_stranger = self._series[strangers] != self._own
        self._to_strangers = self._distances(self._pairs, strangers)

    def links(self, is_linked: Array, kind: Kind) -> Array:
        pairs = self._pairs[is_linked]
        return links_between(self._numbers[pairs], self._numbers[pairs + 1], kind)

    def are_moving(self) -> Array:
        """By pair: whether it is alike, where the image drifts further with each frame."""
        two, three, four, eight, sixteen = map(self._after, (2, 3, 4, 8, 16))
        is_fast = (self._gaps <= 0.6 * three) & (self._gaps <= two) & (three >= _VISIBLE)
        # Samples that are sorted by class also differ more from afar, but in one step.
        is_slow = (four <= 0.7 * eight) & (eight <= 0.7 * sixteen) & (sixteen >= _VISIBLE)
        is_alike = self._gaps <= _ALIKE
        drifts = is_alike & (is_fast | is_slow)
        leeway = np.minimum(self._gaps / 2, 0.15)
        is_no_chance = self._stands_out(self._gaps + leeway) | (self._lengths > 2 * _WINDOW)
        is_video = (is_no_chance & (self._mean(drifts) >= 0.5)) | self._in_long_stretch(drifts)
        moving: Array = is_alike & is_video
        return moving

    def are_still(self) -> Array:
        """By pair: whether it shows one scene, which other images do not."""
        halfway = self._first + (self._pairs - self._first + self._lengths // 2) % self._lengths
        from_afar, is_close = self._distances(self._pairs, halfway), self._gaps <= _CLOSE
        limit = np.where(self._mean(self._is_stranger) > 0, _ALIKE, _CLOSE)
        limit[self._lengths == 2] = _NEARLY_SAME
        is_one_scene = self._mean(np.maximum(self._gaps, from_afar) <= limit) >= 0.85
        is_one_scene &= self._stands_out(2.5 * self._mean(self._gaps))

        goes_on = is_close[1:] & is_close[:-1] & (self._own[1:] == self._own[:-1])
        is_in_burst = self._gaps <= _NEARLY_SAME
        is_in_burst[1:] |= goes_on
        is_in_burst[:-1] |= goes_on
        is_in_burst &= self._mean(from_afar <= _CLOSE) <= 0.1 * self._mean(is_close)
        is_in_burst &= self._stands_out(2.5 * self._gaps) | (self._lengths > 2 * _WINDOW)
        still: Array = is_one_scene | is_in_burst
        return still

    def _stands_out(self, distances: Array) -> Array:
        """By pair: whether the frames of other series are seldom that near to those of its own."""
        is_near = self._is_stranger & (self._to_strangers <= distances)
        return self._mean(is_near) <= 0.2 * self._mean(self._is_stranger)

    def _after(self, steps: int) -> Array:
        """By pair: the distance over that many steps around it, or over all that its series has."""
        ends = np.minimum(self._pairs + steps, self._last)
        return self._distances(np.maximum(ends - steps, self._first), ends)

    def _mean(self, values: Array) -> Array:
        """By pair: over its series."""
        means: Array = np.bincount(self._own, values)[self._own] / (self._last - self._first)
        return means

    def _in_long_stretch(self, drifts: Array) -> Array:
        """For a clip among photos: all but one of the pairs in a window drift."""
        totals, stretch = np.append(0, np.cumsum(drifts)), np.zeros(len(drifts), bool)
        starts = np.flatnonzero(totals[_WINDOW:] - totals[:-_WINDOW] >= _WINDOW - 1)
        starts = starts[self._own[starts] == self._own[starts + _WINDOW - 1]]
        stretch[starts[:, None] + np.arange(_WINDOW)] = True
        return stretch

    def _distances(self, ones: Array, others: Array) -> Array:
        distances = np.empty(len(ones))
        for start in range(0, len(ones), _CHUNK):
            rows = slice(start, start + _CHUNK)
            # Sums of whole numbers this small are exact, and so the same on every machine.
            first, second = (self._features[at[rows]].astype(np.float32) for at in (ones, others))
            pairs = (first, second), (first, first), (second, second)
            shared, *own = (np.einsum("ij,ij->i", *pair).astype(np.float64) for pair in pairs)
            distances[rows] = 1 - shared / np.sqrt(own[0] * own[1]).clip(1)
        return distances


def _changes(frames: Array, rows: Array, fields: list[str]) -> Array:
    """Which of `rows` differ from the one before in any of `fields`."""
    changes: Array = np.arange(len(rows)) == 0
    for name in fields:
        values = frames[name][rows]
        changes[1:] |= values[1:] != values[:-1]
    return changes
