"""Retrieval as an optimised script built on FAISS, BLAS, SciPy, OpenCV and NumPy, on every core.

Features are images x blocks x bins in float32, without the bins that no image uses.
"""

import functools
import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import faiss
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from threadpoolctl import ThreadpoolController

CORE_COUNT = os.cpu_count() or 1

Pairwise = Callable[[np.ndarray, np.ndarray], np.ndarray]


@functools.cache
def _get_threadpool_controller() -> ThreadpoolController:
    return ThreadpoolController()


def map_on_all_cores(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """One thread per core. The libraries' own threads are disabled to avoid oversubscription."""
    cv2.setNumThreads(1)
    executor = ThreadPoolExecutor(CORE_COUNT, initializer=faiss.omp_set_num_threads, initargs=(1,))
    with _get_threadpool_controller().limit(limits=1, user_api="blas"), executor:
        return list(executor.map(function, items))


def drop_unused_bins(features: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(features[:, :, features.any(axis=(0, 1))], np.float32)


def compute_faiss_l1(queries: np.ndarray, images: np.ndarray) -> np.ndarray:
    return faiss.pairwise_distances(queries, images, faiss.METRIC_L1)


def _append_norms(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two more columns, so that one product gives the squared distances."""
    norms = np.vecdot(features, features)[..., np.newaxis]
    ones = np.ones_like(norms)
    return np.dstack([-2 * features, norms, ones]), np.dstack([features, ones, norms])


def _compute_root(squares: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def _compute_chi_squared(queries: np.ndarray, images: np.ndarray) -> np.ndarray:
    return np.array([[cv2.compareHist(h, g, cv2.HISTCMP_CHISQR_ALT) for g in images] for h in queries]) / 4


def _prepare_features(features: np.ndarray, distance: str) -> tuple[np.ndarray, np.ndarray, Pairwise]:
    """The features as queries and as images, and the function that gives their block distances."""
    if distance in ("euclidean", "hellinger"):
        sides = _append_norms(features if distance == "euclidean" else np.sqrt(features / 2))
        return *sides, lambda queries, images: _compute_root(queries @ images.T)
    if distance == "cosine":
        units = features / np.linalg.norm(features, axis=2, keepdims=True)
        return units, units, lambda queries, images: 1 - queries @ images.T
    if distance == "jensen-shannon":
        return features, features, lambda *sides: cdist(*sides, "jensenshannon") / np.sqrt(np.log(2))
    scaled = features / 2 if distance == "intersection" else features
    return scaled, scaled, _compute_chi_squared if distance == "chi-squared" else compute_faiss_l1


def match_mshp(cells: np.ndarray) -> np.ndarray:
    """The totals of pairs x blocks x blocks, which it overwrites."""
    pairs, blocks, _ = cells.shape
    rows, columns = np.divmod(np.arange(blocks * blocks), blocks)
    masks = np.where((rows == rows[:, None]) | (columns == columns[:, None]), np.float32(np.inf), 0)
    cells, starts, totals = cells.reshape(pairs, -1), np.arange(pairs) * blocks * blocks, np.zeros(pairs)
    for step in range(blocks):
        selected = cells.argmin(axis=1)
        totals += cells.take(starts + selected)
        if step < blocks - 1:
            cells += masks.take(selected, axis=0)
    return totals


def match_optimal(cells: np.ndarray) -> np.ndarray:
    columns = np.array([linear_sum_assignment(matrix)[1] for matrix in cells])
    return np.take_along_axis(cells, columns[..., np.newaxis], axis=2).sum(axis=(1, 2))


def compute_distances(
    features: np.ndarray, distance: str, matching: str = "mshp", max_queries: int = 0
) -> np.ndarray:
    """From the first `max_queries` images (0 for all) to every image."""
    as_queries, as_images, pairwise = _prepare_features(features, distance)
    image_count, block_count, width = as_images.shape
    query_count = max_queries or image_count

    def compute_rows(group: np.ndarray) -> np.ndarray:
        cells = pairwise(group.reshape(-1, width), as_images.reshape(-1, width))
        by_query = cells.reshape(len(group), block_count, image_count, block_count).swapaxes(1, 2)
        return np.array(
            [(match_mshp if matching == "mshp" else match_optimal)(matrix.copy()) for matrix in by_query]
        )

    groups = np.array_split(as_queries[:query_count], max(CORE_COUNT, query_count * block_count // 200))
    return np.concatenate(map_on_all_cores(compute_rows, groups))


def compute_scores(matrix: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """Precision at 10 and mAP for categories of one size, with each query left out."""
    np.fill_diagonal(matrix, np.inf)

    def score_rows(rows: np.ndarray) -> np.ndarray:
        hits = labels[matrix[rows].argsort(axis=1)[:, :-1]] == labels[rows, np.newaxis]
        ranks = hits.nonzero()[1].reshape(len(rows), -1) + 1
        return np.array(
            [(ranks <= 10).sum(axis=1) / 10, (np.arange(1, ranks.shape[1] + 1) / ranks).mean(axis=1)]
        )

    precision, average = np.hstack(map_on_all_cores(score_rows, np.array_split(np.arange(len(matrix)), 8)))
    return precision.mean(), average.mean()


def search_top_10(features: np.ndarray, query: int) -> np.ndarray:
    """By intersection. MSHP needs every block's distance, so the flat search keeps them all."""
    blocks, width = features.shape[1:]

    def compute_totals(images: np.ndarray) -> np.ndarray:
        return match_mshp(
            compute_faiss_l1(images.reshape(-1, width), features[query]).reshape(-1, blocks, blocks)
        )

    totals = np.concatenate(map_on_all_cores(compute_totals, np.array_split(features, 16)))
    totals[query] = np.inf
    nearest = np.argpartition(totals, 10)[:10]
    return nearest[totals[nearest].argsort()]


def read_image(file: Path, flag: int = cv2.IMREAD_COLOR) -> np.ndarray:
    return cv2.resize(cv2.imread(str(file), flag), (256, 256))


def compute_block_histograms(image: np.ndarray, bins: int, ranges: list[float]) -> np.ndarray:
    blocks = [block for half in np.split(image, 2) for block in np.split(half, 2, axis=1)]
    return np.array([cv2.calcHist([block], [0, 1, 2], None, [bins] * 3, ranges).ravel() for block in blocks])


def extract_features(files: list[Path], flag: int) -> np.ndarray:
    """The default method's features."""

    def describe_file(file: Path) -> np.ndarray:
        return compute_block_histograms(
            cv2.cvtColor(read_image(file, flag), cv2.COLOR_BGR2HSV_FULL), 8, [0, 256] * 3
        )

    return np.array(map_on_all_cores(describe_file, files)) / 128**2


_TO_SPACE = {
    "yiq": np.array([[114, 587, 299, 0], [-322, -274, 596, 596], [312, -523, 211, 523]])
    / [[1000], [1192], [1046]],
    "ycbcr": np.array([[114, 587, 299, 0], [886, -587, -299, 886], [-114, -587, 701, 701]])
    / [[1000], [1772], [1402]],
}


def _convert_images(images: list[np.ndarray], space: str) -> list[np.ndarray]:
    if space == "hsv":
        return [cv2.cvtColor(image, cv2.COLOR_BGR2HSV) for image in images]
    return [cv2.transform(image, _TO_SPACE[space]) for image in images]


def _compute_haar_images(image: np.ndarray) -> list[np.ndarray]:
    a, b, c, d = (image[row::2, column::2].astype(np.float32) for row in (0, 1) for column in (0, 1))
    return [np.minimum(0.0015 * (a + b + c + d), 1), 0.0005 * abs(a + b - c - d), 0.0005 * abs(a - b + c - d)]


def run_paper_sweep(
    files: list[Path], schemes: Mapping[str, Iterable[int]]
) -> dict[tuple, tuple[float, float]]:
    """The scores of each (descriptor, space, bins, distance) on WANG, decoding and converting once."""
    labels, results = np.arange(len(files)) // 100, {}
    images = map_on_all_cores(read_image, files)
    for descriptor, layers in (
        ("color", lambda image: [image / np.float32(255)]),
        ("wavelet", _compute_haar_images),
    ):
        layered = map_on_all_cores(layers, images)
        for space, all_bins in schemes.items():
            converted = map_on_all_cores(functools.partial(_convert_images, space=space), layered)
            for bins in all_bins:
                features = _compute_features(converted, space, bins)
                for distance in "euclidean", "intersection":
                    results[descriptor, space, bins, distance] = compute_scores(
                        compute_distances(features, distance), labels
                    )
    return results


def _compute_features(converted: list[list[np.ndarray]], space: str, bins: int) -> np.ndarray:
    # The margins keep the largest values in range, and all greys on one side of a chroma bin's edge.
    ranges = [0, 360.01, 0, 1.00001, 0, 1.00001] if space == "hsv" else [-0.00002, 1.00001] * 3

    def compute_histograms(layers: list[np.ndarray]) -> np.ndarray:
        return np.hstack([compute_block_histograms(image, bins, ranges) for image in layers])

    histograms = map_on_all_cores(compute_histograms, converted)
    used_bins = np.flatnonzero(functools.reduce(np.maximum, histograms).any(axis=0))
    return np.array([histogram[:, used_bins] for histogram in histograms]) / histograms[0][0].sum()
