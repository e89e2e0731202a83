"""Confusion counts of query and result categories, in memory independent of k."""

from collections.abc import Sequence

import numpy as np

from ..errors import LimitError

MAX_CONFUSION_CATEGORIES = 200


def get_largest_categories(query_categories: np.ndarray, count: int) -> list[int]:
    """Return the indices of the `count` categories with the most queries, in ascending order.

    Parameters
    ----------
    query_categories : ndarray of shape (query_count,)
    count : int
    """
    return sorted(np.argsort(-np.bincount(query_categories), kind="stable")[:count].tolist())


class ConfusionCounts:
    """Results counted by query category and result category. The last row and column are "any other"."""

    def __init__(self, query_categories: np.ndarray) -> None:
        tracked = get_largest_categories(query_categories, MAX_CONFUSION_CATEGORIES)
        # The extra last entry maps category -1.
        self._row_by_category = np.full(query_categories.max() + 2, len(tracked))
        self._row_by_category[tracked] = range(len(tracked))
        self.counts = np.zeros((len(tracked) + 1, len(tracked) + 1), np.int64)

    def count_results(
        self, query_categories: np.ndarray, result_categories: np.ndarray, is_result: np.ndarray
    ) -> np.ndarray:
        """Return one batch's increment of `counts`. The last two arguments have shape (query_count, k)."""
        cells = (
            self._row_by_category[query_categories, np.newaxis] * len(self.counts)
            + self._row_by_category[result_categories]
        )
        return np.bincount(cells[is_result], minlength=self.counts.size).reshape(self.counts.shape)

    def get_fractions(self, categories: Sequence[int]) -> np.ndarray:
        """Return normalized rows of shape (len(categories), len(categories) + 1), ending with any other."""
        indices = self._row_by_category[list(categories)]
        if (indices == len(self.counts) - 1).any():
            raise LimitError(
                f"The confusion matrix covers only the {MAX_CONFUSION_CATEGORIES} largest categories, "
                f"got categories={list(categories)}."
            )
        selected, totals = self.counts[np.ix_(indices, indices)], self.counts[indices].sum(axis=1)
        return (
            np.column_stack([selected, totals - selected.sum(axis=1)]) / np.maximum(totals, 1)[:, np.newaxis]
        )
