"""VLAD (Jégou et al., 2010): an image's keypoints, pooled into one vector for finding its category.

SIFT turns with the image, and the keypoints of the mirror image are pooled too, so the vector tolerates both.
"""

import functools

import numpy as np

from ..imaging import WorkingImage
from ..runtime import kernel
from .fisher import VOCABULARY_FILE
from .keypoints import DIMENSION, detect_keypoints
from .parameters import Parameter

SIDE = 256
KEYPOINT_COUNT = 200
CROP_SPREADS = 3.3
"""The side of the central crop, in spreads. Keypoints outside it would cost time and weigh little."""
SPREAD = Parameter(
    "spread",
    "Spread around the centre",
    "The deviation of the keypoints' Gaussian weights, in image sides. Large values weight all alike.",
    0.2,
    minimum=0.05,
    maximum=100,
)


@functools.cache
def load_centroids() -> np.ndarray:
    """Load the words, of shape (32, 128), which tools/make_vocabulary.py fits."""
    with np.load(VOCABULARY_FILE) as arrays:
        return arrays["vlad_centroids"]


@kernel(fast=True)
def _add_residuals(
    descriptors: np.ndarray, weights: np.ndarray, centroids: np.ndarray, sums: np.ndarray
) -> None:
    """A kernel, because a matrix product of this size would start BLAS threads inside the worker threads."""
    distances = np.empty(len(centroids), np.float32)
    for index in range(len(descriptors)):
        point = descriptors[index].astype(np.float32)
        for word in range(len(centroids)):
            distance = np.float32(0)
            for axis in range(DIMENSION):
                distance += (point[axis] - centroids[word, axis]) ** 2
            distances[word] = distance
        nearest = distances.argmin()
        for axis in range(DIMENSION):
            sums[nearest, axis] += weights[index] * (point[axis] - centroids[nearest, axis])


def compute_vlad(image: WorkingImage, spread: float) -> np.ndarray:
    """Sum the differences between the keypoints' descriptors and their nearest words.

    Returns
    -------
    ndarray of float, shape (1, 32 * 128)
        With unit norm, or zero for an image without keypoints.
    """
    # A photograph's subject is usually near its centre.
    native, share = image.get_native(SIDE), min(CROP_SPREADS * spread, 1)
    left, top = (int(side * (1 - share) / 2) for side in native.size)
    crop = native.crop((left, top, native.width - left, native.height - top))
    keypoints, centroids = detect_keypoints(crop, KEYPOINT_COUNT, share * SIDE), load_centroids()
    offsets = share * (keypoints.frames[:, :2] / keypoints.size - 0.5)
    weights = np.exp(-np.square(offsets).sum(axis=1) / (2 * spread**2))
    sums = np.zeros(centroids.shape)
    for view in keypoints, keypoints.mirror():
        _add_residuals(view.descriptors, weights, centroids, sums)
    return sums.reshape(1, -1) / (np.sqrt(np.square(sums).sum()) or 1)
