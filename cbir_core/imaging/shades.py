"""The shades that a surface of one colour takes in photographs.

A flat colour fills one histogram bin, and a slightly different one may fill another. So a colour query is
painted with a fixed sample of nearby shades, and the descriptor counts those like any image's pixels. The
sample is drawn in Oklab (Ottosson, 2020), and therefore doesn't depend on the descriptor's space or bins.
"""

import functools
import math

import numpy as np
from PIL import Image
lazy from scipy import special

from .decoding import SIDE
from .painting import Color, Colors

# Standard deviations in Oklab, where lightness runs from 0 to 1 and chroma from 0 to about 0.3.
ILLUMINATION_SPREAD = 0.12
"""Of the logarithm of a factor on all three coordinates, which is how exposure acts on them."""
LIGHTNESS_SPREAD = 0.02
HUE_SPREAD = 0.10
"""In radians."""
CHROMA_SPREADS = (0.35, 0.15)
"""Of the logarithm of a factor on the chroma, below and above 1: gloss and haze only desaturate."""
TINT_SPREADS = (0.004, 0.008)
"""White balance errors, which are larger from blue to yellow (b) than from green to red (a)."""
MEAN_SCALE = 1.2
"""Each shade multiplies every spread by an exponential variate with this mean.

The density then peaks at the colour, and its long tail still ranks a collection that lacks the colour.
"""
BLACK_OFFSET = 0.01
"""Flare added to linear RGB: without it, Oklab's cube root confines the shades of black to level 0."""

_RGB_TO_LMS = np.array(
    [
        [0.4122214708, 0.5363325363, 0.0514459929],
        [0.2119034982, 0.6806995451, 0.1073969566],
        [0.0883024619, 0.2817188376, 0.6299787005],
    ]
)
_LMS_TO_OKLAB = np.array(
    [
        [0.2104542553, 0.7936177850, -0.0040720468],
        [1.9779984951, -2.4285922050, 0.4505937099],
        [0.0259040371, 0.7827717662, -0.8086757660],
    ]
)


def paint_shades(colors: Colors, grid: int) -> Image.Image:
    """Return a working image whose blocks hold the shades of `colors`. Unpainted blocks are black.

    Parameters
    ----------
    colors : tuple of (r, g, b) or None
        One colour for all blocks, or one per block in row order.
    grid : int
        Blocks per side.

    Returns
    -------
    image : PIL.Image.Image
    """
    side, image = SIDE // grid, Image.new("RGB", (SIDE, SIDE))
    tiles = {color: sample_shades(color, side * side).reshape(side, side, 3) for color in {*colors} if color}
    for block_index, color in enumerate(colors * (grid * grid // len(colors))):
        if color:
            row, column = divmod(block_index, grid)
            image.paste(Image.fromarray(tiles[color]), (column * side, row * side))
    return image


def sample_shades(color: Color, count: int) -> np.ndarray:
    """Return shades of `color` as uint8 of shape (count, 3). Each is a continuous function of `color`."""
    illumination, lightness_noise, hue_noise, chroma_noise, a_noise, b_noise = _generate_deviates(count)
    lightness, a, b = _convert_to_oklab(np.array(color) / 255)
    chroma = math.hypot(a, b) * np.exp(np.where(chroma_noise < 0, *CHROMA_SPREADS) * chroma_noise)
    hue = math.atan2(b, a) + HUE_SPREAD * hue_noise
    shades = np.column_stack(
        [
            lightness + LIGHTNESS_SPREAD * lightness_noise,
            chroma * np.cos(hue) + TINT_SPREADS[0] * a_noise,
            chroma * np.sin(hue) + TINT_SPREADS[1] * b_noise,
        ]
    )
    shades *= np.exp(ILLUMINATION_SPREAD * illumination)[:, np.newaxis]
    return np.rint(255 * _convert_to_srgb(shades)).astype(np.uint8)


@functools.cache
def _generate_deviates(count: int) -> np.ndarray:
    """Return scaled normal deviates of shape (6, count), from Richtmyer's low-discrepancy sequence."""
    uniform = (np.sqrt([[2], [3], [5], [7], [11], [13], [17]]) * np.arange(1, count + 1)) % 1
    return -MEAN_SCALE * np.log(uniform[0]) * special.ndtri(uniform[1:])


def _convert_to_oklab(srgb: np.ndarray) -> np.ndarray:
    linear = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    return np.cbrt((linear + BLACK_OFFSET) @ _RGB_TO_LMS.T) @ _LMS_TO_OKLAB.T


def _convert_to_srgb(oklab: np.ndarray) -> np.ndarray:
    """Channels outside the gamut are clipped, as by a camera."""
    linear = (oklab @ np.linalg.inv(_LMS_TO_OKLAB).T) ** 3 @ np.linalg.inv(_RGB_TO_LMS).T
    linear = np.clip(linear - BLACK_OFFSET, 0, 1)
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
