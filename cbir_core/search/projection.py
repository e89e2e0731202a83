"""A two-dimensional embedding of the neighbor graph, and its closest pairs."""

from dataclasses import dataclass

import numpy as np

from ..runtime import Progress, ignore_progress, kernel
from .index import Index
from .neighbors import NEIGHBOR_COUNT, find_closest_pairs

EPOCH_COUNT = 200
LANDMARK_COUNT = 200
NEGATIVE_SAMPLE_COUNT = 25


@dataclass(frozen=True)
class Projection:
    """The result of `compute_projection`.

    Attributes
    ----------
    points : ndarray of shape (image_count, 2)
    pairs : list of (position, position, distance)
        Closest first.
    neighbors : ndarray of shape (image_count, neighbor_count)
        The positions of each image's nearest others, which `find_doubtful_labels` can reuse.
    """

    points: np.ndarray
    pairs: list[tuple[int, int, float]]
    neighbors: np.ndarray


@kernel(fast=True)
def _update_layout(
    points: np.ndarray, neighbors: np.ndarray, negative_samples: np.ndarray, rate: float
) -> None:
    """Neighbors attract and negative samples repel, under a heavy-tailed kernel as in UMAP."""
    neighbor_count = neighbors.shape[1]
    for image in range(len(points)):
        for rank in range(neighbor_count + negative_samples.shape[1]):
            is_neighbor = rank < neighbor_count
            other = neighbors[image, rank] if is_neighbor else negative_samples[image, rank - neighbor_count]
            x, y = points[image, 0] - points[other, 0], points[image, 1] - points[other, 1]
            squared_distance = x * x + y * y
            strength = -2 / (1 + rank / 3) if is_neighbor else 2 / (0.05 + squared_distance)
            force = rate * strength / (1 + squared_distance)
            points[image, 0] += force * x
            points[image, 1] += force * y
            if is_neighbor:
                points[other, 0] -= force * x
                points[other, 1] -= force * y


def compute_projection(
    index: Index, max_pair_count: int = 100, progress: Progress = ignore_progress
) -> Projection:
    """Embed the images in the plane, near their neighbors. The result is deterministic.

    Parameters
    ----------
    index : Index
    max_pair_count : int
    progress : callable, optional

    Returns
    -------
    projection : Projection
    """
    neighbors, distances = index.find_neighbors(NEIGHBOR_COUNT, progress)
    rng = np.random.default_rng(0)
    # Initializing with the principal axes of the distances to landmarks preserves the global structure.
    landmarks = index.encoder.members.take(rng.permutation(len(index))[:LANDMARK_COUNT].tolist())
    profiles = index.scorer.compute_distances(landmarks)
    profiles = profiles - profiles.mean(axis=1, keepdims=True)
    points = rng.normal(0, 0.01, (len(index), 2))
    axes = profiles.T @ np.linalg.eigh(profiles @ profiles.T)[1][:, ::-1][:, :2]
    points[:, : axes.shape[1]] += 5 * axes / (axes.std() or 1)
    for epoch in range(EPOCH_COUNT):
        progress("Laying out the map", epoch, EPOCH_COUNT)
        negative_samples = rng.integers(len(index), size=(len(index), NEGATIVE_SAMPLE_COUNT))
        _update_layout(points, neighbors, negative_samples, 0.4 * (1 - epoch / EPOCH_COUNT))
    return Projection(points, find_closest_pairs(neighbors, distances, max_pair_count), neighbors)
