"""An exact top k in a large collection, without matching most of its images.

However their blocks are paired, two images can't have more pixels in common than their whole-image
histograms do. That gives a cheap lower bound on each distance, and an image whose bound exceeds
the k-th smallest distance so far can't be in the top k.
"""

import functools
import operator
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..features import MIN_MAPPED_ROWS, FeatureMatrix
from ..runtime import count_workers, kernel, map_in_threads, release_pages, split_batches
from .distances import compute_minimum
from .pairwise import TiledScorer
from .ranking import select_top_k

MIN_IMAGES = MIN_MAPPED_ROWS
"""Below this, an exhaustive search is as fast."""

MAX_BINS = 1024
INITIAL_CANDIDATES = 100
GROWTH_FACTOR = 8
"""Each round matches this many times more images, in the order of their bounds."""

IGNORED_SHARE = 0.003
"""The query's smallest bins, up to this share of its pixels, are assumed to be in every image."""

CHUNK_IMAGES = 8192
"""The overlaps of a chunk fit the L1 cache."""
MIN_THREAD_IMAGES = 100_000


class WholeHistograms(NamedTuple):
    """Column i of `counts`, of shape (width, image_count), belongs to the image at `positions[i]`."""

    counts: np.ndarray
    positions: np.ndarray


class Pruning:
    """Top-k search that skips images by lower bounds, which hold if `has_bound`.

    Parameters
    ----------
    scorer : TiledScorer
    load : callable, optional
        Given the function that computes the whole-image histograms, it returns its result or a stored one.
    """

    def __init__(
        self,
        scorer: TiledScorer,
        load: Callable[[Callable[[], WholeHistograms]], WholeHistograms] = operator.call,
    ) -> None:
        self.scorer, self._load = scorer, load
        layout = blocks, width, total = scorer.vectors.layout
        self._unit = blocks * total // 60_000 + 1  # counts are rounded up to units, so that sums fit 16 bits
        self.has_bound = layout.is_histogram and scorer.distance.overlap is compute_minimum
        self.is_applicable = self.has_bound and width <= MAX_BINS and len(scorer.vectors) >= MIN_IMAGES

    @functools.cached_property
    def histograms(self) -> WholeHistograms:
        return self._load(self._compute_histograms)

    def search(self, query: FeatureMatrix, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the distances and positions of one query's `k` nearest images, as `select_top_k` orders."""
        overlaps, bounds = self._compute_overlaps(query)
        counts_at_least = np.cumsum(np.bincount(overlaps)[::-1])[::-1]
        distances, positions = np.empty(0), np.empty(0, np.intp)
        candidate_count, upper, lowest = INITIAL_CANDIDATES + k, len(counts_at_least), 0
        while upper > lowest:  # every image with an overlap of at least `upper` has been matched
            lower = min(max(int(np.count_nonzero(counts_at_least >= candidate_count)) - 1, lowest), upper - 1)
            columns = np.flatnonzero((overlaps >= lower) & (overlaps < upper))
            candidates = self.histograms.positions[columns]
            distances = np.r_[distances, self.scorer.compute_row_distances(query, candidates)[0]]
            positions = np.r_[positions, candidates]
            if len(distances) >= k:
                lowest = int(np.count_nonzero(bounds > np.partition(distances, k - 1)[k - 1]))
            candidate_count, upper = candidate_count * GROWTH_FACTOR, lower
        order = np.argsort(positions)
        nearest = order[select_top_k(distances[order], k)]
        return distances[nearest], positions[nearest]

    def compute_lower_bounds(self, query: FeatureMatrix) -> np.ndarray:
        """Return a lower bound on each image's distance, of shape (image_count,)."""
        overlaps, bounds = self._compute_overlaps(query)
        image_bounds = np.empty(len(overlaps))
        image_bounds[self.histograms.positions] = bounds[overlaps]
        return image_bounds

    def _compute_overlaps(self, query: FeatureMatrix) -> tuple[np.ndarray, np.ndarray]:
        """Return the overlap in units with each column of `histograms`, and each possible overlap's bound."""
        counts = np.rint(query.to_dense()[0].sum(axis=0) * query.layout.total).astype(np.int64)
        bins_by_count = np.argsort(counts)
        bins = bins_by_count[np.cumsum(counts[bins_by_count]) > IGNORED_SHARE * counts.sum()]
        units = np.ceil(counts[bins] / self._unit).astype(np.uint16)
        histograms = np.asarray(self.histograms.counts)
        image_count = histograms.shape[1]
        overlaps = np.zeros(image_count, np.uint16)
        map_in_threads(
            lambda part: _add_minima(histograms, bins, units, part[0], part[-1] + 1, overlaps),
            split_batches(range(image_count), max(image_count // count_workers() + 1, MIN_THREAD_IMAGES)),
        )
        differences = counts[bins].sum() - np.arange(int(units.sum()) + 1) * float(self._unit)
        return overlaps, 2 * differences / self.scorer.distance.scale(query.layout.total)

    def _compute_histograms(self) -> WholeHistograms:
        vectors = self.scorer.vectors
        blocks, width, _ = vectors.layout
        positions = np.argsort(vectors.starts, kind="stable")  # so that a mapped file is read in order
        counts, bin_of_column = np.empty((width, len(vectors)), np.uint16), np.arange(blocks * width) % width

        def fill_chunk(columns: range) -> None:
            for start in columns[::256]:
                batch = vectors[positions[start : start + 256]]
                sums = np.full((len(batch), width), self._unit - 1, np.uint32)
                batch.add_counts(bin_of_column, sums)
                counts[:, start : start + 256] = (sums // self._unit).T
            release_pages(vectors.values)

        starts = range(0, len(vectors), CHUNK_IMAGES)
        map_in_threads(fill_chunk, [range(len(vectors))[start : start + CHUNK_IMAGES] for start in starts])
        return WholeHistograms(counts, positions)


@kernel()
def _add_minima(
    histograms: np.ndarray, bins: np.ndarray, counts: np.ndarray, first: int, end: int, overlaps: np.ndarray
) -> None:
    for start in range(first, end, CHUNK_IMAGES):
        sums = overlaps[start : min(start + CHUNK_IMAGES, end)]
        for index in range(len(bins)):
            row, count = histograms[bins[index], start:], counts[index]
            for image in range(len(sums)):
                sums[image] += min(row[image], count)
