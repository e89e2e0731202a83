"""One extractor's features for one collection: shards in the disk cache, merged into one array.

A large collection's array is itself a shard, which stays memory-mapped. Other shards are mapped only while
they are copied, because each mapping holds a file descriptor.
"""

from pathlib import Path

import numpy as np
import PIL

from ..datasets import Collection
from ..descriptors import FeatureExtractor
from ..runtime import disk_cache, hash_source_files
from .extraction import FeatureRecord
from .matrix import FeatureMatrix
from .shards import FeatureTable, FileStamps, Shard

SHARD_ROWS = 512
MIN_MAPPED_ROWS = 4096
"""Fewer rows are read into memory in milliseconds."""

SOURCE_PACKAGES = "runtime", "imaging", "datasets", "descriptors", "features", "plugins"
"""The subpackages whose code can change a feature value."""


def build_cache_key(collection: Collection, extractor: FeatureExtractor) -> tuple[str, ...]:
    return hash_source_files(*SOURCE_PACKAGES), PIL.__version__, extractor.key, str(collection.location)


class FeatureStore:
    """Reads, appends and merges the shards under one cache key.

    Parameters
    ----------
    location : Path or None
        The collection location that owns the shards. None disables the disk cache.
    key : tuple of str
    stamps : FileStamps
        Those of the collection's files. Rows with other stamps are stale.
    keep_in_memory : bool
        If false, each `load_matrix` reads the values from the disk.

    Attributes
    ----------
    table : FeatureTable
        The flushed rows.
    """

    def __init__(
        self, location: Path | None, key: tuple[str, ...], stamps: FileStamps, keep_in_memory: bool
    ) -> None:
        self._namespace, self._keep_in_memory = disk_cache.get_namespace(location, *key), keep_in_memory
        self.table = FeatureTable(stamps)
        self._row_counts: dict[str, int] = {}  # by entry name, stale rows included
        self._pending: dict[str, FeatureRecord] = {}
        for name, shard in self._namespace.read_entries(mmap_mode="r"):
            self._append_shard(
                shard._replace(values=np.array(shard.values)) if keep_in_memory else shard, name
            )

    def add(self, records: dict[str, FeatureRecord]) -> None:
        """Buffer `records`, keyed by file stamp, until `flush` or until they fill a shard."""
        self._pending |= records
        if len(self._pending) >= SHARD_ROWS:
            self.flush()

    def flush(self) -> None:
        pending, self._pending = self._pending, {}
        if items := [item for item in pending.items() if item[1].is_cacheable]:
            shard = Shard.from_records(items)
            self._append_shard(shard, self._namespace.add(shard))
        if items := [item for item in pending.items() if not item[1].is_cacheable]:
            self.table.append(Shard.from_records(items), np.empty(0), is_cacheable=False)

    def load_matrix(self) -> FeatureMatrix | None:
        """Return one row per file, or None if another process has removed a shard since it was listed."""
        table, row_count = self.table, len(self.table.stamps)
        is_scattered = len(table.list_used_sources()) != 1
        should_rewrite = (
            sum(self._row_counts.values()) > 2 * row_count
            or len(self._row_counts) > 64 + row_count // 100
            or (is_scattered and row_count >= MIN_MAPPED_ROWS and bool(self._row_counts))
        )
        try:
            if should_rewrite:
                self._rewrite_shards()
            if len(sources := table.list_used_sources()) == 1:
                return table.view_rows(self._read_values(table.sources[sources[0]]))
            values = np.empty(table.lengths.sum(), table.layout.dtype)
            table.copy_rows(self._read_values, values, free_sources=self._keep_in_memory)
        except disk_cache.MissingEntryError:
            return None
        if self._keep_in_memory:
            table.replace_sources(values)
        return FeatureMatrix.from_lengths(table.layout, values, table.lengths)

    def _append_shard(self, shard: Shard, name: str | None) -> None:
        if name:
            self._row_counts[name] = len(shard.lengths)
        self.table.append(shard, shard.values if self._keep_in_memory or not name else name)

    def _read_values(self, source: str | np.ndarray) -> np.ndarray:
        if not isinstance(source, str):
            return source
        values = self._namespace.read_entry(source, mmap_mode="r").values
        return values if len(self.table.stamps) >= MIN_MAPPED_ROWS else np.array(values)

    def _rewrite_shards(self) -> None:
        """Replace the shards by one that holds the current rows, without holding its values in memory."""
        merged = self.table.build_placeholder_shard()
        name = self._namespace.add(
            merged, lambda stored: self.table.copy_rows(self._read_values, stored.values)
        )
        if name:
            self._namespace.remove(list(self._row_counts))
            self._row_counts = {name: len(merged.lengths)}
            if not self._keep_in_memory:
                self.table.replace_sources(name)
