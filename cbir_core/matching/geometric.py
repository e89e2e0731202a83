"""Geometric verification: matching two images' keypoints, and fitting one transform to the matches.

Every match proposes a similarity transform through its keypoints' scales and angles (Philbin et al., 2007).
RANSAC then fits a homography to the largest consensus, which has so few outliers that it ends quickly.
"""

import functools
from dataclasses import dataclass, field

import numpy as np
lazy import cv2

from ..descriptors.keypoints import Keypoints
from ..runtime import kernel
from .hamming import count_bits

SIGNATURE_LEVELS = 3, 6
"""A signature has one bit per descriptor value and level, so Hamming distance approximates Manhattan."""
MAX_DISTANCE_RATIO = 0.95
"""Of a match to the second nearest keypoint (Lowe, 2004)."""
MAX_HYPOTHESES = 100
MAX_DRIFT = 0.25
"""The error that a hypothesis may make, relative to the distance from the match that proposed it."""
MAX_FRAME_CHANGE = 0.5
"""The relative difference between two matches' scale and rotation, taken as one complex factor."""
MAX_ERROR_SHARE = 0.01
"""An inlier's reprojection error, as a share of the result's longer side."""
CHANCE_INLIERS = 5
"""Unrelated photographs rarely have more inliers."""

UNIT_SQUARE = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])
_NO_KEY = np.int32(2**30)


