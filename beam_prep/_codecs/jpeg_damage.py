"""Telling a damaged JPEG from one that libjpeg warns about although every pixel is there."""

import re

import simplejpeg

INKS = "CMYK", "YCCK"

_HARMLESS = ("Invalid SOS", "subsampling")
_LEFT_OVER = re.compile(r"(\d+) extraneous bytes before marker 0x(\w\w)")
_MARKER = re.compile(rb"\xff([^\x00\xff])")
_TEXT = re.compile(rb"[ -~]+")
_SCAN, _APPLICATIONS = 0xDA, range(0xE0, 0xF0)
_FEW_BYTES = 4
"""Damage that makes a scan end early leaves more than these in 98 files of 100."""
_READ_AHEAD = 10
"""The bytes that the decoder may have taken before it starts to count."""


def refuse_damage(data: bytes) -> None:
    """Raises ValueError, unless all that is odd about the file is its header or some padding."""
    # libjpeg reports only the first fault, so one in the header would hide any in the pixels.
    data = _with_plain_header(data)
    try:
        _, _, colours, _ = simplejpeg.decode_jpeg_header(data)
        simplejpeg.decode_jpeg(data, "CMYK" if colours in INKS else "GRAY", min_width=1)
    except KeyError:  # A chroma layout that simplejpeg has no name for.
        return
    except ValueError as error:
        if not (left := _LEFT_OVER.search(str(error))):
            if not any(fault in str(error) for fault in _HARMLESS):
                raise
        elif not _is_padding(data, int(left[1]), bytes.fromhex(f"ff{left[2]}")):
            raise ValueError(f"its scan ends {int(left[1]):,} bytes early") from None


def _with_plain_header(data: bytes) -> bytes:
    """Without metadata, and without stray bytes between the segments."""
    kept, position = [data[:2]], 2
    while marker := _MARKER.search(data, position):
        if marker[1][0] == _SCAN:
            return b"".join([*kept, data[marker.start() :]])
        position = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
        if marker[1][0] not in _APPLICATIONS:
            kept.append(data[marker.start() : position])
    return data


def _is_padding(data: bytes, count: int, marker: bytes) -> bool:
    """A few bytes of any kind, text, or a run of one value that starts where the scan ends."""

    def is_filler_before(end: int) -> bool:
        before = data[max(0, end - count - _READ_AHEAD - 1) : end]
        if _TEXT.fullmatch(before[-count:]) and len(set(before[-count:])) > 1:
            return True
        return count <= len(before) - len(before.rstrip(before[-1:])) <= count + _READ_AHEAD

    places = re.finditer(re.escape(marker), data)
    return count <= _FEW_BYTES or any(is_filler_before(place.start()) for place in places)
