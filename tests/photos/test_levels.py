"""Samples of more than 8 bits."""

import io

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from rlcap.photos.images import as_shown
from support.photos import as_png, as_tiff, assert_refused, assert_shows, encoded, read, scene

modes = pytest.mark.parametrize("mode", ["L", "RGB"])
writers = pytest.mark.parametrize("write", [as_png, as_tiff])


def spread(mode, black, white, dtype):
    values = black + scene(mode) / 255 * (white - black)
    return (values if np.dtype(dtype).kind == "f" else values.round()).astype(dtype)


def as_colours(samples, **options):
    return as_tiff(samples, photometric="rgb" if samples.ndim == 3 else "minisblack", **options)


@modes
@writers
@pytest.mark.parametrize(
    ("black", "white"),
    [
        (0, 255),
        (0, 1023),
        (0, 4095),
        (0, 16383),
        (100, 500),
        (29000, 29600),
        (31000, 40000),
        (65000, 65534),
    ],
)
def test_part_of_sixteen_bits_gives_the_picture(tmp_path, mode, write, black, white):
    assert_shows(read(tmp_path, write(spread(mode, black, white, "u2"))), scene(mode))


def test_a_picture_that_uses_most_of_twelve_bits_keeps_its_tones(tmp_path):
    pixels = scene("L").clip(60, 220)
    assert_shows(read(tmp_path, as_png((pixels / 255 * 4095).astype("u2"))), pixels)


@writers
@pytest.mark.parametrize("shape", [(40, 60), (40, 60, 3), (40, 60, 4)])
@pytest.mark.parametrize("kind", ["noise", "dull", "night"])
def test_all_of_sixteen_bits_give_pillows_pixels(tmp_path, write, shape, kind):
    ranges = {"noise": (0, 65536), "dull": (20000, 45000), "night": (0, 3000)}
    samples = np.random.default_rng(0).integers(*ranges[kind], shape).astype("u2")
    if kind == "night":
        samples[10:14, 10:14] = 60001  # a lamp
    if shape[-1] == 4:
        samples[:20, :, 3] = 65535
    content = write(samples)
    expected = (samples / 257).round()
    if samples.ndim == 3:
        image = Image.open(io.BytesIO(content)).convert("RGBA")
        expected = np.asarray(Image.alpha_composite(Image.new("RGBA", (60, 40), "white"), image))
    assert_shows(read(tmp_path, content), expected[..., :3] if samples.ndim == 3 else expected)


@modes
@pytest.mark.parametrize("order", ["<", ">"])
@pytest.mark.parametrize(
    ("dtype", "black", "white"),
    [
        *(("i1", -128, 127), ("i2", -1024, 3071), ("i4", -(10**6), 10**6), ("u4", 0, 4 * 10**9)),
        *(("u4", 0, 4095), ("i8", 0, 255), ("f2", 0, 1), ("f4", 0, 1), ("f4", 0, 255)),
        *(("f4", -1, 1), ("f4", 0, 1e-6), ("f4", 270, 310), ("f8", 1e9, 1e9 + 1)),
    ],
)
def test_any_type_of_number_gives_the_picture(tmp_path, mode, order, dtype, black, white):
    content = as_colours(spread(mode, black, white, dtype), byteorder=order, compression="lzw")
    assert_shows(read(tmp_path, content), scene(mode), within=0.1)


@modes
@pytest.mark.parametrize("bits", [10, 12, 14])
def test_packed_samples_are_read(tmp_path, mode, bits):
    content = as_colours(spread(mode, 0, 2**bits - 1, "u2"), bitspersample=bits)
    assert_shows(read(tmp_path, content), scene(mode))


@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("u2", 4095), ("u2", 65535), ("f4", 1)])
def test_zero_may_be_white(tmp_path, dtype, white):
    content = as_tiff(spread("L", white, 0, dtype), photometric="miniswhite")
    assert_shows(read(tmp_path, content), scene("L"))


