"""The papers' descriptors. Each returns counts per block and bin, with the blocks in row-major order."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
lazy import pywt

from ..imaging import WorkingImage, quantize_colors
from ..runtime import kernel


@kernel()
def _count_codes(codes: np.ndarray, grid: int, first_bin: int, weight: int, counts: np.ndarray) -> None:
    height, width = codes.shape[0] // grid, codes.shape[1] // grid
    for block in range(grid * grid):
        top, left = block // grid * height, block % grid * width
        histogram = counts[block, first_bin:]
        for y in range(top, top + height):
            row = codes[y, left : left + width]
            for x in range(width):
                histogram[row[x]] += weight


def compute_block_histograms(
    layers: list[np.ndarray], bin_counts: list[int], grid: int, weights: tuple[int, ...] = ()
) -> np.ndarray:
    """Count each layer's codes, in [0, bin_count), per block. Shape: (grid * grid, sum(bin_counts))."""
    counts = np.zeros((grid * grid, sum(bin_counts)), np.int32)
    first_bin = 0
    for codes, bin_count, weight in zip(layers, bin_counts, weights or [1] * len(layers), strict=True):
        _count_codes(codes, grid, first_bin, weight, counts)
        first_bin += bin_count
    return counts


def compute_color_histogram(image: WorkingImage, space: str, bins: tuple[int, ...], grid: int) -> np.ndarray:
    """Compute the joint colour histogram of each block (Girgis and Reda, algorithm 1).

    It ignores where a pixel lies in its block. With 2 x 2 x 2 RGB bins, a block of three red
    pixels and a white one gives [0, 0, 0, 0, 3, 0, 0, 1].

    Parameters
    ----------
    image : WorkingImage
    space : str
        A key of SPACES.
    bins : tuple of int
        The bin count of each channel.
    grid : int
        Blocks per side.

    Returns
    -------
    ndarray of int32, shape (grid * grid, prod(bins))
    """
    codes = quantize_colors(image.planes, space, bins)
    return compute_block_histograms([codes], [math.prod(bins)], grid)


def quantize_channels(image: WorkingImage, space: str, bins: tuple[int, ...]) -> list[np.ndarray]:
    """Return each pixel's bin in each separate channel: one (height, width) array per channel."""
    bins_by_channel = [(1,) * channel + (count,) for channel, count in enumerate(bins)]
    return [quantize_colors(image.planes, space, channel_bins) for channel_bins in bins_by_channel]


def compute_bin_sums(image: WorkingImage, space: str, bins: tuple[int, ...], grid: int) -> np.ndarray:
    """Concatenate one histogram per channel (Patil, Khatavkar and Pathan).

    With 2 bins per RGB channel, three red pixels and a white one give [0, 4, 3, 1, 3, 1].

    Returns
    -------
    ndarray of int32, shape (grid * grid, sum(bins))
    """
    return compute_block_histograms(quantize_channels(image, space, bins), list(bins), grid)


@kernel()
def _transform_haar(planes: np.ndarray, bands: np.ndarray) -> None:
    """Twice `pywt.dwt2(plane, "haar")`, which filters in floating point and is far slower."""
    for channel in range(len(planes)):
        for y in range(bands.shape[2]):
            top, bottom = planes[channel, 2 * y], planes[channel, 2 * y + 1]
            for x in range(bands.shape[3]):
                a, b = np.int16(top[2 * x]), np.int16(top[2 * x + 1])
                c, d = np.int16(bottom[2 * x]), np.int16(bottom[2 * x + 1])
                bands[0, channel, y, x], bands[1, channel, y, x] = a + b + c + d, a + b - c - d
                bands[2, channel, y, x], bands[3, channel, y, x] = a - b + c - d, a - b - c + d


def compute_haar_bands(image: WorkingImage) -> np.ndarray:
    """Compute the Haar bands A, H, V and D of each RGB plane, doubled so that they are integers.

    Returns
    -------
    ndarray of int16, shape (4, 3, height // 2, width // 2)
    """
    if "haar" not in image.views:
        bands = np.empty((4, 3, *(side // 2 for side in image.planes.shape[1:])), np.int16)
        _transform_haar(image.planes, bands)
        image.views["haar"] = bands
    return image.views["haar"]


def build_literal_images(bands: np.ndarray) -> np.ndarray:
    """0.003 A, 0.001 |H| and 0.001 |V|, over 2,000."""
    return np.stack([np.minimum(3 * bands[0], 2000), np.abs(bands[1]), np.abs(bands[2])])


def build_rebuilt_image(bands: np.ndarray) -> np.ndarray:
    """The inverse transform of (0.003 A, 0.001 H, 0.001 V, 0), over 4,000."""
    a, h, v = bands[:3].astype(np.float32)
    image = pywt.idwt2((3 * a, (h, v, None)), "haar")
    return np.clip(np.rint(2 * image), 0, 4000).astype(np.int16)[np.newaxis]


def build_weighted_images(bands: np.ndarray) -> np.ndarray:
    """A / 510, |H| / 255 and |V| / 255, over 1,020."""
    return np.stack([bands[0], 2 * np.abs(bands[1]), 2 * np.abs(bands[2])])


@dataclass(frozen=True)
class WaveletVariant:
    """A conversion of the Haar bands to RGB images of integers in [0, `top`]."""

    name: str
    label: str
    summary: str
    build_images: Callable[[np.ndarray], np.ndarray]
    top: int
    bands: tuple[str, ...]
    weights: tuple[int, ...]


WAVELET_VARIANTS = {
    variant.name: variant
    for variant in (
        WaveletVariant(
            "literal",
            "Literal",
            "The three bands times the paper's weights, a histogram each.",
            build_literal_images,
            top=2000,
            bands=("A", "H", "V"),
            weights=(1, 1, 1),
        ),
        WaveletVariant(
            "rebuilt",
            "Rebuilt",
            "One image rebuilt from the weighted bands.",
            build_rebuilt_image,
            top=4000,
            bands=("rebuilt",),
            weights=(1,),
        ),
        WaveletVariant(
            "weighted",
            "Weighted",
            "The bands at full range, their histograms weighted 3 : 1 : 1.",
            build_weighted_images,
            top=1020,
            bands=("A", "H", "V"),
            weights=(3, 1, 1),
        ),
    )
}


def build_variant_images(image: WorkingImage, reading: str) -> np.ndarray:
    """Convert the Haar bands to RGB images by the variant `reading`, a key of WAVELET_VARIANTS.

    Returns
    -------
    ndarray of int16, shape (band_count, 3, side, side)
        `side` is half the image side, or all of it for "rebuilt".
    """
    if reading not in image.views:
        image.views[reading] = WAVELET_VARIANTS[reading].build_images(compute_haar_bands(image))
    return image.views[reading]


def compute_wavelet_histogram(
    image: WorkingImage, space: str, bins: tuple[int, ...], grid: int, reading: str
) -> np.ndarray:
    """Concatenate the colour histograms of each block's Haar bands (Girgis and Reda, algorithm 2).

    Returns
    -------
    ndarray of int32, shape (grid * grid, band_count * prod(bins))
    """
    variant = WAVELET_VARIANTS[reading]
    layers = [
        quantize_colors(planes, space, bins, variant.top) for planes in build_variant_images(image, reading)
    ]
    return compute_block_histograms(layers, [math.prod(bins)] * len(layers), grid, variant.weights)
