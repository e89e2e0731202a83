"""Thumbnails in the disk cache, one file each, evicted and cleared like a collection's features."""

import contextlib
import itertools
import os
import uuid
import zlib
from collections.abc import Callable
from pathlib import Path

from cbir_core.runtime import disk_cache, hash_source_files, hash_strings

WRITES_PER_EVICTION = 1000
_write_counter = itertools.count(1)


def _compute_checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)


def get_or_encode(location: Path, key: str, encode: Callable[[], str]) -> str:
    """Return the data URL stored under `key`, or store that of `encode`. A cache error causes only a miss."""
    directory = disk_cache.CacheNamespace(location, "thumbnails", hash_source_files("imaging")).path
    path = directory / hash_strings(key)
    with contextlib.suppress(OSError):
        if len(content := path.read_bytes()) > 4 and content[-4:] == _compute_checksum(content[:-4]):
            os.utime(directory)
            return content[:-4].decode()
    url, temporary_path = encode(), directory / f"{uuid.uuid4().hex}.tmp"
    with contextlib.suppress(OSError):
        directory.mkdir(parents=True, exist_ok=True)
        temporary_path.write_bytes(url.encode() + _compute_checksum(url.encode()))
        disk_cache.replace_file(temporary_path, path)
    if next(_write_counter) % WRITES_PER_EVICTION == 0:
        disk_cache.evict_entries()
    return url
