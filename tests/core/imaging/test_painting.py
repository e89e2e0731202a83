"""Parsing and drawing the colours of a query, their shades, and the heatmap overlay."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from cbir_core import SettingError
from cbir_core.descriptors import PatchMap
from cbir_core.imaging import format_colors, overlay_heatmap, paint_blocks, parse_colors, shades

ORANGE = (232, 120, 30)
rgb_triples = st.tuples(*[st.integers(0, 255)] * 3)


@pytest.mark.parametrize(
    "value",
    ["#e8781e", " #E8781E ", "e8781e", "#e8781eff", "rgb(232, 120, 30)", ORANGE, [ORANGE], np.array(ORANGE)],
)
def test_spellings_of_one_color(value):
    assert parse_colors(value) == (ORANGE,)


def test_blocks_take_names_and_none():
    colors = parse_colors(iter(["Sky Blue", None, "none", "hsl(120, 100%, 50%)"]))
    assert colors == ((135, 206, 235), None, None, (0, 255, 0))
    assert format_colors(colors) == ["#87ceeb", None, None, "#00ff00"]
    assert parse_colors("black") == ((0, 0, 0),)


@pytest.mark.parametrize(
    "value",
    ["ornage", "#12", "#e8781e80", "rgb(300, 0, 0)", (0.5, 0.5, 0.5), (-1, 0, 0), (1, 2), 7, b"red", True],
)
def test_invalid_colors_are_rejected(value):
    with pytest.raises(SettingError, match="Invalid color"):
        parse_colors(value)


@pytest.mark.parametrize(
    ("value", "message"), [([], "got 0"), (["red"] * 3, "got 3"), ([None] * 4, "painted"), ("", "painted")]
)
def test_invalid_counts_are_rejected(value, message):
    with pytest.raises(SettingError, match=message):
        parse_colors(value)


def test_blocks_are_painted_in_row_order():
    pixels = np.asarray(paint_blocks(["red", "blue", None, "black"], side=64))
    assert (pixels[:32, :32] == (255, 0, 0)).all() and (pixels[:32, 32:] == (0, 0, 255)).all()
    assert set(np.unique(pixels[32:, :32])) == {225, 255} and not pixels[32:, 32:].any()


def test_oklab_matches_the_css_reference_values(monkeypatch):
    monkeypatch.setattr(shades, "BLACK_OFFSET", 0)
    expected = [(1, 0, 0), (0.62796, 0.22486, 0.12585), (0.45201, -0.03246, -0.31153)]
    actual = shades._convert_to_oklab(np.array([(1, 1, 1), (1, 0, 0), (0, 0, 1)]))
    np.testing.assert_allclose(actual, expected, atol=1e-4)


@given(rgb_triples)
def test_shades_are_centered_on_the_color(color):
    assert np.abs(np.median(shades.sample_shades(color, 4096), axis=0) - color).max() < 45
    assert np.abs(shades.sample_shades(color, 4096) - np.array(color)).max(axis=1).min() <= 2


def test_the_heatmap_marks_the_largest_patch_inside_its_box():
    preview = Image.new("RGB", (120, 40), (100, 150, 100))
    overlay = overlay_heatmap(preview, PatchMap(np.array([[-1.0, 3], [-1, -1]]), (0.25, 0, 0.75, 1)))
    assert overlay.size == preview.size and preview.getpixel((85, 2)) == (100, 150, 100)
    assert overlay.getpixel((85, 2)) == (191, 198, 94)  # 0.4 of the pixel and 0.6 of (252, 230, 90)
    assert overlay.getpixel((31, 20)) == pytest.approx((35, 52.5, 35), abs=0.5)
    assert overlay.getpixel((10, 2)) == overlay.getpixel((110, 2)) == (45, 45, 45)


def test_a_constant_heatmap_fits_a_single_pixel():
    overlay = overlay_heatmap(Image.new("L", (1, 1), 100), PatchMap(np.ones((7, 7)), (0.4, 0.4, 0.6, 0.6)))
    assert overlay.getpixel((0, 0)) == (35, 35, 35)
