"""A two-level vocabulary tree (Nistér and Stewénius, 2006), and the binary codes of ASMK*.

The tree finds a descriptor's word with a few hundred comparisons instead of thousands. Only learning uses
FAISS. Encoding uses no BLAS, which would start threads inside the worker threads.
"""

import math
from typing import NamedTuple

import numpy as np
lazy import faiss

from ..descriptors.keypoints import DIMENSION, Keypoints
from ..runtime import hash_content, kernel, map_in_threads
from .matrix import FeatureMatrix

DESCRIPTORS_PER_WORD = 16
"""The training descriptors per word. With fewer, a word's centroid is mostly noise."""
ITERATION_COUNT = 8
PROBED_BRANCHES = 3

_ABSENT = 1e30
"""The offset of a child that doesn't exist, so that it is never the nearest."""
_SIGNS = np.random.default_rng(0).choice(np.array([-1, 1], np.int16), (DIMENSION, 1))


class Codes(NamedTuple):
    """One image's aggregated residuals (Tolias, Avrithis and Jégou, 2013).

    Attributes
    ----------
    words : ndarray of uint16, shape (code_count,)
        Distinct visual words.
    signs : ndarray of uint64, shape (code_count, 2)
        For each, the 128 signs of the summed differences between its descriptors and its centroid.
    primary_count : int
        The number of leading words that are the nearest of some descriptor.
    """

    words: np.ndarray
    signs: np.ndarray
    primary_count: int


