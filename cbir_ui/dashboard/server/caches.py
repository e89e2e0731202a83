"""A thread-safe in-memory cache with a limit in bytes."""

import operator
import threading
from collections.abc import Hashable
from typing import Any

import cachetools

type CacheKey = tuple[Hashable, ...]
"""It holds the ids of the collection and the uploads that the value derives from."""


class LruCache:
    def __init__(self, max_bytes: int) -> None:
        self._entries = cachetools.LRUCache[CacheKey, tuple[Any, int]](max_bytes, operator.itemgetter(1))
        self._lock = threading.Lock()

    @property
    def size(self) -> float:
        return self._entries.currsize

    def get(self, key: CacheKey) -> Any:
        with self._lock:
            return self._entries.get(key, (None,))[0]

    def put(self, key: CacheKey, value: Any, size: int) -> None:
        """A value above the limit evicts all others, but is stored."""
        with self._lock:
            self._entries[key] = value, min(size, int(self._entries.maxsize))

    def invalidate(self, source_id: Hashable | None = None) -> None:
        """Remove the values whose keys hold `source_id`, or all of them."""
        with self._lock:
            for key in [key for key in self._entries if source_id is None or source_id in key]:
                del self._entries[key]

    def evict_bytes(self, size: int, retained_share: float = 0) -> bool:
        """Remove `size` bytes, least recently used first, while over `retained_share` of the limit is in use.

        Return whether any value was removed.
        """
        with self._lock:
            initial_count = len(self._entries)
            target_size = max(self._entries.currsize - size, retained_share * self._entries.maxsize)
            while self._entries.currsize > target_size:
                self._entries.popitem()
            return len(self._entries) < initial_count
