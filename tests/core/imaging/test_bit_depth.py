import struct
import zlib

import numpy as np
import pytest
from files import build_png_chunk, create_image, encode_image, encode_tiff, insert_png_chunks
from PIL import Image

import cbir_core as cbir
from cbir_core.imaging.decoding import ORIENTATION_TAG, load_working_image

COLOR = np.array(create_image())
COLOR[0, 0], COLOR[0, 1] = 255, 0
GRAY = COLOR[..., 1]


def scale_levels(levels, maximum, dtype):
    values = levels / 255 * maximum
    return (values if np.dtype(dtype).kind == "f" else np.rint(values)).astype(dtype)


def encode_16_bit_png(samples):
    height, width, band_count = np.atleast_3d(samples).shape
    header = struct.pack(">IIBB3x", width, height, 16, {1: 0, 2: 4, 3: 2, 4: 6}[band_count])
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in samples))
    chunks = {b"IHDR": header, b"IDAT": rows, b"IEND": b""}
    return b"\x89PNG\r\n\x1a\n" + b"".join(build_png_chunk(*chunk) for chunk in chunks.items())


def assert_renders_as(data, expected):
    assert np.abs(np.asarray(load_working_image(data), int) - load_working_image(expected)).max() <= 1


@pytest.mark.parametrize("levels", [GRAY, COLOR], ids=["gray", "color"])
@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"byteorder": ">"}], ids=str)
@pytest.mark.parametrize(
    ("dtype", "maximum"),
    [
        *(("uint16", 2**depth - 1) for depth in (8, 10, 12, 14, 16)),
        *(("int16", 4095), ("int32", 255), ("int32", 65535), ("uint32", 2**32 - 1)),
        *(("float16", 1), ("float32", 1), ("float32", 255), ("float32", 4095), ("float64", 1)),
    ],
)
def test_tiff_samples_of_every_type(levels, options, dtype, maximum):
    assert_renders_as(encode_tiff(scale_levels(levels, maximum, dtype), **options), levels)


@pytest.mark.parametrize(("dtype", "maximum"), [("uint16", 4095), ("uint16", 65535), ("float32", 1)])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_planar_and_rotated_tiffs(dtype, maximum, compression):
    stored = np.rot90(scale_levels(COLOR, maximum, dtype))
    options = {"compression": compression, "extratags": [(ORIENTATION_TAG, "H", 1, 6)]}
    assert_renders_as(encode_tiff(stored, **options), COLOR)
    assert_renders_as(encode_tiff(np.moveaxis(stored, 2, 0), planarconfig="separate", **options), COLOR)


@pytest.mark.parametrize(
    ("dtype", "maximum"),
    [("uint8", 255), ("uint16", 4095), ("uint16", 65535), ("uint32", 255), ("float32", 1)],
)
def test_min_is_white(dtype, maximum):
    assert_renders_as(encode_tiff(scale_levels(255 - GRAY, maximum, dtype), photometric="miniswhite"), GRAY)


@pytest.mark.parametrize(("dtype", "span"), [("int8", 255), ("int16", 4095), ("float32", 2)])
def test_negative_samples_are_not_clipped(dtype, span):
    samples = scale_levels(GRAY, span, "float64") - (span + 1) // 2
    assert_renders_as(encode_tiff(samples.astype(dtype)), GRAY)


def test_nan_and_infinity_do_not_change_the_range():
    samples = scale_levels(GRAY, 1, "float32")
    samples[0, :2] = np.inf, np.nan
    assert_renders_as(encode_tiff(samples), GRAY)


def test_a_dark_image_is_not_stretched():
    assert_renders_as(encode_tiff(scale_levels(GRAY // 3, 1, "float32")), GRAY // 3)


def test_samples_above_32_bits_are_rejected():
    with pytest.raises(cbir.ImageError, match="exceeds 32 bits"):
        load_working_image(encode_tiff(scale_levels(GRAY, 1e20, "float32")))


@pytest.mark.parametrize("levels", [GRAY, COLOR], ids=["gray", "color"])
@pytest.mark.parametrize("alpha", [None, 4095, 65535])
def test_12_bit_data_in_a_16_bit_png(levels, alpha):
    samples = scale_levels(levels, 4095, "uint16")
    if alpha:
        samples = np.dstack([samples, np.full(GRAY.shape, alpha)])
    assert_renders_as(encode_16_bit_png(samples), levels)


def test_a_12_bit_png_is_rotated_by_its_exif():
    exif = Image.Exif()
    exif[ORIENTATION_TAG] = 6
    for levels in (GRAY, COLOR):
        data = encode_16_bit_png(np.rot90(scale_levels(levels, 4095, "uint16")))
        assert_renders_as(insert_png_chunks(data, eXIf=exif.tobytes()[6:]), levels)


def test_a_declared_depth_overrides_the_maximum():
    dark = GRAY // 8
    for maximum in (4095, 65535):
        data = encode_16_bit_png(scale_levels(dark, maximum, "uint16"))
        assert_renders_as(insert_png_chunks(data, sBIT=bytes([12])), dark)
    assert_renders_as(b"P5 48 32 4095 " + scale_levels(dark, 4095, ">u2").tobytes(), dark)
    assert_renders_as(b"P6 48 32 65535 " + scale_levels(COLOR, 4095, ">u2").tobytes(), COLOR)
    heif = encode_image(Image.fromarray(scale_levels(dark, 65535, "uint16")), "HEIF", quality=-1)
    assert_renders_as(heif, dark)
