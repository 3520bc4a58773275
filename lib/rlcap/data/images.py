"""Find photos, and read each as the picture that a viewer shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from rlcap.errors import UserError

MAX_PIXELS = 200_000_000
# Pillow's own limit is lower than a phone's largest photo, and cannot be set for one call.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS

# Left to itself, Pillow would also hand a PostScript file named .jpg to Ghostscript.
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF")
# HEIC and AVIF are found although they are not read, so that no photo goes missing in silence.
SUFFIXES = frozenset(
    (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".heic", ".avif")
)


@dataclass(frozen=True)
class PhotoFile:
    id: str
    path: Path
    digest: str  # of the file's content


class UnreadablePhoto(UserError):
    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"{path}: {reason}")
        self.reason = reason


def load_image(path: Path) -> Image.Image:
    """The photo in RGB: upright, transparency on white, 16 bits scaled to 8."""
    try:
        with Image.open(path, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
            return _to_rgb(image)
    except Image.DecompressionBombError:
        reason = f"larger than the limit of {MAX_PIXELS // 10**6} megapixels"
    except UnidentifiedImageError:
        reason = f"not an image in one of these formats: {', '.join(FORMATS)}"
    except (OSError, SyntaxError, ValueError, EOFError) as error:  # what Pillow's decoders raise
        reason = getattr(error, "strerror", None) or f"damaged image: {error}"
    raise UnreadablePhoto(path, reason)


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit gray, which Pillow would clip to white
        levels = np.asarray(image, dtype=np.float32) / 257
        image = Image.fromarray(levels.round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert("RGB")


def find_images(paths: Sequence[Path]) -> list[Path]:
    """Files in the order given, each folder replaced by the photos under it, sorted."""
    found: list[Path] = []
    for path in paths:
        if _is_junk(path.name):  # a shell's `photos/*` brings these too
            continue
        found += _search(path) if path.is_dir() else [path]
    return list(dict.fromkeys(found))


def _search(folder: Path) -> list[Path]:
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in SUFFIXES
        and not path.is_dir()
        and not any(
            part.startswith(".") or _is_junk(part) for part in path.relative_to(folder).parts
        )
    )


def _is_junk(name: str) -> bool:
    return name.startswith("._") or name in (".DS_Store", "__MACOSX", "Thumbs.db")
