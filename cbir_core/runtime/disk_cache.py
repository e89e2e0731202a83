"""The disk cache: one directory per namespace, one file per entry.

An entry is written to a temporary file and renamed, and ends with a checksum. A killed writer or a
corrupt file therefore causes a recomputation, never a wrong result, and processes need no locks.
Verifying a large entry would read all of it, so its name records its size and modification time, and it is
verified only if they have changed.
"""

import contextlib
import glob
import logging
import os
import pickle
import shutil
import uuid
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

lazy import joblib
lazy import numpy as np
lazy import platformdirs

from .. import limits
from .hashing import hash_source_files, hash_strings

MIN_STAMPED_BYTES = 8 * limits.MB

logger = logging.getLogger("cbir")
_last_write_error = ""
"""The warning already logged for the current series of failed writes."""


class MissingEntryError(Exception):
    """An entry was removed, possibly by another process, or was corrupt."""


def get_cache_directory() -> Path:
    """Return `CBIR_CACHE`, or else the user's cache directory on this platform."""
    directory = os.environ.get("CBIR_CACHE") or platformdirs.user_cache_dir("cbir-lab", False)
    return Path(os.path.expanduser(directory))


def _get_entries_directory(location: Path | None = None) -> Path:
    root = get_cache_directory() / "cbir-features"
    return root / hash_strings(str(location)) if location else root


def _list_matching(root: Path, pattern: str) -> list[Path]:
    """Unlike Path.glob, this skips a directory that another process has just removed."""
    return [root / name for name in sorted(glob.glob(pattern, root_dir=root))]


def replace_file(source: Path, target: Path) -> None:
    """Rename `source` to `target` atomically. An existing `target` must have equivalent content."""
    try:
        os.replace(source, target)
    except PermissionError:  # raised on Windows while another process has `target` open
        if not target.exists():
            raise


def _compute_checksum(stream: BinaryIO, size: int) -> bytes:
    """Return the CRC-32 of the first `size` bytes, and leave `stream` after them."""
    checksum, chunk_size = 0, 2**18
    stream.seek(0)
    for start in range(0, size, chunk_size):
        checksum = zlib.crc32(stream.read(min(chunk_size, size - start)), checksum)
    return checksum.to_bytes(4)


def _format_name_suffix(stat: os.stat_result) -> str:
    return f"-{stat.st_size}-{stat.st_mtime_ns}.joblib"


def _load_entry(path: Path, mmap_mode: str | None) -> Any:
    stat = path.stat()
    if stat.st_size < MIN_STAMPED_BYTES or not path.name.endswith(_format_name_suffix(stat)):
        with path.open("rb") as stream:
            if _compute_checksum(stream, stat.st_size - 4) != stream.read():
                raise ValueError(f"Checksum mismatch in {path}.")
    return joblib.load(path, mmap_mode=mmap_mode)


def _write_entry(path: Path, value: object, fill: Callable[[Any], None] | None) -> None:
    with path.open("w+b") as stream:
        joblib.dump(value, stream)
        size = stream.tell()
        if fill:
            stream.flush()
            fill(joblib.load(path, mmap_mode="r+"))
        stream.write(_compute_checksum(stream, size))
        if stream.tell() >= MIN_STAMPED_BYTES:  # its content must survive a power failure if its name does
            stream.flush()
            os.fsync(stream.fileno())


class CacheNamespace:
    """The entries of the collection at `location` under one `key`. It is the unit of eviction."""

    def __init__(self, location: Path, *key: str) -> None:
        self.path = _get_entries_directory(location) / hash_strings(*key)

    def exists(self) -> bool:
        return self.path.exists()

    def read_entry(self, name: str, mmap_mode: str | None = None) -> Any:
        """Return an entry's value, or raise MissingEntryError. Mapped arrays keep the file open."""
        try:
            return _load_entry(self.path / name, mmap_mode)
        except OSError as error:
            raise MissingEntryError(name) from error
        except Exception as error:  # corrupt, or pickled by incompatible library versions
            self.remove([name])
            raise MissingEntryError(name) from error

    def read_entries(self, mmap_mode: str | None = None) -> Iterator[tuple[str, Any]]:
        """Yield each valid entry's name and value."""
        for path in _list_matching(self.path, "*.joblib"):
            with contextlib.suppress(MissingEntryError):
                yield path.name, self.read_entry(path.name, mmap_mode)
        with contextlib.suppress(OSError):
            os.utime(self.path)

    def add(self, value: object, fill: Callable[[Any], None] | None = None) -> str | None:
        """Store `value` as a new entry. Return its name, or None if that failed.

        `fill` is given the stored value with writable, mapped arrays, for content larger than the memory.
        """
        global _last_write_error
        temporary_path = self.path / f"{uuid.uuid4().hex}.tmp"
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            _write_entry(temporary_path, value, fill)
            name = temporary_path.stem + _format_name_suffix(temporary_path.stat())
            replace_file(temporary_path, self.path / name)
        except OSError as error:
            directory = get_cache_directory()
            if isinstance(error, FileNotFoundError) and os.path.isdir(directory):  # cleared concurrently
                return None
            message = f"Can't write to the cache directory {directory} ({error.strerror})"
            if message != _last_write_error:
                logger.warning("%s, so features will be recomputed. Set CBIR_CACHE to change it.", message)
            _last_write_error = message
            return None
        finally:
            self.remove([temporary_path.name])
        _last_write_error = ""
        return name

    def remove(self, names: list[str]) -> None:
        for name in names:
            with contextlib.suppress(OSError):
                (self.path / name).unlink()


