"""Small overlapping patches, described by their shape or their colour and pooled as Fisher vectors.

A patch is 4 x 4 cells, and a cell is 4 x 4 pixels of the image at full, half or quarter size.
Patches stay in their rows and columns: the products of a row's matrices are then small enough that
BLAS doesn't start threads inside the worker threads.
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from ..imaging import WorkingImage
from ..runtime import get_data_path, kernel

VOCABULARY_FILE = get_data_path("vocabulary.npz")
CELL_SIDE = 4
CELLS_PER_PATCH_SIDE = 4
GRADIENT_NORM_EPSILON = 64
"""Added to a patch's summed gradients before dividing by them, so that noise isn't amplified."""

_POOLING_WEIGHTS = np.array([1, 3, 5, 7, 7, 5, 3, 1], np.float32) / 32
_TO_OPPONENT = np.array([[0.299, 0.587, 0.114], [1, -1, 0], [0.5, 0.5, -1]], np.float32) / 255


@kernel(fast=True)
def _pool_cells(maps: np.ndarray, cells: np.ndarray) -> None:
    """Weighted sums of 8 x 8 pixels, vertical and then horizontal. Pixels beyond the border add nothing."""
    side, margin = maps.shape[1], CELL_SIDE // 2
    line = np.empty(side + 2 * margin, np.float32)
    interior = line[margin:]
    for layer in range(len(maps)):
        for row in range(len(cells)):
            line[:] = 0
            top = row * CELL_SIDE - margin
            for y in range(max(top, 0), min(top + 2 * CELL_SIDE, side)):
                weight, pixels = _POOLING_WEIGHTS[y - top], maps[layer, y]
                for x in range(side):
                    interior[x] += weight * pixels[x]
            for column in range(len(cells)):
                total, window = np.float32(0), line[column * CELL_SIDE :]
                for x in range(2 * CELL_SIDE):
                    total += _POOLING_WEIGHTS[x] * window[x]
                cells[row, column, layer] = total


def compute_cell_means(maps: np.ndarray) -> np.ndarray:
    """Pool (map_count, side, side) to (rows, columns, map_count), sharing each pixel among nearby cells."""
    cells = np.empty((maps.shape[1] // CELL_SIDE, maps.shape[2] // CELL_SIDE, len(maps)), np.float32)
    _pool_cells(maps, cells)
    for border in (cells[0], cells[-1], cells[:, 0], cells[:, -1]):
        border /= _POOLING_WEIGHTS[CELL_SIDE // 2 :].sum()
    return cells


def _extract_patches(cells: np.ndarray, step: int = 1) -> np.ndarray:
    windows = sliding_window_view(cells, (CELLS_PER_PATCH_SIDE, CELLS_PER_PATCH_SIDE), (0, 1))[::step, ::step]
    return windows.transpose(0, 1, 3, 4, 2).reshape(*windows.shape[:2], -1)


def compute_edge_maps(gray: np.ndarray) -> np.ndarray:
    """Each gradient as a sum of the two nearest of eight directions: east, south-east, south and so on."""
    dx, dy = np.zeros((2, *gray.shape), np.float32)
    dx[1:-1, 1:-1] = gray[1:-1, 2:] - gray[1:-1, :-2]
    dy[1:-1, 1:-1] = gray[2:, 1:-1] - gray[:-2, 1:-1]
    maps = np.empty((8, *gray.shape), np.float32)
    for quarter in range(4):
        maps[2 * quarter] = dx - np.abs(dy)
        maps[2 * quarter + 1] = np.minimum(dx, dy) * 2**0.5
        dx, dy = dy, -dx
    return np.maximum(maps, 0, out=maps)


def extract_shape_patches(image: WorkingImage) -> list[np.ndarray]:
    """Return RootSIFT (Arandjelović and Zisserman, 2012): one (rows, columns, 128) array per scale."""
    gray, patches_by_scale = Image.fromarray(image.gray.astype(np.float32)), []
    for factor, step in ((1, 2), (2, 1), (4, 1)):
        edge_maps = compute_edge_maps(np.asarray(gray.reduce(factor)))
        patches = _extract_patches(compute_cell_means(edge_maps), step)
        patches = patches / (patches.sum(axis=2, keepdims=True) + GRADIENT_NORM_EPSILON)
        patches_by_scale.append(np.sqrt(patches))
    return patches_by_scale


def extract_color_patches(image: WorkingImage) -> list[np.ndarray]:
    """Return each cell's opponent-colour means and deviations: one (rows, columns, 96) array per scale."""
    patches_by_scale = []
    for factor in (2, 4):
        pixels = np.asarray(image.image.reduce(factor), np.float32)
        colors = np.ascontiguousarray((pixels @ _TO_OPPONENT.T).transpose(2, 0, 1))
        # The root of the saturation lets pale tints count beside vivid ones.
        colors[1:] *= 0.7 / np.sqrt(np.sqrt(colors[1] ** 2 + colors[2] ** 2) + 0.02)
        means = compute_cell_means(colors)
        variances = np.maximum(compute_cell_means(colors**2) - means**2, 0)
        cells = np.concatenate([means, np.sqrt(np.sqrt(variances + 1e-6))], axis=2)
        patches_by_scale.append(_extract_patches(cells))
    return patches_by_scale


