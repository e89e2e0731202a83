"""Colour spaces and their bins."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from reference_implementations import compute_exact_bin
from skimage import color

from cbir_core.imaging.color_spaces import SPACES, compute_channel_levels, quantize_colors

REFERENCE_CONVERSIONS = {
    "rgb": lambda rgb: rgb,
    "gray": lambda rgb: color.rgb2yiq(rgb)[:, :1],
    "hsv": color.rgb2hsv,
    "yiq": lambda rgb: color.rgb2yiq(rgb) / [1, 1.192, 1.046] + [0, 0.5, 0.5],
    "ycbcr": lambda rgb: color.rgb2ypbpr(rgb) + np.array([0, 0.5, 0.5]),
}


def build_planes(colors, dtype=np.uint8):
    return np.array(colors, dtype).T.copy()[:, np.newaxis]


@pytest.mark.parametrize("space", SPACES)
def test_bins_agree_with_scikit_image_away_from_edges(space):
    colors = np.random.default_rng(1).integers(0, 256, (20_000, 3))
    bins = (7, 12, 5)[: len(SPACES[space].channels)]
    scaled = REFERENCE_CONVERSIONS[space](colors / 255) * bins
    is_off_edge = (np.abs(scaled - scaled.round()) > 0.02).all(axis=1)
    expected = np.ravel_multi_index(scaled[is_off_edge].astype(int).T, bins)
    assert is_off_edge.mean() > 0.8
    assert np.array_equal(quantize_colors(build_planes(colors), space, bins)[0, is_off_edge], expected)


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize(("max_value", "dtype"), [(255, np.uint8), (2000, np.int16), (4000, np.int16)])
def test_bins_agree_with_exact_fractions_on_edges(space, max_value, dtype):
    colors = [
        *itertools.product(range(0, max_value + 1, max_value // 5), repeat=3),
        *itertools.product(range(3), repeat=3),
        *((level,) * 3 for level in range(0, max_value, max_value // 40)),
        *np.random.default_rng(2).integers(0, max_value + 1, (40, 3)).tolist(),
    ]
    for bins in [(10, 10, 10), (24, 15, 32)]:
        bins = bins[: len(SPACES[space].channels)]
        expected = [
            compute_exact_bin(space, bins, [Fraction(value, max_value) for value in rgb]) for rgb in colors
        ]
        assert quantize_colors(build_planes(colors, dtype), space, bins, max_value)[0].tolist() == expected


@pytest.mark.slow
@pytest.mark.parametrize("space", SPACES)
def test_every_8_bit_color_gets_the_bin_of_integer_division(space):
    planes = np.indices((256,) * 3, np.uint8).reshape(3, 4096, 4096)
    r, g, b = planes.astype(np.int32)
    if space == "hsv":
        high, chroma = planes.max(axis=0).astype(np.int32), np.ptp(planes, axis=0).astype(np.int32)
        hue_period = np.maximum(6 * chroma, 1)
        hue = np.select([high == r, high == g], [g - b, b - r + 2 * chroma], r - g + 4 * chroma) % hue_period
        fractions = (hue, hue_period), (chroma, np.maximum(high, 1)), (high, 255)
    else:
        fractions = SPACES[space].convert(r, g, b, 255)[: len(SPACES[space].channels)]
    for bin_count in (3, 8, 18, 31, 32, 255, 256):
        expected = 0
        for numerator, denominator in fractions:
            expected = expected * bin_count + np.minimum(bin_count * numerator // denominator, bin_count - 1)
        assert np.array_equal(quantize_colors(planes, space, (bin_count,) * len(fractions)), expected)


@pytest.mark.parametrize("max_value", [1020, 2000, 4000])
def test_every_hue_of_the_wavelet_ranges_gets_the_bin_of_integer_division(max_value):
    chroma, green = np.tril_indices(max_value + 1)
    planes = np.array([chroma, green, 0 * green], np.int16)[:, np.newaxis]
    for bin_count in (6, 18, 21, 24, 32):
        expected = bin_count * green // np.maximum(6 * chroma, 1)
        assert np.array_equal(quantize_colors(planes, "hsv", (bin_count, 1, 1), max_value)[0], expected)


@pytest.mark.parametrize("space", ["yiq", "ycbcr"])
def test_all_grays_share_one_chroma_bin(space):
    grays = build_planes([(level,) * 3 for level in range(256)])
    for bin_count in range(2, 33, 2):
        assert set(quantize_colors(grays, space, (1, bin_count, bin_count)).flat) == {
            bin_count // 2 * bin_count + bin_count // 2
        }


def test_levels_of_known_colors():
    levels = compute_channel_levels(
        build_planes([(255, 0, 0), (0, 255, 0), (0, 0, 0), (128, 128, 128)]), "hsv"
    )
    assert levels[:, 0].T.tolist() == [[0, 255, 255], [85, 255, 255], [0, 0, 0], [0, 0, 128]]
