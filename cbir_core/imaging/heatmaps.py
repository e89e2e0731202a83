"""A model's patch map, drawn over its image."""

import numpy as np
from PIL import Image

HEATMAP_LEGEND = "Yellow patches add most to the similarity, and dark ones least."
MIN_BRIGHTNESS = 0.35
MAX_OPACITY = 0.6
SCALE_QUANTILES = (0.25, 0.95)
"""A transformer gives a few patches extreme values, which would flatten a scale from minimum to maximum."""
HEAT_COLORS = ((120, 28, 109), (237, 105, 37), (252, 230, 90))
"""Purple, orange and yellow: lightness increases with the value, so the scale survives greyscale print."""


def overlay_heatmap(
    preview: Image.Image, patch_map: tuple[np.ndarray, tuple[float, float, float, float]]
) -> Image.Image:
    """Tint the patches that add most to a similarity yellow, and darken the others.

    Parameters
    ----------
    preview : PIL.Image.Image
        The upright image, or the region that was the query, at any size.
    patch_map : PatchMap
        Its values are scaled to their own quantiles. The area outside its box is drawn in dark grey.

    Returns
    -------
    image : PIL.Image.Image
        A new RGB image of the size of `preview`.
    """
    values, box = patch_map
    size = np.array(preview.size)
    start, end = np.rint(np.reshape(box, (2, 2)) * size).astype(int)
    x1, y1 = start = np.clip(start, 0, size - 1)
    x2, y2 = np.clip(end, start + 1, size)
    scaled = Image.fromarray(_scale_values(values).astype(np.float32))
    heat = np.asarray(scaled.resize((x2 - x1, y2 - y1), Image.Resampling.BICUBIC)).clip(0, 1)
    tint = np.dstack([np.interp(heat, (0, 0.5, 1), channel) for channel in zip(*HEAT_COLORS, strict=True)])
    heat = heat[:, :, np.newaxis]
    lit = np.asarray(preview.convert("RGB"))[y1:y2, x1:x2] * (MIN_BRIGHTNESS + (1 - MIN_BRIGHTNESS) * heat)
    pixels = MIN_BRIGHTNESS * np.asarray(preview.convert("L").convert("RGB"))
    pixels[y1:y2, x1:x2] = lit + MAX_OPACITY * heat * (tint - lit)
    return Image.fromarray(np.rint(pixels).astype(np.uint8))


def _scale_values(values: np.ndarray) -> np.ndarray:
    low, high = np.quantile(values, SCALE_QUANTILES)
    return np.clip((values - low) / ((high - low) or (values.max() - low) or 1), 0, 1)