class Vocabulary(NamedTuple):
    """A Gaussian mixture over the patches' principal axes. Its components are the visual words."""

    centre: np.ndarray
    axes: np.ndarray
    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    def compute_moments(self, patches: np.ndarray) -> np.ndarray:
        """Return the posterior-weighted sums of (1, x, x ** 2), of shape (word_count, 1 + 2 * axis_count)."""
        points = (patches - self.centre) @ self.axes
        powers = np.concatenate([np.ones_like(points[..., :1]), points, points**2], axis=2)
        offsets = np.log(self.weights) - (self.means**2 / self.variances + np.log(self.variances)).sum(1) / 2
        coefficients = np.column_stack([offsets, self.means / self.variances, -0.5 / self.variances])
        log_likelihoods = coefficients @ powers.mT
        # The floor avoids denormal numbers, which are slow.
        posteriors = np.exp(np.maximum(log_likelihoods - log_likelihoods.max(axis=1, keepdims=True), -30))
        return (posteriors / posteriors.sum(axis=1, keepdims=True) @ powers).sum(axis=0, dtype=np.float64)

    def compute_fisher_vector(self, patches_by_scale: list[np.ndarray]) -> np.ndarray:
        """Compute how the patches' means and variances differ from each word's (Perronnin et al., 2010).

        Cube roots stop a repeated patch, such as sky, from dominating. The vector has unit norm.
        """
        moments = sum(map(self.compute_moments, patches_by_scale))
        counts, first_moments, second_moments = np.split(moments, [1, 1 + self.axes.shape[1]], axis=1)
        mean_gradients = (first_moments - counts * self.means) / np.sqrt(self.variances)
        squared_deviations = second_moments - 2 * self.means * first_moments + counts * self.means**2
        variance_gradients = (squared_deviations / self.variances - counts) / 2**0.5
        gradients = np.hstack([mean_gradients, variance_gradients])
        vector = np.cbrt(gradients / np.sqrt(self.weights)[:, np.newaxis]).reshape(1, -1)
        return vector / np.sqrt(np.square(vector).sum())


@functools.cache
def load_vocabulary(kind: str) -> Vocabulary:
    """Load the vocabulary of `kind` "shape" or "color", which tools/make_vocabulary.py fits."""
    with np.load(VOCABULARY_FILE) as arrays:
        return Vocabulary(*(arrays[f"{kind}_{field}"] for field in Vocabulary._fields))


def compute_fisher_shape(image: WorkingImage) -> np.ndarray:
    """Compute the Fisher vector of the gradient patches.

    Returns
    -------
    ndarray of float, shape (1, 32 * 2 * 48)
        For each of 32 words, the gradients of its mean and variance along 48 axes.
    """
    return load_vocabulary("shape").compute_fisher_vector(extract_shape_patches(image))


def compute_fisher_color(image: WorkingImage) -> np.ndarray:
    """Compute the Fisher vector of the colour patches.

    Returns
    -------
    ndarray of float, shape (1, 32 * 2 * 32)
        For each of 32 words, the gradients of its mean and variance along 32 axes.
    """
    return load_vocabulary("color").compute_fisher_vector(extract_color_patches(image))
