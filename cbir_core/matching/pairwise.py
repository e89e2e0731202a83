"""From query vectors to distances: block distances on the tiles, then the matching."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..features import MIN_MAPPED_ROWS, FeatureMatrix
from ..runtime import Kernel, count_workers, map_in_threads, release_pages, split_batches
from .assignment import MATCHINGS, Matching
from .candidate_distances import compute_candidate_distances
from .distances import Distance, compute_difference, compute_minimum, compute_n_log_n, compute_product
from .tiles import UNROLL, Entries, Tiles, allocate_aligned

CELLS_PER_CALL = 200_000
"""Block distances are matched in batches that are still in the CPU cache."""

MAX_ROW_QUERIES = 32
"""Building tiles takes about as long as this many queries lose by reading rows instead."""
MAX_TILED_SEARCH_BYTES = 500_000_000
"""With larger rows, only a batch of at least MIN_TILED_BATCH queries builds tiles."""
MIN_TILED_BATCH = 16
ROWS_PER_TASK = 8192
MAX_RESIDENT_BYTES = 1_000_000_000
"""The pages of a larger mapped array are released as they are read."""


@dataclass
class _Tiling:
    """What copies of a scorer share. `norms` is assigned last. Two threads may both build, harmlessly."""

    tiles: Tiles | None
    norms: np.ndarray | None = None
    row_query_count: int = 0


class TiledScorer:
    """Computes the distances from queries to one collection's images.

    Parameters
    ----------
    vectors : FeatureMatrix
        The collection's features.
    distance : Distance
    matching : Matching
    tiles : Tiles, optional
        Existing tiles of `vectors`, reused if they suit `distance`.
    """

    def __init__(
        self, vectors: FeatureMatrix, distance: Distance, matching: Matching, tiles: Tiles | None = None
    ) -> None:
        self.vectors, self.distance, self.matching = vectors, distance, matching
        self._scale = distance.scale(vectors.layout.total or 1)
        self._norm_kernel, self._cell_kernel = _build_kernels(distance.overlap, distance.finalize_distance)
        self._tiling = _Tiling(tiles if tiles and tiles.roots == distance.uses_square_roots else None)
        if len(vectors) < MIN_MAPPED_ROWS or self._tiling.tiles:
            self._build_tiles()

    @property
    def tiles(self) -> Tiles:
        """A large collection's are built on first use."""
        return self._tiling.tiles if self._tiling.tiles and self._has_tiles else self._build_tiles()

    @property
    def nbytes(self) -> int:
        """Tiles that are not built yet count as 1.5 times the rows, their usual maximum."""
        return self.vectors.nbytes + (self.tiles.nbytes if self._has_tiles else self.vectors.nbytes * 3 // 2)

    @property
    def _has_tiles(self) -> bool:
        return self._tiling.norms is not None

    @property
    def _effective_matching(self) -> Matching:
        return self.matching if self.vectors.layout.blocks > 1 else MATCHINGS["aligned"]

    def compute_distances(self, queries: FeatureMatrix) -> np.ndarray:
        """Return the distances, of shape (query_count, image_count)."""
        if self._should_read_rows(len(queries)):
            return self.compute_row_distances(queries, np.arange(len(self.vectors)))
        tile_count, batch_size = self.tiles.tile_count, max(64, 4096 // self.tiles.image_count)
        out = np.empty((len(queries), tile_count * self.tiles.lanes))
        starts = range(0, len(queries), batch_size)
        # With fewer batches than workers, the tiles are divided among the workers too.
        range_count = math.ceil(count_workers() / len(starts)) if tile_count * len(queries) > 64 else 1
        tile_ranges = split_batches(range(tile_count), math.ceil(tile_count / range_count))
        tasks = [
            (queries[start : start + batch_size], tiles, out[start:])
            for start in starts
            for tiles in tile_ranges
        ]
        map_in_threads(lambda task: self._fill_distances(*task), tasks)
        return out[:, : self.tiles.image_count]

    def compute_row_distances(self, queries: FeatureMatrix, positions: np.ndarray) -> np.ndarray:
        """Return the distances of shape (query_count, len(positions)), reading only those images' rows."""
        out = np.empty((len(queries), len(positions)))
        order = np.argsort(self.vectors.starts[positions])  # so that a mapped file is read in order

        def fill_columns(start: int) -> None:
            columns = order[start : start + ROWS_PER_TASK]
            candidates = np.broadcast_to(positions[columns], (len(queries), len(columns)))
            out[:, columns] = compute_candidate_distances(
                queries, self.vectors, candidates, self.distance, self.matching
            )
            if self.vectors.values.nbytes > MAX_RESIDENT_BYTES:
                release_pages(self.vectors.values)

        map_in_threads(fill_columns, range(0, len(positions), ROWS_PER_TASK))
        return out

    def compute_all_pairs(self) -> np.ndarray:
        """Return the distances of shape (image_count, image_count). By symmetry, only half are computed."""
        tiles = self.tiles
        out = np.empty((tiles.image_count, tiles.tile_count * tiles.lanes))

        def fill_from_diagonal(tile: int) -> None:
            start, stop = tile * tiles.lanes, min((tile + 1) * tiles.lanes, tiles.image_count)
            self._fill_distances(self.vectors[start:stop], range(tile, tiles.tile_count), out[start:])
            out[stop:, start:stop] = out[start:stop, stop : tiles.image_count].T

        map_in_threads(fill_from_diagonal, range(tiles.tile_count))
        return out[:, : tiles.image_count]

    def explain(self, query: FeatureMatrix, index: int) -> tuple[np.ndarray, list[tuple[int, int]], float]:
        """Return the (blocks, blocks) distances to image `index`, the matched pairs and their total."""
        if not self._has_tiles:
            return TiledScorer(self.vectors.take([index]), self.distance, self.matching).explain(query, 0)
        tile, lane = divmod(index, self.tiles.lanes)
        cells = self._compute_cells(*self._encode_queries(query, self.tiles), tile, 1)[0, :, :, lane]
        pairs, total = self._effective_matching.match(cells)
        return cells / self._scale, pairs, total / self._scale

    def _should_read_rows(self, query_count: int) -> bool:
        if self._has_tiles or query_count >= MIN_TILED_BATCH:
            return False
        self._tiling.row_query_count += query_count
        is_large = self.vectors.values.nbytes > MAX_TILED_SEARCH_BYTES
        return is_large or self._tiling.row_query_count <= MAX_ROW_QUERIES

    def _build_tiles(self) -> Tiles:
        vectors, blocks = self.vectors, self.vectors.layout.blocks
        tiles = self._tiling.tiles or Tiles(vectors, self.distance.uses_square_roots)
        norms = np.zeros((tiles.tile_count * tiles.lanes, blocks))
        batch_norms = map_in_threads(lambda batch: self._encode_queries(batch, tiles)[1], vectors.split(256))
        norms[: len(vectors)] = np.concatenate(batch_norms).reshape(-1, blocks)
        by_tile = norms.reshape(tiles.tile_count, tiles.lanes, blocks)
        self._tiling.tiles = tiles
        self._tiling.norms = by_tile.transpose(0, 2, 1).copy().reshape(tiles.tile_count, -1)
        return tiles

    def _encode_queries(self, queries: FeatureMatrix, tiles: Tiles) -> tuple[Entries, np.ndarray]:
        entries = tiles.build_entries(queries)
        norms = np.empty(len(entries.bounds))
        self._norm_kernel(entries.bounds, entries.values, norms)
        return entries, norms

    def _compute_cells(self, entries: Entries, norms: np.ndarray, first_tile: int, count: int) -> np.ndarray:
        tiles, blocks = self.tiles, self.vectors.layout.blocks
        cells = allocate_aligned((count, len(norms), blocks * tiles.lanes), np.dtype(np.float64))
        is_float, total = tiles.dtype.kind == "f", self.vectors.layout.total
        sum_type = np.dtype(np.float64 if is_float else _select_sum_type(self.distance.overlap, total))
        sums = allocate_aligned((blocks * tiles.lanes,), sum_type)
        lists = tiles.list_starts, tiles.list_columns, tiles.list_values
        self._cell_kernel(*entries, norms, tiles.rows, *lists, self._tiling.norms, first_tile, sums, cells)
        return cells.reshape(-1, blocks, blocks, tiles.lanes)

    def _fill_distances(self, queries: FeatureMatrix, tile_range: Sequence[int], out: np.ndarray) -> None:
        entries, norms = self._encode_queries(queries, self.tiles)
        lanes, blocks = self.tiles.lanes, queries.layout.blocks
        tile_queries_per_call = max(CELLS_PER_CALL // (blocks * blocks * lanes), 1)
        for tiles in split_batches(tile_range, max(tile_queries_per_call // len(queries), 1)):
            for batch in split_batches(range(len(queries)), tile_queries_per_call):
                block_slice = slice(batch[0] * blocks, (batch[-1] + 1) * blocks)
                batch_entries = entries._replace(bounds=entries.bounds[block_slice])
                cells = self._compute_cells(batch_entries, norms[block_slice], tiles[0], len(tiles))
                totals = self._effective_matching(cells)[0].reshape(len(tiles), len(batch), lanes)
                target = out[batch[0] : batch[-1] + 1, tiles[0] * lanes : (tiles[-1] + 1) * lanes]
                np.divide(totals.transpose(1, 0, 2).reshape(target.shape), self._scale, out=target)


def _select_sum_type(overlap: Callable[[float, float], float], total: int) -> type:
    """Return the narrowest type that holds any sum exactly, since it needs the fewest SIMD registers."""
    if overlap not in (compute_minimum, compute_product):
        return np.float64
    largest = overlap(total, total)
    return np.uint16 if largest < 2**16 else np.uint32 if largest < 2**32 else np.int64


def _widen_type(value: np.number) -> np.number:
    """Convert counts to 64 bits and float32 to float64, in which their products are exact."""
    return value * np.uint64(1)


@functools.cache
def _build_kernels(overlap: Callable[..., float], finalize: Callable[..., float]) -> tuple[Kernel, Kernel]:
    """Return the kernels for <h, h> per block, and for block distances. `Entries` defines `bounds`."""

    def compute_block_norms(bounds: np.ndarray, values: np.ndarray, norms: np.ndarray) -> None:
        for block in range(len(bounds)):
            norm = 0.0
            for entry in range(bounds[block, 0], bounds[block, 3]):
                norm += overlap(_widen_type(values[entry]), _widen_type(values[entry]))
            norms[block] = norm

    def compute_block_distances(
        bounds: np.ndarray,
        slots: np.ndarray,
        values: np.ndarray,
        query_norms: np.ndarray,
        rows: np.ndarray,
        list_starts: np.ndarray,
        list_columns: np.ndarray,
        list_values: np.ndarray,
        norms: np.ndarray,
        first_tile: int,
        sums: np.ndarray,
        cells: np.ndarray,
    ) -> None:
        common_count, column_count = rows.shape[1] - 1, len(sums)
        for tile_offset in range(len(cells)):
            tile = first_tile + tile_offset
            for block in range(len(bounds)):
                for column in range(column_count):
                    sums[column] = 0
                for entry in range(bounds[block, 0], bounds[block, 1], UNROLL):  # common bins
                    a, b, c, d = slots[entry], slots[entry + 1], slots[entry + 2], slots[entry + 3]
                    w, x, y, z = values[entry], values[entry + 1], values[entry + 2], values[entry + 3]
                    for column in range(column_count):
                        sums[column] = (
                            sums[column]
                            + overlap(_widen_type(w), _widen_type(rows[tile, a, column]))
                            + overlap(_widen_type(x), _widen_type(rows[tile, b, column]))
                            + overlap(_widen_type(y), _widen_type(rows[tile, c, column]))
                            + overlap(_widen_type(z), _widen_type(rows[tile, d, column]))
                        )
                for entry in range(bounds[block, 1], bounds[block, 2]):  # rare bins
                    slot, value = slots[entry] - common_count, _widen_type(values[entry])
                    for cell in range(list_starts[tile, slot], list_starts[tile, slot + 1]):
                        sums[list_columns[cell]] += overlap(value, _widen_type(list_values[cell]))
                norm = query_norms[block]
                for column in range(column_count):
                    total = np.float64(sums[column])
                    cells[tile_offset, block, column] = finalize(total, norm, norms[tile, column])

    callees = overlap, finalize, compute_difference, compute_n_log_n, _widen_type
    return Kernel(compute_block_norms, *callees), Kernel(compute_block_distances, *callees)
