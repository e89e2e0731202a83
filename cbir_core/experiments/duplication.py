"""The precision that a collection would score if it held undetected copies of every image."""

import numpy as np

from ..evaluation import (
    Protocol,
    compute_query_weights,
    iterate_distance_batches,
    rank_under_protocol,
    select_queries,
)
from ..search import Index


def insert_copies(results: np.ndarray, query: object, copy_count: int) -> np.ndarray:
    """Return rankings along the last axis: `copy_count` times `query`, then each result with its copies."""
    own_copies = np.full((*results.shape[:-1], copy_count), query, results.dtype)
    return np.concatenate([own_copies, results.repeat(copy_count + 1, axis=-1)], axis=-1)


def score_with_copies(index: Index, max_copy_count: int, k: int = 10) -> np.ndarray:
    """Return the precision at `k` with 0 to `max_copy_count` copies of each image, by number of copies.

    A copy has its original's label and distances but other bytes, so the index doesn't merge the two.
    The queries are those of the default protocol, and each is left out of its own ranking.
    """
    selection = select_queries(index, Protocol())
    weights, precisions = compute_query_weights(selection.categories), np.zeros(max_copy_count + 1)
    for rows, distances in iterate_distance_batches(index, selection):
        order = rank_under_protocol(distances, selection.queries.member_indices.take(rows), False)
        hits = np.take_along_axis(selection.grade(rows), order[:, :-1][:, :k], axis=1) > 0
        for copy_count in range(max_copy_count + 1):
            hit_counts = insert_copies(hits, True, copy_count)[:, :k].sum(axis=1)
            precisions[copy_count] += weights.take(rows) @ hit_counts / k
    return precisions
