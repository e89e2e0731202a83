"""A query's nearest images, and the distribution of its distances, without scoring a large index in full."""

from collections.abc import Sequence

import numpy as np

from .backends import ExhaustiveBackend
from .index import Index, SearchResult
from .queries import QueryBatch

SAMPLE_SIZE = 2000


def search_with_distances(
    index: Index,
    positives: Sequence[QueryBatch],
    negatives: Sequence[QueryBatch],
    k: int,
    allow_sample: bool = True,
) -> tuple[list[SearchResult], np.ndarray]:
    """Return the results of `Index.list_results` for encoded examples, and distances to plot.

    Returns
    -------
    results : list of SearchResult
    distances : ndarray of shape (image_count,) or (SAMPLE_SIZE,)
        Those of the first positions, with infinity for the examples. With `allow_sample` and a backend
        that scores only some images, they are a uniform sample, since positions are in content-hash order.
    """
    is_selective = allow_sample and not isinstance(index.backend, ExhaustiveBackend)
    if not (is_selective and index.can_use_backend(positives, negatives)):
        distances = index.compute_feedback_distances(positives, negatives)
        return index.select_results(distances, k), distances
    (query,) = positives
    sample = np.arange(min(SAMPLE_SIZE, len(index)))
    distances = index.scorer.compute_candidate_distances(query, sample[np.newaxis])[0]
    if 0 <= (position := query.member_indices[0]) < len(distances):
        distances[position] = np.inf
    return index.search_backend(query, k), distances