@modes
@pytest.mark.parametrize(
    ("dtype", "white", "fill", "is_declared"),
    [
        *(("f4", 1, fill, False) for fill in (np.nan, np.inf, -np.inf, -9999, -3.4e38, 9.97e36)),
        *(("f4", 1, -77.7, True), ("i2", 400, -32768, False), ("u2", 4095, 65535, False)),
        ("u2", 4095, 50000, True),
    ],
)
def test_a_part_without_data_leaves_the_rest_alone(tmp_path, mode, dtype, white, fill, is_declared):
    samples, expected = spread(mode, 0, white, dtype), scene(mode).copy()
    samples[60:], expected[60:] = fill, 255 * (fill > 0)
    tags = [(42113, "s", 0, str(fill))] if is_declared else []
    assert_shows(read(tmp_path, as_colours(samples, extratags=tags)), expected)


@modes
@pytest.mark.parametrize(("dtype", "white", "hot"), [("u2", 1023, 61000), ("f4", 0.2, 1e6)])
def test_hot_pixels_leave_the_rest_alone(tmp_path, mode, dtype, white, hot):
    samples, expected = spread(mode, 0, white, dtype), scene(mode).copy()
    places = tuple(np.random.default_rng(0).integers(96, size=(2, 80)))
    samples[places], expected[places] = hot, 255
    assert_shows(read(tmp_path, as_colours(samples)), expected)


@pytest.mark.parametrize("side", [100, 1500])
def test_a_single_speck_is_the_picture_if_there_is_no_other(tmp_path, side):
    samples = np.full((side, side), 300, "u2")
    samples[7, 7] = 310
    assert_shows(read(tmp_path, as_png(samples)), 255 * (samples > 300))


@writers
@pytest.mark.parametrize("opaque", [4095, 65535])
def test_deep_transparency_lies_on_white(tmp_path, write, opaque):
    alpha, expected = np.full((96, 128), opaque, "u2"), scene().copy()
    alpha[60:], expected[60:] = 0, 255
    assert_shows(read(tmp_path, write(np.dstack([spread("RGB", 0, 4095, "u2"), alpha]))), expected)


def test_a_shape_may_lie_in_the_transparency_alone(tmp_path):
    alpha = spread("L", 65535, 0, "u2")
    assert_shows(read(tmp_path, as_png(np.dstack([0 * alpha, alpha]))), scene("L"))


@pytest.mark.parametrize(
    ("dtype", "value", "cause"),
    [
        *(("u2", value, f"every value is {value}") for value in (0, 700, 65535)),
        *(("f4", 0.5, "every value is 0.5"), ("f4", -9999, "every value is -9999")),
        *(("f4", np.nan, "NaN"), ("f8", np.inf, "infinite"), ("c8", 1j, "real numbers")),
    ],
)
def test_deep_data_without_a_picture_is_refused(tmp_path, dtype, value, cause):
    assert_refused(tmp_path, as_tiff(np.full((20, 30), value, dtype)), cause)


def test_a_deep_jpeg_is_refused_by_its_depth(tmp_path):
    content = imagecodecs.jpeg8_encode(spread("L", 0, 4095, "u2"), bitspersample=12)
    assert_refused(tmp_path, content, "JPEG of 12 bits")


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
@pytest.mark.parametrize("level", [0, 255])
def test_a_uniform_picture_of_eight_bits_is_read_as_it_is(tmp_path, kind, level):
    pixels = np.full((20, 30), level, "u1")
    assert_shows(read(tmp_path, encoded(pixels, kind)), pixels)


def test_a_picture_that_vanishes_on_white_is_refused(tmp_path):
    logo = np.dstack([np.full((96, 128, 3), 255, "u1"), scene("L")])
    assert_refused(tmp_path, encoded(logo, "PNG"), "white or transparent")


@pytest.mark.parametrize(("dtype", "white"), [("u2", 4095), ("i4", -500), ("f4", 0.01)])
def test_a_pil_image_of_deep_gray_gives_the_same(dtype, white):
    image = Image.fromarray(spread("L", min(0, white), abs(white), dtype))
    assert_shows(np.asarray(as_shown(image)), scene("L"))


@writers
def test_a_pil_image_of_deep_colour_is_read_from_its_file_unless_edited(tmp_path, write):
    (tmp_path / "photo").write_bytes(write(spread("RGB", 0, 1023, "u2")))
    with Image.open(tmp_path / "photo") as image:
        assert_shows(np.asarray(as_shown(image)), scene())
        image.load()
        assert_shows(np.asarray(as_shown(image)), scene())
        image.paste("blue", (0, 0, 9, 9))
        assert as_shown(image).getpixel((0, 0)) == (0, 0, 255)
