"""Re-ranking a shortlist by geometric verification."""

from collections.abc import Sequence

import numpy as np

from ..descriptors.keypoints import Keypoints
from ..features import FeatureMatrix
from ..matching import CHANCE_INLIERS, GeometricVerifier, select_top_k
from ..runtime import map_in_threads

HALVING_INLIERS = 20
"""The inliers beyond CHANCE_INLIERS that halve a distance."""


class GeometricReranker:
    """A Reranker that divides each shortlisted distance by 1 + excess inliers / HALVING_INLIERS.

    Parameters
    ----------
    vectors : FeatureMatrix
        The indexed images' keypoints.
    part_index : int
        The part of a query that holds its keypoints.
    content_ids : ndarray of shape (image_count,)
        Byte-identical images share an id, and one entry of the shortlist.
    shortlist_size : int
    """

    def __init__(
        self, vectors: FeatureMatrix, part_index: int, content_ids: np.ndarray, shortlist_size: int
    ) -> None:
        self._positions = np.unique(content_ids, return_index=True)[1]
        self._vectors, self._part_index = vectors[self._positions], part_index
        self._content_ids, self._shortlist_size = content_ids, shortlist_size

    @property
    def nbytes(self) -> int:
        """Without the keypoints, which the scorer shares."""
        return 3 * self._positions.nbytes

    def rerank(self, distances: np.ndarray, queries: Sequence[FeatureMatrix]) -> np.ndarray:
        reranked, rows = np.empty_like(distances), queries[self._part_index].rows

        def fill_row(index: int) -> None:
            reranked[index] = distances[index] / self._compute_divisors(distances[index], rows[index])

        map_in_threads(fill_row, range(len(rows)))
        return reranked

    def list_contributors(self, distances: np.ndarray, position: int) -> list[tuple[int, float]]:
        return []

    def _compute_divisors(self, distances: np.ndarray, query: np.ndarray) -> np.ndarray:
        verifier = GeometricVerifier(Keypoints.from_records(query))
        shortlist = select_top_k(distances[self._positions], self._shortlist_size)
        inlier_counts = np.zeros(len(self._positions))
        inlier_counts[shortlist] = map_in_threads(
            lambda row: verifier.verify(Keypoints.from_records(row)).inlier_count,
            self._vectors[shortlist].rows,
        )
        divisors = 1 + np.maximum(inlier_counts - CHANCE_INLIERS, 0) / HALVING_INLIERS
        # Dividing would increase a negative distance, which a plug-in may give.
        return np.where(distances < 0, 1 / divisors[self._content_ids], divisors[self._content_ids])
