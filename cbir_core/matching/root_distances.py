"""Distances between fourth roots of histograms, which give small bins more weight."""

import numpy as np

from ..features import FeatureMatrix
from ..runtime import kernel, map_in_threads

BATCH_IMAGES = 500


@kernel(fast=True)
def _add_root_differences(
    pairs: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    bin_of_column: np.ndarray,
    examples: np.ndarray,
    distances: np.ndarray,
) -> None:
    """Add |image|^2 - 2 image . example, visiting only the bins that the image uses."""
    counts, roots = np.zeros(len(examples), np.float32), np.zeros(len(examples) + 8, np.float32)
    bins = np.zeros(len(roots), np.uint32)
    for image in range(len(ends)):
        row, bin_count = pairs[starts[image] : ends[image]], np.uint64(0)
        for index in range(0, len(row), 2):
            bins[bin_count] = bin_index = bin_of_column[row[index]]
            bin_count += np.uint64(counts[bin_index] == 0)
            counts[bin_index] += row[index + 1]
        for entry in range(bin_count):
            roots[entry], counts[bins[entry]] = counts[bins[entry]], 0
        norm, out = np.float32(0), distances[image]
        for entry in range(bin_count):
            root = np.sqrt(roots[entry])
            norm, roots[entry] = norm + root, -2 * np.sqrt(root)
        roots[bin_count:][:8] = 0
        out += norm
        for entry in range(0, np.int64(bin_count), 8):  # eight bins for each load and store of `out`
            a, b, c, d, e, f, g, h = roots[entry : entry + 8]
            s, t, u, v, w, x, y, z = bins[entry : entry + 8]
            for column in range(len(out)):
                out[column] += (
                    (a * examples[s, column] + b * examples[t, column])
                    + (c * examples[u, column] + d * examples[v, column])
                    + (e * examples[w, column] + f * examples[x, column])
                    + (g * examples[y, column] + h * examples[z, column])
                )


def compute_root_distances(examples: FeatureMatrix, images: FeatureMatrix, pooled: bool) -> np.ndarray:
    """Return squared Euclidean distances between the fourth roots of counts.

    Parameters
    ----------
    examples, images : FeatureMatrix
        Histograms of one layout.
    pooled : bool
        Sum each image's blocks first. Otherwise, blocks with equal indices are compared.

    Returns
    -------
    ndarray of shape (len(examples), len(images))
    """
    blocks, width, total = images.layout
    counts = examples.to_dense() * total
    counts = counts.sum(axis=1) if pooled else counts.reshape(len(examples), -1)
    roots = np.sqrt(np.sqrt(counts.T.astype(np.float32, order="C")))
    bin_of_column = np.arange(blocks * width, dtype=np.uint32) % len(roots)
    norms = np.sqrt(counts).sum(axis=1).astype(np.float32)

    out = np.empty((len(examples), len(images)), np.float32)

    def fill_columns(start: int) -> None:
        batch = images[start : start + BATCH_IMAGES]
        distances = np.tile(norms, (len(batch), 1))
        _add_root_differences(batch.values, batch.starts, batch.ends, bin_of_column, roots, distances)
        distances[distances <= 1e-4 * norms] = 0  # rounding error
        out[:, start : start + BATCH_IMAGES] = distances.T

    map_in_threads(fill_columns, range(0, len(images), BATCH_IMAGES))
    return out
