import io
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from PIL import Image

from rlcap.errors import UserError
from rlcap.photos.finding import find_images
from rlcap.photos.images import as_shown, load_image


def noise():
    return np.random.default_rng(0).integers(0, 256, (40, 60, 3), dtype=np.uint8)


def encoded(kind):
    buffer = io.BytesIO()
    Image.fromarray(noise()).save(buffer, kind)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("mode", "colour", "kind", "shown"),
    [
        ("RGB", (200, 30, 90), "JPEG", (200, 30, 90)),
        ("RGB", (200, 30, 90), "WEBP", (200, 30, 90)),
        ("L", 77, "JPEG", (77, 77, 77)),
        ("1", 1, "PNG", (255, 255, 255)),
        ("P", (200, 30, 90), "PNG", (200, 30, 90)),
        ("CMYK", (0, 255, 255, 0), "JPEG", (255, 0, 0)),
        ("RGBA", (0, 0, 0, 0), "PNG", (255, 255, 255)),
        ("RGBA", (255, 0, 0, 128), "PNG", (255, 127, 127)),
        ("LA", (0, 0), "PNG", (255, 255, 255)),
        ("I;16", 100 * 257, "PNG", (100, 100, 100)),
        ("I;16B", 0x6464, "TIFF", (100, 100, 100)),
    ],
)
def test_colours_are_those_a_viewer_shows_whatever_the_name(tmp_path, mode, colour, kind, shown):
    path = tmp_path / "été à 東京.JPG"
    Image.new(mode, (16, 16), colour).save(path, kind)
    image = load_image(path)
    assert image.mode == "RGB"
    assert image.getpixel((8, 8)) == pytest.approx(shown, abs=3)


def test_a_palette_s_transparent_entry_is_white(tmp_path):
    Image.new("P", (4, 4), (0, 0, 255)).save(tmp_path / "a.png", transparency=0)
    assert load_image(tmp_path / "a.png").getpixel((0, 0)) == (255, 255, 255)


def test_exif_rotation_is_undone(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # "turn clockwise to view"
    Image.fromarray(np.rot90(noise())).save(tmp_path / "a.png", exif=exif)
    assert np.array_equal(load_image(tmp_path / "a.png"), noise())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not an image"),
        (b"<html>404</html>", "not an image"),
        (encoded("JPEG")[:-500], "damaged"),
        (encoded("PNG")[:-500], "damaged"),
        (encoded("WEBP")[:-500], "damaged"),
        (None, "No such file"),
    ],
    ids=["empty", "html", "cut jpeg", "cut png", "cut webp", "missing"],
)
def test_an_unreadable_file_is_named(tmp_path, content, cause):
    path = tmp_path / "bad.jpg"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(UserError, match=rf"bad\.jpg: {cause}"):
        load_image(path)


@pytest.mark.parametrize("side", [14_200, 60_000])
def test_a_huge_photo_is_refused_from_its_header(tmp_path, side):
    png = encoded("PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    path = tmp_path / "huge.png"
    path.write_bytes(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    with pytest.raises(UserError, match=r"huge\.png: .* 200 megapixels"):
        load_image(path)


def test_pillows_settings_are_neither_changed_nor_a_limit_on_a_jpeg(tmp_path):
    Image.new("L", (64, 48)).save(tmp_path / "a.jpg")
    code = """
import pathlib, sys, warnings
import numpy, PIL.Image
PIL.Image.MAX_IMAGE_PIXELS, filters = 100, list(warnings.filters)
from rlcap.photos.images import load_image
assert load_image(pathlib.Path(sys.argv[1])).size == (64, 48)
assert (PIL.Image.MAX_IMAGE_PIXELS, warnings.filters) == (100, filters)
"""
    done = subprocess.run([sys.executable, "-c", code, tmp_path / "a.jpg"], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


def test_fifty_megapixels_are_read(tmp_path):
    Image.new("L", (8192, 6144), 90).save(tmp_path / "phone.jpg")
    assert load_image(tmp_path / "phone.jpg").size == (8192, 6144)


def test_folders_are_searched_and_junk_is_left(tmp_path):
    folder = tmp_path / ".hidden parent" / "photos"
    photos = ["a.JPG", "b/c.webp", "folder.jpg/d.png", "é.jpeg"]
    junk = [".DS_Store", "._a.JPG", "__MACOSX/a.jpg", "Thumbs.db", "a.txt", ".cache/e.png"]
    for name in junk + photos[::-1]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    assert find_images([folder]) == [folder / name for name in photos]


def test_files_are_kept_as_given_and_once(tmp_path):
    paths = [tmp_path / name for name in ("z.dat", "a.jpg", "Thumbs.db", "z.dat")]
    assert find_images(paths) == paths[:2]


@pytest.mark.parametrize("kind", ["PNG", "BMP", "TIFF"])
@pytest.mark.parametrize("turn", [1, -1])
def test_a_side_past_the_limit_is_refused_however_few_the_pixels(tmp_path, kind, turn):
    Image.new("L", (1, 100_000)[::turn]).save(path := tmp_path / "strip", kind)
    assert load_image(path).size == (1, 100_000)[::turn]
    (strip := Image.new("L", (1, 100_001)[::turn])).save(path, kind)
    for read in (lambda: load_image(path), lambda: as_shown(strip)):
        with pytest.raises(UserError, match=r"100,001 .*the limit for a side is 100,000"):
            read()
