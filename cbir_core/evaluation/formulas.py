"""The definitions of the retrieval measures.

Most take `ranks` of shape (query_count, max_relevant_count): the 1-based ranks of each query's relevant
images, ascending and padded with infinity. With ranks 1, 3 and 6 and k = 2, precision is 1/2, recall 1/3,
average precision (1/1 + 2/3 + 3/6) / 3 and the crossover 2/3. All return shape (query_count,).
"""

import numpy as np

from .judged_ranking import JudgedRanking

RECALL_LEVELS = np.arange(21) / 20
WHOLE_RANKING = 10**12
"""A cutoff beyond every ranking, but before NOT_RETRIEVED."""

NS_DEPTH = 4
ANMRR_PENALTY = 1.25


def find_relevant_ranks(is_relevant: np.ndarray) -> np.ndarray:
    """Convert relevance flags to the input of a measure.

    Parameters
    ----------
    is_relevant : bool ndarray of shape (query_count, ranking_length)

    Returns
    -------
    ranks : ndarray of shape (query_count, max_relevant_count)
    """
    query_indices, columns = np.divmod(np.flatnonzero(is_relevant), is_relevant.shape[1])
    counts = np.bincount(query_indices, minlength=len(is_relevant))
    ranks = np.full((len(is_relevant), counts.max()), np.inf)
    ranks[np.arange(ranks.shape[1]) < counts[:, np.newaxis]] = columns + 1
    return ranks


def count_hits(ranks: np.ndarray, k: int) -> np.ndarray:
    return (ranks[:, :k] <= k).sum(axis=1)


def count_relevant(ranks: np.ndarray) -> np.ndarray:
    return (ranks < np.inf).sum(axis=1)


def compute_precision(ranks: np.ndarray, k: int) -> np.ndarray:
    """Return the fraction of the first `k` results that are relevant.

    Parameters
    ----------
    ranks : ndarray of shape (query_count, max_relevant_count)
    k : int

    Returns
    -------
    precision : ndarray of shape (query_count,)
    """
    return count_hits(ranks, k) / k


def compute_recall(ranks: np.ndarray, k: int) -> np.ndarray:
    """Return the fraction of the relevant images in the first `k` results.

    Parameters
    ----------
    ranks : ndarray of shape (query_count, max_relevant_count)
    k : int

    Returns
    -------
    recall : ndarray of shape (query_count,)
    """
    return count_hits(ranks, k) / count_relevant(ranks)


def compute_f1(ranks: np.ndarray, k: int) -> np.ndarray:
    return 2 * count_hits(ranks, k) / (k + count_relevant(ranks))


def compute_success(ranks: np.ndarray, k: int) -> np.ndarray:
    return (ranks[:, 0] <= k).astype(float)


def compute_reciprocal_rank(ranks: np.ndarray, k: int) -> np.ndarray:
    return (ranks[:, 0] <= k) / ranks[:, 0]


def compute_precision_at_hits(ranks: np.ndarray, depth: np.ndarray | int = WHOLE_RANKING) -> np.ndarray:
    return np.where(ranks <= depth, np.arange(1, ranks.shape[1] + 1) / ranks, 0)


def compute_average_precision(ranks: np.ndarray, k: int) -> np.ndarray:
    """As trec_eval's map_cut: divided by the number of relevant images, even if that exceeds `k`."""
    return compute_precision_at_hits(ranks[:, :k], k).sum(axis=1) / count_relevant(ranks)


def compute_average_precision_at_r(ranks: np.ndarray, k: int) -> np.ndarray:
    relevant_counts = count_relevant(ranks)
    return compute_precision_at_hits(ranks, relevant_counts[:, np.newaxis]).sum(axis=1) / relevant_counts


def compute_trapezoid_average_precision(ranks: np.ndarray, k: int) -> np.ndarray:
    """Average the precision just before and at each hit. Before rank 1 it is 1."""
    before = np.where(ranks <= WHOLE_RANKING, np.arange(ranks.shape[1]) / np.maximum(ranks - 1, 1), 0)
    total = before.sum(axis=1) + (ranks[:, 0] == 1) + compute_precision_at_hits(ranks).sum(axis=1)
    return total / 2 / count_relevant(ranks)


def compute_crossover(ranks: np.ndarray, k: int) -> np.ndarray:
    relevant_counts = count_relevant(ranks)
    return (ranks <= relevant_counts[:, np.newaxis]).sum(axis=1) / relevant_counts


def compute_ns_score(ranks: np.ndarray, k: int) -> np.ndarray:
    return count_hits(ranks, NS_DEPTH).astype(float)


def compute_ideal_dcg(ranking: JudgedRanking, k: int) -> np.ndarray:
    grades = ranking.ideal_grades[:, :k]
    return (grades / np.log2(np.arange(2.0, grades.shape[1] + 2))).sum(axis=1)


def compute_ndcg(ranking: JudgedRanking, k: int) -> np.ndarray:
    """As trec_eval: the gain is the grade, and the discount is log2(rank + 1)."""
    ranks = ranking.ranks[:, :k]
    gains = ranking.grades[:, :k] * (ranks <= k)
    return (gains / np.log2(np.minimum(ranks, k) + 1)).sum(axis=1) / compute_ideal_dcg(ranking, k)


def get_anmrr_windows(ranking: JudgedRanking) -> np.ndarray:
    """Return MPEG-7's K(q), the last rank that is not penalized."""
    return np.minimum(4 * ranking.relevant_counts, 2 * ranking.max_relevant_count)


def normalize_mean_rank(mean_ranks: np.ndarray, ranking: JudgedRanking) -> np.ndarray:
    best = (1 + ranking.relevant_counts) / 2
    return (mean_ranks - best) / (ANMRR_PENALTY * get_anmrr_windows(ranking) - best)


def compute_nmrr(ranking: JudgedRanking, k: int) -> np.ndarray:
    """MPEG-7's normalized modified retrieval rank: 0 is perfect, and 1 means no hit within K(q)."""
    windows, counts = get_anmrr_windows(ranking), ranking.relevant_counts
    is_inside = ranking.ranks <= windows[:, np.newaxis]
    penalties = (counts - is_inside.sum(axis=1)) * ANMRR_PENALTY * windows
    return normalize_mean_rank(
        (np.where(is_inside, ranking.ranks, 0).sum(axis=1) + penalties) / counts, ranking
    )


def compute_interpolated_precision(ranks: np.ndarray) -> np.ndarray:
    """Return the maximum precision at or above each of RECALL_LEVELS, then at trec_eval's eleven levels.

    Returns
    -------
    precision : ndarray of shape (query_count, 21 + 11)
    """
    suffix_maxima = np.maximum.accumulate(compute_precision_at_hits(ranks)[:, ::-1], axis=1)[:, ::-1]
    relevant_counts = count_relevant(ranks)
    exact_counts = np.ceil(np.outer(relevant_counts, RECALL_LEVELS) - 1e-9)
    # trec_eval's rounding, in which 0.7 * 3 + 0.9 falls just below 3.
    trec_counts = np.outer(relevant_counts, RECALL_LEVELS[::2]) + 0.9
    hit_counts = np.hstack([exact_counts, trec_counts]).astype(int)
    return np.take_along_axis(suffix_maxima, np.maximum(hit_counts, 1) - 1, axis=1)
