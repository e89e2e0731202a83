"""Shards of feature rows, and the table of which shard holds each file's row."""

import functools
import itertools
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from ..runtime import release_pages
from .extraction import FeatureRecord
from .matrix import FeatureMatrix, Layout

DIGEST_TYPE = "S32"
MAX_COPY_LENGTH = 2**25
"""The number of values copied between two releases of mapped pages."""

type Source = str | np.ndarray
"""A shard's values, or the name of the cache entry that holds them."""


class Shard(NamedTuple):
    """Records as a few large objects, which joblib loads far faster than many small ones.

    `stamps` is NUL-separated, with one item per row. `reasons` maps each failure's row, which is empty.
    """

    stamps: str
    digests: np.ndarray
    reasons: dict[int, str]
    layout: Layout | None
    lengths: np.ndarray
    values: np.ndarray

    @staticmethod
    def from_records(items: Iterable[tuple[str, FeatureRecord]]) -> Shard:
        stamps, records = zip(*items, strict=True)
        digests, layouts, rows, reasons, _ = zip(*records, strict=True)
        layout = next(filter(None, layouts), None)
        present_rows = [row for row in rows if row is not None]
        return Shard(
            "\0".join(stamps),
            np.array(digests, DIGEST_TYPE),
            {row: reason for row, reason in enumerate(reasons) if reason},
            layout,
            np.array([0 if row is None else len(row) for row in rows], np.int64),
            np.concatenate(present_rows, dtype=layout.dtype) if layout else np.empty(0),
        )


class FileStamps:
    """The stamps of a collection's files, in order."""

    def __init__(self, stamps: list[str]) -> None:
        self.items, self._joined = stamps, "\0".join(stamps)

    def __len__(self) -> int:
        return len(self.items)

    @functools.cached_property
    def _positions(self) -> dict[str, int]:
        return dict(zip(self.items, itertools.count()))

    def find_positions(self, joined: str) -> np.ndarray:
        """Return the position of each NUL-separated stamp, or -1 for a stale one."""
        if joined == self._joined:  # no file has changed since the shards were merged
            return np.arange(len(self))
        return np.fromiter(map(self._positions.get, joined.split("\0"), itertools.repeat(-1)), np.intp)


class FeatureTable:
    """For each file: its digest, and its row's source, offset and length, or the reason for its failure."""

    def __init__(self, stamps: FileStamps) -> None:
        self.stamps, self.layout = stamps, Layout(0, 0, 0)
        self.digests = np.zeros(len(stamps), DIGEST_TYPE)
        self.reasons: dict[int, str] = {}
        self.sources: list[Source] = []
        self.lengths, self._starts = np.zeros((2, len(stamps)), np.int64)
        self._source_indices = np.full(len(stamps), -1, np.int32)
        self.is_cacheable = np.ones(len(stamps), bool)

    @property
    def is_missing(self) -> np.ndarray:
        return self._source_indices < 0

    def append(self, shard: Shard, source: Source, is_cacheable: bool = True) -> None:
        """Record the rows of `shard` that belong to a file which has none yet."""
        positions = self.stamps.find_positions(shard.stamps)
        is_new = (positions >= 0) & (self._source_indices[positions] < 0)
        if not is_new.any():
            return
        self.reasons |= {int(positions[row]): reason for row, reason in shard.reasons.items() if is_new[row]}
        targets, starts = positions[is_new], np.cumsum(shard.lengths) - shard.lengths
        self.digests[targets], self.is_cacheable[targets] = shard.digests[is_new], is_cacheable
        self._starts[targets], self.lengths[targets] = starts[is_new], shard.lengths[is_new]
        self._source_indices[targets] = len(self.sources)
        self.sources.append(source)
        self.layout = shard.layout or self.layout

    def list_used_sources(self) -> list[int]:
        """Return the indices of the sources that hold any value."""
        return np.flatnonzero(np.bincount(self._source_indices[self.lengths > 0])).tolist()

    def view_rows(self, values: np.ndarray) -> FeatureMatrix:
        """Return every file's row, given the `values` of the only used source."""
        starts = np.where(self.lengths > 0, self._starts, 0)
        return FeatureMatrix(self.layout, values, starts, starts + self.lengths)

    def copy_rows(
        self, read_values: Callable[[Source], np.ndarray], out: np.ndarray, free_sources: bool = False
    ) -> None:
        """Write every file's row to `out`, in order. `free_sources` drops each array once it is copied."""
        rows = np.flatnonzero(self.lengths)
        sources, starts, lengths = self._source_indices[rows], self._starts[rows], self.lengths[rows]
        targets = np.cumsum(lengths) - lengths
        # Rows that are adjacent in both arrays form a run, which takes one copy.
        keys = np.stack([sources, starts - targets, targets // MAX_COPY_LENGTH])
        firsts = np.flatnonzero(np.diff(keys, prepend=-1).any(axis=0))
        run_lengths = np.diff(targets[firsts], append=len(out))
        runs = np.column_stack([sources[firsts], starts[firsts], targets[firsts], run_lengths]).tolist()
        for index, source_runs in itertools.groupby(sorted(runs), key=lambda run: run[0]):
            values = read_values(self.sources[index])
            for _, start, target, length in source_runs:
                out[target : target + length] = values[start : start + length]
                release_pages(values, out)
            if free_sources:
                self.sources[index] = np.empty(0)

    def replace_sources(self, source: Source) -> None:
        """Make `source`, which `copy_rows` has filled, the only source."""
        self.sources, self._starts = [source], np.cumsum(self.lengths) - self.lengths
        self._source_indices[~self.is_missing] = 0

    def build_placeholder_shard(self) -> Shard:
        """Return the cacheable rows as a shard whose values, for `copy_rows` to fill, take no memory."""
        is_kept = self.is_cacheable & ~self.is_missing
        rows = np.cumsum(is_kept) - 1
        return Shard(
            "\0".join(itertools.compress(self.stamps.items, is_kept.tolist())),
            self.digests[is_kept],
            {int(rows[position]): reason for position, reason in self.reasons.items() if is_kept[position]},
            self.layout if self.layout.width else None,
            self.lengths[is_kept],
            np.broadcast_to(np.zeros(1, self.layout.dtype), int(self.lengths.sum())),
        )
