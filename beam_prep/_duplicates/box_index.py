"""Finding the boxes that are nearly a given one, in a time that does not grow with their number."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

Box = Sequence[float]

SAME_IOU = 0.9
_REACH = (1 - SAME_IOU) / SAME_IOU
"""How far an edge can move at that IoU, as a share of the side."""
_FEW = 32
_MOST_IN_CELL = 64
"""More are repeats of those that are there."""


class BoxIndex:
    """Two boxes match at `SAME_IOU`, or if no edge differs by more than `slack`."""

    def __init__(self, boxes: Sequence[Box], slack: float = 0) -> None:
        self._boxes, self._slack = boxes, slack
        self._cells: defaultdict[tuple[int, ...], list[int]] = defaultdict(list)
        for row, box in enumerate(boxes if len(boxes) > _FEW else ()):
            [cell] = self._cells_around(box, 0)
            if len(self._cells[cell]) < _MOST_IN_CELL:
                self._cells[cell].append(row)

    def matches(self, box: Box, before: int | None = None) -> Iterator[int]:
        """Their rows, in order."""
        rows: Sequence[int] = range(len(self._boxes))[:before]
        if self._cells:
            cells = self._cells_around(box, 1)
            rows = sorted(row for cell in cells for row in self._cells.get(cell, ()) if row in rows)
        left, boxes, reach = box[0], self._boxes, self._reach(box[0], box[2])
        near = (row for row in rows if abs(boxes[row][0] - left) <= reach)
        return (row for row in near if self._is_match(box, boxes[row]))

    def _reach(self, start: float, end: float) -> float:
        """How far an edge of a match can be from its own."""
        return _REACH * (end - start) + self._slack + 1e-9

    def _is_match(self, one: Box, other: Box) -> bool:
        (left, top, right, bottom), (x1, y1, x2, y2) = one, other
        if max(abs(left - x1), abs(top - y1), abs(right - x2), abs(bottom - y2)) <= self._slack:
            return True
        shared = max(0, min(right, x2) - max(left, x1)) * max(0, min(bottom, y2) - max(top, y1))
        union = (right - left) * (bottom - top) + (x2 - x1) * (y2 - y1) - shared
        return shared >= SAME_IOU * union > 0

    def _cells_around(self, box: Box, spread: int) -> Iterator[tuple[int, ...]]:
        """Its own cell; with a `spread` of 1, all in which a match may lie."""
        across, down = (self._axis_cells(*box[axis::2], spread=spread) for axis in (0, 1))
        return (x + y for x, y in product(across, down))

    def _axis_cells(self, start: float, end: float, *, spread: int) -> list[tuple[int, int, int]]:
        """A scale, and the two edges on a grid of that scale."""
        reach = self._reach(start, end)
        lowest, highest = (math.frexp(reach * 1.3**power)[1] for power in (-spread, spread))
        cells = []
        for scale in range(lowest, highest + 1):
            step, margin = 2.0 ** (scale + 1), spread * reach
            starts, ends = (
                range(int((edge - margin) // step), int((edge + margin) // step) + 1)
                for edge in (start, end)
            )
            cells += [(scale, *edges) for edges in product(starts, ends)]
        return cells
