"""Relevance feedback: distances learned from positive and negative examples.

A few judgments can depend on small bins, such as the red of a bus, which contribute little to the usual
distances. So the method's distance is averaged with distances between fourth roots of its histograms.
"""

import numpy as np

from ..matching import compute_root_distances
from ..runtime import split_batches
from .queries import QueryBatch
from .scoring import Scorer

MAX_EXAMPLES = 500
KERNEL_GAMMA = 2.0
RIDGE_PENALTY = 0.05
NEAREST_DESCRIBED_DISTANCE = 0.7
"""The distance of a text or colour query's nearest image, in units of its mean. At 0.2 the fit degrades."""


def compute_example_distances(scorer: Scorer, examples: QueryBatch) -> np.ndarray:
    """Compute the input of `learn_distances`.

    Re-ranking is omitted: its distances are not metric, which degrades the regression.

    Parameters
    ----------
    scorer : Scorer
    examples : QueryBatch

    Returns
    -------
    example_distances : ndarray of shape (example_count, image_count)
        In units of each example's mean distance.
    """
    max_dimension = max(vectors.layout.size or 1 for vectors in examples.vectors)
    batch_size = max(min(2_000_000 // max_dimension, 1_500_000 // scorer.image_count, 128), 1)
    distances = np.empty((len(examples.member_indices), scorer.image_count), np.float32)
    for rows in split_batches(range(len(distances)), batch_size):
        batch = examples.take(rows)
        total, weight_sum = scorer.compute_distances(batch), sum(part.weight for part in scorer.parts)
        total -= total.min(axis=1, keepdims=True, initial=0)  # a plug-in's may be negative
        _scale_rows(total, weight_sum)
        for part, part_scorer, vectors in zip(scorer.parts, scorer.part_scorers, batch.vectors, strict=True):
            for is_pooled in (False, True) if vectors.layout.is_histogram else ():
                total += _scale_rows(
                    compute_root_distances(vectors, part_scorer.vectors, is_pooled), part.weight
                )
                weight_sum += part.weight
        np.divide(total, weight_sum, out=distances[rows[0] : rows[-1] + 1])
    for row, description in enumerate(examples.descriptions):
        if description:  # without the root distances, which would count unpainted blocks
            distances[row] = _stretch_distances(scorer.compute_distances(examples.take([row]))[0])
    return distances


def _scale_rows(distances: np.ndarray, mean: float) -> np.ndarray:
    """Scale each row to `mean`, in place."""
    distances *= mean / np.maximum(distances.mean(axis=1, keepdims=True), 1e-30)
    return distances


def _stretch_distances(distances: np.ndarray) -> np.ndarray:
    """A text or a painting is almost equally far from every image, so unscaled it would have no influence."""
    offsets = distances - distances.min()
    return NEAREST_DESCRIBED_DISTANCE + (1 - NEAREST_DESCRIBED_DISTANCE) * offsets / (offsets.mean() or 1)


def learn_distances(
    example_distances: np.ndarray, member_indices: np.ndarray, is_positive: np.ndarray
) -> np.ndarray:
    """Fit a kernel ridge regression to the judgments, and convert its predictions to distances.

    Parameters
    ----------
    example_distances : ndarray of shape (example_count, image_count)
    member_indices : ndarray of shape (example_count,)
        Each example's position, or -1 for an external image.
    is_positive : ndarray of bool, shape (example_count,)

    Returns
    -------
    distances : ndarray of shape (image_count,)
        In [0, 1], lower near positive examples and higher near negative ones. Examples get infinity.
    """
    pairwise = _compute_pairwise_distances(example_distances, member_indices).astype(np.float64)
    kernel = np.exp(-KERNEL_GAMMA * (pairwise + pairwise.T) / 2) + RIDGE_PENALTY * np.eye(len(pairwise))
    weights = np.linalg.solve(kernel, is_positive.astype(np.float64))
    # Not a matrix product, whose rounding depends on the column: copies of one image must tie.
    scores = (weights[:, np.newaxis] * np.exp(-KERNEL_GAMMA * example_distances)).sum(axis=0)
    distances = (1 - np.tanh(scores)) / 2
    distances[member_indices[member_indices >= 0]] = np.inf
    return distances


def _compute_pairwise_distances(distances: np.ndarray, member_indices: np.ndarray) -> np.ndarray:
    pairwise, is_external = distances[:, member_indices], member_indices < 0
    for row in np.flatnonzero(is_external):
        # The distance between two external images is estimated by the shortest path through a member.
        shortest_paths = (distances + distances[row]).min(axis=1)
        pairwise[:, row] = np.where(is_external, shortest_paths, distances[row, member_indices])
        pairwise[row, row] = 0
    return pairwise
