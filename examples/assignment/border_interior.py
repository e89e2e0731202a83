"""Border/interior classification (BIC): a colour histogram that also measures how large the patches are.

Replace each `raise` with code, and run `python check.py` after each task.
"""

import numpy as np  # noqa: F401

import cbir_core as cbir


def quantize_colors(image, levels):
    """Return the colour codes of `image` (height x width x 3, uint8), as height x width integers.

    A channel's value v is at level v * levels // 256. The code is (red * levels + green) * levels + blue.
    """
    raise NotImplementedError("Task 1: write quantize_colors, then run python check.py.")


def find_interior_pixels(codes):
    """Return a boolean array shaped like `codes`: True where all four neighbours have the pixel's code.

    The neighbours are above, below, left and right. Pixels on the image's edge are never interior.
    """
    raise NotImplementedError("Task 2: write find_interior_pixels, then run python check.py.")


def count_pixels(codes, is_interior, color_count):
    """Return 2 * color_count integers: the border pixels per code, then the interior pixels per code."""
    raise NotImplementedError("Task 3: write count_pixels, then run python check.py.")


@cbir.register_distance(name="log-manhattan", label="Manhattan on logarithms", histograms_only=True)
def compute_log_distances(queries, candidates):
    """The sum over the bins of |log2(1 + 255 q) - log2(1 + 255 c)|, for shapes (m, d), (n, d) -> (m, n)."""
    raise NotImplementedError("Task 4: write compute_log_distances, then run python check.py.")


@cbir.register(name="bic", label="Border and interior colours")
def compute_bic_histogram(image, levels: int = 4):
    """Two colour histograms: of the pixels on the border of a patch, and of those inside one."""
    codes = quantize_colors(image, levels)
    return count_pixels(codes, find_interior_pixels(codes), levels**3)
