"""Writing names from the data onto an image, in whatever script they are."""

from contextlib import suppress
from functools import cache
from typing import NamedTuple

from PIL import ImageFont

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

# Pillow looks for these among the system's fonts. Its own covers little more than ASCII.
_SYSTEM_FONTS = ("DejaVuSans.ttf", "Arial Unicode.ttf", "NotoSansCJK-Regular.ttc")
_NO_GLYPH = "\U0010ffff"
_LONGEST = 200


class Line(NamedTuple):
    text: str
    font: Font

    @property
    def width(self) -> float:
        return self.font.getlength(self.text)


def fit_line(text: str, size: int, width: float) -> Line:
    """One line no wider than `width`. A character that no font has is shown as its escape."""
    text = text[:_LONGEST]
    font = max(_fonts(size), key=lambda font: sum(_has(font, c) for c in text))
    pieces = [c if _has(font, c) else c.encode("unicode_escape").decode() for c in text]
    line = Line("".join(pieces), font)
    while pieces and line.width > width:
        del pieces[min(len(pieces) - 1, int(len(pieces) * width / line.width) + 1) :]
        line = Line("".join(pieces) + "...", font)
    return line


@cache
def _fonts(size: int) -> list[Font]:
    fonts: list[Font] = [font.font_variant(size=size) for font in _system_fonts()]
    return [*fonts, ImageFont.load_default(size)]


@cache
def _system_fonts() -> list[ImageFont.FreeTypeFont]:
    fonts = []
    for name in _SYSTEM_FONTS:
        with suppress(OSError):
            fonts.append(ImageFont.truetype(name))
    return fonts


@cache
def _has(font: Font, character: str) -> bool:
    if character.isascii() or not character.isprintable():
        return character.isprintable()
    return bytes(font.getmask(character)) != bytes(font.getmask(_NO_GLYPH))
