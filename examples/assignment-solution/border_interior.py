"""Border/interior classification (BIC): a colour histogram that also measures how large the patches are."""

import numpy as np

import cbir_core as cbir


def quantize_colors(image, levels):
    """Return the colour codes of `image` (height x width x 3, uint8), as height x width integers.

    A channel's value v is at level v * levels // 256. The code is (red * levels + green) * levels + blue.
    """
    red, green, blue = np.moveaxis(image.astype(int) * levels // 256, 2, 0)
    return (red * levels + green) * levels + blue


def find_interior_pixels(codes):
    """Return a boolean array shaped like `codes`: True where all four neighbours have the pixel's code.

    The neighbours are above, below, left and right. Pixels on the image's edge are never interior.
    """
    center, is_interior = codes[1:-1, 1:-1], np.zeros(codes.shape, bool)
    neighbors = [codes[:-2, 1:-1], codes[2:, 1:-1], codes[1:-1, :-2], codes[1:-1, 2:]]
    is_interior[1:-1, 1:-1] = np.all([neighbor == center for neighbor in neighbors], axis=0)
    return is_interior


def count_pixels(codes, is_interior, color_count):
    """Return 2 * color_count integers: the border pixels per code, then the interior pixels per code."""
    return np.bincount((codes + color_count * is_interior).ravel(), minlength=2 * color_count)


@cbir.register_distance(name="log-manhattan", label="Manhattan on logarithms", histograms_only=True)
def compute_log_distances(queries, candidates):
    """The sum over the bins of |log2(1 + 255 q) - log2(1 + 255 c)|, for shapes (m, d), (n, d) -> (m, n)."""
    query_logs, candidate_logs = np.log2(1 + 255 * queries), np.log2(1 + 255 * candidates)
    return np.abs(query_logs[:, np.newaxis] - candidate_logs).sum(axis=2)


@cbir.register(name="bic", label="Border and interior colours")
def compute_bic_histogram(image, levels: int = 4):
    """Two colour histograms: of the pixels on the border of a patch, and of those inside one."""
    codes = quantize_colors(image, levels)
    return count_pixels(codes, find_interior_pixels(codes), levels**3)
