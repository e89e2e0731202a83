"""PCA whitening: projecting features on their principal axes and reducing the differences in variance.

Correlated values, such as the bins of a blue sky, then count once rather than many times (Jégou and
Chum, 2012). It is fitted on the collection's images, without labels.
"""

from collections.abc import Iterator

import numpy as np

from .matrix import FeatureMatrix, Layout

SAMPLE_SIZE = 1000
MAX_AXES = 128
MIN_AXES = 16
IMAGES_PER_AXIS = 7
"""In a small collection, further axes describe single images rather than kinds of image."""
MAX_DIMENSIONS = 4096
STRENGTH = 0.5
"""0 keeps each axis's variance and 1 makes all variances equal, which amplifies noise."""


def _iterate_batches(matrix: FeatureMatrix) -> Iterator[np.ndarray]:
    """Yield arrays of shape (image_count, layout.size), of about 4 MB. Histograms are square-rooted."""
    for batch in matrix.split(max(500_000 // matrix.layout.size, 1)):
        values = batch.to_dense().reshape(len(batch), -1)
        yield np.sqrt(values, out=values) if matrix.layout.is_histogram else values


def _select_dimensions(sample: FeatureMatrix) -> np.ndarray:
    sums, squares = np.zeros((2, sample.layout.size))
    for batch in _iterate_batches(sample):
        sums += batch.sum(axis=0)
        squares += np.square(batch, out=batch).sum(axis=0)
    return np.sort(np.argsort(sums**2 / len(sample) - squares, kind="stable")[:MAX_DIMENSIONS])


class Whitening:
    """A whitening transform, fitted on construction.

    Parameters
    ----------
    sample : FeatureMatrix
        The training rows. Only the MAX_DIMENSIONS columns with the highest variance are used.
    """

    def __init__(self, sample: FeatureMatrix) -> None:
        self._columns = _select_dimensions(sample)
        values = np.concatenate([batch[:, self._columns] for batch in _iterate_batches(sample)])
        self._mean = values.mean(axis=0)
        values -= self._mean
        # With fewer rows than columns, the Gram matrix gives the same axes faster than the covariance.
        eigenvalues, eigenvectors = np.linalg.eigh(values @ values.T)
        rank = np.count_nonzero(eigenvalues > 1e-10 * eigenvalues[-1] + 1e-20)
        axis_count = min(rank, np.clip(len(values) // IMAGES_PER_AXIS, MIN_AXES, MAX_AXES))
        largest = np.arange(len(eigenvalues))[::-1][:axis_count]
        scales = eigenvalues[largest] ** -0.5 * (eigenvalues[largest] / len(values)) ** (-STRENGTH / 2)
        self._axes = values.T @ (eigenvectors[:, largest] * scales) if rank else np.eye(len(self._mean), 1)

    @property
    def nbytes(self) -> int:
        return self._columns.nbytes + self._mean.nbytes + self._axes.nbytes

    def apply(self, matrix: FeatureMatrix) -> FeatureMatrix:
        """Return the whitened rows, each one dense block."""
        axis_count = self._axes.shape[1]
        values, start = np.empty((len(matrix), axis_count), np.float32), 0
        for batch in _iterate_batches(matrix):
            values[start : start + len(batch)] = (batch[:, self._columns] - self._mean) @ self._axes
            start += len(batch)
        return FeatureMatrix.from_lengths(
            Layout(1, axis_count, 0), values.ravel(), np.full(start, axis_count)
        )
