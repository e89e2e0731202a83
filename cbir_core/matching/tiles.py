"""A collection's vectors, laid out so that a query is compared with many images at once.

Images are grouped in tiles, where each image is one *lane*. A tile has one row per bin, with that bin's
value in every block of its images, so a few SIMD instructions compare a query bin with the whole row.
Common bins are stored as such rows, rare bins as lists of their non-zero cells, and unused bins not at
all. A bin's *slot* is its index among the stored bins, common ones first.
"""

import math
from typing import NamedTuple

import numpy as np

from ..features import FeatureMatrix
from ..runtime import kernel

MAX_TILE_COLUMNS = 512
"""Blocks per tile: a row is long enough to vectorize and short enough to fit the L1 cache."""

MIN_COMMON_SHARE = 1 / 40
"""A bin that fewer than this share of the blocks use is faster as a list."""

UNROLL = 4
"""Common bins per iteration of the distance kernel."""


class Entries(NamedTuple):
    """The (slot, value) entries of each block.

    Block b has its common bins from `bounds[b, 0]`, its rare bins from `bounds[b, 1]`, and from
    `bounds[b, 2]` to `bounds[b, 3]` the bins that the collection doesn't use.
    """

    bounds: np.ndarray
    slots: np.ndarray
    values: np.ndarray


def allocate_aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Return an uninitialized array aligned to a cache line, so that no SIMD load spans two."""
    size = math.prod(shape) * dtype.itemsize
    buffer = np.empty(size + 64, np.uint8)
    return buffer[-buffer.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


class Tiles:
    """A collection's features in tiles. `rows` has shape (tile_count, common_count + 1, blocks * lanes).

    Parameters
    ----------
    vectors : FeatureMatrix
    roots : bool
        Store the square roots of the counts, in the tiles and in the entries.
    """

    def __init__(self, vectors: FeatureMatrix, roots: bool = False) -> None:
        self.layout = blocks, _width, total = vectors.layout
        self.image_count, self.roots = len(vectors), roots
        self.lanes = 16 * max(min(MAX_TILE_COLUMNS // blocks, self.image_count + 15) // 16, 1)
        self.tile_count = math.ceil(self.image_count / self.lanes)
        count_type = np.uint16 if total < 2**16 else np.uint32
        self.dtype = np.dtype(count_type if self.layout.is_histogram and not roots else np.float32)
        self.slot_of_bin, self.common_count, rare_count, rare_cell_count = self._assign_slots(vectors)

        # One more row, of zeros, pads each query's bins to a multiple of UNROLL.
        shape = self.tile_count, self.common_count + 1, blocks * self.lanes
        self.rows = allocate_aligned(shape, self.dtype)
        self.rows.fill(0)
        self.list_starts = np.zeros((self.tile_count, rare_count + 1), np.uint32)
        self.list_columns = np.empty(rare_cell_count, np.uint16)
        self.list_values = np.empty(rare_cell_count, self.dtype)
        filled_count = 0
        for tile, batch in enumerate(vectors.split(self.lanes)):
            entries = self.build_entries(batch)
            lists = self.list_starts[tile], self.list_columns, self.list_values
            filled_count = _fill_tile(*entries, blocks, self.rows[tile], *lists, filled_count)

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes + self.list_starts.nbytes + self.list_columns.nbytes + self.list_values.nbytes

    def _assign_slots(self, vectors: FeatureMatrix) -> tuple[np.ndarray, int, int, int]:
        """Return each bin's slot (-1 if unused), and the numbers of common bins, rare bins and rare cells."""
        blocks, width, _ = self.layout
        if not self.layout.is_histogram:
            return np.arange(width, dtype=np.int32), width, 0, 0
        use_counts = np.zeros(blocks * width, np.int64)
        _count_column_uses(vectors.values, vectors.starts, vectors.ends, use_counts)
        use_counts = use_counts.reshape(blocks, width).sum(axis=0)
        # Rows may take 32 MB, or twice what their non-zero cells need, whichever is more.
        max_common_count = max(16_000_000, 2 * int(use_counts.sum())) // (self.image_count * blocks)
        frequent_count = int(np.count_nonzero(use_counts > MIN_COMMON_SHARE * self.image_count * blocks))
        common_count = min(frequent_count, max_common_count)
        bins_by_use = np.argsort(-use_counts, kind="stable")[: np.count_nonzero(use_counts)]
        common_bins, rare_bins = np.sort(bins_by_use[:common_count]), np.sort(bins_by_use[common_count:])
        slot_of_bin = np.full(width, -1, np.int32)
        slot_of_bin[np.r_[common_bins, rare_bins]] = np.arange(len(bins_by_use))
        return slot_of_bin, common_count, len(rare_bins), int(use_counts[rare_bins].sum())

    def build_entries(self, vectors: FeatureMatrix) -> Entries:
        """Convert any `vectors` of this layout to this collection's slots."""
        blocks, width, _ = self.layout
        block_count = len(vectors) * blocks
        bounds = np.empty((block_count, 4), np.int64)
        if not self.layout.is_histogram:
            padded_width = math.ceil(width / UNROLL) * UNROLL
            values = np.zeros((block_count, padded_width), np.float32)
            values[:, :width] = np.concatenate(vectors.rows).reshape(block_count, width)
            bounds[:] = padded_width * (np.arange(block_count)[:, np.newaxis] + [0, 1, 1, 1])
            slots = np.tile(np.minimum(np.arange(padded_width, dtype=np.uint32), width), block_count)
            return Entries(bounds, slots, values.ravel())
        capacity = int((vectors.ends - vectors.starts).sum()) // 2 + UNROLL * block_count + 1
        entries = Entries(bounds, np.empty(capacity, np.uint32), np.empty(capacity, self.dtype))
        sparse_rows = vectors.values, vectors.starts, vectors.ends
        _sort_entries(*sparse_rows, blocks, self.slot_of_bin, self.common_count, *entries)
        if self.roots:
            np.sqrt(entries.values[: bounds[-1, 3]], out=entries.values[: bounds[-1, 3]])
        return entries


