"""From a working image to a model's input, through the model's own processor."""

import math
from typing import Any

import numpy as np
from PIL import Image

from ...imaging import WorkingImage
from .checkpoints import ensure_checkpoint
from .loading import load_processor, translate_model_errors

type ModelInput = dict[str, np.ndarray]
"""A processor's output for one image. Each array has a leading axis of length 1."""

NATIVE_SIDE = 1024
MIN_OVERSAMPLING = 2.5
"""The ratio of a reduced image's shorter side to the model's input side that keeps the embedding intact."""
MAX_ASPECT_RATIO = 64
"""A processor that scales the shorter side would enlarge a thinner image to gigabytes."""


def preprocess_image(image: WorkingImage, model: str) -> ModelInput:
    """Apply the processor of `model` to the upright image at its own aspect ratio."""
    processor = load_processor(ensure_checkpoint(model))
    with translate_model_errors(model):
        return _apply_processor(processor, _select_rendition(image, processor))


def locate_input(image: WorkingImage, model: str) -> tuple[float, float, float, float]:
    """Return the (x1, y1, x2, y2) that the model's input covers, in fractions of the upright image.

    Processors resize, crop and pad in many ways, so this passes an image of coordinates through the
    processor and fits a line per axis. Padding gives values outside 0 to 1.
    """
    processor = load_processor(ensure_checkpoint(model))
    width, height = _select_rendition(image, processor).size
    # The ramps must span 0 to 255 whatever the size, and the blue channel distinguishes padding.
    scale = math.ceil(256 / min(width, height))
    ramps = np.meshgrid(*((np.arange(side * scale) + 0.5) / (side * scale) for side in (width, height)))
    coordinates = Image.fromarray(np.rint(255 * np.dstack([*ramps, np.ones_like(ramps[0])])).astype(np.uint8))
    with translate_model_errors(model):
        outputs = _apply_processor(processor, coordinates, do_normalize=False, do_rescale=False)
        red, green, blue = outputs["pixel_values"][0] / 255
        bounds = []
        for ramp, mask in ((red, blue > 0.99), (green.T, blue.T > 0.99)):
            positions = (np.nonzero(mask)[1] + 0.5) / ramp.shape[1]
            bounds.append(np.polyval(np.polyfit(positions, ramp[mask], 1), [0, 1]).round(3).tolist())
    (x1, x2), (y1, y2) = bounds
    return x1, y1, x2, y2


def _apply_processor(processor: Any, image: Image.Image, **options: Any) -> ModelInput:
    # PyTorch's tensors are the only type that every backend returns.
    outputs = processor(images=[image], return_tensors="pt", **options)
    return {name: value.numpy() for name, value in outputs.items() if hasattr(value, "numpy")}


def _select_rendition(image: WorkingImage, processor: Any) -> Image.Image:
    """Return the image at a size from which the processor gives what it gives for the original."""
    rendition = image.get_native(NATIVE_SIDE)
    sides = dict(getattr(processor, "size", None) or {})
    input_side = max(sides.get(name) or 0 for name in ("shortest_edge", "height", "width")) or NATIVE_SIDE
    factor = MIN_OVERSAMPLING * input_side / min(rendition.size)
    if max(rendition.size) == NATIVE_SIDE and factor > 1:  # a panorama, or a high-resolution model
        # It is decoded again anyway, so twice the minimum costs little.
        rendition = image.get_native(math.ceil(2 * NATIVE_SIDE * factor))
    full_size = image.get_full_size()
    if rendition.size != full_size and max(full_size) <= MAX_ASPECT_RATIO * min(full_size):
        size = _match_aspect_ratio(full_size, min(rendition.size), 2 * input_side)
        rendition = rendition.resize(size, Image.Resampling.LANCZOS)
    max_side = MAX_ASPECT_RATIO * min(rendition.size)
    if max(rendition.size) > max_side:
        return rendition.resize((min(rendition.width, max_side), min(rendition.height, max_side)))
    return rendition


def _match_aspect_ratio(full_size: tuple[int, int], min_side: int, candidate_count: int) -> tuple[int, int]:
    """Return a size with a shorter side of at least `min_side` that a processor scales like `full_size`.

    A processor scales the shorter side to some s and truncates the longer. With a rounded aspect ratio
    the result can be one pixel off, which shifts the crop and lowers the cosine to as little as 0.95.
    The candidates include a multiple of each s up to `candidate_count`, so the closest ratio from below
    truncates to the same length as the true one.
    """
    short_side, long_side = sorted(full_size)
    sizes = ((side * long_side // short_side, side) for side in range(min_side, min_side + candidate_count))
    size = max(sizes, key=lambda size: size[0] / size[1])
    return size if full_size[0] >= full_size[1] else size[::-1]
