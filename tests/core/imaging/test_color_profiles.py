"""Each test converts an sRGB image with published formulas, tags it, and expects the original back."""

import struct

import numpy as np
import pytest
from files import create_image, encode_image, insert_png_chunks
from PIL import Image, ImageCms

from cbir_core.imaging import color_profiles
from cbir_core.imaging.decoding import load_preview, load_working_image

SRGB_TO_P3 = np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]])
SRGB_TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
P3_CHROMATICITIES = (0.3127, 0.329, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06)
P3_GAMMA_18 = color_profiles._build_matrix_profile(P3_CHROMATICITIES, np.linspace(0, 1, 256) ** 1.8)
ORIGINAL = create_image()


def decode_srgb(image):
    values = np.asarray(image) / 255
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


def quantize_to_image(values):
    return Image.fromarray(np.rint(255 * values).astype(np.uint8))


def convert_to_p3(image, gamma=1.8):
    return quantize_to_image((decode_srgb(image) @ SRGB_TO_P3.T) ** (1 / gamma))


def measure_error(source, expected=ORIGINAL):
    return np.abs(np.asarray(load_working_image(source), int) - load_working_image(expected)).mean()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_an_icc_profile_is_applied(format, mode):
    image = convert_to_p3(ORIGINAL).convert("RGB" if format == "JPEG" else mode)
    assert measure_error(encode_image(image, format, quality=95) if format != "TIFF" else image) > 10
    options = {} if format == "TIFF" else {"quality": 95}
    assert measure_error(encode_image(image, format, icc_profile=P3_GAMMA_18, **options)) < 3


def test_a_profile_is_applied_to_a_palette_and_in_a_gif():
    image = convert_to_p3(ORIGINAL).quantize()
    assert measure_error(encode_image(image, icc_profile=P3_GAMMA_18)) < 3
    data = encode_image(image, "GIF")
    blocks = (P3_GAMMA_18[start : start + 255] for start in range(0, len(P3_GAMMA_18), 255))
    extension = b"!\xff\x0bICCRGBG1012" + b"".join(bytes([len(block)]) + block for block in blocks) + b"\0"
    palette_end = 13 + 3 * 256
    assert measure_error(data[:palette_end] + extension + data[palette_end:]) < 3


def test_a_profile_is_applied_in_a_bmp():
    data = encode_image(convert_to_p3(ORIGINAL), "BMP")
    header, pixels = data[18:54], data[54:]
    v5_fields = struct.pack("<16x4s52xII4x", b"DEBM", 124 + len(pixels), len(P3_GAMMA_18))
    start = data[:10] + struct.pack("<II", 138, 124)
    assert measure_error(start + header + v5_fields + pixels + P3_GAMMA_18) < 1


@pytest.mark.parametrize(("format", "mode"), [("JPEG", "L"), ("PNG", "LA"), ("PNG", "I;16"), ("TIFF", "L")])
def test_a_gray_profile_is_applied(format, mode):
    profile = P3_GAMMA_18[:16] + b"GRAY" + P3_GAMMA_18[20:].replace(b"rTRC", b"kTRC")
    gray = ORIGINAL.convert("L")
    image = quantize_to_image(decode_srgb(gray) ** (1 / 1.8))
    image = Image.fromarray(np.asarray(image, np.uint16) * 257) if mode == "I;16" else image.convert(mode)
    assert measure_error(encode_image(image, format, icc_profile=profile), gray) < 1.5


def test_a_large_image_and_its_preview_are_converted_once():
    original = create_image(size=(1200, 900))
    data = encode_image(convert_to_p3(original), "TIFF", icc_profile=P3_GAMMA_18)
    assert measure_error(data, original) < 1
    assert measure_error(load_preview(data, 300), original) < 1


def test_srgb_and_unusable_profiles_change_no_pixel():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    assert color_profiles._build_transform(srgb, "RGB") is None
    for profile in (srgb, b"not a profile", P3_GAMMA_18[:200], P3_GAMMA_18.replace(b"RGB ", b"CMYK")):
        assert measure_error(encode_image(ORIGINAL, icc_profile=profile)) == 0


def test_png_gamma_and_chromaticities_are_applied_unless_overridden():
    chunks = {
        "gAMA": struct.pack(">I", 55556),
        "cHRM": struct.pack(">8I", *(round(value * 100_000) for value in P3_CHROMATICITIES)),
    }
    assert measure_error(insert_png_chunks(encode_image(convert_to_p3(ORIGINAL)), **chunks)) < 1
    for ignored in (
        chunks | {"sRGB": b"\0"},
        {"gAMA": struct.pack(">I", 45455)},
        chunks | {"cHRM": bytes(32)},
    ):
        assert measure_error(insert_png_chunks(encode_image(ORIGINAL), **ignored)) == 0


@pytest.mark.parametrize("format", ["PNG", "HEIF", "AVIF"])
def test_cicp_primaries_and_transfer_are_applied(format):
    image = quantize_to_image((decode_srgb(ORIGINAL) @ SRGB_TO_BT2020.T) ** (1 / 2.8))
    data = encode_image(image, format, quality=95)
    if format == "PNG":
        data = insert_png_chunks(data, cICP=bytes([9, 5, 0, 1]))
    else:
        start = data.index(b"colrnclx") + 8
        data = data[:start] + struct.pack(">HH", 9, 5) + data[start + 4 :]
    assert measure_error(data) < 4


@pytest.mark.parametrize(
    ("transfer", "reference_white", "gray_26_nits"), [(16, 0.58, 0.38), (18, 0.75, 0.38)]
)
def test_hdr_reference_levels_match_their_sdr_counterparts(transfer, reference_white, gray_26_nits):
    def render_level(signal):
        data = encode_image(quantize_to_image(np.full((4, 4, 3), signal)))
        return load_working_image(insert_png_chunks(data, cICP=bytes([9, transfer, 0, 1]))).getpixel((0, 0))[
            1
        ]

    assert render_level(gray_26_nits) == pytest.approx(100, abs=4)  # 26 / 203 of white, in sRGB
    assert 225 < render_level(reference_white) < render_level(1)
