"""Short vectors whose Euclidean distances approximate a method's distances, for proposing candidates."""

from collections.abc import Sequence

import numpy as np

from ..features import SAMPLE_SIZE, FeatureMatrix
from ..matching import compute_minimum, compute_product
from ..methods import Part
from ..runtime import kernel

MAX_AXES = 128
MAX_BINS = 1024
"""A histogram with more bins is represented by those with the largest counts in the sample."""
INTERSECTION_EXPONENT = 0.625
"""For intersection and Manhattan, square roots give small bins too much weight."""
AXIS_STEP = 2.0**-12
"""Axes are rounded to multiples of this, since the last bits from LAPACK depend on its thread count."""


class Embedding:
    """The concatenation of the parts' embeddings, fitted on construction.

    Parameters
    ----------
    parts : sequence of Part
        Each with `has_embedding`.
    vectors : sequence of FeatureMatrix
        Each part's rows in content-hash order, so that the first ones are a random sample.
    """

    def __init__(self, parts: Sequence[Part], vectors: Sequence[FeatureMatrix]) -> None:
        pairs = zip(parts, vectors, strict=True)
        self._parts = [_PartEmbedding(part, matrix[:SAMPLE_SIZE]) for part, matrix in pairs]

    def apply(self, vectors: Sequence[FeatureMatrix], rows: slice = slice(None)) -> np.ndarray:
        """Return float32 points of shape (row_count, axis_count). No row depends on the others."""
        pairs = zip(self._parts, vectors, strict=True)
        return np.hstack([part.apply(matrix[rows]) for part, matrix in pairs])


class _PartEmbedding:
    """The principal components of one part's features, fitted on construction.

    Blocks are summed, unless the matching is aligned, because any block may be paired with any other.
    Counts are raised to a power that suits the distance, by default 0.5. The mean squared distance is
    proportional to the part's weight, as its term in a fusion is.
    """

    def __init__(self, part: Part, sample: FeatureMatrix) -> None:
        (blocks, width, _), distance = sample.layout, part.built_in_distance
        self._is_pooled, self._is_normalized = part.matching != "aligned", distance.name == "cosine"
        exponents: dict[object, float] = {compute_product: 1.0, compute_minimum: INTERSECTION_EXPONENT}
        self._exponent = 0.5 if distance.uses_square_roots else exponents.get(distance.overlap, 0.5)
        if sample.layout.is_histogram:
            bin_of_column = np.arange(blocks * width) % (width if self._is_pooled else blocks * width)
            columns, counts = np.concatenate(sample.rows).reshape(-1, 2).T
            sums = np.bincount(bin_of_column[columns], counts, bin_of_column[-1] + 1)
            bins = np.argsort(-sums, kind="stable")[: min(np.count_nonzero(sums), MAX_BINS)]
            slot_of_bin = np.full(len(sums), len(bins), np.uint32)  # the other bins share the last slot
            slot_of_bin[bins] = np.arange(len(bins))
            self._slot_of_column, self._slot_count = slot_of_bin[bin_of_column], len(bins) + 1
        values = self._pool_blocks(sample).astype(np.float64)
        values -= values.mean(axis=0)
        scale = np.float32(np.sqrt(part.weight * len(values) / (np.square(values).sum() or 1)))
        self._axes = np.ascontiguousarray(scale * _compute_principal_axes(values), np.float32)

    def apply(self, vectors: FeatureMatrix) -> np.ndarray:
        points = np.zeros((len(vectors), self._axes.shape[1]), np.float32)
        batch_size = max(1_000_000 // (len(self._axes) * vectors.layout.blocks), 1)
        for start in range(0, len(vectors), batch_size):
            _project_rows(self._pool_blocks(vectors[start : start + batch_size]), self._axes, points[start:])
        return points

    def _pool_blocks(self, vectors: FeatureMatrix) -> np.ndarray:
        blocks, width, _ = vectors.layout
        if vectors.layout.is_histogram:
            values: np.ndarray = np.zeros((len(vectors), self._slot_count), np.float32)
            vectors.add_counts(self._slot_of_column, values)
            values **= self._exponent
            return _normalize_lengths(values) if self._is_normalized else values
        values = np.concatenate(vectors.rows).reshape(-1, blocks, width)
        values = _normalize_lengths(values) if self._is_normalized else values
        return values.sum(axis=1) if self._is_pooled else values.reshape(len(vectors), -1)


def _normalize_lengths(values: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.square(values, dtype=np.float64).sum(axis=-1, keepdims=True))
    return (values / np.where(lengths, lengths, 1)).astype(np.float32)


def _compute_principal_axes(values: np.ndarray) -> np.ndarray:
    """Return unit columns of shape (width, axis_count), padded with zeros to a multiple of 8 for SIMD."""
    is_wide = values.shape[1] > len(values)  # then the Gram matrix is the smaller one
    variances, vectors = np.linalg.eigh(values @ values.T if is_wide else values.T @ values)
    largest = np.flatnonzero(variances > 1e-8 * max(variances[-1], 0))[::-1][:MAX_AXES]
    axes = values.T @ vectors[:, largest] / np.sqrt(variances[largest]) if is_wide else vectors[:, largest]
    axes = np.round(axes / AXIS_STEP) * AXIS_STEP
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(largest))])
    return np.pad(axes, [(0, 0), (0, -len(largest) % 8 if len(largest) else 8)])


@kernel()
def _project_rows(values: np.ndarray, axes: np.ndarray, points: np.ndarray) -> None:
    """Add values @ axes to `points`, skipping zeros. BLAS would round a row according to its position."""
    for row in range(len(values)):
        point = points[row]
        for column in range(len(axes)):
            value = values[row, column]
            if value != 0:
                for axis in range(len(point)):
                    point[axis] += value * axes[column, axis]
