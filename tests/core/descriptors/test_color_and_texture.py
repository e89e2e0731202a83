"""The classic descriptors, against scikit-image, SciPy, PyWavelets and hand-worked cases."""

import numpy as np
import pytest
import pywt
from reference_implementations import build_working_image, split_blocks
from scipy import fft, ndimage, stats
from skimage import data, feature
from skimage.color import rgb2ypbpr

from cbir_core.descriptors import color, texture
from cbir_core.imaging.color_spaces import quantize_colors

each_grid = pytest.mark.parametrize("grid", [1, 2, 4])


@pytest.fixture(scope="module")
def photo():
    return build_working_image(data.astronaut()[::2, ::2])


@each_grid
@pytest.mark.parametrize("space", ["hsv", "gray"])
def test_moments_equal_scipy(photo, space, grid):
    expected = [
        [
            (channel.mean(), channel.std(), np.cbrt(stats.moment(channel, 3, None)))
            for channel in np.moveaxis(block, 2, 0)
        ]
        for block in split_blocks(np.moveaxis(photo.get_levels(space), 0, 2) / 255, grid)
    ]
    actual = color.compute_color_moments(photo, space, grid)
    np.testing.assert_allclose(actual, np.reshape(expected, (grid * grid, -1)), atol=1e-6)


def test_moments_of_a_half_red_image():
    pixels = np.full((256, 256, 3), (0, 51, 255))
    pixels[:128, :, 0] = 255
    assert color.compute_color_moments(build_working_image(pixels), "rgb", 1)[0] == pytest.approx(
        [0.5, 0.5, 0, 0.2, 0, 0, 1, 0, 0]
    )


@each_grid
def test_correlogram_equals_shifted_comparisons(photo, grid):
    codes = quantize_colors(photo.planes, "hsv", (8, 3, 3)).astype(int)
    expected = np.zeros((grid * grid, 72, 4))
    for distance_index, step in enumerate((1, 3, 5, 7)):
        shifts = (0, -step), (-step, 0), (-step, -step), (-step, step)
        match_fractions = np.mean(
            [ndimage.shift(codes, shift, order=0, cval=-1) == codes for shift in shifts], axis=0
        )
        for block, (block_codes, block_fractions) in enumerate(
            zip(split_blocks(codes, grid), split_blocks(match_fractions, grid), strict=True)
        ):
            expected[block, np.unique(block_codes), distance_index] = ndimage.mean(
                block_fractions, block_codes, np.unique(block_codes)
            )
    np.testing.assert_allclose(color.compute_autocorrelogram(photo, grid), expected.reshape(grid * grid, -1))


def test_correlogram_of_a_flat_image_loses_only_the_border():
    actual = color.compute_autocorrelogram(build_working_image(np.zeros((256, 256, 3))), 1)[0]
    interior_fraction = 1 - np.array([1, 3, 5, 7]) / 256
    assert actual[:4] == pytest.approx((interior_fraction + interior_fraction**2) / 2)
    assert not actual[4:].any()


def test_layout_equals_scipys_dct(photo):
    means = rgb2ypbpr(photo.pixels).reshape(8, 32, 8, 32, 3).mean(axis=(1, 3))
    zigzag = fft.dctn(means, axes=(0, 1), norm="ortho")[[0, 0, 1, 2, 1, 0], [0, 1, 0, 0, 1, 2]]
    expected = [*zigzag[:, 0], *zigzag[:3, 1], *zigzag[:3, 2]]
    assert color.compute_color_layout(photo)[0] == pytest.approx(expected, abs=1e-5)


@each_grid
def test_binary_patterns_equal_shifted_comparisons(photo, grid):
    ring = (-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)
    changes = [
        sum((pattern >> bit & 1) != (pattern >> (bit + 1) % 8 & 1) for bit in range(8))
        for pattern in range(256)
    ]
    uniform, expected = np.array(changes) <= 2, []
    for radius in (1, 2, 4):
        neighbors = [
            ndimage.shift(photo.gray, -radius * np.array(offset), order=0, mode="nearest") for offset in ring
        ]
        patterns = np.packbits(neighbors >= photo.gray, axis=0, bitorder="little")[0]
        counts = np.array(
            [np.bincount(block.ravel(), minlength=256) for block in split_blocks(patterns, grid)]
        )
        expected += [counts[:, uniform], counts[:, ~uniform].sum(axis=1, keepdims=True)]
    assert np.array_equal(texture.compute_local_binary_patterns(photo, grid), np.hstack(expected))


def test_binary_patterns_of_one_bright_pixel():
    pixels = np.zeros((256, 256, 3))
    pixels[100, 100] = 9
    assert (
        texture.compute_local_binary_patterns(build_working_image(pixels), 1)[0].tolist()
        == [1, *[0] * 56, 65535, 0] * 3
    )


@each_grid
def test_cooccurrence_equals_scikit_image(photo, grid):
    expected = []
    for block in split_blocks(photo.gray // 16, grid):
        matrix = feature.graycomatrix(block, [1], np.arange(4) * np.pi / 4, 16, symmetric=True, normed=True)
        names = "contrast", "homogeneity", "energy", "correlation", "entropy"
        contrast, *middle, entropy = (feature.graycoprops(matrix, name)[0] for name in names)
        expected.append(np.transpose([np.sqrt(contrast) / 4, *middle, entropy / 4]).ravel())
    np.testing.assert_allclose(texture.compute_cooccurrence(photo, grid), expected, atol=1e-9)


def test_cooccurrence_of_a_flat_image():
    assert (
        texture.compute_cooccurrence(build_working_image(np.full((256, 256, 3), 99)), 1)[0].tolist()
        == [0, 1, 1, 1, 0] * 4
    )


@each_grid
def test_energies_equal_pywavelets(photo, grid):
    expected = []
    for channel in photo.get_levels("ycbcr") / 255:
        for level, bands in enumerate(pywt.wavedec2(channel, "haar", level=4)[:0:-1], 1):
            blocks = np.array(split_blocks(np.dstack(bands), grid)) / 2**level
            expected += [np.abs(blocks).mean(axis=(1, 2)), np.sqrt((blocks**2).mean(axis=(1, 2)))]
    np.testing.assert_allclose(
        texture.compute_wavelet_energies(photo, grid), np.sqrt(np.hstack(expected)), atol=1e-6
    )


@each_grid
def test_gradients_equal_scipy(photo, grid):
    dy, dx = (ndimage.correlate1d(photo.gray * 1.0, [-1, 0, 1], axis, mode="nearest") for axis in (0, 1))
    orientation = np.rint(np.degrees(np.arctan2(dy, dx)) / 22.5).astype(int) % 8
    strength = np.digitize(np.hypot(dy, dx), [4, 12, 36])
    codes = np.where(strength, 1 + 8 * (strength - 1) + orientation, 0)
    expected = [np.bincount(block.ravel(), minlength=25) for block in split_blocks(codes, grid)]
    assert np.array_equal(texture.compute_gradient_orientations(photo, grid), expected)
