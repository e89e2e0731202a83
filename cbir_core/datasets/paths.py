"""Normalising the file names and paths that come from users and archives."""

import os
import re
import unicodedata
from pathlib import Path

from ..errors import CbirError


def _pad_numbers(text: str) -> str:
    pieces = re.split("([0-9]+)", text.lower())
    pieces[1::2] = [digits.zfill(24) for digits in pieces[1::2]]
    return "".join(pieces)


def get_natural_sort_key(path: str) -> tuple[str, str]:
    """Return a case-insensitive sort key that puts 2.jpg before 10.jpg."""
    return _pad_numbers(path), path


def argsort_naturally(paths: list[str]) -> list[int]:
    """Return the indices that sort `paths` by `get_natural_sort_key`, several times faster than `sorted`."""
    keys = []
    for start in range(0, len(paths), 1000):
        keys += _pad_numbers("\0".join(paths[start : start + 1000])).split("\0")
    return sorted(sorted(range(len(paths)), key=paths.__getitem__), key=keys.__getitem__)


_IGNORED_NAMES = frozenset(
    ["__macosx", "@eadir", "@__thumb", "@recycle", "#recycle", "#snapshot", "$recycle.bin", "thumbs.db"]
)


def normalize_filename(name: str) -> str:
    """Return `name` as printable text: in Unicode NFC, with %XX for undecodable bytes."""
    name = name.replace("\0", "%00")  # a tar archive's name can hold NUL, which separates joined paths
    if name.isascii():
        return name
    # In Shift-JIS, GBK and Big5, the second byte of a character can be a backslash.
    escaped = re.sub(r"[\udc80-\udcff]\\?", lambda match: _percent_encode(match[0]), name)
    return unicodedata.normalize("NFC", escaped.encode(errors="replace").decode())


def _percent_encode(text: str) -> str:
    return "".join(f"%{byte:02X}" for byte in text.encode(errors="surrogateescape"))


def parse_user_path(text: str | Path) -> Path:
    """Parse a pasted path, which may have quotes, surrounding spaces or a leading ~."""
    if isinstance(text, Path) or os.path.exists(text):
        return Path(text)
    stripped = text.strip().strip("\"'“”").strip()
    if not stripped:
        raise CbirError("The path is empty.")
    return Path(os.path.expanduser(stripped))


def is_ignored_name(name: str) -> bool:
    """Return whether `name` is a hidden file or an operating system's metadata."""
    return name.startswith(".") or name.lower() in _IGNORED_NAMES


def split_path(path: str) -> list[str]:
    """Return the components of `path`, separated by either slash, without "" and "."."""
    return [component for component in path.replace("\\", "/").split("/") if component not in ("", ".")]


def get_suffix(path: str) -> str:
    """Return the lower-case text after the last dot, or "" if there is no dot."""
    _, dot, suffix = path.rpartition(".")
    return suffix.lower() if dot else ""


def format_stat_signature(path: str, stat: os.stat_result) -> str:
    """Return a string that changes whenever the content of the file at `path` may have."""
    return f"{path}|{stat.st_size}|{stat.st_mtime_ns}|{stat.st_ctime_ns}|{stat.st_ino}"
