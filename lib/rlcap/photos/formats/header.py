"""What the reader of each format knows before it decodes, and the limits that all share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from PIL import Image

MAX_PIXELS = 200_000_000
MAX_SIDE = 100_000  # to resize a strip takes memory by its length, however few pixels it has

Bands = Sequence[int] | None  # red, green and blue, counted from 1, in a photo that has more


class Refusal(Exception):
    """Why there is no picture. Whoever knows the file's name adds it."""


@dataclass(frozen=True)
class Header:
    size: tuple[int, int]
    decode: Callable[[Bands], Image.Image]  # upright; may still be deep gray, or transparent
    shrink: Callable[[int], object] = lambda side: None  # lets `decode` give a smaller picture


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise Refusal(f"larger than the limit of {MAX_PIXELS // 10**6} megapixels")
    check_sides(width, height)


def check_sides(width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        raise Refusal(f"{width:,} x {height:,} pixels; the limit for a side is {MAX_SIDE:,}")
