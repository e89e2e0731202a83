"""Textbook RANSAC (Fischler and Bolles, 1981) that records every trial. Searches use `GeometricVerifier`."""

import math
from typing import NamedTuple

import numpy as np

from ..errors import CbirError

SAMPLE_SIZE = 3
"""The number of matches that determine an affine transform."""
MIN_DETERMINANT = 1.0
"""Twice the area of a sample's triangle, in square pixels. A smaller sample counts as collinear."""


class RansacTrials(NamedTuple):
    """The result of `run_ransac_trials`.

    Attributes
    ----------
    samples : ndarray of int, shape (trial_count, 3)
        The indices of each trial's matches.
    transforms : ndarray of shape (trial_count, 3, 3)
        NaN for a collinear sample, which has no inliers.
    is_inlier : ndarray of bool, shape (trial_count, match_count)
    """

    samples: np.ndarray
    transforms: np.ndarray
    is_inlier: np.ndarray

    @property
    def inlier_counts(self) -> np.ndarray:
        return self.is_inlier.sum(axis=1)

    def estimate_required_trials(self, confidence: float = 0.99) -> int | None:
        """Return log(1 - `confidence`) / log(1 - w ** 3) for the best inlier share w, or None if w is 0."""
        probability = float(self.is_inlier.mean(axis=1).max()) ** SAMPLE_SIZE
        if probability in (0, 1):
            return 1 if probability else None
        return math.ceil(math.log1p(-confidence) / math.log1p(-probability))


def run_ransac_trials(
    sources: np.ndarray, targets: np.ndarray, max_error: float, trial_count: int = 100, seed: int = 0
) -> RansacTrials:
    """Fit an affine transform to three random matches in each trial, and flag the matches that agree with it.

    Parameters
    ----------
    sources, targets : ndarray of shape (match_count, 2)
        The matched points, in pixels.
    max_error : float
        The upper bound on an inlier's distance from its transformed source, in pixels.
    trial_count, seed : int
    """
    if len(sources) < SAMPLE_SIZE:
        raise CbirError(f"RANSAC needs at least {SAMPLE_SIZE} matches, got {len(sources)}.")
    samples = np.random.default_rng(seed).random((trial_count, len(sources))).argsort(axis=1)[:, :SAMPLE_SIZE]
    points, images = (np.column_stack([xy, np.ones(len(xy))]) for xy in (sources, targets))
    is_solvable = np.abs(np.linalg.det(points[samples])) >= MIN_DETERMINANT
    transposed = np.full((trial_count, 3, 3), np.nan)
    transposed[is_solvable] = np.linalg.solve(points[samples[is_solvable]], images[samples[is_solvable]])
    errors = np.linalg.norm(points @ transposed - images, axis=2)
    return RansacTrials(samples, transposed.mT, errors < max_error)
