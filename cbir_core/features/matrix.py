"""The feature vectors of many images in one contiguous array."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..runtime import kernel


class Layout(NamedTuple):
    """The shape of one image's features.

    Attributes
    ----------
    blocks : int
        Blocks per image, or 0 for local features: any number of records.
    width : int
        Values per block, or bytes per record.
    total : int
        The sum of each block's counts in a histogram, otherwise 0.
    """

    blocks: int
    width: int
    total: int

    @property
    def is_histogram(self) -> bool:
        """Whether rows are sparse counts rather than dense floats."""
        return self.total > 0

    @property
    def is_local(self) -> bool:
        return self.blocks == 0

    @property
    def size(self) -> int:
        return self.blocks * self.width

    @property
    def dtype(self) -> np.dtype:
        """The type of the stored values. A histogram's must hold both a column index and a count."""
        if not self.is_histogram:
            return np.dtype(np.uint8 if self.is_local else np.float32)
        return np.dtype(np.uint16 if max(self.size, self.total) < 2**16 else np.uint32)


class FeatureMatrix:
    """One row of features per image: row i is `values[starts[i]:ends[i]]`.

    A dense row has `layout.size` floats. A histogram's row alternates the column index and the count of
    each non-zero bin. This is CSR with separate start and end offsets, so that reordering copies no values.
    A row of local features holds the bytes of its records.

    Parameters
    ----------
    layout : Layout
    values : ndarray of shape (value_count,)
    starts, ends : ndarray of shape (image_count,)
    """

    def __init__(self, layout: Layout, values: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> None:
        self.layout = layout
        self.values, self.starts, self.ends = map(_create_read_only_view, (values, starts, ends))

    def __reduce__(self) -> tuple:
        return FeatureMatrix, (self.layout, self.values, self.starts, self.ends)

    def __len__(self) -> int:
        return len(self.starts)

    @staticmethod
    def from_lengths(layout: Layout, values: np.ndarray, lengths: np.ndarray) -> FeatureMatrix:
        """Wrap `values`, which holds consecutive rows of these `lengths`."""
        ends = np.cumsum(lengths, dtype=np.int64)
        return FeatureMatrix(layout, values, ends - lengths, ends)

    @staticmethod
    def from_rows(layout: Layout, rows: Sequence[np.ndarray]) -> FeatureMatrix:
        """Copy rows from `pack_row` into one array."""
        values = np.concatenate([np.empty(0, layout.dtype), *rows], dtype=layout.dtype)
        return FeatureMatrix.from_lengths(layout, values, np.fromiter(map(len, rows), np.int64))

    @staticmethod
    def concatenate(matrices: Sequence[FeatureMatrix]) -> FeatureMatrix:
        return FeatureMatrix.from_rows(matrices[0].layout, [row for part in matrices for row in part.rows])

    @property
    def rows(self) -> list[np.ndarray]:
        """A view of each row."""
        offsets = zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        return [self.values[start:end] for start, end in offsets]

    @property
    def nbytes(self) -> int:
        return int((self.ends - self.starts).sum()) * self.values.itemsize

    def __getitem__(self, indices: slice | np.ndarray) -> FeatureMatrix:
        """Select rows without copying their values."""
        return FeatureMatrix(self.layout, self.values, self.starts[indices], self.ends[indices])

    def take(self, indices: Sequence[int] | np.ndarray) -> FeatureMatrix:
        """Select rows. A small selection is copied, so that it doesn't keep the whole array in memory."""
        view = self[np.asarray(indices, np.intp)]
        return view if 2 * view.nbytes > self.values.nbytes else FeatureMatrix.concatenate([view])

    def split(self, row_count: int) -> list[FeatureMatrix]:
        """Return views of at most `row_count` consecutive rows each."""
        return [self[start : start + row_count] for start in range(0, len(self), row_count)]

    def add_counts(self, slot_of_column: np.ndarray, sums: np.ndarray) -> None:
        """Add each histogram count to `sums[image, slot_of_column[column]]`."""
        _sum_counts(self.values, self.starts, self.ends, slot_of_column, sums)

    def to_dense(self) -> np.ndarray:
        """Return floats of shape (image_count, blocks, width). A histogram's blocks each sum to 1.

        Local features have no such form, and give one block without values.
        """
        blocks, width, total = self.layout
        if self.layout.is_local:
            return np.zeros((len(self), 1, 0))
        if not self.layout.is_histogram:
            return np.array(self.rows, np.float64).reshape(-1, blocks, width)
        dense = np.zeros((len(self), blocks * width))
        for dense_row, pairs in zip(dense, self.rows, strict=True):
            dense_row[pairs[::2]] = pairs[1::2] / total
        return dense.reshape(-1, blocks, width)


def _create_read_only_view(array: np.ndarray) -> np.ndarray:
    """numba compiles writable and read-only arrays separately, and joblib's workers get read-only ones."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@kernel()
def _sum_counts(
    pairs: np.ndarray, starts: np.ndarray, ends: np.ndarray, slot_of_column: np.ndarray, sums: np.ndarray
) -> None:
    for image in range(len(sums)):
        for index in range(starts[image], ends[image], 2):
            sums[image, slot_of_column[pairs[index]]] += pairs[index + 1]


@kernel()
def _pack_counts(counts: np.ndarray, width: int, pairs: np.ndarray) -> tuple[int, int]:
    """Write the non-zero counts to `pairs`. Return the length written and the sum of the first block."""
    end, total = 0, 0
    for start in range(0, len(counts), 32):
        chunk = counts[start : start + 32]
        set_bits = 0
        for offset in range(len(chunk)):
            set_bits |= chunk[offset]
        if set_bits:
            for offset in range(len(chunk)):
                pairs[end], pairs[end + 1] = start + offset, chunk[offset]
                end += 2 * (chunk[offset] != 0)
                total += chunk[offset] if start + offset < width else 0
    return end, total


def pack_row(values: np.ndarray) -> tuple[Layout, np.ndarray]:
    """Convert one image's records, or `values` of shape (blocks, width), to a row. Counts need equal sums."""
    if values.dtype.names:
        return Layout(0, values.itemsize, 0), values.view(np.uint8)
    blocks, width = values.shape
    if values.dtype.kind == "f":
        return Layout(blocks, width, 0), values.astype(np.float32).ravel()
    pairs = np.empty(2 * values.size + 2, np.uint32)
    end, total = _pack_counts(values.ravel(), width, pairs)
    layout = Layout(blocks, width, total)
    return layout, pairs[:end].astype(layout.dtype)
