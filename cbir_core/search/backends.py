"""Top-k search before re-ranking."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..matching import Pruning, select_top_k
from ..methods import CANDIDATES_PER_EFFORT
from ..runtime import map_in_threads
from .candidate_index import CandidateIndex
from .queries import QueryBatch
from .scoring import Scorer


class SearchBackend(Protocol):
    """An algorithm that finds the nearest indexed images under a scorer's distances."""

    def search(self, queries: QueryBatch, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Find the `k` nearest images of each query, a member itself included.

        Returns
        -------
        distances, positions : ndarray of shape (query_count, min(k, image_count))
            Sorted by distance, then by position.
        """


@dataclass(frozen=True)
class ExhaustiveBackend:
    """Scores every image."""

    scorer: Scorer

    def search(self, queries: QueryBatch, k: int) -> tuple[np.ndarray, np.ndarray]:
        return _select_nearest(self.scorer.compute_distances(queries), k)


@dataclass(frozen=True)
class PrunedBackend:
    """Skips the images that a lower bound excludes. Exact, and for a single part only."""

    pruning: Pruning

    def search(self, queries: QueryBatch, k: int) -> tuple[np.ndarray, np.ndarray]:
        (vectors,) = queries.vectors
        distances, positions = zip(
            *(self.pruning.search(query, k) for query in vectors.split(1)), strict=True
        )
        return np.array(distances), np.array(positions)


@dataclass(frozen=True)
class ApproximateBackend:
    """Scores only the candidates from `effort` lists of an inverted file. The others are at infinity."""

    scorer: Scorer
    candidate_index: CandidateIndex
    effort: int
    exact_backend: SearchBackend
    """The backend that it replaces."""

    def find_candidates(self, queries: QueryBatch) -> np.ndarray:
        """Return positions of shape (query_count, candidate_count), in increasing order. -1 is padding."""
        candidate_count = CANDIDATES_PER_EFFORT * self.effort
        return self.candidate_index.find_candidates(queries.vectors, self.effort, candidate_count)

    def search(self, queries: QueryBatch, k: int) -> tuple[np.ndarray, np.ndarray]:
        """There are fewer than `k` columns if there are fewer candidates."""
        positions = self.find_candidates(queries)
        distances, columns = _select_nearest(self.scorer.compute_candidate_distances(queries, positions), k)
        return distances, np.take_along_axis(positions, columns, axis=1)

    def compute_distances(self, queries: QueryBatch) -> np.ndarray:
        """Return distances of shape (query_count, image_count).

        A batch with words or colours is scored exhaustively: the embedding was fitted to images.
        """
        if any(queries.descriptions):
            return self.scorer.compute_distances(queries)
        rows = np.full((len(queries.member_indices), self.scorer.image_count), np.inf)

        def fill_row(row: int) -> None:  # one at a time, since FAISS rounds a large batch differently
            positions = self.find_candidates(query := queries.take([row]))
            distances = self.scorer.compute_candidate_distances(query, positions)
            rows[row, positions[positions >= 0]] = distances[positions >= 0]

        map_in_threads(fill_row, range(len(rows)))
        return rows


def _select_nearest(rows: Iterable[np.ndarray], k: int) -> tuple[np.ndarray, np.ndarray]:
    distances, positions = [], []
    for row in rows:
        positions.append(select_top_k(row, k))
        distances.append(row[positions[-1]])
    return np.array(distances), np.array(positions)
