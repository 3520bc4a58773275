"""Turn a picture upright, whatever else is wrong with its EXIF."""

import re
import struct
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from PIL import ExifTags, Image

TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
WHOLE_NUMBERS = {1: "B", 3: "H", 4: "L", 6: "b", 8: "h", 9: "l"}  # by TIFF's type
FRACTIONS = (5, 10)
HEX_EXIF, XMP = "Raw profile type exif", "XML:com.adobe.xmp"  # keywords of a PNG's text


def upright(image: Image.Image, info: Mapping[Any, Any]) -> Image.Image:
    """`info` has the metadata under Pillow's keys."""
    image.load()
    return turned(image, _in_exif(info) or in_xmp(info.get(XMP) or info.get("xmp")))


def turned(image: Image.Image, orientation: int | None) -> Image.Image:
    return image.transpose(TURNS[orientation]) if orientation in TURNS else image


def in_xmp(xmp: object) -> int | None:
    text = xmp.decode("latin-1") if isinstance(xmp, bytes) else str(xmp)
    found = re.search(r'tiff:Orientation(?:="|>)([0-9])', text)
    return int(found[1]) if found else None


def _in_exif(info: Mapping[Any, Any]) -> int | None:
    """Reads this one tag. Pillow's parser warns of any bad tag, and gives up on those after it."""
    with suppress(struct.error, ValueError, ZeroDivisionError):
        exif = info.get("exif")
        if not isinstance(exif, bytes):  # ImageMagick's form: three lines, and then hex digits
            exif = bytes.fromhex("".join(info.get(HEX_EXIF, "").split("\n")[3:]))
        if not (start := re.search(rb"II|MM", exif[:32])):  # after "Exif\0\0", any number of times
            return None
        exif, order = exif[start.start() :], "<" if start[0] == b"II" else ">"
        (directory,) = struct.unpack_from(f"{order}L", exif, 4)
        (entries,) = struct.unpack_from(f"{order}H", exif, directory)
        for place in range(directory + 2, directory + 2 + 12 * entries, 12):
            tag, kind, _, offset = struct.unpack_from(f"{order}HHLL", exif, place)
            if tag == ExifTags.Base.Orientation and kind in WHOLE_NUMBERS:
                return int(struct.unpack_from(order + WHOLE_NUMBERS[kind], exif, place + 8)[0])
            if tag == ExifTags.Base.Orientation and kind in FRACTIONS:
                above, below = struct.unpack_from(f"{order}LL", exif, offset)
                return int(above // below)
    return None
