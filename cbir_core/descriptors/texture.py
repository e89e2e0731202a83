"""Texture and edge descriptors."""

import numpy as np
lazy import pywt

from ..imaging import WorkingImage
from ..runtime import kernel
from .histograms import compute_block_histograms

LBP_RADII = (1, 2, 4)
LBP_RING = ((-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1))


def _build_uniform_table() -> np.ndarray:
    """Map the 58 patterns with at most two transitions to bins 0 to 57, and all others to bin 58."""
    patterns = np.arange(256)
    is_uniform = np.bitwise_count(patterns ^ (patterns >> 1 | (patterns & 1) << 7)) <= 2
    return np.where(is_uniform, np.cumsum(is_uniform) - 1, 58)


PATTERN_BINS = _build_uniform_table()
_UNIFORM_BINS = np.eye(59)[PATTERN_BINS]


@kernel()
def _compute_pattern_codes(padded: np.ndarray, radius: int, patterns: np.ndarray) -> None:
    margin = (len(padded) - len(patterns)) // 2
    for y in range(len(patterns)):
        center = padded[y + margin, margin:]
        for bit, (dy, dx) in enumerate(LBP_RING):
            neighbor = padded[y + margin + dy * radius, margin + dx * radius :]
            value = np.uint8(1 << bit)
            for x in range(patterns.shape[1]):
                patterns[y, x] |= value if neighbor[x] >= center[x] else np.uint8(0)


def compute_pattern_codes(image: WorkingImage) -> list[np.ndarray]:
    """Return each pixel's pattern: a uint8 array per radius in LBP_RADII. Bit p is neighbour LBP_RING[p]."""
    padded = np.pad(image.gray, max(LBP_RADII), "edge")
    layers = [np.zeros_like(image.gray) for _ in LBP_RADII]
    for radius, patterns in zip(LBP_RADII, layers, strict=True):
        _compute_pattern_codes(padded, radius, patterns)
    return layers


def compute_local_binary_patterns(image: WorkingImage, grid: int) -> np.ndarray:
    """Compute histograms of uniform local binary patterns at radii 1, 2 and 4 (Ojala et al., 2002).

    A pattern records which of 8 neighbours on a square ring, clockwise from the top left, are at
    least as bright as the pixel. It ignores any change of brightness that keeps their order.

    Returns
    -------
    ndarray of int32, shape (grid * grid, 3 * 59)
    """
    counts = compute_block_histograms(compute_pattern_codes(image), [256] * len(LBP_RADII), grid)
    return (counts.reshape(-1, 256) @ _UNIFORM_BINS).astype(np.int32).reshape(grid * grid, -1)


GRAY_LEVELS = 16


@kernel()
def _count_pairs(padded: np.ndarray, counts: np.ndarray) -> None:
    """Each pixel with its neighbours to the east, south-east, south and south-west."""
    for block in range(len(padded)):
        for y in range(padded.shape[1] - 1):
            row, below = padded[block, y], padded[block, y + 1]
            for x in range(padded.shape[2] - 2):
                pairs = counts[block, row[x + 1]]
                for direction, neighbor in enumerate((row[x + 2], below[x + 2], below[x + 1], below[x])):
                    pairs[direction, neighbor] += 1


_I, _J = np.divmod(np.arange(GRAY_LEVELS**2), GRAY_LEVELS)
_TERMS = np.stack([(_I - _J) ** 2, 1 / (1 + (_I - _J) ** 2), _I, _I * _I], axis=1)


