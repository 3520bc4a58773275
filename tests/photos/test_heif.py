import io
import struct

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

from rlcap.photos.finding import find_images
from support.photos import as_heic, assert_refused, assert_shows, encoded, read, scene

both = pytest.mark.parametrize("kind", ["AVIF", "HEIC"])


def written(kind, pixels, **options):
    if kind == "AVIF":
        return encoded(pixels, kind, quality=90, subsampling="4:4:4", speed=10, **options)
    return as_heic(pixels, Image.fromarray(pixels).mode, **options)


def tagged(orientation):
    image = Image.fromarray(scene())
    image.getexif().update({271: "a maker", 274: orientation})
    return image


@both
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_turn_in_both_the_container_and_exif_is_made_once(tmp_path, kind, orientation):
    image, entry = tagged(orientation), struct.pack(">HHLH", 274, 3, 1, orientation)
    block = image.getexif().tobytes()
    # Pillow's writer takes the orientation out of EXIF, so it goes in under another tag.
    spare = tagged(orientation).getexif()
    spare[296] = orientation
    content = written(kind, scene(), exif=spare.tobytes() if kind == "AVIF" else block)
    content = content.replace(struct.pack(">HHLH", 296, 3, 1, orientation), entry)
    assert entry in content and (orientation == 1 or b"irot" in content or b"imir" in content)
    assert_shows(read(tmp_path, content), np.asarray(ImageOps.exif_transpose(image)), within=3)


@both
def test_damaged_exif_costs_neither_the_picture_nor_its_turn(tmp_path, kind):
    content = written(kind, np.rot90(scene()), exif=tagged(6).getexif().tobytes())
    assert content.count(b"MM\0*") == 1
    assert_shows(read(tmp_path, content.replace(b"MM\0*", b"oops")), scene(), within=3)


@both
def test_transparency_lies_on_white(tmp_path, kind):
    pixels, expected = scene("RGBA").copy(), scene().copy()
    pixels[:, :64, 3], expected[:, :64] = 0, 255
    assert_shows(read(tmp_path, written(kind, pixels)), expected, within=3)


@pytest.mark.parametrize(("mode", "deep_mode"), [("RGB", "RGB;16"), ("L", "I;16")])
def test_ten_bits_are_read(tmp_path, mode, deep_mode):
    samples = scene(mode).astype(np.uint16)
    avif = imagecodecs.avif_encode(samples * 4, 95, bitspersample=10, speed=10)
    for content in (avif, as_heic(samples * 257, deep_mode)):
        assert_shows(read(tmp_path, content), scene(mode), within=3)


def test_of_several_images_the_main_one_is_read(tmp_path):
    images, buffer = pillow_heif.from_pillow(Image.new("RGB", (64, 64), "blue")), io.BytesIO()
    images.add_from_pillow(Image.fromarray(scene()))
    images.save(buffer, primary_index=1, quality=90, chroma=444)
    assert_shows(read(tmp_path, buffer.getvalue()), scene(), within=3)
    moving = written("AVIF", scene(), save_all=True, append_images=[Image.new("RGB", (128, 96))])
    assert_shows(read(tmp_path, moving), scene(), within=3)


@both
def test_the_general_brand_is_read_too(tmp_path, kind):
    content = written(kind, scene())
    assert_shows(read(tmp_path, content[:8] + b"mif1" + content[12:]), scene(), within=3)


@both
@pytest.mark.parametrize("side", [14_200, 60_000])
def test_a_huge_one_is_refused_from_its_header(tmp_path, kind, side):
    content = written(kind, scene())
    place = content.index(b"ispe") + 8
    huge = content[:place] + struct.pack(">LL", side, side) + content[place + 8 :]
    assert_refused(tmp_path, huge, "200 megapixels")


@both
def test_one_cut_short_is_refused(tmp_path, kind):
    assert_refused(tmp_path, written(kind, scene())[:-50], "damaged")


def test_they_are_found_in_a_folder(tmp_path):
    paths = [tmp_path / name for name in ("a.HEIC", "b.HIF", "c.avif", "d.heif")]
    for path in paths:
        path.touch()
    assert find_images([tmp_path]) == paths
