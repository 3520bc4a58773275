"""A photo's true boxes, drawn on the photo or in its place."""

import zlib

from matplotlib import colormaps
from PIL import Image, ImageDraw, ImageFont

from rlcap.photos.instances import Scene

PALETTE = [tuple(colormaps["Dark2"](index, bytes=True)[:3]) for index in range(8)]
FILL_OPACITY = 40  # of 255
LINES_TO_A_SIDE = 14  # of the names


def draw_boxes(scene: Scene, size: int, photo: Image.Image | None = None) -> Image.Image:
    """At most `size` pixels a side. Each category has one colour, and names its largest box."""
    across, down = (max(1, round(size * side / max(scene.size))) for side in scene.size)
    image = photo or Image.new("RGB", (across, down), "whitesmoke")
    draw = ImageDraw.Draw(image, "RGBA")
    font = ImageFont.load_default(max(image.size) // LINES_TO_A_SIDE + 1)
    names: dict[str, tuple[float, float]] = {}
    for category, box in scene.objects:
        corners = [edge * (side - 1) for edge, side in zip(box, image.size * 2, strict=True)]
        colour = _colour(category)
        draw.rectangle(corners, (*colour, FILL_OPACITY), colour, max(image.size) // 200 + 1)
        names.setdefault(category, (corners[0], corners[1]))

    labels: list[tuple[float, ...]] = []
    height = draw.textbbox((0, 0), "ly", font)[3] + 1
    for category, (left, top) in names.items():
        width = draw.textlength(category, font) + 4
        left, top = max(0, min(left, image.width - width)), min(top, image.height - height)
        label = left, top, left + width, top + height
        while any(_overlap(label, other) for other in labels):
            label = left, label[3], label[2], label[3] + height
        labels.append(label)
        draw.rectangle(label, _colour(category))
        draw.text((left + 2, label[1]), category, "white", font)
    return image


def _colour(category: str) -> tuple[int, ...]:
    return PALETTE[zlib.crc32(category.encode()) % len(PALETTE)]


def _overlap(a: tuple[float, ...], b: tuple[float, ...]) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]