def count_cooccurrences(image: WorkingImage, grid: int) -> np.ndarray:
    """Count the pairs of grey levels of adjacent pixels within each block, in both orders.

    Returns
    -------
    ndarray of int32, shape (grid * grid, 4, GRAY_LEVELS, GRAY_LEVELS)
        For the neighbours to the east, south-east, south and south-west.
    """
    side = len(image.gray) // grid
    # Each block is padded with an extra level, whose pairs are counted and then dropped.
    padded = np.full((grid, grid, side + 1, side + 2), GRAY_LEVELS, np.uint8)
    padded[:, :, :-1, 1:-1] = (
        (image.gray // (256 // GRAY_LEVELS)).reshape(grid, side, grid, side).swapaxes(1, 2)
    )
    counts = np.zeros((grid * grid, GRAY_LEVELS, 4, GRAY_LEVELS + 1), np.int32)
    _count_pairs(padded.reshape(grid * grid, side + 1, side + 2), counts)
    counts = counts[..., :-1].swapaxes(1, 2)
    return counts + counts.swapaxes(2, 3)


def compute_cooccurrence(image: WorkingImage, grid: int) -> np.ndarray:
    """Compute statistics of the symmetric 16-level grey co-occurrence matrix (Haralick et al., 1973).

    Returns
    -------
    ndarray of float, shape (grid * grid, 4 * 5)
        For neighbours at 0, 45, 90 and 135 degrees: root contrast / 4, homogeneity, energy,
        correlation and entropy / 4. The factors scale each to about 1.
    """
    matrix = count_cooccurrences(image, grid).reshape(-1, GRAY_LEVELS**2).astype(np.float64)
    matrix /= matrix.sum(axis=1, keepdims=True)
    contrast, homogeneity, mean, mean_square = (matrix @ _TERMS).T
    correlation = 1 - contrast / np.maximum(2 * (mean_square - mean**2), 1e-12)
    energy = np.sqrt(np.vecdot(matrix, matrix))
    entropy = -np.vecdot(matrix, np.log(np.maximum(matrix, 1e-300)))
    statistics = np.sqrt(contrast) / 4, homogeneity, energy, correlation, entropy / 4
    return np.stack(statistics, axis=1).reshape(grid * grid, -1)


WAVELET_LEVELS = 4


@kernel(fast=True)
def _apply_haar_step(plane: np.ndarray, grid: int, approximation: np.ndarray, sums: np.ndarray) -> None:
    """One level of the transform, keeping only each block's sums of |detail| and detail squared."""
    side = len(approximation) // grid
    for y in range(len(approximation)):
        for column in range(grid):
            upper, lower = plane[2 * y, 2 * column * side :], plane[2 * y + 1, 2 * column * side :]
            row = approximation[y, column * side :]
            h1 = v1 = d1 = h2 = v2 = d2 = np.float32(0)
            for x in range(side):
                a, b, c, d = upper[2 * x], upper[2 * x + 1], lower[2 * x], lower[2 * x + 1]
                row[x] = (a + b + c + d) * np.float32(0.5)
                horizontal, vertical, diagonal = a + b - c - d, a - b + c - d, a - b - c + d
                h1, v1, d1 = h1 + abs(horizontal), v1 + abs(vertical), d1 + abs(diagonal)
                h2, v2, d2 = h2 + horizontal * horizontal, v2 + vertical * vertical, d2 + diagonal * diagonal
            for index, value in enumerate((h1, v1, d1, h2, v2, d2)):
                sums[y // side * grid + column, index] += value


def compute_wavelet_energies(image: WorkingImage, grid: int) -> np.ndarray:
    """Compute the mean and RMS magnitude of the H, V and D Haar details at four levels, in Y, Cb and Cr.

    Values are square roots of magnitudes in [0, 1], so that strong edges don't dominate fine texture.
    PyWavelets would store the bands, which are not needed.

    Returns
    -------
    ndarray of float, shape (grid * grid, 3 * 4 * 6)
    """
    energies = []
    for plane in image.get_levels("ycbcr").astype(np.float32):
        for level in range(1, WAVELET_LEVELS + 1):
            approximation, sums = np.empty((len(plane) // 2,) * 2, np.float32), np.zeros((grid * grid, 6))
            _apply_haar_step(plane, grid, approximation, sums)
            energies.append(
                sums / (approximation.size / grid**2) / np.repeat([2 * 2**level, (2 * 2**level) ** 2], 3)
            )
            plane = approximation
    means = np.stack(energies, axis=1)
    means[:, :, 3:] **= 0.5
    return np.sqrt(means / 255).reshape(grid * grid, -1)


def compute_wavelet_details(image: WorkingImage, level: int) -> np.ndarray:
    """Return the H, V and D bands of Y at `level`, in grey levels. `compute_wavelet_energies` averages them.

    Returns
    -------
    ndarray of float, shape (3, height / 2**level, width / 2**level)
    """
    luma = image.get_levels("ycbcr")[0].astype(np.float64)
    return np.array(pywt.wavedec2(luma, "haar", level=level)[1]) / 2**level


ORIENTATION_COUNT = 8
STRENGTH_THRESHOLDS = (4, 12, 36)


@kernel()
def _compute_gradient_codes(padded: np.ndarray, codes: np.ndarray) -> None:
    """Write 1 + 8 * (strength - 1) + orientation, or 0 for strength 0.

    Orientation n is within 11.25 degrees of n * 22.5, found by comparing slopes.
    """
    for y in range(len(codes)):
        for x in range(codes.shape[1]):
            dx = np.float32(padded[y + 1, x + 2]) - np.float32(padded[y + 1, x])
            dy = np.float32(padded[y + 2, x + 1]) - np.float32(padded[y, x + 1])
            sector = 0
            for slope in (0.19891237, 0.66817864, 1.49660576, 5.02733949):
                sector += 1 if abs(dy) > np.float32(slope) * abs(dx) else 0
            orientation = (8 - sector) & 7 if dx * dy < 0 else sector
            strength = 0
            for threshold in STRENGTH_THRESHOLDS:
                strength += 1 if dx * dx + dy * dy >= np.float32(threshold * threshold) else 0
            codes[y, x] = 8 * strength + orientation - 7 if strength else 0


def compute_gradient_codes(image: WorkingImage) -> np.ndarray:
    """Return each pixel's bin of `compute_gradient_orientations`, as uint8 of shape (height, width)."""
    codes = np.empty_like(image.gray)
    _compute_gradient_codes(np.pad(image.gray, 1, "edge"), codes)
    return codes


def compute_gradient_orientations(image: WorkingImage, grid: int) -> np.ndarray:
    """Compute a histogram of edges: one bin for flat pixels, then 8 orientations at each of 3 strengths.

    Gradients are central differences of grey; the strengths start at 4, 12 and 36 levels.

    Returns
    -------
    ndarray of int32, shape (grid * grid, 25)
    """
    codes = compute_gradient_codes(image)
    return compute_block_histograms([codes], [1 + ORIENTATION_COUNT * len(STRENGTH_THRESHOLDS)], grid)
