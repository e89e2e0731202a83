"""Each measure's exact expected value under a uniformly random ranking.

`counts` and `lengths`, of shape (query_count,), are the numbers of relevant and of ranked images.
`fixed_hits` is 1 if the query itself is counted at rank 1, otherwise 0.
"""

import numpy as np

from .formulas import ANMRR_PENALTY, compute_ideal_dcg, get_anmrr_windows, normalize_mean_rank
from .judged_ranking import JudgedRanking

type Depth = np.ndarray | int


def _get_hit_probabilities(counts: np.ndarray, lengths: np.ndarray, fixed_hits: int) -> np.ndarray:
    """The probability of a hit at one rank that is not fixed."""
    return (counts - fixed_hits) / np.maximum(lengths - fixed_hits, 1)


def _get_harmonic_numbers(depths: np.ndarray) -> np.ndarray:
    return np.append(0, np.cumsum(1 / np.arange(1, depths.max() + 1)))[depths]


def expect_hits(counts: np.ndarray, lengths: np.ndarray, fixed_hits: int, depth: Depth) -> np.ndarray:
    free_depths = np.minimum(depth, lengths) - fixed_hits
    return fixed_hits + _get_hit_probabilities(counts, lengths, fixed_hits) * free_depths


def expect_average_precision(
    counts: np.ndarray, lengths: np.ndarray, fixed_hits: int, depth: Depth
) -> np.ndarray:
    depths = np.minimum(depth, lengths)
    certain_term = (1 + fixed_hits) * (_get_harmonic_numbers(depths) - fixed_hits)
    earlier_hit = _get_hit_probabilities(counts, lengths, fixed_hits + 1)
    total = certain_term + earlier_hit * (depths - fixed_hits - certain_term)
    return (fixed_hits + _get_hit_probabilities(counts, lengths, fixed_hits) * total) / counts


def expect_trapezoid_average_precision(
    counts: np.ndarray, lengths: np.ndarray, fixed_hits: int, k: int
) -> np.ndarray:
    earlier_hit = _get_hit_probabilities(counts, lengths, fixed_hits + 1)
    certain_term = (1 - earlier_hit) * _get_harmonic_numbers(lengths - 1) if fixed_hits else 1
    total = certain_term + earlier_hit * (lengths - 1)
    before = (fixed_hits + _get_hit_probabilities(counts, lengths, fixed_hits) * total) / counts
    return (before + expect_average_precision(counts, lengths, fixed_hits, lengths)) / 2


def _expect_first_hit(counts: np.ndarray, lengths: np.ndarray, depth: int, exponent: int) -> np.ndarray:
    """The expectation of rank ** `exponent` for the first hit, or of 0 if it comes after `depth`."""
    expectations = []
    for count, length in zip(counts.tolist(), lengths.tolist(), strict=True):
        ranks = np.arange(1.0, min(depth, length - count + 1) + 1)
        hazards = count / (length - ranks + 1)
        survival = np.append(1, np.cumprod(1 - hazards[:-1]))
        expectations.append((survival * hazards) @ ranks**exponent)
    return np.array(expectations)


def expect_success(counts: np.ndarray, lengths: np.ndarray, fixed_hits: int, k: int) -> np.ndarray:
    return np.ones(len(counts)) if fixed_hits else _expect_first_hit(counts, lengths, k, 0)


def expect_reciprocal_rank(counts: np.ndarray, lengths: np.ndarray, fixed_hits: int, k: int) -> np.ndarray:
    return np.ones(len(counts)) if fixed_hits else _expect_first_hit(counts, lengths, k, -1)


def expect_ndcg(ranking: JudgedRanking, k: int) -> np.ndarray:
    """A counted query has the highest grade."""
    fixed_hits, lengths = ranking.fixed_hits, ranking.ranking_lengths
    depths = np.minimum(k, lengths)
    discounts = np.cumsum(1 / np.log2(np.arange(2.0, depths.max() + 2)))[depths - 1] - fixed_hits
    fixed_gains = fixed_hits * ranking.ideal_grades[:, 0]
    mean_gains = (ranking.grades.sum(axis=1) - fixed_gains) / np.maximum(lengths - fixed_hits, 1)
    return (fixed_gains + mean_gains * discounts) / compute_ideal_dcg(ranking, k)


def expect_nmrr(ranking: JudgedRanking, k: int) -> np.ndarray:
    fixed_hits, counts, lengths = ranking.fixed_hits, ranking.relevant_counts, ranking.ranking_lengths
    windows = get_anmrr_windows(ranking)
    depths = np.minimum(windows, lengths)
    total = depths * (depths + 1) / 2 - fixed_hits + (lengths - depths) * ANMRR_PENALTY * windows
    rank_sums = fixed_hits + _get_hit_probabilities(counts, lengths, fixed_hits) * total
    return normalize_mean_rank(rank_sums / counts, ranking)
