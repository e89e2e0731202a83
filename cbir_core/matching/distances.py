"""Distances between two blocks.

Each is built from an *overlap*, a term summed over the bins. With <h, g> for that sum, the *difference*
<h, h> + <g, g> - 2 <h, g> is the familiar sum of differences: of |h - g| when the overlap is the
minimum, of (h - g)^2 when it is the product. For histograms an overlap is zero wherever either bin
is empty, so a search visits only the query's non-zero bins, and minima and products of counts are exact.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..runtime import Registry
from .callable_distance import CallableDistance


def compute_minimum(h: float, g: float) -> float:
    return min(h, g)


def compute_product(h: float, g: float) -> float:
    return h * g


def compute_harmonic_mean(h: float, g: float) -> float:
    return 2.0 * h * g / max(h + g, 1e-300)


_N_LOG_N = np.arange(2**16) * np.log2(np.maximum(np.arange(2**16), 1))


def compute_n_log_n(n: float) -> float:
    """Return n log2 n. Most counts are in the lookup table, which is several times faster."""
    integer = np.uint64(n)
    return _N_LOG_N[integer] if integer == n and integer < np.uint64(len(_N_LOG_N)) else n * math.log2(n)


def compute_mixing_entropy(h: float, g: float) -> float:
    return (compute_n_log_n(h + g) - (compute_n_log_n(h) + compute_n_log_n(g))) / 2


def compute_difference(overlap: float, h_norm: float, g_norm: float) -> float:
    return max(h_norm + g_norm - 2 * overlap, 0.0)


def compute_root_difference(overlap: float, h_norm: float, g_norm: float) -> float:
    return math.sqrt(compute_difference(overlap, h_norm, g_norm))


def compute_cosine_distance(overlap: float, h_norm: float, g_norm: float) -> float:
    if h_norm == 0 or g_norm == 0:
        return 0.0 if h_norm == g_norm else 1.0
    return max(1 - overlap / math.sqrt(h_norm * g_norm), 0.0)


@dataclass(frozen=True)
class Distance:
    """finalize_distance(<h, g>, <h, h>, <g, g>) / scale(total), where total is each block's sum.

    The scale is applied after matching, so that equal sums of counts stay exactly equal.
    """

    name: str
    label: str
    summary: str
    formula: str
    overlap: Callable[[float, float], float]
    finalize_distance: Callable[[float, float, float], float]
    scale: Callable[[float], float]
    histograms_only: bool = True
    equivalent_distance: str = ""
    """The name of a distance that has equal values on histograms."""
    uses_square_roots: bool = False
    """Whether h and g are the square roots of the counts."""

    def compute_bin_shares(self, h: np.ndarray, g: np.ndarray) -> np.ndarray:
        """Return each bin's share of the difference, of shape (width,). They sum to 1 unless h equals g."""
        if self.uses_square_roots:
            h, g = np.sqrt(h), np.sqrt(g)
        if self.finalize_distance is compute_cosine_distance:
            h, g = h / (np.linalg.norm(h) or 1), g / (np.linalg.norm(g) or 1)
        differences = np.zeros(len(h))
        for index in np.flatnonzero(h != g):
            a, b = float(h[index]), float(g[index])
            differences[index] = compute_difference(
                self.overlap(a, b), self.overlap(a, a), self.overlap(b, b)
            )
        return differences / (differences.sum() or 1)


DISTANCES = Registry[Distance | CallableDistance](
    "distance",
    (
        Distance(
            "intersection",
            "Histogram intersection",
            "One minus the share of pixels that two histograms have in common.",
            r"1 - \sum_i \min(h_i, g_i)",
            compute_minimum,
            compute_difference,
            lambda total: 2 * total,
        ),
        Distance(
            "euclidean",
            "Euclidean",
            "The straight line between two vectors; one large difference outweighs many small ones.",
            r"\sqrt{\sum_i (h_i - g_i)^2}",
            compute_product,
            compute_root_difference,
            lambda total: total,
            histograms_only=False,
        ),
        Distance(
            "bray-curtis",
            "Bray-Curtis",
            "Differences over sums. On histograms that sum to 1 it equals intersection.",
            r"\sum_i |h_i - g_i| \,/\, \sum_i (h_i + g_i)",
            compute_minimum,
            compute_difference,
            lambda total: 2 * total,
            equivalent_distance="intersection",
        ),
        Distance(
            "manhattan",
            "Manhattan",
            "The sum of absolute differences. On histograms it is twice intersection.",
            r"\sum_i |h_i - g_i|",
            compute_minimum,
            compute_difference,
            lambda total: total,
            histograms_only=False,
        ),
        Distance(
            "chi-squared",
            "Chi-squared",
            "Squared differences, each relative to the size of its bin.",
            r"\tfrac12 \sum_i (h_i - g_i)^2 / (h_i + g_i)",
            compute_harmonic_mean,
            compute_difference,
            lambda total: 2 * total,
        ),
        Distance(
            "hellinger",
            "Hellinger",
            "Euclidean on square roots, which stops large bins from dominating.",
            r"\sqrt{\tfrac12 \sum_i (\sqrt{h_i} - \sqrt{g_i})^2}",
            compute_product,
            compute_root_difference,
            lambda total: math.sqrt(2 * total),
            uses_square_roots=True,
        ),
        Distance(
            "jensen-shannon",
            "Jensen-Shannon",
            "The root of the information, in bits, that tells two histograms apart.",
            r"\sqrt{H(\tfrac{h + g}{2}) - \tfrac{H(h) + H(g)}{2}}",
            compute_mixing_entropy,
            compute_root_difference,
            lambda total: math.sqrt(2 * total),
        ),
        Distance(
            "cosine",
            "Cosine",
            "One minus the cosine of the angle between two vectors; their lengths don't count.",
            r"1 - h \cdot g \,/\, (\|h\| \|g\|)",
            compute_product,
            compute_cosine_distance,
            lambda total: 1,
            histograms_only=False,
        ),
    ),
)
