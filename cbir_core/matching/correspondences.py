"""The intermediate values of keypoint matching, which `GeometricVerifier`'s kernel doesn't store."""

from typing import NamedTuple

import numpy as np

from ..descriptors.keypoints import Keypoints
from .geometric import MAX_DISTANCE_RATIO, MAX_ERROR_SHARE, compute_signatures, project_points

MAX_DIAMETER_RATIO = 1.3
"""Between a counterpart and the transformed keypoint: about one level of the scale space."""
MAX_ANGLE_ERROR = np.radians(30)


class NearestNeighbors(NamedTuple):
    """Each query keypoint's nearest result keypoint. All arrays have the shape (query_keypoint_count,).

    Attributes
    ----------
    indices : ndarray of int
    distances, second_distances : ndarray of int
        The Hamming distances between 256-bit signatures, to the nearest and the second nearest.
    is_mutual : ndarray of bool
        Whether the query keypoint is also the nearest to that result keypoint.
    """

    indices: np.ndarray
    distances: np.ndarray
    second_distances: np.ndarray
    is_mutual: np.ndarray

    @property
    def ratios(self) -> np.ndarray:
        """`distances` / `second_distances`, and 1 where both are 0."""
        return np.where(self.second_distances > 0, self.distances / np.maximum(self.second_distances, 1), 1)

    def select_matches(self, max_ratio: float = MAX_DISTANCE_RATIO) -> np.ndarray:
        """Flag the mutual neighbours that pass the ratio test. The default gives the verifier's matches."""
        return self.is_mutual & (self.distances < max_ratio * self.second_distances)


def find_nearest_keypoints(query: Keypoints, result: Keypoints) -> NearestNeighbors:
    """Compare all pairs of signatures. `query` needs at least one keypoint, and `result` at least two."""
    distances = np.zeros((len(query.frames), len(result.frames)), np.int16)
    for query_bits, result_bits in zip(compute_signatures(query), compute_signatures(result), strict=True):
        distances += np.bitwise_count(query_bits[:, np.newaxis] ^ result_bits)
    indices, (nearest, second) = distances.argmin(axis=1), np.partition(distances, 1, axis=1)[:, :2].T.copy()
    return NearestNeighbors(
        indices, nearest, second, distances.argmin(axis=0)[indices] == np.arange(len(indices))
    )


def compute_match_errors(
    transform: np.ndarray, query: Keypoints, result: Keypoints, indices: np.ndarray
) -> np.ndarray:
    """Return the distance in pixels from each transformed query keypoint to its match in `result`.

    `transform` is a `Geometry.transform`, and `indices` has one result keypoint per query keypoint.
    """
    expected = project_points(transform, query.frames[:, :2] / query.size) * result.size
    return np.linalg.norm(expected - result.frames[indices, :2], axis=1)


def find_counterparts(query: Keypoints, result: Keypoints, transform: np.ndarray) -> np.ndarray:
    """Return the index of the result keypoint whose frame repeats each query keypoint's, or -1.

    Parameters
    ----------
    query, result : Keypoints
    transform : ndarray of shape (3, 3)
        The known similarity transform from the query's pixels to the result's.
    """
    if not len(result.frames):
        return np.full(len(query.frames), -1)
    factor = complex(transform[0, 0], transform[1, 0])
    x, y = project_points(transform, query.frames[:, :2]).T[:, :, np.newaxis]
    errors = np.hypot(x - result.frames[:, 0], y - result.frames[:, 1])
    rows, columns = np.nonzero(errors < MAX_ERROR_SHARE * max(result.size))
    sources, targets = query.frames[rows], result.frames[columns]
    # The logarithm's real part is the error of scale, and its imaginary part the error of angle.
    changes = np.log(targets[:, 2] / sources[:, 2] * np.exp(1j * (targets[:, 3] - sources[:, 3])) / factor)
    is_similar = (abs(changes.real) < np.log(MAX_DIAMETER_RATIO)) & (abs(changes.imag) < MAX_ANGLE_ERROR)
    costs = np.full(errors.shape, np.inf)
    costs[rows[is_similar], columns[is_similar]] = errors[rows, columns][is_similar] + abs(
        changes[is_similar]
    )
    return np.where(np.isfinite(costs).any(axis=1), costs.argmin(axis=1), -1)
