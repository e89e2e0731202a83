"""The queues and caches of one server process."""

import functools
import sys
from collections.abc import Callable

from cbir_core import limits
from cbir_core.search import Index

from .caches import CacheKey, LruCache
from .collection_cache import CollectionCache
from .jobs import JobQueue
from .memory import MemoryBudget
from .upload_store import UploadStore

SMALL_JOB_BYTES = 20 * limits.MB
HOSTED_MEMORY_BYTES = 620 * limits.MB
"""The target of 650 MB, less a margin for what pages allocate outside jobs."""


class ServerResources:
    """`is_session_connected` is assigned by the application, since only Streamlit knows."""

    def __init__(self, size_limits: limits.Limits) -> None:
        self.is_session_connected: Callable[[str], bool] = lambda session_id: True
        self.jobs, self.collections = JobQueue(), CollectionCache()
        self.results = LruCache(size_limits.index_bytes // 2)
        self.partial_indexes: dict[CacheKey, Index] = {}
        self.thumbnails = LruCache(size_limits.index_bytes // 10)
        has_budget = size_limits == limits.HOSTED and sys.platform == "linux"
        self.memory = (
            MemoryBudget(HOSTED_MEMORY_BYTES, [self.results, self.thumbnails], SMALL_JOB_BYTES)
            if has_budget
            else None
        )
        # Separate stores, so that large collections never keep a class from uploading queries.
        self.collection_uploads = self._create_upload_store(2 * size_limits.upload_bytes, 1)
        self.query_uploads = self._create_upload_store(size_limits.upload_bytes // 2, 20)

    def invalidate(self, source_id: str | None = None) -> None:
        """Remove everything derived from one collection or upload, or from all."""
        self.results.invalidate(source_id)
        self.thumbnails.invalidate(source_id)

    def _create_upload_store(self, max_bytes: int, history_length: int) -> UploadStore:
        return UploadStore(
            max_bytes,
            history_length,
            lambda session_id: self.is_session_connected(session_id),
            self.invalidate,
        )


_create_resources = functools.cache(ServerResources)


def get_resources() -> ServerResources:
    return _create_resources(limits.current)