@kernel()
def _count_column_uses(
    pairs: np.ndarray, starts: np.ndarray, ends: np.ndarray, use_counts: np.ndarray
) -> None:
    for image in range(len(starts)):
        for column in pairs[starts[image] : ends[image] : 2]:
            use_counts[column] += 1


@kernel()
def _sort_entries(
    pairs: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    blocks: int,
    slot_of_bin: np.ndarray,
    common_count: int,
    bounds: np.ndarray,
    slots: np.ndarray,
    values: np.ndarray,
) -> None:
    """Fill `Entries` from sparse rows. Rare and unused bins are deferred until after the common ones."""
    width, one = len(slot_of_bin), np.uint64(1)
    deferred_slots, deferred_values = np.empty(width + 1, np.int32), np.empty(width + 1, np.uint32)
    index = end = cursor = np.uint64(0)  # unsigned, so that numba omits the check for negative indices
    for block in range(len(bounds)):
        image, first_column, deferred = block // blocks, block % blocks * width, np.uint64(0)
        if first_column == 0:
            index, end = np.uint64(starts[image]), np.uint64(ends[image])
        bounds[block, 0] = cursor
        # Each bin is written to both lists and kept in one: a branch would often be mispredicted.
        while index < end and pairs[index] < first_column + width:
            slot, value = slot_of_bin[np.uint64(pairs[index] - first_column)], pairs[index + one]
            slots[cursor], values[cursor] = slot, value
            deferred_slots[deferred], deferred_values[deferred] = slot, value
            is_common = np.uint64((slot >= 0) & (slot < common_count))
            index, cursor, deferred = index + one + one, cursor + is_common, deferred + one - is_common
        while (np.int64(cursor) - bounds[block, 0]) % UNROLL:
            slots[cursor], values[cursor] = common_count, 0
            cursor += one
        for section in range(1, 3):
            bounds[block, section] = cursor
            for entry in range(deferred):
                slots[cursor], values[cursor] = deferred_slots[entry], deferred_values[entry]
                cursor += np.uint64((deferred_slots[entry] < 0) == (section == 2))
        bounds[block, 3] = cursor


@kernel()
def _fill_tile(
    bounds: np.ndarray,
    slots: np.ndarray,
    values: np.ndarray,
    blocks: int,
    rows: np.ndarray,
    starts: np.ndarray,
    list_columns: np.ndarray,
    list_values: np.ndarray,
    filled_count: int,
) -> int:
    """Write one tile's rows, and its lists from offset `filled_count`. Return the next offset."""
    common_count, lanes = len(rows) - 1, rows.shape[1] // blocks
    for block in range(len(bounds)):
        for index in range(bounds[block, 1], bounds[block, 2]):
            starts[slots[index] - common_count] += 1
    for slot in range(len(starts)):
        filled_count += starts[slot]
        starts[slot] = filled_count
    for block in range(len(bounds)):
        column = block % blocks * lanes + block // blocks
        for index in range(bounds[block, 0], bounds[block, 1]):
            rows[slots[index], column] = values[index]
        for index in range(bounds[block, 1], bounds[block, 2]):
            slot = slots[index] - common_count
            starts[slot] -= 1
            list_columns[starts[slot]], list_values[starts[slot]] = column, values[index]
    return filled_count
