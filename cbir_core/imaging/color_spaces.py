"""Colour spaces and their quantisation, in exact arithmetic.

A space maps integers R, G, B in [0, max_value] to three fractions in [0, 1], each an integer
(numerator, denominator). Nothing is rounded before binning: every grey lies exactly on the edge of a
chroma bin, where rounding errors would scatter it.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..runtime import Kernel, kernel

Fraction = tuple[float, float]
Channels = tuple[Fraction, Fraction, Fraction]

MAX_EXACT_FLOAT32_PRODUCT = 2**19
"""Up to this product of bins and denominator, `compute_bin_index` is exact in float32, and 3x faster."""
HALF, ONE, TWO, FOUR, SIX = np.array([0.5, 1, 2, 4, 6], np.float32)  # Python numbers would widen a float32


def convert_to_rgb(r: float, g: float, b: float, max_value: float) -> Channels:
    return (r, max_value), (g, max_value), (b, max_value)


def convert_to_gray(r: float, g: float, b: float, max_value: float) -> Channels:
    return (299 * r + 587 * g + 114 * b, 1000 * max_value), (0.0, 1.0), (0.0, 1.0)


def convert_to_hsv(r: float, g: float, b: float, max_value: float) -> Channels:
    high = max(r, g, b)
    chroma = high - min(r, g, b)
    if high == r:
        hue = g - b if g >= b else g - b + SIX * chroma
    elif high == g:
        hue = b - r + TWO * chroma
    else:
        hue = r - g + FOUR * chroma
    return (hue, max(SIX * chroma, ONE)), (chroma, max(high, ONE)), (high, max_value)


def convert_to_yiq(r: float, g: float, b: float, max_value: float) -> Channels:
    y = 299 * r + 587 * g + 114 * b
    i = 596 * r - 274 * g - 322 * b + 596 * max_value
    q = 211 * r - 523 * g + 312 * b + 523 * max_value
    return (y, 1000 * max_value), (i, 1192 * max_value), (q, 1046 * max_value)


def convert_to_ycbcr(r: float, g: float, b: float, max_value: float) -> Channels:
    y = 299 * r + 587 * g + 114 * b
    cb, cr = 1000 * b - y + 886 * max_value, 1000 * r - y + 701 * max_value
    return (y, 1000 * max_value), (cb, 1772 * max_value), (cr, 1402 * max_value)


@dataclass(frozen=True)
class ColorSpace:
    name: str
    label: str
    summary: str
    channels: tuple[str, ...]
    convert: Callable[[float, float, float, float], Channels]


SPACES = {
    space.name: space
    for space in (
        ColorSpace("hsv", "HSV", "Hue, saturation and value.", ("H", "S", "V"), convert_to_hsv),
        ColorSpace(
            "yiq", "YIQ", "Brightness, orange-blue and purple-green.", ("Y", "I", "Q"), convert_to_yiq
        ),
        ColorSpace(
            "ycbcr",
            "YCbCr",
            "Brightness, blueness and redness, as in JPEG.",
            ("Y", "Cb", "Cr"),
            convert_to_ycbcr,
        ),
        ColorSpace("rgb", "RGB", "Red, green and blue, as stored.", ("R", "G", "B"), convert_to_rgb),
        ColorSpace("gray", "Grey", "Brightness alone.", ("Y",), convert_to_gray),
    )
}


def compute_bin_index(fraction: Fraction, bins: float) -> float:
    """Return min(floor(bins * fraction), bins - 1).

    Adding HALF keeps the product away from every integer, so rounding can't move it across one.
    """
    numerator, denominator = fraction
    return min(np.floor((bins * numerator + HALF) * (ONE / denominator)), bins - ONE)


@functools.cache
def _build_quantizer(space: str, float_type: type) -> Kernel:
    convert = SPACES[space].convert

    def assign_bins(planes: np.ndarray, max_value: float, bins: tuple[float, ...], out: np.ndarray) -> None:
        for pixel in range(out.size):
            r, g, b = float_type(planes[0, pixel]), float_type(planes[1, pixel]), float_type(planes[2, pixel])
            first, second, third = convert(r, g, b, max_value)
            joint_index = compute_bin_index(first, bins[0]) * bins[1] + compute_bin_index(second, bins[1])
            out[pixel] = np.int32(joint_index * bins[2] + compute_bin_index(third, bins[2]))

    return Kernel(assign_bins, convert, compute_bin_index, fast=True)


def quantize_colors(
    planes: np.ndarray, space: str, bins: tuple[int, ...], max_value: int = 255
) -> np.ndarray:
    """Return each pixel's joint bin: (first * l + second) * m + third for k x l x m bins.

    Parameters
    ----------
    planes : ndarray of shape (3, height, width)
        R, G and B, as integers in [0, max_value].
    space : str
        A key of SPACES.
    bins : tuple of int
        The bin count of each channel. Omitted trailing channels get one bin.
    max_value : int

    Returns
    -------
    ndarray of uint32, shape (height, width)
    """
    codes = np.empty(planes.shape[1:], np.uint32)
    max_denominator = max(denominator for _, denominator in SPACES[space].convert(max_value, 0, 0, max_value))
    float_type: type = np.float32 if max_denominator * max(bins) <= MAX_EXACT_FLOAT32_PRODUCT else np.float64
    sizes = tuple(map(float_type, (*bins, 1, 1)[:3]))
    quantize = _build_quantizer(space, float_type)
    quantize(planes.reshape(3, -1), float_type(max_value), sizes, codes.reshape(-1))
    return codes


@kernel()
def _take_byte(words: np.ndarray, byte_index: int, out: np.ndarray) -> None:
    for pixel in range(len(out)):
        out[pixel] = np.uint32(words[pixel] >> np.uint32(8 * byte_index))


def split_byte_planes(words: np.ndarray, byte_indices: Sequence[int]) -> np.ndarray:
    """Return one uint8 plane per byte index of the uint32 array `words`. Index 0 is the lowest byte."""
    planes = np.empty((len(byte_indices), *words.shape), np.uint8)
    for plane, byte_index in zip(planes, byte_indices, strict=True):
        _take_byte(words.reshape(-1), byte_index, plane.reshape(-1))
    return planes


def compute_channel_levels(planes: np.ndarray, space: str) -> np.ndarray:
    """Return the channels of `space` as a uint8 array of shape (channel_count, height, width)."""
    channel_count = len(SPACES[space].channels)
    return split_byte_planes(
        quantize_colors(planes, space, (256,) * channel_count), range(channel_count)[::-1]
    )
