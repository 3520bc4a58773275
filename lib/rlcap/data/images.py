"""Find photos, and read each as the picture that a viewer shows."""

import os
import struct
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from rlcap.errors import UserError, warn

MAX_PIXELS = 200_000_000
# Pillow's own limit is lower than a phone's largest photo, and cannot be set for one call.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
# Up to twice its limit Pillow only warns, where `_opened` refuses.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

# Left to itself, Pillow would also hand a PostScript file named .jpg to Ghostscript.
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF")
# HEIC and AVIF are found although they are not read, so that no photo goes missing in silence.
SUFFIXES = frozenset(
    (
        *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff"),
        *(".heic", ".heif", ".avif"),
    )
)
DECODING_ERRORS = (OSError, SyntaxError, ValueError, EOFError, struct.error)  # Pillow's
ENDINGS = {"JPEG": b"\xff\xd9", "MPO": b"\xff\xd9", "PNG": b"IEND\xaeB`\x82"}


@dataclass(frozen=True)
class PhotoFile:
    id: str
    path: Path
    digest: str  # of the file's content


class UnreadablePhoto(UserError):
    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(path, reason)  # so that it can be pickled, to leave a worker process
        self.path, self.reason = path, reason

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"


def load_image(path: Path) -> Image.Image:
    with _opened(path) as image:
        return as_shown(image)


def check_image(path: Path) -> None:
    """Refuse what `load_image` would, but decode only a file that does not end as it should.

    So this is quick, and misses damage in the middle of a file.
    """
    with _opened(path) as image, path.open("rb") as file:
        file.seek(-8, os.SEEK_END)
        if image.format not in ENDINGS or not file.read().endswith(ENDINGS[image.format]):
            image.load()


def as_shown(image: Image.Image) -> Image.Image:
    """A copy in RGB: upright, transparency on white, 16 bits scaled to 8."""
    image.load()
    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # 16-bit gray, which Pillow would clip to white
        levels = np.asarray(image, dtype=np.float32) / 257
        image = Image.fromarray(levels.round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert("RGB")


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
        return
    except Image.DecompressionBombError:
        reason = f"larger than the limit of {MAX_PIXELS // 10**6} megapixels"
    except UnidentifiedImageError:
        reason = f"not an image in one of these formats: {', '.join(FORMATS)}"
        if path.suffix.lower() in (".heic", ".heif", ".avif"):
            reason += "; convert it to JPEG"
    except DECODING_ERRORS as error:
        reason = getattr(error, "strerror", None) or f"damaged image: {error}"
    raise UnreadablePhoto(path, reason)


def find_images(paths: Sequence[Path]) -> list[Path]:
    """Files in the order given, each folder replaced by the photos under it, sorted."""
    found: list[Path] = []
    for path in paths:
        if _is_junk(path.name):  # a shell's `photos/*` brings these too
            continue
        found += [path / name for name in list_folder(path)] if path.is_dir() else [path]
    return list(dict.fromkeys(found))


def list_folder(folder: Path) -> list[str]:
    """The photos under a folder, by their paths from it."""
    photos = [path for path in files_under(folder) if path.suffix.lower() in SUFFIXES]
    return [path.relative_to(folder).as_posix() for path in photos]


def files_under(folder: Path) -> list[Path]:
    """Sorted, and without hidden files. Links to folders are followed, each folder once."""
    found, seen = [], {folder.resolve()}
    for parent, folders, files in os.walk(folder, onerror=_warn_unlisted, followlinks=True):
        found += [Path(parent, name) for name in files if _is_visible(name)]
        inside = {
            Path(parent, name).resolve(): name for name in sorted(filter(_is_visible, folders))
        }
        folders[:] = [name for target, name in inside.items() if target not in seen]
        seen.update(inside)
    return sorted(found)


def _warn_unlisted(error: OSError) -> None:
    warn(f"{error.filename}: cannot be listed: {error.strerror}")


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and not _is_junk(name)


def _is_junk(name: str) -> bool:
    return name.startswith("._") or name in (".DS_Store", "__MACOSX", "Thumbs.db")
