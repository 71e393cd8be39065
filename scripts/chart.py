"""The chart of docs/performance.md, drawn from that page's own tables."""

import math
import re
from html import escape

_ROW = re.compile(r"^\| ([^|]+) \| ([^|]+) \|.*\| ([\d.]+)x \([^|]*\) \|$", re.MULTILINE)
_WIDTH, _ROW_HEIGHT, _MARGIN = 860, 20, 30
_LEVEL, _PER_DOUBLING = 560, 56
"""In pixels: where a speed-up of 1 lies, and how far each doubling moves a bar's end."""
_FASTER, _SLOWER = "#2f6fb3", "#c9562f"


def speed_ups(page: str) -> str:
    rows = _ROW.findall(page)
    bottom = _MARGIN + len(rows) * _ROW_HEIGHT
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {bottom + _MARGIN}" '
        'font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{_LEVEL}" y="18">Times as fast as the other tool, on two cores</text>',
    ]
    for ratio in (1, 2, 4, 8, 16):
        x = _position(ratio)
        parts.append(f'<path d="M{x} {_MARGIN}V{bottom}" stroke="#ccc"/>')
        parts.append(f'<text x="{x}" y="{bottom + 16}" text-anchor="middle">{ratio}x</text>')
    for number, (job, other, ratio) in enumerate(rows):
        y, end = _MARGIN + (number + 0.5) * _ROW_HEIGHT, _position(float(ratio))
        colour = _FASTER if end >= _LEVEL else _SLOWER
        parts += [
            f'<text x="10" y="{y + 4}">{_plain(job)}</text>',
            f'<text x="290" y="{y + 4}" fill="#555">{_plain(other)}</text>',
            f'<path d="M{_LEVEL} {y}H{end}" stroke="{colour}" stroke-width="13"/>',
            f'<text x="{max(end, _LEVEL) + 5}" y="{y + 4}">{ratio}x</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])


def _position(ratio: float) -> int:
    return round(_LEVEL + _PER_DOUBLING * math.log2(ratio))


def _plain(markdown: str) -> str:
    return escape(markdown.replace("`", ""))
