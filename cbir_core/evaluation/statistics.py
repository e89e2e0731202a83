"""Means of categories with their intervals, and paired tests between methods."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
lazy from scipy.special import stdtrit

PERMUTATION_COUNT = 9999
PERMUTATION_SEED = 0
SIGNIFICANCE_LEVEL = 0.05


class ConfidenceInterval(NamedTuple):
    """A mean with its 95% interval."""

    value: float
    low: float
    high: float

    def clip_interval(self, minimum: float, maximum: float) -> ConfidenceInterval:
        """Limit the interval to the possible range. It still contains `value` after rounding errors."""
        low, high = max(self.low, minimum), min(self.high, maximum)
        return ConfidenceInterval(self.value, min(low, self.value), max(high, self.value))


def compute_query_weights(categories: np.ndarray) -> np.ndarray:
    """Return the weights under which a sum over queries is the mean of the category means.

    Parameters
    ----------
    categories : ndarray of shape (query_count,)

    Returns
    -------
    weights : ndarray of shape (query_count,)
    """
    sizes = np.bincount(categories)
    return 1 / (sizes[categories] * np.count_nonzero(sizes))


def compute_category_means(scores: np.ndarray, categories: np.ndarray) -> np.ndarray:
    return np.bincount(categories, scores) / np.bincount(categories)


def average_bounds(bounds: np.ndarray, categories: np.ndarray) -> tuple[float, float]:
    """Return the minimum and the maximum possible mean of the category means.

    Parameters
    ----------
    bounds : ndarray of shape (2, query_count)
        Each query's minimum and maximum possible score.
    categories : ndarray of shape (query_count,)
    """
    minimum, maximum = (float(compute_category_means(row, categories).mean()) for row in bounds)
    return minimum, maximum


def estimate_category_mean(
    scores: np.ndarray, categories: np.ndarray, bounds: np.ndarray | None = None
) -> ConfidenceInterval:
    """Return the mean of the category means, with Student's interval for a stratified sample.

    The degrees of freedom are Welch's. A category with one query takes the variance of all the queries.

    Parameters
    ----------
    scores, categories : ndarray of shape (query_count,)
    bounds : ndarray of shape (2, query_count), optional
        Each query's minimum and maximum possible score, by default 0 and 1.
    """
    sizes, means = np.bincount(categories), compute_category_means(scores, categories)
    value = float(means.mean())
    minimum, maximum = (0.0, 1.0) if bounds is None else average_bounds(bounds, categories)
    if len(scores) < 2:
        return ConfidenceInterval(value, minimum, maximum)
    has_variance = sizes > 1
    squared_errors = np.bincount(categories, (scores - means[categories]) ** 2)
    variances = squared_errors[has_variance] / (sizes[has_variance] - 1)
    singleton_term = np.var(scores, ddof=1) * np.count_nonzero(~has_variance)
    terms = np.r_[variances / sizes[has_variance], singleton_term] / len(sizes) ** 2
    if terms.sum() < 1e-24:
        # Zero sample variance: this fraction of the population could differ without being sampled.
        unsampled = 1 - (SIGNIFICANCE_LEVEL / 2) ** (1 / len(scores))
        low, high = value - unsampled * (value - minimum), value + unsampled * (maximum - value)
        return ConfidenceInterval(value, low, high).clip_interval(minimum, maximum)
    degrees_of_freedom = terms.sum() ** 2 / (terms**2 / np.r_[sizes[has_variance] - 1, len(scores) - 1]).sum()
    margin = float(stdtrit(degrees_of_freedom, 1 - SIGNIFICANCE_LEVEL / 2) * np.sqrt(terms.sum()))
    return ConfidenceInterval(value, value - margin, value + margin).clip_interval(minimum, maximum)


def run_randomization_test(
    differences: np.ndarray, categories: np.ndarray
) -> tuple[ConfidenceInterval, float]:
    """Return the mean of the category means, and its two-sided p-value under random sign flips.

    The interval contains the shifts that the test doesn't reject, so the two always agree. A sign
    assignment is as extreme as the data for every shift between the means of its flipped and its
    unflipped queries.
    """
    weights = compute_query_weights(categories)
    value = float(weights @ differences)
    order = np.lexsort((weights, differences.round(12)))  # so that p doesn't depend on the queries' names
    terms = np.stack([weights * differences, weights], axis=1)[order]
    flipped_sums, flipped_weights = _sum_random_subsets(terms).T
    is_mixed = (flipped_weights > 1e-12) & (flipped_weights < 1 - 1e-12)
    flipped_sums, flipped_weights = flipped_sums[is_mixed], flipped_weights[is_mixed]
    means = flipped_sums / flipped_weights, (value - flipped_sums) / (1 - flipped_weights)
    lows, highs = np.full(PERMUTATION_COUNT, -np.inf), np.full(PERMUTATION_COUNT, np.inf)
    lows[is_mixed], highs[is_mixed] = np.sort(means, axis=0).round(10)
    p = (int(np.count_nonzero((lows <= 0) & (highs >= 0))) + 1) / (PERMUTATION_COUNT + 1)
    tail_count = round(SIGNIFICANCE_LEVEL * (PERMUTATION_COUNT + 1)) - 1
    low, high = np.sort(lows)[tail_count - 1], np.sort(highs)[-tail_count]
    return ConfidenceInterval(value, float(low), float(high)), p


def _sum_random_subsets(rows: np.ndarray) -> np.ndarray:
    """Sum PERMUTATION_COUNT random subsets of `rows`, using a 256-entry lookup table per eight rows."""
    rng = np.random.default_rng(PERMUTATION_SEED)
    groups = np.pad(rows, ((0, -len(rows) % 8), (0, 0))).reshape(-1, 8, rows.shape[1])
    subsets = np.unpackbits(np.arange(256, dtype=np.uint8)[:, np.newaxis], axis=1).astype(float)
    sums = np.zeros((PERMUTATION_COUNT, rows.shape[1]))
    for group in groups:
        sums += (subsets @ group).take(rng.integers(256, size=PERMUTATION_COUNT, dtype=np.uint8), axis=0)
    return sums


def correct_holm(p_values: Sequence[float]) -> np.ndarray:
    """Apply Holm's correction, which controls the family-wise error rate."""
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)
