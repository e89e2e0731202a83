"""Colour descriptors beyond the histogram."""

import numpy as np

from ..imaging import WorkingImage, quantize_colors
from ..runtime import kernel
from .histograms import compute_block_histograms


@kernel()
def _sum_powers(levels: np.ndarray, grid: int, sums: np.ndarray) -> None:
    side = levels.shape[1] // grid
    for channel in range(len(levels)):
        for y in range(levels.shape[1]):
            for column in range(grid):
                row = levels[channel, y, column * side :]
                first = second = third = np.uint32(0)  # 256 cubes fit in 32 bits
                for x in range(side):
                    level = np.uint32(row[x])
                    first, second = np.uint32(first + level), np.uint32(second + level * level)
                    third = np.uint32(third + level * level * level)
                for power, value in enumerate((first, second, third)):
                    sums[power, y // side * grid + column, channel] += value


def compute_color_moments(image: WorkingImage, space: str, grid: int) -> np.ndarray:
    """Compute each channel's mean, standard deviation and cube-rooted skew (Stricker and Orengo, 1995).

    Channels run from 0 to 1. A channel that is half 0 and half 1 gives [0.5, 0.5, 0].

    Returns
    -------
    ndarray of float, shape (grid * grid, 3 * channel_count)
    """
    levels = image.get_levels(space)
    sums = np.zeros((3, grid * grid, len(levels)))
    _sum_powers(levels, grid, sums)
    mean, mean_square, cube = sums.reshape(3, -1) / [[255], [255**2], [255**3]] / (levels[0].size // grid**2)
    variance, skew = mean_square - mean**2, cube - 3 * mean * mean_square + 2 * mean**3
    # Roots would magnify the rounding errors of a uniform block.
    moments = mean, np.sqrt(np.abs(variance.round(14))), np.cbrt(skew.round(14))
    return np.stack(moments, axis=1).reshape(grid * grid, -1)


CORRELOGRAM_BINS = (8, 3, 3)
CORRELOGRAM_DISTANCES = (1, 3, 5, 7)


@kernel()
def _count_equal_pairs(colors: np.ndarray, distance: int, match_counts: np.ndarray) -> None:
    """Count each pixel's four neighbours at `distance` that share its colour, in one 16-bit field."""
    height, width = match_counts.shape
    for y in range(height):
        center = colors[y + 8, 8:]
        east, south = colors[y + 8, 8 + distance :], colors[y + 8 + distance, 8:]
        south_east, south_west = south[distance:], colors[y + 8 + distance, 8 - distance :]
        for x in range(width):
            match_count = (center[x] == east[x]) + (center[x] == south[x]) + (center[x] == south_east[x])
            match_count += center[x] == south_west[x]
            match_counts[y, x] |= np.uint64(match_count) << np.uint64(8 * (distance - 1))


@kernel()
def _sum_equal_pairs(colors: np.ndarray, match_counts: np.ndarray, grid: int, sums: np.ndarray) -> None:
    side = len(colors) // grid
    for y in range(len(colors)):
        for column in range(grid):
            # Four 16-bit counters share a word; one row can't overflow them.
            row = sums[y // side * grid + column, y % side]
            for x in range(np.uint64(column * side), np.uint64((column + 1) * side)):
                row[colors[y, x]] += match_counts[y, x]


def compute_autocorrelogram(image: WorkingImage, grid: int) -> np.ndarray:
    """Compute how often a pixel's colour recurs 1, 3, 5 and 7 pixels away (Huang et al., 1997).

    For each of 72 HSV colours and each distance: the fraction of its pixels' neighbours to the east,
    south, south-east and south-west that have the same colour. Beyond the border nothing matches.

    Returns
    -------
    ndarray of float, shape (grid * grid, 72 * 4)
    """
    codes = quantize_colors(image.planes, "hsv", CORRELOGRAM_BINS).astype(np.uint8)
    color_count, side = int(np.prod(CORRELOGRAM_BINS)), len(codes) // grid
    padded = np.full((len(codes) + 16,) * 2, 255, np.uint8)
    padded[8:-8, 8:-8] = codes
    match_counts = np.zeros(codes.shape, np.uint64)
    for distance in CORRELOGRAM_DISTANCES:
        _count_equal_pairs(padded, distance, match_counts)
    sums = np.zeros((grid * grid, side, color_count), np.uint64)
    _sum_equal_pairs(codes, match_counts, grid, sums)
    matches = sums.view("<u2").sum(axis=1, dtype=np.uint32).reshape(grid * grid, color_count, -1)
    pixel_counts = compute_block_histograms([codes], [color_count], grid)[:, :, np.newaxis]
    return (matches / np.maximum(4 * pixel_counts, 1)).reshape(grid * grid, -1)


_ZIGZAG = ((0, 0, 1, 2, 1, 0), (0, 1, 0, 0, 1, 2))
_DCT = np.cos(np.pi * np.outer(np.arange(3), np.arange(8) + 0.5) / 8) * np.sqrt([[1 / 8], [1 / 4], [1 / 4]])
_TO_YCBCR = np.array([[299, 587, 114], [-299, -587, 886], [701, -587, -114]]) / [[1000], [1772], [1402]]


@kernel()
def _sum_cells(strips: np.ndarray, sums: np.ndarray) -> None:
    """Split each strip of rows into square cells, and sum each cell."""
    side, columns = strips.shape[1], np.empty(strips.shape[2], np.uint16)
    for strip in range(len(strips)):
        columns.fill(0)
        for y in range(side):
            for x in range(len(columns)):
                columns[x] += strips[strip, y, x]
        for cell in range(sums.shape[1]):
            sums[strip, cell] = columns[cell * side : (cell + 1) * side].sum()


def compute_color_layout(image: WorkingImage) -> np.ndarray:
    """Compute MPEG-7's colour layout descriptor, without its quantisation.

    The image is averaged to 8 x 8 in YCbCr (0 to 1, chroma centred on 0).

    Returns
    -------
    ndarray of float, shape (1, 12)
        The first 6 zigzag DCT coefficients of Y, and 3 each of Cb and Cr.
    """
    side = image.planes.shape[2] // 8
    sums = np.empty((3 * 8, 8))
    _sum_cells(image.planes.reshape(3 * 8, side, -1), sums)
    means = _TO_YCBCR @ sums.reshape(3, 64) / (255 * side * side)
    y, cb, cr = (_DCT @ means.reshape(3, 8, 8) @ _DCT.T)[:, _ZIGZAG[0], _ZIGZAG[1]]
    return np.concatenate([y, cb[:3], cr[:3]])[np.newaxis]
