"""Find the copies of a photo, although they were saved again, resized or turned.

A copy that has lost its EXIF may lie on its side. Crops and mirror images are other photos.
"""

from collections.abc import Iterator, Mapping

import numpy as np
from PIL import Image

SIDE = 64  # of a sketch's gray picture
TILES = 16  # along its side
COLOURS = 8  # cells along the side of its coloured one
SKETCH = np.dtype([("gray", np.uint8, (SIDE, SIDE)), ("colour", np.uint8, (COLOURS, COLOURS, 3))])

# The most by which two sketches of one photo differ:
BRIGHTNESS, COLOUR = 3, 24  # of 255; in their mean, and in a coloured cell
OVERALL = 0.2  # in the tiles' means, as a share of their contrast
DETAIL, NOISY_DETAIL = 0.25, 0.6  # within a tile, as a share of its contrast plus FLAT
FLAT = 20

NEAREST = 8  # suspects for each photo, so that pictures of one layout take no quadratic time
AT_ONCE = 256


def sketch(picture: Image.Image) -> np.ndarray:
    gray = picture.convert("L").resize((SIDE, SIDE), Image.Resampling.BILINEAR)
    colour = picture.resize((COLOURS, COLOURS), Image.Resampling.BOX)
    return np.array((np.asarray(gray), np.asarray(colour)), SKETCH)


def find_copies(sketches: Mapping[str, np.ndarray]) -> Iterator[tuple[str, str]]:
    """Enough pairs of files to link all the copies of each photo."""
    files = sorted(sketches, key=lambda file: (sketches[file]["gray"].sum(), file))
    outlines = np.empty((len(files), TILES, TILES), np.float32)
    for outline, file in zip(outlines, files, strict=True):
        outline[:] = _tiles(sketches[file]["gray"]).mean(axis=0)
    for first, second, turns in _suspects(outlines):
        if _are_alike(sketches[files[first]], sketches[files[second]], turns):
            yield files[first], files[second]


def _suspects(outlines: np.ndarray) -> Iterator[tuple[int, int, int]]:
    """Each with the nearest later ones, and its quarter turns. They go from dark to bright."""
    brightness = outlines.mean(axis=(1, 2))
    outlines -= brightness[:, None, None]
    flat = outlines.reshape(-1, TILES**2)
    lengths = np.einsum("ij,ij->i", flat, flat)
    ends = np.searchsorted(brightness, brightness + BRIGHTNESS)
    for start in range(0, len(flat), AT_ONCE):
        block = slice(start, start + AT_ONCE)
        window = slice(start, ends[block][-1])
        for turns in range(4):
            turned = np.rot90(outlines[block], turns, (1, 2)).reshape(-1, TILES**2)
            for first, products in enumerate(turned @ flat[window].T, start):
                later = slice(first + 1, ends[first])
                between = products[later.start - start : later.stop - start]
                distances = lengths[first] + lengths[later] - 2 * between
                near = np.flatnonzero(distances < OVERALL**2 * lengths[first])
                if len(near) > NEAREST:
                    near = near[distances[near].argpartition(NEAREST)[:NEAREST]]
                yield from ((first, later.start + each, turns) for each in near.tolist())


def _are_alike(first: np.ndarray, second: np.ndarray, turns: int) -> bool:
    if np.abs(np.rot90(first["colour"], turns).astype(int) - second["colour"]).max() > COLOUR:
        return False
    ours, theirs = _tiles(np.rot90(first["gray"], turns)), _tiles(second["gray"])
    contrast = np.maximum(ours.std(axis=0), theirs.std(axis=0))
    gaps = np.sqrt(np.square(ours - theirs).mean(axis=0)) / (contrast + FLAT)
    # Saving and resizing leave noise all over. Another word on the same screen changes one place.
    return bool(gaps.max() < min(DETAIL + 3 * np.median(gaps), NOISY_DETAIL))


def _tiles(gray: np.ndarray) -> np.ndarray:
    """(a tile's pixels, TILES, TILES)."""
    cut = gray.reshape(TILES, SIDE // TILES, TILES, SIDE // TILES).transpose(1, 3, 0, 2)
    return cut.reshape(-1, TILES, TILES).astype(np.float32)
