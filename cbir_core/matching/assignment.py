"""Pairing the blocks of two images. The image distance is the sum over the pairs.

A matching fills `totals[group, lane]` and `picks[group, step, lane]` from the block distances
`cells[group, row, column, lane]`. Each (group, lane) is one pair of images; lanes are adjacent in
memory, so that one SIMD instruction handles many pairs. A pick is encoded as row * 256 + column.
"""

from dataclasses import dataclass

import numpy as np

from ..errors import SettingError
from ..runtime import Kernel, Registry, kernel

MAX_BLOCKS = 25


@kernel()
def match_mshp(cells: np.ndarray, totals: np.ndarray, picks: np.ndarray) -> None:
    """Select the smallest cell, exclude its row and column, and repeat. Ties go to the first cell."""
    groups, blocks, _, lanes = cells.shape
    minimum, best_pick = np.empty(lanes), np.empty(lanes, np.int64)
    excluded = np.empty(lanes, np.int64)  # a bit mask: rows from bit 0, columns from bit 32
    for group in range(groups):
        for lane in range(lanes):
            totals[group, lane], excluded[lane], minimum[lane], best_pick[lane] = 0, 0, np.inf, 0
        for step in range(blocks):
            for row in range(blocks):
                for column in range(blocks):
                    cell_mask = 1 << row | 1 << (32 + column)
                    for lane in range(lanes):
                        cell, old_minimum, old_pick = (
                            cells[group, row, column, lane],
                            minimum[lane],
                            best_pick[lane],
                        )
                        is_better = (cell < old_minimum) & (excluded[lane] & cell_mask == 0)
                        minimum[lane] = cell if is_better else old_minimum
                        best_pick[lane] = row * 256 + column if is_better else old_pick
            for lane in range(lanes):
                totals[group, lane] += minimum[lane]
                picks[group, step, lane] = best_pick[lane]
                excluded[lane] |= 1 << (best_pick[lane] >> 8) | 1 << (32 + (best_pick[lane] & 255))
                minimum[lane] = np.inf


def _solve_assignment(cost: np.ndarray, row_of: np.ndarray, floats: np.ndarray, integers: np.ndarray) -> None:
    """Set `row_of[column]` by the Hungarian method with shortest augmenting paths.

    `floats` and `integers`, of shape (2, blocks), are work arrays.
    """
    blocks = len(cost)
    potential, path_cost, predecessor, unvisited = floats[0], floats[1], integers[0], integers[1]
    for column in range(blocks):
        row_of[column], potential[column] = -1, 0
    for new_row in range(blocks):
        for column in range(blocks):
            path_cost[column], unvisited[column] = np.inf, column
        row, column, base, remaining = new_row, -1, 0.0, blocks
        while row >= 0:
            min_index, min_cost = 0, np.inf
            for index in range(remaining):
                candidate = unvisited[index]
                new_cost, old_cost = base + cost[row, candidate] - potential[candidate], path_cost[candidate]
                predecessor[candidate] = column if new_cost < old_cost else predecessor[candidate]
                path_cost[candidate] = min(new_cost, old_cost)
                min_index = index if path_cost[candidate] < min_cost else min_index
                min_cost = min(path_cost[candidate], min_cost)
            remaining -= 1
            column = unvisited[min_index]
            unvisited[min_index], unvisited[remaining] = unvisited[remaining], column
            row = row_of[column]
            base = min_cost - cost[max(row, 0), column] + potential[column]
        for index in range(remaining, blocks):
            potential[unvisited[index]] += path_cost[unvisited[index]] - min_cost
        while column >= 0:
            previous = predecessor[column]
            row_of[column] = row_of[previous] if previous >= 0 else new_row
            column = previous


@kernel(_solve_assignment)
def match_optimal(cells: np.ndarray, totals: np.ndarray, picks: np.ndarray) -> None:
    """Select the pairing with the minimum total."""
    groups, blocks, _, lanes = cells.shape
    cost, row_of, pair_costs = np.empty((blocks, blocks)), np.empty(blocks, np.int64), np.empty(blocks)
    floats, integers = np.empty((2, blocks)), np.empty((2, blocks), np.int64)
    for group in range(groups):
        for lane in range(lanes):
            for row in range(blocks):
                for column in range(blocks):
                    cost[row, column] = cells[group, row, column, lane]
            _solve_assignment(cost, row_of, floats, integers)
            for column in range(blocks):
                pair_costs[column] = cost[row_of[column], column]
            # Adding the smallest first makes the total the same whichever image is the query.
            total = 0.0
            for step in range(blocks):
                min_column = 0
                for column in range(blocks):
                    min_column = column if pair_costs[column] < pair_costs[min_column] else min_column
                total += pair_costs[min_column]
                pair_costs[min_column] = np.inf
                picks[group, step, lane] = row_of[min_column] * 256 + min_column
            totals[group, lane] = total


@kernel()
def match_aligned(cells: np.ndarray, totals: np.ndarray, picks: np.ndarray) -> None:
    """Pair block i with block i."""
    groups, blocks, _, lanes = cells.shape
    for group in range(groups):
        for lane in range(lanes):
            totals[group, lane] = 0
        for block in range(blocks):
            for lane in range(lanes):
                totals[group, lane] += cells[group, block, block, lane]
                picks[group, block, lane] = block * 256 + block


@dataclass(frozen=True)
class Matching:
    """A rule for pairing blocks. `label` and `summary` are displayed to users."""

    name: str
    label: str
    summary: str
    kernel: Kernel

    def __call__(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return `totals` and `picks`, as the module docstring defines them."""
        groups, blocks, _, lanes = cells.shape
        totals, picks = np.empty((groups, lanes)), np.empty((groups, blocks, lanes), np.int16)
        self.kernel(cells, totals, picks)
        return totals, picks

    def match(self, matrix: np.ndarray) -> tuple[list[tuple[int, int]], float]:
        """Return the zero-based (row, column) pairs of a square `matrix` in order, and their total."""
        cells = np.array(matrix, np.float64, order="C")
        if cells.ndim != 2 or cells.shape[0] != cells.shape[1] or not 1 <= len(cells) <= MAX_BLOCKS:
            raise SettingError(
                f"The matrix must be square, with 1 to {MAX_BLOCKS} rows, got shape {cells.shape}."
            )
        if len(invalid := cells[~(np.abs(cells) < 1e150)]):
            raise SettingError(f"Every cell of the matrix must be a finite number, got {invalid[0]}.")
        totals, picks = self(cells[np.newaxis, :, :, np.newaxis])
        return [divmod(int(pick), 256) for pick in picks.ravel()], float(totals[0, 0])


MATCHINGS = Registry(
    "matching",
    (
        Matching(
            "mshp", "MSHP", "Most similar, highest priority: the closest free pair goes first.", match_mshp
        ),
        Matching("optimal", "Optimal", "The pairing of blocks with the least total.", match_optimal),
        Matching("aligned", "Aligned", "Each block with the block in the same place.", match_aligned),
    ),
)