class NullNamespace:
    """Stores nothing, for collections without a location, such as uploads."""

    def exists(self) -> bool:
        return False

    def read_entries(self, mmap_mode: str | None = None) -> Iterator[tuple[str, Any]]:
        return iter(())

    def read_entry(self, name: str, mmap_mode: str | None = None) -> Any:
        raise MissingEntryError(name)

    def add(self, value: object, fill: Callable[[Any], None] | None = None) -> str | None:
        return None

    def remove(self, names: list[str]) -> None:
        pass


def get_namespace(location: Path | None, *key: str) -> CacheNamespace | NullNamespace:
    return CacheNamespace(location, *key) if location else NullNamespace()


def get_result_namespace(location: Path | None, *key: str) -> CacheNamespace | NullNamespace:
    """Return the namespace of a result that any change to the library's source invalidates."""
    return get_namespace(location, hash_source_files(), *key)


def load_result(location: Path | None, *key: str) -> Any:
    """Return the cached result, or None."""
    entries = list(get_result_namespace(location, *key).read_entries())
    return pickle.loads(entries[0][1][0], buffers=entries[0][1][1]) if entries else None


def store_result(location: Path | None, key: tuple[str, ...], value: object) -> bool:
    """Cache `value` for `load_result`, and return whether that succeeded."""
    if location is None:
        return False
    # joblib pickles in Python, which is slow for many small objects. Large arrays stay separate, uncopied.
    buffers: list[np.ndarray] = []

    def keep_in_band(buffer: pickle.PickleBuffer) -> bool:
        if not (is_small := buffer.raw().nbytes < limits.MB):
            buffers.append(np.frombuffer(buffer.raw(), np.uint8))
        return is_small

    data = pickle.dumps(value, buffer_callback=keep_in_band)
    return bool(get_result_namespace(location, *key).add((data, buffers)))


def get_or_compute[Value](location: Path | None, key: tuple[str, ...], compute: Callable[[], Value]) -> Value:
    """Return the cached result, or call `compute` and cache its value."""
    if (value := load_result(location, *key)) is None:
        value = compute()
        if store_result(location, key, value):
            evict_entries()
    return value


def get_or_replace[Value](
    location: Path | None, key: tuple[str, ...], version: str, compute: Callable[[], Value]
) -> Value:
    """As `get_or_compute`, for large arrays: they are memory-mapped, and only one `version` is kept."""
    namespace, outdated_names = get_result_namespace(location, *key), []
    # Copy-on-write arrays have the type of computed ones, so numba doesn't compile again.
    for name, (stored_version, stored_value) in namespace.read_entries(mmap_mode="c"):
        if stored_version == version:
            return stored_value
        outdated_names.append(name)
    stored_value = None  # unmaps the file, which Windows could not remove otherwise
    namespace.remove(outdated_names)
    value = compute()
    if namespace.add((version, value)):
        evict_entries()
    return value


def _list_usage() -> list[tuple[float, int, Path]]:
    """Return each namespace's time of last use, size in bytes and path."""
    usage = []
    for path in _list_matching(_get_entries_directory(), "*/*"):
        with contextlib.suppress(OSError):
            usage.append((path.stat().st_mtime, sum(file.stat().st_size for file in os.scandir(path)), path))
    return usage


def get_size() -> int:
    """Return the size of all entries in bytes."""
    return sum(size for _, size, _ in _list_usage())


def evict_entries() -> None:
    """Keep the most recently used namespaces that fit in `limits.current.cache_bytes`."""
    total = 0
    for _, size, path in sorted(_list_usage(), reverse=True):
        if total + size > limits.current.cache_bytes:
            shutil.rmtree(path, ignore_errors=True)
        else:
            total += size


def clear_entries(location: Path | None = None) -> None:
    """Remove the entries of the collection at `location`, or of all collections. Downloads are kept."""
    shutil.rmtree(_get_entries_directory(location), ignore_errors=True)
