"""Rankings reduced to what every measure needs: the ranks and grades of the relevant images."""

import functools
from dataclasses import dataclass

import numpy as np

from ..runtime import kernel

NOT_RETRIEVED = 1e30
"""The rank of a relevant image that a ranking omits: finite, so that it is counted, but past any cutoff."""

GRADE_TYPE = np.int16


@dataclass(frozen=True)
class JudgedRanking:
    """The relevant images of a batch of rankings, after junk is removed.

    Attributes
    ----------
    ranks : ndarray of shape (query_count, width)
        1-based and ascending, then NOT_RETRIEVED, then padded with infinity.
    grades : ndarray of shape (query_count, width)
        The grade at each of `ranks`, padded with 0.
    relevant_counts, ranking_lengths : ndarray of shape (query_count,)
        The lengths are those of complete rankings.
    fixed_hits : int
        1 if the protocol puts the query at rank 1, otherwise 0.
    max_relevant_count : int
        Over all the queries of the evaluation, not only this batch.
    """

    ranks: np.ndarray
    grades: np.ndarray
    relevant_counts: np.ndarray
    ranking_lengths: np.ndarray
    fixed_hits: int
    max_relevant_count: int

    @functools.cached_property
    def is_binary(self) -> bool:
        return bool(self.grades.max() <= 1)

    @functools.cached_property
    def ideal_grades(self) -> np.ndarray:
        return self.grades if self.is_binary else -np.sort(-self.grades, axis=1)

    def build_extremes(self, is_complete: bool) -> tuple[JudgedRanking, JudgedRanking, np.ndarray]:
        """Return the worst and best rankings of the distinct queries, and each query's row in them.

        Unless `is_complete`, the worst ranking retrieves nothing.
        """
        keys = self.relevant_counts * (self.ranking_lengths.max() + 1) + self.ranking_lengths
        _, rows, inverse = np.unique(
            keys if self.is_binary else np.arange(len(keys)), return_index=True, return_inverse=True
        )
        counts, lengths, ideal = (
            self.relevant_counts[rows],
            self.ranking_lengths[rows],
            self.ideal_grades[rows],
        )
        columns = np.arange(ideal.shape[1])
        best = np.where(ideal > 0, columns + 1.0, np.inf)
        if is_complete:
            worst = best + (lengths - counts)[:, np.newaxis] * (columns >= self.fixed_hits)
        else:
            worst = np.maximum(best, NOT_RETRIEVED)
        # A negative index wraps around to the padding.
        ascending = np.take_along_axis(ideal, counts[:, np.newaxis] - 1 - columns, axis=1)
        shared = counts, lengths, self.fixed_hits, self.max_relevant_count
        return JudgedRanking(worst, ascending, *shared), JudgedRanking(best, ideal, *shared), inverse


@kernel()
def _collect_hits(order: np.ndarray, grades: np.ndarray, ranks: np.ndarray, hit_grades: np.ndarray) -> None:
    for query in range(len(order)):
        remaining, rank, hit_count = grades[query].copy(), 0, 0
        for image in order[query]:
            if image < 0:
                break
            grade = remaining[image]
            remaining[image] = -1
            rank += grade >= 0
            if grade > 0:
                ranks[query, hit_count], hit_grades[query, hit_count] = rank, grade
                hit_count += 1
        if hit_count < ranks.shape[1]:
            for grade in remaining:
                if grade > 0:
                    ranks[query, hit_count], hit_grades[query, hit_count] = NOT_RETRIEVED, grade
                    hit_count += 1


def judge_rankings(
    order: np.ndarray, grades: np.ndarray, fixed_hits: int = 0, max_relevant_count: int = 0
) -> JudgedRanking:
    """Look up the grades of ranked images.

    Parameters
    ----------
    order : ndarray of shape (query_count, depth)
        Image indices, best first. A shorter ranking is padded with -1.
    grades : ndarray of shape (query_count, image_count)
        Positive for relevant, negative for junk. Each query needs a relevant image.
    fixed_hits, max_relevant_count : int
        See JudgedRanking. The maximum is by default that of this batch.

    Returns
    -------
    JudgedRanking
    """
    grades = np.ascontiguousarray(grades, GRADE_TYPE)
    relevant_counts = (grades > 0).sum(axis=1, dtype=np.int32).astype(np.int64)
    lengths = (grades >= 0).sum(axis=1, dtype=np.int32).astype(np.int64)
    shape = len(grades), int(relevant_counts.max())
    ranks, hit_grades = np.full(shape, np.inf), np.zeros(shape, GRADE_TYPE)
    _collect_hits(np.ascontiguousarray(order, np.int64), grades, ranks, hit_grades)
    return JudgedRanking(
        ranks, hit_grades, relevant_counts, lengths, fixed_hits, max(max_relevant_count, shape[1])
    )
