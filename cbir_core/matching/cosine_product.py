"""A weighted sum of cosine distances as one matrix product."""

from collections.abc import Sequence

import numpy as np

from ..features import FeatureMatrix

STEP = 2.0**-24
"""Unit vectors are rounded to multiples of this. Every partial sum of their products is then exact in
float64, so the result doesn't depend on how BLAS orders it, and equal vectors tie."""
BATCH_IMAGES = 4096


class CosineProduct:
    """Computes the sum of `weights` times the cosine distances of several parts, to seven decimals.

    Parameters
    ----------
    vectors : sequence of FeatureMatrix
        Each part's dense rows, of one block.
    weights : sequence of float
    """

    def __init__(self, vectors: Sequence[FeatureMatrix], weights: Sequence[float]) -> None:
        self._total_weight = sum(weights)
        self._scales = np.sqrt(np.divide(weights, self._total_weight))
        self._batches = [
            self._concatenate_parts(batch).astype(np.float32)  # lossless
            for batch in zip(*(matrix.split(BATCH_IMAGES) for matrix in vectors), strict=True)
        ]

    def compute_distances(self, queries: Sequence[FeatureMatrix]) -> np.ndarray:
        """Return distances of shape (query_count, image_count)."""
        units = self._concatenate_parts(queries)
        out = np.empty((len(units), sum(map(len, self._batches))))
        for index, batch in enumerate(self._batches):
            np.matmul(units, batch.astype(np.float64).T, out=out[:, index * BATCH_IMAGES :][:, : len(batch)])
        out -= 1
        out *= -self._total_weight
        return np.maximum(out, 0, out=out)

    def _concatenate_parts(self, vectors: Sequence[FeatureMatrix]) -> np.ndarray:
        columns: list[np.ndarray] = []
        for scale, matrix in zip(self._scales, vectors, strict=True):
            values = matrix.to_dense()[:, 0]
            lengths = np.linalg.norm(values, axis=1, keepdims=True)
            # Zero vectors get an axis of their own: their distance is 0 from each other and 1 from the rest.
            columns += scale * values / np.where(lengths, lengths, 1), scale * (lengths == 0)
        return np.round(np.hstack(columns) / STEP) * STEP
