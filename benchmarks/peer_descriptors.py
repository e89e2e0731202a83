"""The classic descriptors at their default settings, from OpenCV, scikit-image and PyWavelets.

Each takes the working image as height x width x RGB.
"""

import cv2
import numpy as np
import pywt
from skimage import feature


def _split_quadrants(image: np.ndarray) -> list[np.ndarray]:
    half = len(image) // 2
    return [image[:half, :half], image[:half, half:], image[half:, :half], image[half:, half:]]


def compute_moments(pixels: np.ndarray) -> np.ndarray:
    values = []
    for block in _split_quadrants(cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV_FULL).astype(np.float32)):
        mean, deviation = (array.ravel() for array in cv2.meanStdDev(block))
        third = np.array(cv2.mean(cv2.pow(block, 3))[:3]) - 3 * mean * deviation**2 - mean**3
        values.append(np.transpose([mean, deviation, np.cbrt(third)]))
    return np.array(values) / 255


_COLOR_PARTS = np.dstack([np.arange(256) * bins // 256 * step for bins, step in ((8, 9), (3, 3), (3, 1))])


def compute_correlogram(pixels: np.ndarray) -> np.ndarray:
    parts = cv2.LUT(cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV_FULL), _COLOR_PARTS.astype(np.uint8))
    colors = cv2.transform(parts, np.ones((1, 3)))
    padded, fractions = cv2.copyMakeBorder(colors, 8, 8, 8, 8, cv2.BORDER_CONSTANT, value=255), []
    for step in 1, 3, 5, 7:
        match_counts = np.zeros_like(colors)
        for dy, dx in (0, step), (step, 0), (step, step), (step, -step):
            match_counts += (padded[8 + dy : 264 + dy, 8 + dx : 264 + dx] == colors).view(np.uint8)
        counts = cv2.calcHist([colors, match_counts], [0, 1], None, [72, 5], [0, 72, 0, 5])
        fractions.append(counts @ np.arange(5) / np.maximum(4 * counts.sum(axis=1), 1))
    return np.transpose(fractions)


def compute_layout(pixels: np.ndarray) -> np.ndarray:
    small = cv2.resize(pixels, (8, 8), interpolation=cv2.INTER_AREA) / np.float32(255)
    channels = cv2.split(cv2.cvtColor(small, cv2.COLOR_RGB2YCrCb) - np.array([0, 0.5, 0.5], np.float32))
    y, cr, cb = (cv2.dct(channel).take([0, 1, 8, 16, 9, 2]) for channel in channels)
    return np.concatenate([y, cb[:3], cr[:3]])


def compute_lbp(pixels: np.ndarray) -> np.ndarray:
    """scikit-image's ring is round and its patterns are numbered otherwise."""
    gray, counts = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), []
    for radius in 1, 2, 4:
        patterns = feature.local_binary_pattern(gray, 8, radius, "nri_uniform").astype(np.uint8)
        counts.append([np.bincount(block.ravel(), minlength=59) for block in _split_quadrants(patterns)])
    return np.hstack(counts)


def compute_cooccurrence(pixels: np.ndarray) -> np.ndarray:
    blocks, angles = _split_quadrants(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) >> 4), np.arange(4) * np.pi / 4
    matrices = np.dstack([feature.graycomatrix(block, [1], angles, 16, symmetric=True) for block in blocks])
    names = "contrast", "homogeneity", "energy", "correlation", "entropy"
    contrast, *middle, entropy = (feature.graycoprops(matrices, name) for name in names)
    return np.dstack([np.sqrt(contrast) / 4, *middle, entropy / 4])


def compute_energies(pixels: np.ndarray) -> np.ndarray:
    channels = cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb).transpose(2, 0, 1)[[0, 2, 1]].astype(np.float32)
    values = []
    for level, bands in enumerate(pywt.wavedec2(channels, "haar", level=4)[:0:-1], 1):
        side = 128 >> level
        magnitudes = np.abs(bands).reshape(3, 3, 2, side, 2, side)
        means = (
            magnitudes.sum(axis=3).sum(axis=-1) / side**2,
            np.sqrt((magnitudes**2).sum(axis=3).sum(axis=-1)) / side,
        )
        values.append(np.concatenate(means) / 2**level)
    return np.sqrt(np.transpose(values, (3, 4, 2, 0, 1)) / 255)


_STRENGTH = np.digitize(np.arange(37), [4, 12, 36]) == np.arange(4)[:, np.newaxis]


def compute_gradients(pixels: np.ndarray) -> np.ndarray:
    gray = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    derivatives = (
        cv2.Sobel(gray, cv2.CV_32F, x, 1 - x, ksize=1, borderType=cv2.BORDER_REPLICATE) for x in (1, 0)
    )
    magnitude, angle = cv2.cartToPolar(*derivatives, angleInDegrees=True)
    values = []
    for block in zip(_split_quadrants(np.minimum(magnitude, 36)), _split_quadrants(angle), strict=True):
        fine_counts = cv2.calcHist(block, [0, 1], None, [37, 32], [0, 37, 0, 360])
        counts = _STRENGTH @ np.roll(fine_counts, 1, axis=1).reshape(37, 2, 8, 2).sum(axis=(1, 3))
        values.append([counts[0].sum(), *counts[1:].ravel()])
    return np.array(values)
