"""Loading a collection's features, and extracting those that are not cached."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from .. import limits
from ..datasets import Collection, Skipped
from ..descriptors import FeatureExtractor
from ..errors import CbirError
from ..runtime import Progress, disk_cache, ignore_progress, map_tasks
from .extraction import BatchRecords, ExtractionRequest, extract_batch
from .matrix import FeatureMatrix
from .shards import FeatureTable, FileStamps
from .store import MIN_MAPPED_ROWS, FeatureStore, build_cache_key

FLUSH_INTERVAL_SECONDS = 2
MAX_PENDING_BYTES = 24 * limits.MB
MAX_TASK_IMAGES = 16
MAX_TASK_BYTES = 8 * limits.MB


@dataclass(frozen=True)
class CollectionFeatures:
    """The features of the images for which every extractor succeeded.

    Attributes
    ----------
    positions : list of int
        Each row's index in the collection.
    digests : list of str
        Each row's content hash.
    vectors : list of FeatureMatrix
        One matrix per extractor.
    skipped : list of Skipped
        The other files, with reasons.
    """

    positions: list[int]
    digests: list[str]
    vectors: list[FeatureMatrix]
    skipped: list[Skipped]


def estimate_index_bytes(
    row_bytes: float, image_count: int, tiled: bool = True, is_local: bool = False
) -> int:
    """Estimate the memory of an index of `image_count` rows with a mean size of `row_bytes`."""
    # Tiles take up to 1.5 times the rows' size. Keypoints' codes and their inverted file take half of it.
    copies = 1.5 if is_local else 2.5 if tiled else 1
    return int(image_count * (copies * row_bytes + 1000))


def load_features(
    collection: Collection,
    extractors: Sequence[FeatureExtractor],
    progress: Progress = ignore_progress,
    cache_owner: Collection | None = None,
) -> CollectionFeatures:
    """Return the features of `collection`, extracting what is not cached. See `FeatureLoader`."""
    return FeatureLoader(collection, extractors, cache_owner=cache_owner).load(extractors, progress)


class FeatureLoader:
    """The features of one collection under several extractors.

    Parameters
    ----------
    collection : Collection
    extractors : sequence of FeatureExtractor
    keep_in_memory : bool
        If false, cached features stay on disk between calls of `load`, so that a sweep needs the memory
        of one method rather than of all.
    cache_owner : Collection, optional
        For query images, the collection that they search. Clearing its cache then clears theirs.
    """

    def __init__(
        self,
        collection: Collection,
        extractors: Sequence[FeatureExtractor],
        keep_in_memory: bool = True,
        cache_owner: Collection | None = None,
    ) -> None:
        self.collection = collection
        self._location = collection.location and (collection if cache_owner is None else cache_owner).location
        self._keep_in_memory = keep_in_memory or not self._location
        self._should_evict = False
        self._stamps = FileStamps([file.signature for file in collection.files])
        self._stores: dict[FeatureExtractor, FeatureStore] = {}
        for extractor in dict.fromkeys(extractors):
            extractor.check_collection(collection)
            is_mapped = bool(self._location) and len(collection) >= MIN_MAPPED_ROWS
            self._open_store(extractor, keep_in_memory and not is_mapped)

    @property
    def has_transient_failures(self) -> bool:
        """Whether an image was skipped for a reason that is not cached, such as a read error."""
        return not all(store.table.is_cacheable.all() for store in self._stores.values())

    def count_missing(self) -> int:
        """Return the number of images that `extract_missing` would decode."""
        return len(self._find_missing_positions())

    def load(
        self, extractors: Sequence[FeatureExtractor], progress: Progress = ignore_progress
    ) -> CollectionFeatures:
        """Return the features under some of the store's extractors. Raise CbirError if no image has any."""
        self.extract_missing(progress)
        loaded = [self._load_table(extractor, progress) for extractor in extractors]
        if self._should_evict:  # only now, so that rows beyond the cache's limit are not extracted twice
            self._should_evict = False
            disk_cache.evict_entries()
        files, reasons = self.collection.files, dict[int, str]()
        for table, _ in loaded:
            reasons = table.reasons | reasons
        skipped = list(self.collection.listing.skipped)
        skipped += [Skipped(files[index].path, reasons[index]) for index in sorted(reasons)]
        if len(reasons) == len(files):
            path, reason = skipped[-1]
            raise CbirError(f"No image of {self.collection.name} could be used. {path}: {reason}")
        positions = np.delete(np.arange(len(files)), list(reasons))
        digests = list(map(bytes.decode, loaded[0][0].digests[positions].tolist()))
        matrices = [matrix.take(positions) for _, matrix in loaded]
        return CollectionFeatures(positions.tolist(), digests, matrices, skipped)

    def extract_missing(self, progress: Progress = ignore_progress) -> None:
        """Extract and cache the missing features, decoding each image once for all extractors."""
        if not (positions := self._find_missing_positions()):
            return
        for extractor, store in self._stores.items():
            if store.table.is_missing.any():
                extractor.download_weights(progress)
        done, flush_time, pending_bytes = len(self.collection) - len(positions), time.monotonic(), 0
        progress("Indexing", done, len(self.collection))
        try:
            with contextlib.closing(map_tasks(extract_batch, self._generate_tasks(positions))) as batches:
                for batch_index, batch in enumerate(batches):
                    if batch_index == 0:
                        self._check_memory_limit(batch)
                    for extractor, records in batch.items():
                        self._stores[extractor].add(records)
                        pending_bytes += sum(_list_row_bytes(batch, extractor))
                    is_due = time.monotonic() - flush_time > FLUSH_INTERVAL_SECONDS
                    if is_due or pending_bytes > MAX_PENDING_BYTES:
                        self._flush()
                        flush_time, pending_bytes = time.monotonic(), 0
                    done += len(set().union(*batch.values()))
                    progress("Indexing", done, len(self.collection))
        finally:
            self._flush()
            self._should_evict = bool(self._location)

    def _open_store(self, extractor: FeatureExtractor, keep_in_memory: bool) -> None:
        key = build_cache_key(self.collection, extractor)
        self._stores[extractor] = FeatureStore(self._location, key, self._stamps, keep_in_memory)

    def _find_missing_positions(self) -> list[int]:
        is_missing = np.any([store.table.is_missing for store in self._stores.values()], axis=0)
        return np.flatnonzero(is_missing).tolist()

    def _flush(self) -> None:
        for store in self._stores.values():
            store.flush()

    def _generate_tasks(
        self, positions: list[int]
    ) -> Iterator[tuple[list[ExtractionRequest], limits.Limits]]:
        requests, task_bytes = [], 0
        is_missing = {extractor: store.table.is_missing for extractor, store in self._stores.items()}
        for position in positions:
            file = self.collection.files[position]
            try:
                content: bytes | str = self.collection.read(file.path)
            except CbirError as error:
                content = str(error)
            extractors = [extractor for extractor, flags in is_missing.items() if flags[position]]
            requests.append(ExtractionRequest(file.path, file.signature, content, extractors))
            task_bytes += len(content)
            if len(requests) == MAX_TASK_IMAGES or task_bytes > MAX_TASK_BYTES or position == positions[-1]:
                yield requests, limits.current
                requests, task_bytes = [], 0

    def _check_memory_limit(self, batch: BatchRecords) -> None:
        """Raise LimitError if an index of rows like those of `batch` would exceed `index_bytes`."""
        image_count = len(self.collection)
        samples = []
        for extractor in self._stores:
            sizes = _list_row_bytes(batch, extractor)
            is_local = any(
                record.layout and record.layout.is_local for record in batch.get(extractor, {}).values()
            )
            samples.append((sum(sizes) / max(len(sizes), 1), is_local))
        *others, (largest_mean, is_local) = sorted(samples)
        size = estimate_index_bytes(largest_mean, image_count, is_local=is_local)
        if self._keep_in_memory:
            size += sum(estimate_index_bytes(mean, image_count, False, is_local) for mean, is_local in others)
        subject = f"Indexing {image_count:,} images with this method takes about"
        limits.check_size_limit(subject, size, limits.current.index_bytes)

    def _load_table(
        self, extractor: FeatureExtractor, progress: Progress
    ) -> tuple[FeatureTable, FeatureMatrix]:
        store = self._stores[extractor]
        if (matrix := store.load_matrix()) is not None:
            return store.table, matrix
        # Shards were merged, evicted or cleared since they were listed. Rows in memory can't be lost again.
        self._open_store(extractor, keep_in_memory=True)
        self.extract_missing(progress)
        loaded = self._load_table(extractor, progress)
        self._stores[extractor] = store  # so that a sweep doesn't accumulate these rows
        return loaded


def _list_row_bytes(batch: BatchRecords, extractor: FeatureExtractor) -> list[int]:
    return [record.row.nbytes for record in batch.get(extractor, {}).values() if record.row is not None]
