"""Read a photo as the picture that a viewer shows."""

import errno
import io
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from rlcap.errors import UserError
from rlcap.files import bytes_digest, naming

MAX_PIXELS = 200_000_000

# Left to itself, Pillow would also hand a PostScript file named .jpg to Ghostscript.
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF")
DECODING_ERRORS = (OSError, SyntaxError, ValueError, EOFError, struct.error)  # Pillow's
ENDINGS = {"JPEG": b"\xff\xd9", "MPO": b"\xff\xd9", "PNG": b"IEND\xaeB`\x82"}


@dataclass(frozen=True)
class PhotoFile:
    id: str
    path: Path
    digest: str  # of the file's content; empty in a dataset that came without its photos

    def load(self) -> Image.Image:
        """The very picture that was listed. A disk that fails is an OSError, and no damage."""
        with naming(self.path):
            content = self.path.read_bytes()
        if bytes_digest(content) != self.digest:
            raise UserError(
                f"{self.path}: changed since the download stage listed it; "
                "run `dvc repro --force --single-item download`, and then `dvc repro`"
            )
        with _opened(io.BytesIO(content), self.path) as image:
            return as_shown(image)


class UnreadablePhoto(UserError):
    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(path, reason)  # so that it can be pickled, to leave a worker process
        self.path, self.reason = path, reason

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"


def load_image(path: Path) -> Image.Image:
    try:
        with path.open("rb") as file, _opened(file, path) as image:
            return as_shown(image)
    except OSError as error:
        raise UnreadablePhoto(path, str(error.strerror)) from None


def check_image(path: Path) -> None:
    """Refuse what `PhotoFile.load` would, but decode only a file that does not end as it should.

    So this is quick, and misses damage in the middle of a file.
    """
    with naming(path), path.open("rb") as file, _opened(file, path) as image:
        file.seek(-8, os.SEEK_END)
        if image.format not in ENDINGS or not file.read().endswith(ENDINGS[image.format]):
            image.load()


def image_size(path: Path) -> tuple[int, int]:
    """The width and height in its header."""
    with naming(path), path.open("rb") as file, _opened(file, path) as image:
        return image.size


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
def _opened(file: IO[bytes], path: Path) -> Iterator[Image.Image]:
    try:
        with _read_header(file) as image:
            if image.width * image.height <= MAX_PIXELS:
                yield image
                return
        reason = f"larger than the limit of {MAX_PIXELS // 10**6} megapixels"
    except Image.DecompressionBombError:  # its TIFF, GIF and WebP readers check for themselves
        limit = 2 * (Image.MAX_IMAGE_PIXELS or 0) // 10**6
        reason = f"larger than Pillow's limit of {limit} megapixels for this format"
    except UnidentifiedImageError:
        reason = f"not an image in one of these formats: {', '.join(FORMATS)}"
        if path.suffix.lower() in (".heic", ".heif", ".avif"):
            reason += "; convert it to JPEG"
    except DECODING_ERRORS as error:
        if getattr(error, "errno", None) not in (None, errno.EINVAL):  # that is a wild seek's
            raise
        reason = f"damaged image: {error}"
    raise UnreadablePhoto(path, reason)


def _read_header(file: IO[bytes]) -> Image.Image:
    """`Image.open` has a limit below a phone's largest photo, which only a global would lift."""
    Image.init()
    start = file.read(16)
    for reader, recognises in (Image.OPEN[name] for name in FORMATS if name in Image.OPEN):
        if recognises and recognises(start) is True:
            file.seek(0)
            with suppress(SyntaxError, IndexError, TypeError, struct.error):
                return reader(file, "")
    raise UnidentifiedImageError
