"""The distances of an index's latest queries, so that explaining a result doesn't re-rank again."""

from collections.abc import Callable

import numpy as np

from ..runtime import hash_content
from .queries import QueryBatch

MAX_QUERIES = 4

type Rows = tuple[np.ndarray, np.ndarray]


class RecentRows:
    """A cache by the query's content. Its tuple of entries is replaced whole, so threads need no lock."""

    def __init__(self) -> None:
        self._entries: tuple[tuple[object, Rows], ...] = ()

    def get_or_compute(self, query: QueryBatch, compute: Callable[[QueryBatch], Rows]) -> Rows:
        """Return `compute(query)` for a single query. The caller must not modify the arrays."""
        key = [hash_content(vectors.rows[0].tobytes()) for vectors in query.vectors], query.description
        for stored_key, rows in self._entries:
            if stored_key == key:
                return rows
        rows = compute(query)
        self._entries = (key, rows), *self._entries[: MAX_QUERIES - 1]
        return rows
