"""Open collections, rescanned often enough to follow their files."""

import contextlib
import math
import threading
import time
from pathlib import Path
from typing import NamedTuple

import cachetools

import cbir_core as cbir
from cbir_core.datasets import format_stat_signature

MAX_OPEN_COLLECTIONS = 6
RESCAN_FACTOR = 10
"""A directory is rescanned once the age of its last scan is this multiple of that scan's duration."""
MIN_BACKGROUND_FILES = 500
"""A directory of this size is rescanned on another thread, and no more often than MIN_BACKGROUND_SECONDS."""
MIN_BACKGROUND_SECONDS = 5


type _Key = tuple[str | Path, str, bool]


class _Scan(NamedTuple):
    collection: cbir.Collection
    expiry_time: float
    archive_signature: str


class CollectionCache:
    def __init__(self) -> None:
        self._scans = cachetools.LRUCache[_Key, _Scan](MAX_OPEN_COLLECTIONS)
        self._lock = threading.Lock()

    def open(self, source: str | Path, labels: str, confined: bool) -> cbir.Collection:
        """Return the current collection: the same object for as long as its content is unchanged."""
        key = source, labels, confined
        signature = (
            format_stat_signature("", source.stat()) if isinstance(source, Path) and source.is_file() else ""
        )
        with self._lock:
            scan = self._scans.get(key)
            if scan and scan.archive_signature == signature:
                if signature or time.monotonic() < scan.expiry_time:
                    return scan.collection
                if len(scan.collection) >= MIN_BACKGROUND_FILES:
                    scan = self._scans[key] = scan._replace(expiry_time=math.inf)
                    threading.Thread(
                        target=self._rescan, args=(key, scan), name="cbir-scan", daemon=True
                    ).start()
                    return scan.collection
            scan = self._scans[key] = _scan_source(key, signature, scan)
            return scan.collection

    def _rescan(self, key: _Key, previous: _Scan) -> None:
        """After an error the entry is removed, so that the next `open` raises it."""
        scan = None
        try:
            with contextlib.suppress(cbir.CbirError):
                scan = _scan_source(key, "", previous)
        finally:
            with self._lock:
                if self._scans.get(key) is previous:
                    del self._scans[key]
                    self._scans.update({key: scan} if scan else {})

    def clear(self) -> None:
        with self._lock:
            self._scans.clear()


def _scan_source(key: _Key, signature: str, previous: _Scan | None) -> _Scan:
    (source, labels, confined), start_time = key, time.monotonic()
    collection = cbir.open_collection(source, labels, confined=confined)
    if previous and _get_version(previous.collection) == _get_version(collection):
        collection = previous.collection
    interval = RESCAN_FACTOR * (time.monotonic() - start_time)
    if len(collection) >= MIN_BACKGROUND_FILES:
        interval += MIN_BACKGROUND_SECONDS
    return _Scan(collection, start_time + interval, signature)


def _get_version(collection: cbir.Collection) -> tuple:
    return collection.version_key, collection.unmatched_rows
