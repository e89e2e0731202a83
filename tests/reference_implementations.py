"""Slow, direct reference implementations against which the kernels are tested."""

import colorsys
import math
from fractions import Fraction

import numpy as np
from PIL import Image
from scipy.optimize import linear_sum_assignment
from scipy.spatial import distance as spatial

from cbir_core.features.matrix import FeatureMatrix, pack_row
from cbir_core.imaging.working_image import WorkingImage


def build_working_image(pixels):
    return WorkingImage(Image.fromarray(np.array(pixels, np.uint8)))


def build_feature_matrix(images):
    layouts, rows = zip(*map(pack_row, images), strict=True)
    return FeatureMatrix.from_rows(layouts[0], rows)


def split_blocks(image, grid):
    return [block for band in np.split(image, grid) for block in np.split(band, grid, axis=1)]


def compute_exact_channels(space, r, g, b):
    """R, G and B are Fractions from 0 to 1, and so is the result."""
    f, half = Fraction, Fraction(1, 2)
    y = f("0.299") * r + f("0.587") * g + f("0.114") * b
    if space == "hsv":
        h, s, _ = colorsys.rgb_to_hsv(float(r), float(g), float(b))
        return f(h).limit_denominator(24_000), f(s).limit_denominator(4000), max(r, g, b)
    return {
        "rgb": (r, g, b),
        "gray": (y,),
        "yiq": (
            y,
            (f("0.596") * r - f("0.274") * g - f("0.322") * b) / f("1.192") + half,
            (f("0.211") * r - f("0.523") * g + f("0.312") * b) / f("1.046") + half,
        ),
        "ycbcr": (y, (b - y) / f("1.772") + half, (r - y) / f("1.402") + half),
    }[space]


def compute_exact_bin(space, bins, color):
    channels = compute_exact_channels(space, *color)
    return np.ravel_multi_index(
        [min(math.floor(n * x), n - 1) for n, x in zip(bins, channels, strict=True)], bins
    )


BLOCK_DISTANCES = {
    "intersection": lambda h, g: 1 - np.minimum(h, g).sum() / min(h.sum(), g.sum()),
    "euclidean": spatial.euclidean,
    "bray-curtis": spatial.braycurtis,
    "manhattan": spatial.cityblock,
    "chi-squared": lambda h, g: ((h - g)[h + g > 0] ** 2 / (h + g)[h + g > 0]).sum() / 2,
    "hellinger": lambda h, g: spatial.euclidean(np.sqrt(h), np.sqrt(g)) / math.sqrt(2),
    "jensen-shannon": lambda h, g: spatial.jensenshannon(h, g, base=2),
    "cosine": spatial.cosine,
}


def compute_mshp_pairs(matrix):
    remaining, pairs = np.array(matrix, float), []
    for _ in remaining:
        row, column = np.unravel_index(remaining.argmin(), remaining.shape)
        pairs.append((row, column))
        remaining[row, :] = remaining[:, column] = np.inf
    return pairs


MATCHED_TOTALS = {
    "mshp": lambda matrix: sum(matrix[pair] for pair in compute_mshp_pairs(matrix)),
    "optimal": lambda matrix: matrix[linear_sum_assignment(matrix)].sum(),
    "aligned": np.trace,
}


def compute_block_distances(query, image, distance):
    if query.dtype.kind != "f":
        query, image = query / query[0].sum(), image / image[0].sum()
    query, image = query.astype(float), image.astype(float)
    return np.array([[BLOCK_DISTANCES[distance](h, g) for g in image] for h in query])
