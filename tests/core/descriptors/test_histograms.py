"""The papers' descriptors."""

import math
from fractions import Fraction

import numpy as np
import pytest
import pywt
from reference_implementations import build_working_image, compute_exact_bin, split_blocks

from cbir_core.descriptors.histograms import (
    WAVELET_VARIANTS,
    compute_bin_sums,
    compute_color_histogram,
    compute_haar_bands,
    compute_wavelet_histogram,
)
from cbir_core.features.matrix import FeatureMatrix, Layout, pack_row

RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)


def test_three_red_pixels_and_a_white_one():
    image = build_working_image([[RED, RED], [RED, WHITE]])
    assert compute_color_histogram(image, "rgb", (2, 2, 2), 1).tolist() == [[0, 0, 0, 0, 3, 0, 0, 1]]
    assert compute_bin_sums(image, "rgb", (2, 2, 2), 1).tolist() == [[0, 4, 3, 1, 3, 1]]
    assert compute_bin_sums(image, "rgb", (1, 2, 3), 1).tolist() == [[4, 3, 1, 3, 0, 1]]
    assert compute_bin_sums(image, "gray", (4,), 1).tolist() == [[0, 3, 0, 1]]


def test_blocks_are_numbered_row_by_row():
    image = build_working_image(np.kron([[RED, GREEN], [BLUE, WHITE]], np.ones((128, 128, 1))))
    counts = compute_color_histogram(image, "rgb", (2, 2, 2), 2)
    assert counts.argmax(axis=1).tolist() == [4, 2, 1, 7]
    assert counts.max(axis=1).tolist() == [128 * 128] * 4
    assert compute_color_histogram(image, "rgb", (2, 2, 2), 4).argmax(axis=1)[:8].tolist() == [4, 4, 2, 2] * 2


@pytest.mark.parametrize("grid", [1, 2, 4])
@pytest.mark.parametrize("bins", [(4, 2, 8), (32, 32, 32)])
def test_histograms_equal_numpy(grid, bins):
    pixels = np.random.default_rng(grid).integers(0, 256, (256, 256, 3))
    blocks = [block.reshape(-1, 3) for block in split_blocks(pixels, grid)]
    joint = [np.histogramdd(block, bins, [(0, 255)] * 3)[0].ravel() for block in blocks]
    per_channel = [
        [np.histogram(block[:, channel], bin_count, (0, 255))[0] for channel, bin_count in enumerate(bins)]
        for block in blocks
    ]
    counts = compute_color_histogram(build_working_image(pixels), "rgb", bins, grid)
    assert np.array_equal(counts, joint)
    assert np.array_equal(
        compute_bin_sums(build_working_image(pixels), "rgb", bins, grid),
        list(map(np.concatenate, per_channel)),
    )
    layout, row = pack_row(counts)
    assert np.array_equal(FeatureMatrix.from_rows(layout, [row]).to_dense()[0] * layout.total, joint)


def test_a_uniform_image_fills_one_bin_above_16_bits():
    layout, row = pack_row(
        compute_color_histogram(build_working_image(np.full((256, 256, 3), 255)), "rgb", (2, 2, 2), 1)
    )
    assert (layout, row.tolist()) == (Layout(1, 8, 65536), [7, 65536])


def compute_reference_images(pixels, reading):
    """(weight, image of Fractions) for each of the reading's histograms."""
    values = pixels.astype(object) * Fraction(1)
    a, b, c, d = values[::2, ::2], values[::2, 1::2], values[1::2, ::2], values[1::2, 1::2]
    low, h, v = (a + b + c + d) / 2, (a + b - c - d) / 2, (a - b + c - d) / 2
    if reading == "weighted":
        return [(3, low / 510), (1, abs(h) / 255), (1, abs(v) / 255)]
    low, h, v = 3 * low / 1000, h / 1000, v / 1000
    if reading == "literal":
        return [(1, band.clip(0, 1)) for band in (low, abs(h), abs(v))]
    a[:], b[:], c[:], d[:] = (low + h + v) / 2, (low + h - v) / 2, (low - h + v) / 2, (low - h - v) / 2
    return [(1, values.clip(0, 1))]


@pytest.mark.parametrize("reading", WAVELET_VARIANTS)
@pytest.mark.parametrize(("space", "bins", "grid"), [("hsv", (8, 8, 8), 2), ("yiq", (10, 32, 18), 1)])
def test_wavelet_readings_equal_exact_fractions(reading, space, bins, grid):
    pixels = np.random.default_rng(3).integers(0, 256, (16, 16, 3))
    pixels[:4, :4], pixels[4:8, :4], pixels[8:, :2] = (250, 255, 31), 77, pixels[8:, :2] // 128 * 255
    expected = []
    for weight, image in compute_reference_images(pixels, reading):
        codes = np.array([[compute_exact_bin(space, bins, color) for color in row] for row in image])
        counts = [
            np.bincount(block.ravel(), minlength=math.prod(bins)) for block in split_blocks(codes, grid)
        ]
        expected.append(weight * np.array(counts))
    assert np.array_equal(
        compute_wavelet_histogram(build_working_image(pixels), space, bins, grid, reading),
        np.hstack(expected),
    )


def test_a_flat_image_has_details_without_hue():
    counts = compute_wavelet_histogram(
        build_working_image(np.full((256, 256, 3), (201, 77, 13))), "hsv", (8, 8, 8), 2, "literal"
    )
    assert (counts[:, [512, 1024]] == 64 * 64).all()


def test_haar_bands_are_twice_those_of_pywavelets():
    pixels = np.random.default_rng(0).integers(0, 256, (12, 20, 3), np.uint8)
    approximation, details = pywt.dwt2(pixels.transpose(2, 0, 1).astype(float), "haar")
    assert np.allclose(
        compute_haar_bands(build_working_image(pixels)), 2 * np.array([approximation, *details])
    )
