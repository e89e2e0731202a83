"""Digests of strings, file contents and source code, for cache keys."""

import functools
import hashlib

from .package_data import get_package_directory


def hash_strings(*texts: str) -> str:
    """Return a digest of `texts`, in order, as 32 hexadecimal digits."""
    return hash_content("\0".join(texts).encode(errors="backslashreplace"))


@functools.cache
def hash_source_files(*packages: str) -> str:
    """Hash the data files and the source of these subpackages of `cbir_core`, by default all of them.

    Cache keys include this, so that edited code never loads the results of old code.

    Raises
    ------
    FileNotFoundError
        If a subpackage has no source file, as after a move.
    """
    root = get_package_directory()
    files = [path for path in (root / "data").iterdir() if path.is_file()]
    for package in packages or [""]:
        if not (sources := list((root / package).rglob("*.py"))):
            raise FileNotFoundError(f"The package {package!r} has no source file in {root}.")
        files += sources
    return hash_content(b"".join(file.read_bytes() for file in sorted(files)))


def hash_content(data: bytes) -> str:
    """Return the first 32 hexadecimal digits of the SHA-256 of `data`."""
    return hashlib.sha256(data).hexdigest()[:32]
