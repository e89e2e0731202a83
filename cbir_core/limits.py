"""Resource limits per request. The default is LOCAL; a public app switches to HOSTED."""

from dataclasses import dataclass

from .errors import LimitError

__all__ = [
    "GB",
    "HOSTED",
    "LOCAL",
    "MB",
    "Limits",
    "check_size_limit",
    "current",
    "describe_excess",
    "format_size",
    "use",
]

MB = 1_000_000
GB = 1_000 * MB


@dataclass(frozen=True)
class Limits:
    """Upper bounds on input sizes, memory, disk space and parallelism.

    Attributes
    ----------
    file_bytes, table_bytes : int
        The size of one image file, and of one CSV table.
    decoding_bytes, index_bytes : int
        The memory for decoding one image, and for one index.
    files, expanded_bytes : int
        The file count of a collection, and the uncompressed size of an archive.
    upload_bytes, cache_bytes : int
        The size of an upload, and of the disk cache.
    workers : int
        The number of parallel workers.
    """

    file_bytes: int
    table_bytes: int
    decoding_bytes: int
    files: int
    expanded_bytes: int
    upload_bytes: int
    index_bytes: int
    cache_bytes: int
    workers: int


LOCAL = Limits(
    file_bytes=1 * GB,
    table_bytes=200 * MB,
    decoding_bytes=2 * GB,
    files=5_000_000,
    expanded_bytes=200 * GB,
    upload_bytes=2 * GB,
    index_bytes=12 * GB,
    cache_bytes=20 * GB,
    workers=1024,
)
HOSTED = Limits(
    file_bytes=50 * MB,
    table_bytes=2 * MB,
    decoding_bytes=130 * MB,
    files=20_000,
    expanded_bytes=1 * GB,
    upload_bytes=50 * MB,
    index_bytes=130 * MB,
    cache_bytes=500 * MB,
    workers=1,
)

current = LOCAL


def use(limits: Limits) -> None:
    """Make `limits` the current limits of this process."""
    global current
    current = limits


def format_size(size: float) -> str:
    """Format `size` bytes in kB, MB or GB."""
    if size >= GB:
        return f"{size / GB:,.1f} GB"
    return f"{size / MB:.1f} MB" if size >= MB / 10 else f"{size / 1000:.0f} kB"


def check_size_limit(subject: str, size: float, limit: int) -> None:
    """Raise LimitError if `size` exceeds `limit`, both in bytes. See `describe_excess` for `subject`."""
    if size > limit:
        raise LimitError(describe_excess(subject, size, limit))


def describe_excess(subject: str, size: float, limit: int) -> str:
    """Return the message for an exceeded limit. `subject` starts it, as in "The file takes"."""
    amount = format_size(size) if format_size(size) != format_size(limit) else f"{size:,.0f} bytes"
    return f"{subject} {amount}; the limit is {format_size(limit)}."
