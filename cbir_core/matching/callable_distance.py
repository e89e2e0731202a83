"""A distance that is any function of two arrays, and the scorer that calls it in batches."""

import functools
import pickle
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
lazy import cloudpickle

from ..errors import CbirError
from ..features import FeatureMatrix
from ..runtime import map_in_threads
from .assignment import MATCHINGS, Matching

MAX_BROADCAST_VALUES = 2_000_000
"""The bound on m * n * d in one call, so that a function may broadcast to (m, n, d): 16 MB."""
MAX_QUERY_BLOCKS = 64

_instances: weakref.WeakValueDictionary[str, CallableDistance] = weakref.WeakValueDictionary()


@dataclass(frozen=True)
class CallableDistance:
    """A plug-in's distance. It may be asymmetric or negative.

    Parameters
    ----------
    name, label, summary, formula : str
    function : callable
        From query blocks of shape (m, d) and candidate blocks of shape (n, d) to an array of shape (m, n).
    digest : str
        Identifies the function's code.
    histograms_only : bool
    """

    name: str
    label: str
    summary: str
    formula: str
    function: Callable[[np.ndarray, np.ndarray], Any] = field(compare=False)
    digest: str
    histograms_only: bool = False
    equivalent_distance = ""

    def __post_init__(self) -> None:
        _instances[f"{self.name} {self.digest}"] = self

    def __reduce__(self) -> tuple[Any, ...]:
        """Include the function for worker processes, but let a result be cached if it can't be pickled."""
        try:
            pickled_function = cloudpickle.dumps(self.function)
        except TypeError, pickle.PicklingError:
            pickled_function = b""
        return _restore_distance, (vars(self) | {"function": None}, pickled_function)

    def compute_matrix(self, queries: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        """Call the function. Raise CbirError unless it returns finite numbers of shape (m, n)."""
        expected_shape = len(queries), len(candidates)
        try:
            matrix = np.asarray(self.function(queries, candidates))
        except Exception as error:
            raise CbirError(f"The distance {self.name} failed: {type(error).__name__}: {error}") from error
        if matrix.dtype.kind not in "biuf" or matrix.shape != expected_shape:
            raise CbirError(
                f"The distance {self.name} returned {matrix.dtype} of shape {matrix.shape} for arrays of "
                f"shape {queries.shape} and {candidates.shape}. Return numbers of shape {expected_shape}."
            )
        if not (np.abs(matrix) < np.float64(1e30)).all():
            raise CbirError(f"The distance {self.name} returned NaN, infinity or a value beyond 1e30.")
        return matrix

    def compute_bin_shares(self, h: np.ndarray, g: np.ndarray) -> np.ndarray:
        """Return zeros of shape (width,): an arbitrary function is not a sum over bins."""
        return np.zeros(len(h))


def _restore_distance(fields: dict[str, Any], pickled_function: bytes) -> CallableDistance:
    """The equal distance of this process, or else a copy that unpickles its function on first use."""

    @functools.cache
    def load_function() -> Any:
        if not pickled_function:
            raise TypeError("its function can't be pickled, so it runs only where it was registered.")
        return pickle.loads(pickled_function)

    fields["function"] = lambda queries, candidates: load_function()(queries, candidates)
    return _instances.get(f"{fields['name']} {fields['digest']}") or CallableDistance(**fields)


class CallableScorer:
    """Computes the distances from queries to one collection's images, like `TiledScorer`.

    Parameters
    ----------
    vectors : FeatureMatrix
    distance : CallableDistance
    matching : Matching
    width : int, optional
        How many leading values of each block the function receives. By default all.
    """

    tiles = None

    def __init__(
        self, vectors: FeatureMatrix, distance: CallableDistance, matching: Matching, width: int | None = None
    ) -> None:
        self.vectors, self.distance = vectors, distance
        self.matching = matching if vectors.layout.blocks > 1 else MATCHINGS["aligned"]
        self._width = width or vectors.layout.width

    @property
    def nbytes(self) -> int:
        return self.vectors.nbytes

    def compute_distances(self, queries: FeatureMatrix) -> np.ndarray:
        """Return the distances, of shape (query_count, image_count)."""
        blocks = queries.layout.blocks
        max_pairs = max(MAX_BROADCAST_VALUES // (blocks * blocks * self._width), 1)
        query_count = max(min(int(max_pairs**0.5), MAX_QUERY_BLOCKS // blocks, len(queries)), 1)
        image_count = max_pairs // query_count
        out = np.empty((len(queries), len(self.vectors)))

        def fill_columns(start: int) -> None:
            columns = slice(start, start + image_count)
            candidates = self._get_blocks(self.vectors[columns])
            for row in range(0, len(queries), query_count):
                rows = slice(row, row + query_count)
                cells = self._compute_cells(self._get_blocks(queries[rows]), candidates)
                out[rows, columns] = self.matching(cells)[0]

        map_in_threads(fill_columns, range(0, len(self.vectors), image_count))
        return out

    def compute_all_pairs(self) -> np.ndarray:
        """Return the distances of shape (image_count, image_count), with queries as rows."""
        return self.compute_distances(self.vectors)

    def explain(self, query: FeatureMatrix, index: int) -> tuple[np.ndarray, list[tuple[int, int]], float]:
        """Return the (blocks, blocks) distances to image `index`, the matched pairs and their total."""
        candidate = self._get_blocks(self.vectors[index : index + 1])
        cells = self._compute_cells(self._get_blocks(query), candidate)[0, :, :, 0]
        return cells, *self.matching.match(cells)

    def _get_blocks(self, vectors: FeatureMatrix) -> np.ndarray:
        return vectors.to_dense()[:, :, : self._width].reshape(-1, self._width)

    def _compute_cells(self, queries: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        """Return the layout of `Matching`: (query_count, blocks, blocks, image_count)."""
        blocks = self.vectors.layout.blocks
        # `candidates` is reused, and the function may modify its arguments.
        matrix = self.distance.compute_matrix(queries, candidates.copy())
        cells = matrix.reshape(len(queries) // blocks, blocks, -1, blocks).transpose(0, 1, 3, 2)
        return np.array(cells, np.float64, order="C")
