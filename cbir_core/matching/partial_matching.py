"""Matching only some of a query's blocks."""

from dataclasses import dataclass

import numpy as np

from .assignment import Matching


@dataclass(frozen=True)
class PartialMatching(Matching):
    """A matching that pairs only the query blocks in `rows`. The others affect neither pairs nor totals."""

    rows: tuple[int, ...]

    @classmethod
    def from_matching(cls, matching: Matching, rows: tuple[int, ...]) -> PartialMatching:
        return cls(matching.name, matching.label, matching.summary, matching.kernel, rows)

    def __call__(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return `totals`, and `picks` with one step per row of `rows`."""
        groups, blocks, _, lanes = cells.shape
        is_ignored = ~np.isin(np.arange(blocks), self.rows)
        # A constant row is indifferent to its column, and one above all other cells is picked last.
        padded = cells.copy()
        padded[:, is_ignored] = 2 * np.abs(cells[:, ~is_ignored]).max(axis=(1, 2), keepdims=True) + 1
        picks = super().__call__(padded)[1]
        steps = np.argsort(is_ignored[picks >> 8], axis=1, kind="stable")[:, : len(self.rows)]
        picks = np.take_along_axis(picks, steps, axis=1)
        group_indices, _, lane_indices = np.ogrid[:groups, :1, :lanes]
        return cells[group_indices, picks >> 8, picks & 255, lane_indices].sum(axis=1), picks