def project_points(transform: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Apply the (3, 3) homography `transform` to `points` of shape (point_count, 2)."""
    projected = points @ transform[:, :2].T + transform[:, 2]
    with np.errstate(divide="ignore", invalid="ignore"):
        return projected[:, :2] / projected[:, 2:]


@dataclass(frozen=True, eq=False)
class Geometry:
    """The matches between a query and a result. Coordinates are fractions of an image's width and height.

    Attributes
    ----------
    query_points, result_points : ndarray of shape (match_count, 2)
        x and y from the top left corner. `query_points` refer to the query as given, even if `is_mirrored`.
    is_inlier : ndarray of bool, shape (match_count,)
    is_mirrored : bool
        Whether the result shows the query's mirror image.
    """

    query_points: np.ndarray = field(repr=False)
    result_points: np.ndarray = field(repr=False)
    is_inlier: np.ndarray = field(repr=False)
    is_mirrored: bool

    @property
    def inlier_count(self) -> int:
        return int(self.is_inlier.sum())

    def sample_matches(self, max_count: int, is_inlier: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """Return the query's and the result's points of at most `max_count` inliers, or outliers."""
        matches = np.flatnonzero(self.is_inlier == is_inlier)
        sample = matches[np.linspace(0, len(matches) - 1, min(len(matches), max_count), dtype=int)]
        return self.query_points[sample], self.result_points[sample]

    @functools.cached_property
    def transform(self) -> np.ndarray | None:
        """The (3, 3) homography from query to result, or None if the inliers don't determine one.

        It is affine unless perspective fits clearly better, since an affine map extrapolates more reliably.
        """
        if self.inlier_count <= CHANCE_INLIERS:
            return None
        sources, targets = self.query_points[self.is_inlier], self.result_points[self.is_inlier]
        weights = np.ones((len(sources), 1))
        design = np.hstack([sources, weights])
        for _ in range(4):  # reweighting approximates least absolute errors: large keypoints are imprecise
            coefficients, _, rank, _ = np.linalg.lstsq(design * weights, targets * weights, rcond=1e-3)
            errors = np.linalg.norm(design @ coefficients - targets, axis=1, keepdims=True)
            weights = (errors + 1e-4) ** -0.5
        transform, error = np.vstack([coefficients.T, [0, 0, 1]]), float(np.median(errors))
        if len(sources) > 2 * CHANCE_INLIERS and error > 5e-4:
            homography = cv2.findHomography(sources, targets, cv2.LMEDS)[0]
            if homography is not None:
                errors = np.linalg.norm(project_points(homography, sources) - targets, axis=1)
                transform = homography if np.median(errors) < 0.7 * error else transform
        depths = UNIT_SQUARE @ transform[2, :2] + transform[2, 2]
        determinant = np.linalg.det(transform) * (-1 if self.is_mirrored else 1)
        return transform if rank == 3 and depths.min() > 0 and determinant > 1e-6 else None

    @property
    def outline(self) -> np.ndarray | None:
        """The query's corners in the result, clockwise from its top left: shape (4, 2), or None."""
        return None if self.transform is None else project_points(self.transform, UNIT_SQUARE)

    def describe_outline(self) -> str:
        """Return the legend of a picture of the result with `outline` drawn in white."""
        if self.inlier_count <= CHANCE_INLIERS:
            return f"That shows no shared object: unrelated photos often have up to {CHANCE_INLIERS}."
        if (corners := self.outline) is None:
            return "They don't determine where the query lies in the result."
        query = "the mirrored query" if self.is_mirrored else "the query"
        edge_points = np.linspace(corners, np.roll(corners, 1, axis=0), 200).reshape(-1, 2)
        if (np.abs(edge_points - 0.5) < 0.495).all(axis=1).any():
            return f"The white outline is where {query} lies in the result."
        return f"The whole result lies within {query}, so there is no outline to show."


class GeometricVerifier:
    """Verifies results against one `query`, as given and mirrored."""

    def __init__(self, query: Keypoints) -> None:
        self._query = query
        self._views = [(view.frames, compute_signatures(view)) for view in (query, query.mirror())]

    def verify(self, result: Keypoints) -> Geometry:
        """Return the matches with `result`, for the orientation of the query with the larger consensus."""
        signatures, max_error = compute_signatures(result), MAX_ERROR_SHARE * max(result.size)
        candidates = []
        for frames, query_signatures in self._views:
            rows, columns = _match_signatures(query_signatures, signatures)
            is_consistent = _find_consensus(frames[rows], result.frames[columns], 1.5 * max_error)
            candidates.append((rows, columns, is_consistent))
        is_mirrored = bool(candidates[1][2].sum() > candidates[0][2].sum())
        rows, columns, is_consistent = candidates[is_mirrored]
        sources = self._views[is_mirrored][0][rows, :2].astype(np.float64)
        targets = result.frames[columns, :2].astype(np.float64)
        return Geometry(
            self._query.frames[rows, :2] / self._query.size,
            targets / result.size,
            _find_inliers(sources, targets, is_consistent, max_error),
            is_mirrored,
        )


def compute_signatures(keypoints: Keypoints) -> np.ndarray:
    """Return uint64 of shape (4, keypoint_count), transposed so that the matcher's loop vectorizes."""
    bits = [np.packbits(keypoints.descriptors > level, axis=1) for level in SIGNATURE_LEVELS]
    return np.hstack(bits).view(np.uint64).T.copy()


def _find_inliers(
    sources: np.ndarray, targets: np.ndarray, is_consistent: np.ndarray, max_error: float
) -> np.ndarray:
    if is_consistent.sum() > CHANCE_INLIERS:
        homography, _ = cv2.findHomography(
            sources[is_consistent], targets[is_consistent], cv2.RANSAC, max_error, maxIters=200
        )
        if homography is not None:  # under perspective, it also fits matches outside the consensus
            return np.linalg.norm(project_points(homography, sources) - targets, axis=1) < max_error
    return np.zeros(len(sources), np.bool_)


@kernel(count_bits)
def _match_signatures(query: np.ndarray, result: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the mutual nearest neighbours that pass the ratio test.

    A key is a distance in the high bits and an index in the low 16, so its minimum gives both.
    """
    row_count, column_count = query.shape[1] if result.shape[1] else 0, result.shape[1]
    keys, column_keys = np.empty(column_count, np.int32), np.full(column_count, _NO_KEY, np.int32)
    nearest, is_match = np.empty(row_count, np.int64), np.empty(row_count, np.bool_)
    for row in range(row_count):
        a, b, c, d = query[0, row], query[1, row], query[2, row], query[3, row]
        for column in range(column_count):
            keys[column] = (
                count_bits(a ^ result[0, column])
                + count_bits(b ^ result[1, column])
                + count_bits(c ^ result[2, column])
                + count_bits(d ^ result[3, column])
            ) << np.uint64(16)
        first = second = _NO_KEY
        for column in range(column_count):
            column_keys[column] = min(column_keys[column], np.int32(keys[column] | row))
            keys[column] |= column
            first = min(first, keys[column])
        keys[first & 0xFFFF] = _NO_KEY
        for column in range(column_count):
            second = min(second, keys[column])
        nearest[row], is_match[row] = first & 0xFFFF, first >> 16 < MAX_DISTANCE_RATIO * (second >> 16)
    for row in range(row_count):
        is_match[row] &= column_keys[nearest[row]] & 0xFFFF == row
    rows = np.flatnonzero(is_match)
    return rows, nearest[rows]


def _square_modulus(value: complex) -> float:
    return value.real**2 + value.imag**2


@kernel(_square_modulus)
def _find_consensus(query: np.ndarray, result: np.ndarray, max_error: float) -> np.ndarray:
    """Flag the largest set of matched frames that agree with the similarity transform of one of them."""
    sources, targets = query[:, 0] + 1j * query[:, 1], result[:, 0] + 1j * result[:, 1]
    factors = result[:, 2] / query[:, 2] * np.exp(1j * (result[:, 3] - query[:, 3]))
    best, current, best_count = np.zeros(len(query), np.bool_), np.empty(len(query), np.bool_), 0
    for seed in range(min(len(query), MAX_HYPOTHESES)):
        factor, count = factors[seed], 0
        for match in range(len(query)):
            offset = factor * (sources[match] - sources[seed])
            error = _square_modulus(targets[match] - targets[seed] - offset)
            current[match] = (error < max_error**2 + MAX_DRIFT**2 * _square_modulus(offset)) & (
                _square_modulus(factors[match] - factor) < MAX_FRAME_CHANGE**2 * _square_modulus(factor)
            )
            count += current[match]
        if count > best_count:
            best, current, best_count = current, best, count
    return best
