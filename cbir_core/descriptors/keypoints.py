"""SIFT keypoints (Lowe, 2004) with RootSIFT descriptors (Arandjelović and Zisserman, 2012)."""

import importlib.metadata
from typing import NamedTuple

import numpy as np
from PIL import Image
lazy import cv2

from ..imaging import WorkingImage
from .parameters import Parameter

MAX_SIDE = 512
MIN_SIDE = 256
"""Smaller images are enlarged to this longer side, since they would have few keypoints."""
DIMENSION = 128
RECORD = np.dtype([("frame", "<u2", 4), ("descriptor", "u1", DIMENSION // 2)])
"""One keypoint: its frame in fixed point, and 4 bits per descriptor value."""
LEVELS_PER_UNIT = 60
"""RootSIFT values rarely exceed 1/4, which this maps to the highest 4-bit level."""
CONTRAST_THRESHOLDS = 0.012, 0.002
"""The second is for images that have fewer than MIN_KEYPOINTS with the first, such as hazy ones."""
MIN_KEYPOINTS = 100
SELECTION_GRID = 8

PARAMETERS = (
    Parameter("points", "Keypoints", "The most keypoints per image.", 600, minimum=10, maximum=5000),
    Parameter(
        "words",
        "Visual words",
        "The largest size of the vocabulary that is learned on the collection.",
        4096,
        minimum=1,
        maximum=65536,
        affects_features=False,
    ),
    Parameter(
        "selectivity",
        "Selectivity",
        "The exponent on the similarity within a visual word. Higher values discount weak matches more.",
        3.0,
        minimum=1,
        maximum=10,
        affects_features=False,
    ),
    Parameter(
        "shortlist",
        "Shortlist",
        "How many of the nearest images the geometric re-ranker verifies.",
        30,
        minimum=1,
        maximum=1000,
        affects_features=False,
    ),
)

_FRAME_STEPS = np.array([1 / 32, 1 / 32, 1 / 32, 2 * np.pi / 2**16], np.float32)
# Mirroring an image reverses a descriptor's rows of cells and the direction of its orientation bins.
_MIRRORED_ORDER = np.arange(DIMENSION).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()


class Keypoints(NamedTuple):
    """One image's local features.

    Attributes
    ----------
    size : (width, height)
        Of the image on which they were detected.
    frames : ndarray of float32, shape (keypoint_count, 4)
        x, y and diameter in pixels, from the image's top left corner, and the clockwise angle in radians.
    descriptors : ndarray of uint8, shape (keypoint_count, 128)
        RootSIFT times LEVELS_PER_UNIT, from 0 to 15.
    """

    size: tuple[int, int]
    frames: np.ndarray
    descriptors: np.ndarray

    @staticmethod
    def from_records(records: np.ndarray) -> Keypoints:
        """Invert `to_records`. `records` may also be their bytes, as in a FeatureMatrix."""
        records = records.view(RECORD)
        (width, height, *_), packed = records["frame"][0].tolist(), records["descriptor"][1:]
        frames = records["frame"][1:] * _FRAME_STEPS
        return Keypoints((width, height), frames, np.hstack([packed & 15, packed >> 4]))

    def to_records(self) -> np.ndarray:
        """Return RECORDs of shape (1 + keypoint_count,). The first one holds `size`."""
        records, (low, high) = np.zeros(1 + len(self.frames), RECORD), np.hsplit(self.descriptors, 2)
        records["frame"][0, :2] = self.size
        records["frame"][1:] = np.rint(self.frames / _FRAME_STEPS) % 2**16
        records["descriptor"][1:] = low | high << 4
        return records

    def mirror(self) -> Keypoints:
        """Return the keypoints of the image flipped left to right, without detecting them again."""
        frames = (self.frames * [-1, 1, 1, -1] + [self.size[0], 0, 0, np.pi]).astype(np.float32)
        return Keypoints(self.size, frames, self.descriptors.take(_MIRRORED_ORDER, axis=1))


def get_opencv_version() -> str:
    """Return the version for cache keys, without importing OpenCV."""
    return importlib.metadata.version("opencv-python-headless")


def create_detector(max_count: int, contrast_threshold: float) -> cv2.SIFT:
    """Return OpenCV's SIFT, set to give enough candidates for a selection of `max_count` keypoints."""
    # Precise upscaling removes an offset of the positions, which `Keypoints.mirror` would double.
    return cv2.SIFT_create(3 * max_count, 3, contrast_threshold, 10, 1.6, cv2.CV_8U, True)


def _select_keypoints(positions: np.ndarray, strengths: np.ndarray, max_count: int) -> np.ndarray:
    """Return the indices of the highest strengths, each divided by its squared rank within its grid cell.

    Otherwise the text around a pasted photograph would take all the keypoints. `positions` are in [0, 1).
    """
    cells = (positions * SELECTION_GRID).astype(np.int64) @ [1, SELECTION_GRID]
    order = np.lexsort((-strengths, cells))
    ranks = 1 + np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    return order[np.argsort(-strengths[order] / ranks**2, kind="stable")[:max_count]]


def detect_keypoints(image: Image.Image, max_count: int, min_side: float = MIN_SIDE) -> Keypoints:
    """Return at most `max_count` strong keypoints, spread over `image` enlarged to `min_side`."""
    gray = image.convert("L")
    if (scale := min_side / max(gray.size)) > 1:
        gray = gray.resize((round(gray.width * scale), round(gray.height * scale)), Image.Resampling.BICUBIC)
    cv2.setNumThreads(1)  # images are processed in parallel already
    for threshold in CONTRAST_THRESHOLDS:
        points, histograms = create_detector(max_count, threshold).detectAndCompute(np.asarray(gray), None)
        if len(points) >= min(MIN_KEYPOINTS, max_count):
            break
    if not points:
        return Keypoints(gray.size, np.empty((0, 4), np.float32), np.empty((0, DIMENSION), np.uint8))
    values = np.array([(*point.pt, point.size, point.angle, point.response) for point in points])
    # Contrast alone would select small keypoints, which a reduced copy of the image doesn't have.
    selection = _select_keypoints(values[:, :2] / gray.size, values[:, 2] * values[:, 4], max_count)
    frames = values[selection, :4] * [1, 1, 1, np.pi / 180] + [0.5, 0.5, 0, 0]
    histograms = histograms[selection].astype(np.float32)
    roots = np.sqrt(histograms / np.maximum(histograms.sum(axis=1, keepdims=True), 1))
    descriptors = np.minimum(np.rint(LEVELS_PER_UNIT * roots), 15).astype(np.uint8)
    return Keypoints(gray.size, frames.astype(np.float32), descriptors)


def compute_keypoints(image: WorkingImage, points: int) -> np.ndarray:
    """Detect and describe at most `points` keypoints, at the image's own aspect ratio.

    Returns
    -------
    ndarray of RECORD, shape (1 + keypoint_count,)
        See `Keypoints.to_records`.
    """
    return detect_keypoints(image.get_native(MAX_SIDE), points).to_records()
