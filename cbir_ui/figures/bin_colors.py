"""The histogram bins that are displayed, and their colours and names."""

import colorsys
import functools
import math

import numpy as np

from cbir_core.descriptors import WAVELET_VARIANTS, BinsParameter
from cbir_core.imaging import SPACES
from cbir_core.methods import Part

MAX_BARS = 48


def select_largest_bins(*blocks: np.ndarray) -> np.ndarray:
    """Return the indices of the largest bins, ascending."""
    weight = np.abs(blocks).sum(axis=0)
    return np.sort(np.argsort(-weight, kind="stable")[: min(max(np.count_nonzero(weight), 1), MAX_BARS)])


def convert_to_srgb(space: str, channels: np.ndarray) -> np.ndarray:
    """8-bit RGB for points x channels in [0, 1]. Points outside the RGB cube are clipped to it."""
    if space == "hsv":
        colors = np.array([colorsys.hsv_to_rgb(*point) for point in channels])
    elif space == "gray":
        colors = np.repeat(channels, 3, axis=1)
    else:  # the other spaces are affine, so their values at black and the primaries invert them
        fractions = [SPACES[space].convert(red, green, blue, 1) for red, green, blue in np.eye(4, 3)]
        corners = np.array([[np.divide(*fraction) for fraction in corner] for corner in fractions])
        colors = (channels - corners[3]) @ np.linalg.inv(corners[:3] - corners[3])
    return np.rint(255 * colors.clip(0, 1)).astype(np.uint8)


@functools.lru_cache(16)
def get_joint_colors(space: str, bins: tuple[int, ...]) -> np.ndarray:
    """The colour at the centre of each joint bin."""
    return convert_to_srgb(space, (np.indices(bins).reshape(len(bins), -1).T + 0.5) / bins)


def get_channel_colors(space: str, channel: int, bins: int) -> np.ndarray:
    """The colours along one channel, with the other channels fixed at values that keep it visible."""
    fixed_values = {"hsv": [0.6, channel != 2, 0.9], "rgb": [0, 0, 0], "gray": [0]}.get(
        space, [0.5, 0.5, 0.5]
    )
    points = np.tile(np.array(fixed_values, float), (bins, 1))
    points[:, channel] = (np.arange(bins) + 0.5) / bins
    return convert_to_srgb(space, points)


def _is_per_channel(part: Part) -> bool:
    bins = part.entry.parameters["bins"]
    return isinstance(bins, BinsParameter) and not bins.joint


def get_bin_colors(part: Part) -> np.ndarray | None:
    """Each bin's colour, for the descriptors whose bins have one."""
    if not part.space or not part.bins or part.whiten:
        return None
    if _is_per_channel(part):
        return np.concatenate([get_channel_colors(part.space, *pair) for pair in enumerate(part.bins)])
    band_count = len(WAVELET_VARIANTS[part.reading].bands) if part.reading else 1
    return np.tile(get_joint_colors(part.space, part.bins), (band_count, 1))


def format_bin_name(part: Part, bin_index: int) -> str:
    """Such as "H3 S1 V8", counting from 1."""
    if bin_index == part.empty_bin:
        return "Empty block"
    if not part.space or not part.bins or part.whiten:
        return f"{'Axis' if part.whiten else 'Value'} {bin_index + 1}"
    channels = SPACES[part.space].channels
    if _is_per_channel(part):
        channel = int(np.searchsorted(np.cumsum(part.bins), bin_index, side="right"))
        return f"{channels[channel]}{bin_index - sum(part.bins[:channel]) + 1}"
    band, joint_index = divmod(bin_index, math.prod(part.bins))
    levels = zip(channels, np.unravel_index(joint_index, part.bins), strict=True)
    name = " ".join(f"{channel}{level + 1}" for channel, level in levels)
    return f"{WAVELET_VARIANTS[part.reading].bands[band]}: {name}" if part.reading else name
