"""Re-ranking by diffusion on the collection's nearest-neighbor graph.

Two images are similar if short random walks from them end in similar distributions, even if their direct
distance is large: a brown horse and a white one are connected by images that show both. A query uses the
distributions of its nearest images, so it need not be a member.
"""

import functools
import itertools
import math

import numpy as np
from scipy import sparse

from ..matching import select_top_k
from ..runtime import map_in_threads

MAX_NEIGHBORS = 15
STEP_COUNT = 7
ONE_WAY_EDGE_WEIGHT = 0.05
"""The relative weight of an edge between images that are not mutual neighbors."""
MIN_TRANSITION_PROBABILITY = 1e-3
"""Smaller probabilities are dropped, which keeps the distributions sparse."""
OVERLAP_WEIGHT = 3.0
"""A distance is multiplied by exp(-OVERLAP_WEIGHT * overlap), with overlap in [0, 1]."""
QUERY_BATCH_SIZE = 64


def get_neighbor_count(node_count: int) -> int:
    """Fewer in a small graph, where every walk would otherwise reach every node."""
    return min(round(math.sqrt(node_count) / 2), MAX_NEIGHBORS, node_count - 1)


def _weight_by_rank(rankings: np.ndarray, node_count: int, power: float) -> sparse.csr_array:
    """One row per ranking, in which the node of rank n has the weight 1 / n ** power."""
    row_count, length = rankings.shape
    weights = np.tile(np.arange(1, length + 1) ** -power, row_count)
    row_starts = length * np.arange(row_count + 1)
    return sparse.csr_array((weights, rankings.ravel(), row_starts), (row_count, node_count))


def _normalize_rows(weights: sparse.csr_array) -> sparse.csr_array:
    return sparse.diags_array(1 / np.maximum(weights.sum(axis=1), 1e-300)) @ weights


def _take_step(distributions: sparse.csr_array, transitions: sparse.csr_array) -> sparse.csr_array:
    probabilities = transitions @ distributions
    probabilities.data[probabilities.data < MIN_TRANSITION_PROBABILITY] = 0
    probabilities.eliminate_zeros()
    return _normalize_rows(probabilities)


class Diffusion:
    """A Reranker that reduces each distance by the overlap of two random walks.

    Parameters
    ----------
    neighbors : ndarray of shape (node_count, neighbor_count)
        Each node's nearest other nodes, nearest first.
    image_nodes : ndarray of shape (image_count,)
        Each image's node. Byte-identical images share one, so copies add no edges.
    """

    def __init__(self, neighbors: np.ndarray, image_nodes: np.ndarray) -> None:
        self._image_nodes, self._node_images = image_nodes, np.unique(image_nodes, return_index=True)[1]
        node_count, self._seed_count = len(neighbors), neighbors.shape[1] + 1
        edges = _weight_by_rank(np.column_stack([np.arange(node_count), neighbors]), node_count, 0.5)
        transitions = _normalize_rows((edges * edges.T).sqrt() + ONE_WAY_EDGE_WEIGHT * (edges + edges.T))
        distributions = transitions
        batches = [transitions[start : start + 1000] for start in range(0, node_count, 1000)]
        for _ in range(STEP_COUNT - 1):
            distributions = sparse.vstack(
                map_in_threads(functools.partial(_take_step, distributions), batches)
            )
        # The inner product of two rows of square roots is their overlap: the Bhattacharyya coefficient.
        self._roots = distributions.sqrt().astype(np.float32)
        self._transposed_roots = self._roots[image_nodes].T.tocsr()

    @property
    def nbytes(self) -> int:
        return 2 * (self._roots.data.nbytes + self._roots.indices.nbytes)

    def rerank(self, distances: np.ndarray, queries: object = None) -> np.ndarray:
        reranked = np.array(distances, order="C")
        batches = np.split(reranked, range(QUERY_BATCH_SIZE, len(distances), QUERY_BATCH_SIZE))
        map_in_threads(self._rerank_in_place, batches)
        return reranked

    def list_contributors(self, distances: np.ndarray, position: int) -> list[tuple[int, float]]:
        roots = self._roots[self._image_nodes[position]].toarray()
        overlaps = self._compute_seed_weights(distances[np.newaxis]).toarray()[0] * (self._roots @ roots)
        nodes = select_top_k(-overlaps, int(np.count_nonzero(overlaps)))
        return [(int(self._node_images[node]), float(overlaps[node] / overlaps.sum())) for node in nodes]

    def _rerank_in_place(self, distances: np.ndarray) -> None:
        overlaps = self._compute_seed_weights(distances) @ self._roots @ self._transposed_roots
        factors = np.exp(-OVERLAP_WEIGHT * overlaps.data)
        for row, (start, end) in zip(distances, itertools.pairwise(overlaps.indptr), strict=True):
            # Scaling would increase a negative distance, which a plug-in may give.
            floor, columns = row.min(initial=0), overlaps.indices[start:end]
            row[columns] = floor + (row[columns] - floor) * factors[start:end]

    def _compute_seed_weights(self, distances: np.ndarray) -> sparse.csr_array:
        seeds = np.array([select_top_k(row[self._node_images], self._seed_count) for row in distances])
        return _normalize_rows(_weight_by_rank(seeds, len(self._node_images), 1.0)).astype(np.float32)
