"""The nearest neighbors of every image, and the closest pairs among them."""

import numpy as np

from ..matching import select_top_k
from ..runtime import Progress, disk_cache, hash_content, split_batches
from .catalog import Catalog
from .queries import QueryBatch
from .scoring import BATCH_DISTANCES, Scorer
lazy from .approximate_neighbors import find_approximate_neighbors

NEIGHBOR_COUNT = 12
"""For the projection and the doubtful labels."""
MIN_SEARCHED_COUNT = 20
"""A request for fewer neighbors is cut from this many, so that all such requests share one cache entry."""
MAX_EXACT_IMAGES = 3000


def is_search_exact(scorer: Scorer, image_count: int) -> bool:
    """Return whether `find_neighbors` compares all pairs of `image_count` images."""
    return image_count <= MAX_EXACT_IMAGES or not all(part.has_embedding for part in scorer.parts)


def find_neighbors(
    catalog: Catalog, scorer: Scorer, members: QueryBatch, count: int, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """Find the `count` nearest others of each of `members`, among `members` only, and cache them on disk.

    The distances are exact. Unless `is_search_exact`, a few of the nearest may be missed.

    Returns
    -------
    neighbors, distances : ndarray of shape (member_count, min(count, member_count - 1))
        Nearest first. `neighbors` holds rows of `members`.
    """
    member_count = len(members.member_indices)
    searched_count = min(max(count, MIN_SEARCHED_COUNT), member_count - 1)
    search = find_exact_neighbors if is_search_exact(scorer, member_count) else find_approximate_neighbors
    selection = hash_content(members.member_indices.tobytes())
    neighbors, distances = disk_cache.get_or_compute(
        catalog.collection.location,
        ("neighbors", scorer.key, catalog.version_key, selection, str(searched_count)),
        lambda: search(scorer, members, searched_count, progress),
    )
    return neighbors[:, :count].copy(), distances[:, :count].copy()


def find_exact_neighbors(
    scorer: Scorer, members: QueryBatch, count: int, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """Compare all pairs. See `find_neighbors`; `count` must be less than the number of `members`."""
    positions = members.member_indices
    neighbors, distances = np.empty((len(positions), count), np.int32), np.empty((len(positions), count))
    batch_size = min(max(BATCH_DISTANCES // scorer.image_count, 16), 256)
    for batch in split_batches(range(len(positions)), batch_size):
        progress("Finding neighbours", batch[0], len(positions))
        rows = scorer.compute_distances(members.take(batch))
        for node, row in zip(batch, rows.take(positions, axis=1), strict=True):
            row[node] = np.inf
            neighbors[node] = select_top_k(row, count)
            distances[node] = row[neighbors[node]]
    return neighbors, distances


def find_closest_pairs(
    neighbors: np.ndarray, distances: np.ndarray, count: int
) -> list[tuple[int, int, float]]:
    """Select the `count` closest pairs from the result of `Index.find_neighbors`.

    Parameters
    ----------
    neighbors, distances : ndarray of shape (image_count, neighbor_count)
        The result is exact if neighbor_count is at least `count`.
    count : int

    Returns
    -------
    pairs : list of (position, position, distance)
        Closest first.
    """
    pairs: dict[tuple[int, int], float] = {}
    for cell in np.argsort(distances, axis=None, kind="stable")[: 2 * count].tolist():
        image, neighbor = cell // neighbors.shape[1], int(neighbors.flat[cell])
        # An asymmetric distance counts in its smaller direction.
        pairs.setdefault((min(image, neighbor), max(image, neighbor)), float(distances.flat[cell]))
    return [(*pair, distance) for pair, distance in pairs.items()][:count]