def rotate_descriptors(descriptors: np.ndarray) -> np.ndarray:
    """Apply a randomized Hadamard transform, which spreads the variance over all the signs of a code.

    Parameters
    ----------
    descriptors : ndarray of uint8, shape (descriptor_count, 128)

    Returns
    -------
    ndarray of float32, shape (descriptor_count, 128)
    """
    values = np.multiply(descriptors.T, _SIGNS, order="C")
    for stage in range(DIMENSION.bit_length() - 1):
        pairs = values.reshape(2**stage, 2, values.size // 2 ** (stage + 1))
        pairs[:, 0], pairs[:, 1] = pairs[:, 0] + pairs[:, 1], pairs[:, 0] - pairs[:, 1]
    return values.T.astype(np.float32, order="C")


def run_kmeans(points: np.ndarray, count: int) -> np.ndarray:
    """Return at most `count` centroids of the float32 `points`, deterministically."""
    if len(points) <= count:
        return points
    faiss.omp_set_num_threads(1)  # applies to the calling thread only
    kmeans = faiss.Kmeans(points.shape[1], count, niter=ITERATION_COUNT, seed=0, min_points_per_centroid=1)
    kmeans.train(points)
    return kmeans.centroids


class VisualVocabulary:
    """Visual words, learned on construction.

    Parameters
    ----------
    sample : FeatureMatrix
        The keypoints of the training images.
    max_word_count : int
        The word count is the largest square that neither this nor the sample's size rules out.

    Attributes
    ----------
    digest : str
        Identifies the words.
    """

    def __init__(self, sample: FeatureMatrix, max_word_count: int) -> None:
        descriptors = _select_descriptors(sample, DESCRIPTORS_PER_WORD * max_word_count)
        width = max(math.isqrt(len(descriptors) // DESCRIPTORS_PER_WORD), 1)
        # Node i holds the words of branch i, and the last node holds the branches.
        self._centroids = np.zeros((width + 1, width, DIMENSION), np.float32)
        self._offsets = np.full((width + 1, width), _ABSENT, np.float32)
        self._fit_node(width, descriptors[:: max(len(descriptors) // (256 * width), 1)])
        branches = np.concatenate(
            map_in_threads(
                lambda batch: _assign_branches(rotate_descriptors(batch), self._centroids, self._offsets),
                np.array_split(descriptors, width),
            )
        )
        map_in_threads(lambda branch: self._fit_node(branch, descriptors[branches == branch]), range(width))
        self._offsets[width, (self._offsets[:width] == _ABSENT).all(axis=1)] = _ABSENT
        self.digest = hash_content(self._centroids.tobytes())

    @property
    def word_count(self) -> int:
        return self._centroids.shape[1] ** 2

    @property
    def nbytes(self) -> int:
        return self._centroids.nbytes + self._offsets.nbytes

    def encode(self, descriptors: np.ndarray, assignment_count: int = 1) -> Codes:
        """Return the codes of one image.

        Parameters
        ----------
        descriptors : ndarray of uint8, shape (keypoint_count, 128)
        assignment_count : int
            Words per descriptor. The further ones only add codes: the primary codes stay the same.
        """
        points = rotate_descriptors(descriptors)
        words = self._find_nearest_words(points, assignment_count)
        return Codes(*_aggregate_residuals(points, words, self._centroids.reshape(-1, DIMENSION)))

    def assign_words(self, descriptors: np.ndarray) -> np.ndarray:
        """Return the primary word of each of `descriptors`, as int64 of shape (keypoint_count,)."""
        return self._find_nearest_words(rotate_descriptors(descriptors), 1)[:, 0]

    def _find_nearest_words(self, points: np.ndarray, assignment_count: int) -> np.ndarray:
        words = np.empty((len(points), min(assignment_count, self.word_count)), np.int64)
        _assign_words(points, self._centroids, self._offsets, words)
        return words

    def _fit_node(self, node: int, descriptors: np.ndarray) -> None:
        centroids = run_kmeans(rotate_descriptors(descriptors), self._centroids.shape[1])
        self._centroids[node, : len(centroids)] = centroids
        self._offsets[node, : len(centroids)] = np.square(centroids).sum(axis=1) / 2


def _select_descriptors(sample: FeatureMatrix, count: int) -> np.ndarray:
    """Return at most `count` descriptors, equally spaced over all the images' keypoints."""
    descriptors = [np.empty((0, DIMENSION), np.uint8)]
    total = sum(len(row) // sample.layout.width - 1 for row in sample.rows)
    selection, start = np.linspace(0, total, min(count, total), endpoint=False).astype(np.int64), 0
    for row in sample.rows:
        candidates = Keypoints.from_records(row).descriptors
        first, last = np.searchsorted(selection, [start, start + len(candidates)])
        descriptors.append(candidates[selection[first:last] - start])
        start += len(candidates)
    return np.concatenate(descriptors)


def _score_children(point: np.ndarray, centroids: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    """Write half of each squared distance, minus a term that is equal for all centroids."""
    for child in range(len(offsets)):
        product = np.float32(0)
        for axis in range(DIMENSION):
            product += point[axis] * centroids[child, axis]
        out[child] = offsets[child] - product


def _pop_minimum(scores: np.ndarray) -> int:
    best, minimum = 0, scores[0]
    for index in range(1, len(scores)):
        if scores[index] < minimum:
            best, minimum = index, scores[index]
    scores[best] = 2 * _ABSENT
    return best


@kernel(_score_children, _pop_minimum, fast=True)
def _assign_branches(points: np.ndarray, centroids: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    branches, scores = np.empty(len(points), np.int64), np.empty(centroids.shape[1], np.float32)
    for index in range(len(points)):
        _score_children(points[index], centroids[-1], offsets[-1], scores)
        branches[index] = _pop_minimum(scores)
    return branches


@kernel(_score_children, _pop_minimum, fast=True)
def _assign_words(points: np.ndarray, centroids: np.ndarray, offsets: np.ndarray, words: np.ndarray) -> None:
    """Fill `words` with each point's nearest words among those of its PROBED_BRANCHES nearest branches."""
    width = centroids.shape[1]
    branch_scores, branches = np.empty(width, np.float32), np.empty(min(PROBED_BRANCHES, width), np.int64)
    scores = np.empty(len(branches) * width, np.float32)
    for index in range(len(points)):
        _score_children(points[index], centroids[-1], offsets[-1], branch_scores)
        for probe in range(len(branches)):
            branch = branches[probe] = _pop_minimum(branch_scores)
            _score_children(points[index], centroids[branch], offsets[branch], scores[probe * width :])
        for rank in range(words.shape[1]):
            best = _pop_minimum(scores)
            words[index, rank] = branches[best // width] * width + best % width


@kernel()
def _aggregate_residuals(
    points: np.ndarray, words: np.ndarray, centroids: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    slots = np.full(len(centroids), -1, np.int32)
    used_words, sums = np.empty(words.size, np.uint16), np.zeros((words.size, DIMENSION), np.float32)
    count = primary_count = 0
    for rank in range(words.shape[1]):
        for index in range(len(points)):
            word = words[index, rank]
            if slots[word] < 0:
                slots[word], used_words[count] = count, word
                count += 1
            if slots[word] >= primary_count:
                total, point, centroid = sums[slots[word]], points[index], centroids[word]
                for axis in range(DIMENSION):
                    total[axis] += point[axis] - centroid[axis]
        if rank == 0:
            primary_count = count
    signs = np.empty((count, 2), np.uint64)
    for slot in range(count):
        for half in range(2):
            bits = np.uint64(0)
            for axis in range(64):
                bits |= np.uint64(sums[slot, 64 * half + axis] > 0) << np.uint64(axis)
            signs[slot, half] = bits
    return used_words[:count].copy(), signs, primary_count
