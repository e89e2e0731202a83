"""These fail first if a Pillow release changes the undocumented state that decoding relies on."""

import io

import pytest
from files import create_image, encode_image
from PIL import Image

from cbir_core.imaging import pillow_internals
from cbir_core.imaging.decoding import FORMATS


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_matches_its_signature(format):
    assert pillow_internals.matches_signature(encode_image(create_image(), format)[:16], [format])
    assert not pillow_internals.matches_signature(b"<html>404</html>", [format])


def test_the_raw_mode_selects_the_decoded_byte():
    image = Image.open(io.BytesIO(b"P6 1 1 65535 " + bytes([1, 2, 3, 4, 5, 6])))
    assert pillow_internals.get_raw_mode(image) == "RGB;16B"
    pillow_internals.set_raw_mode(image, "RGB;16L")
    assert image.getpixel((0, 0)) == (2, 4, 6)


def test_the_ppm_max_value_is_read():
    assert pillow_internals.get_ppm_max_value(Image.open(io.BytesIO(b"P5 1 1 4095 \0\0"))) == 4095
