"""Distances from each query to its own list of candidates, computed from feature rows without tiles."""

import functools
from collections.abc import Callable

import numpy as np

from ..features import FeatureMatrix
from ..runtime import Kernel
from .assignment import MATCHINGS, Matching
from .distances import Distance, compute_difference, compute_minimum, compute_n_log_n, compute_product

CELLS_PER_CALL = 200_000


def compute_candidate_distances(
    queries: FeatureMatrix,
    images: FeatureMatrix,
    candidates: np.ndarray,
    distance: Distance,
    matching: Matching,
) -> np.ndarray:
    """Return the values of `TiledScorer` for selected pairs. Sums of floats may differ in the last bits.

    Parameters
    ----------
    queries, images : FeatureMatrix
    candidates : ndarray of shape (query_count, candidate_count)
        Rows of `images`.
    distance : Distance
    matching : Matching

    Returns
    -------
    ndarray of shape (query_count, candidate_count)
    """
    blocks, width, total = images.layout
    sparse_kernel, dense_kernel = _build_kernels(
        distance.overlap, distance.finalize_distance, distance.uses_square_roots
    )
    is_integral = distance.overlap in (compute_minimum, compute_product) and not distance.uses_square_roots
    table = np.zeros((-(-blocks // 4), width if total else 0, 4), np.int64 if is_integral else np.float64)
    matching = matching if blocks > 1 else MATCHINGS["aligned"]
    distances = np.empty(candidates.shape)
    batch_size = max(CELLS_PER_CALL // (blocks * blocks * max(candidates.shape[1], 1)), 1)
    for start in range(0, len(queries), batch_size):
        batch, rows = queries[start : start + batch_size], candidates[start : start + batch_size]
        cells = np.empty((len(batch), blocks, blocks, candidates.shape[1]))
        arrays = batch.values, batch.starts, batch.ends, images.values, images.starts[rows], images.ends[rows]
        if total:
            sparse_kernel(*arrays, table, cells)
        else:
            dense_kernel(*arrays, cells)
        distances[start : start + batch_size] = matching(cells)[0]
    return distances / distance.scale(total or 1)


@functools.cache
def _build_kernels(
    overlap: Callable[..., float], finalize: Callable[..., float], uses_square_roots: bool
) -> tuple[Kernel, Kernel]:
    """Return the kernels that fill the `cells` of a `Matching`, for histograms and for dense rows."""

    def compute_sparse_cells(
        query_pairs: np.ndarray,
        query_starts: np.ndarray,
        query_ends: np.ndarray,
        pairs: np.ndarray,
        starts: np.ndarray,
        ends: np.ndarray,
        table: np.ndarray,
        cells: np.ndarray,
    ) -> None:
        """`table[group, bin]` holds a bin of four query blocks, so that one pass serves all four."""
        blocks, width, convert = cells.shape[1], table.shape[1], table.dtype.type
        one, two = np.uint64(1), np.uint64(2)  # unsigned, so that numba omits the check for negative indices
        norms = np.empty(blocks)
        for query in range(len(cells)):
            norms[:] = 0
            for entry in range(query_starts[query], query_ends[query], 2):
                block, count = query_pairs[entry] // width, query_pairs[entry + 1]
                value = convert(np.sqrt(np.float32(count))) if uses_square_roots else convert(count)
                table[block // 4, query_pairs[entry] % width, block % 4] = value
                norms[block] += overlap(value, value)
            for group in range(len(table)):
                bins = table[group].reshape(-1)
                for lane in range(cells.shape[3]):
                    index, end = np.uint64(starts[query, lane]), np.uint64(ends[query, lane])
                    for block in range(blocks):
                        first, last = np.uint64(block * width), np.uint64(block * width + width)
                        a = b = c = d = norm = convert(0)
                        while index < end and pairs[index] < last:
                            offset, count = (pairs[index] - first) << two, pairs[index + one]
                            value = (
                                convert(np.sqrt(np.float32(count))) if uses_square_roots else convert(count)
                            )
                            a += overlap(bins[offset], value)
                            b += overlap(bins[offset + one], value)
                            c += overlap(bins[offset + two], value)
                            d += overlap(bins[offset + two + one], value)
                            norm += overlap(value, value)
                            index += two
                        sums = a, b, c, d
                        for row in range(4 * group, min(4 * group + 4, blocks)):
                            total = np.float64(sums[row - 4 * group])
                            cells[query, row, block, lane] = finalize(total, norms[row], np.float64(norm))
            for entry in range(query_starts[query], query_ends[query], 2):
                table[query_pairs[entry] // width // 4, query_pairs[entry] % width] = 0

    def compute_dense_cells(
        query_values: np.ndarray,
        query_starts: np.ndarray,
        query_ends: np.ndarray,
        values: np.ndarray,
        starts: np.ndarray,
        ends: np.ndarray,
        cells: np.ndarray,
    ) -> None:
        """The three sums share a loop, so they round alike and equal blocks have the distance 0."""
        blocks = cells.shape[1]
        width = (query_ends[0] - query_starts[0]) // blocks
        for query in range(len(cells)):
            for lane in range(cells.shape[3]):
                for row in range(blocks):
                    first = query_values[query_starts[query] + row * width :]
                    for column in range(blocks):
                        second = values[starts[query, lane] + column * width :]
                        total = first_norm = second_norm = 0.0
                        for axis in range(width):
                            h, g = np.float64(first[axis]), np.float64(second[axis])
                            total += overlap(h, g)
                            first_norm += overlap(h, h)
                            second_norm += overlap(g, g)
                        cells[query, row, column, lane] = finalize(total, first_norm, second_norm)

    callees = overlap, finalize, compute_difference, compute_n_log_n
    return Kernel(compute_sparse_cells, *callees), Kernel(compute_dense_cells, *callees, fast=True)
