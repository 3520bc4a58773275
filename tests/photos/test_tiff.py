import io

import numpy as np
import pytest
import tifffile
from PIL import Image

from rlcap.photos.images import as_shown
from support.photos import as_tiff, assert_refused, assert_shows, read, scene

LZW = {"compression": "lzw"}
GEO = [(34735, "H", 4, (1, 1, 0, 0))]  # GeoTIFF's directory of keys


def multispectral(count, dtype="u1"):
    """Blue, green and red are the bands 2, 3 and 4."""
    bands = np.random.default_rng(0).integers(20, 200, (96, 128, count)).astype("u1")
    bands[..., 1:4] = scene()[..., ::-1]
    return (bands * {"u1": 1, "u2": 4095 / 255, "f4": 1 / 255}[dtype]).astype(dtype)


def edited(content, **tags):
    buffer = io.BytesIO(content)
    with tifffile.TiffFile(buffer, mode="r+") as tiff:
        for name, value in tags.items():
            tiff.pages.first.tags[name].overwrite(value)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("mode", "compression"),
    [
        *((mode, "tiff_lzw") for mode in ("1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "LAB")),
        *(("RGB", each) for each in ("raw", "packbits", "tiff_adobe_deflate", "jpeg")),
        *(("1", "group4"), ("L", "jpeg"), ("CMYK", "jpeg"), ("YCbCr", "jpeg")),
    ],
)
def test_eight_bits_give_pillows_pixels_whatever_the_bands(tmp_path, mode, compression):
    image, buffer = Image.fromarray(scene()).convert(mode), io.BytesIO()
    image.save(buffer, "TIFF", compression=compression)
    expected = np.asarray(Image.open(buffer).convert("RGB"))
    for bands in (None, [4, 3, 2]):
        assert_shows(read(tmp_path, buffer.getvalue(), bands), expected)


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
@pytest.mark.parametrize("count", [4, 13])
@pytest.mark.parametrize(
    ("axis", "options"),
    [
        (2, {"photometric": "minisblack", "planarconfig": "contig", "predictor": True, **LZW}),
        (0, {"photometric": "minisblack", "planarconfig": "separate", "tile": (32, 48), **LZW}),
        (2, {"photometric": "minisblack", "compression": "deflate", "predictor": True}),
        (0, {"photometric": "minisblack", "ome": True, "metadata": {"axes": "CYX"}, **LZW}),
        (0, {"photometric": "minisblack", "imagej": True, "metadata": {"axes": "CYX"}}),
    ],
    ids=["contiguous", "planar", "a page a row", "OME", "ImageJ"],
)
def test_of_more_than_three_bands_the_setting_names_three(tmp_path, dtype, count, axis, options):
    content = as_tiff(np.moveaxis(multispectral(count, dtype), 2, axis), **options)
    assert_shows(read(tmp_path, content, [4, 3, 2]), scene())
    assert_refused(tmp_path, content, rf"has {count} bands; .* features\.NAME\.bands")
    assert_refused(tmp_path, content, f"has {count} bands, .* band 14", [14, 3, 2])


@pytest.mark.parametrize(
    ("dtype", "options"),
    [("u1", {"extrasamples": [0]}), ("u1", {"extratags": GEO}), ("u2", {}), ("f4", {})],
    ids=["unspecified", "a map", "12 bits", "floats"],
)
def test_near_infrared_is_not_taken_for_transparency(tmp_path, dtype, options):
    samples = multispectral(4, dtype)[..., ::-1]
    content = as_tiff(samples, photometric="rgb", **options)
    assert_refused(tmp_path, content, "has 4 bands")
    assert_shows(read(tmp_path, content, [1, 2, 3]), scene())


@pytest.mark.parametrize("kind", ["unassalpha", "assocalpha"])
def test_a_maps_true_transparency_is_no_band(tmp_path, kind):
    samples, expected = scene("RGBA").copy(), scene().copy()
    samples[60:], expected[60:] = 0, 255
    samples[50], expected[50] = (0, 0, 0, 128), 127
    content = as_tiff(samples, photometric="rgb", extrasamples=[kind], extratags=GEO)
    assert_shows(read(tmp_path, content, [4, 3, 2]), expected)


def test_three_bands_are_colours_and_two_are_gray(tmp_path):
    options = {"photometric": "minisblack", "planarconfig": "contig"}
    assert_shows(read(tmp_path, as_tiff(scene(), **options), [3, 2, 1]), scene())
    assert_shows(read(tmp_path, as_tiff(scene()[..., :2], **options)), scene()[..., 0])


def test_of_several_pages_the_first_is_read(tmp_path):
    pages = np.stack([scene("L"), *[~scene("L")] * 4])
    assert_shows(read(tmp_path, as_tiff(pages, metadata=None), [4, 3, 2]), scene("L"))


def test_a_pil_image_has_the_bands_of_its_file():
    content = as_tiff(multispectral(4), photometric="rgb", extrasamples=[0])
    assert_shows(np.asarray(as_shown(Image.open(io.BytesIO(content)), [4, 3, 2])), scene())


@pytest.mark.parametrize(
    ("side", "cause"), [(14_200, "200 megapixels"), (9_000, "13 bands .* limit of 2 GB")]
)
def test_a_huge_one_is_refused_from_its_header(tmp_path, side, cause):
    content = as_tiff(multispectral(13, "u2"), photometric="minisblack", planarconfig="contig")
    assert_refused(tmp_path, edited(content, ImageWidth=side, ImageLength=side), cause, [4, 3, 2])


@pytest.mark.parametrize("compression", [None, "lzw", "jpeg"])
def test_missing_strips_are_not_left_black(tmp_path, compression):
    content = as_tiff(scene(), compression=compression, rowsperstrip=16)
    assert_refused(tmp_path, content[:-200], "damaged")
    assert_refused(tmp_path, edited(content, ImageLength=200), "damaged")


def test_an_lzw_code_that_is_not_yet_defined_is_refused(tmp_path):
    content = as_tiff(scene(), **LZW)
    start = tifffile.TiffFile(io.BytesIO(content)).pages.first.dataoffsets[0]
    assert_refused(tmp_path, content[: start + 1] + b"\x7f" + content[start + 2 :], "damaged")


@pytest.mark.parametrize("part", [np.s_[:1], np.s_[:, :1], np.s_[:1, :1]])
def test_a_single_row_or_column_is_read(tmp_path, part):
    content = as_tiff(scene()[40:, 30:][part], photometric="rgb", **LZW)
    assert_shows(read(tmp_path, content), scene()[40:, 30:][part])
    content = as_tiff(scene("L")[part], photometric="minisblack", **LZW)
    assert_shows(read(tmp_path, content), scene("L")[part])


def test_a_sensors_mosaic_is_refused_by_its_kind(tmp_path):
    content = as_tiff(scene("L").astype("u2"), photometric="cfa")
    assert_refused(tmp_path, content, "16 bits in CFA")
