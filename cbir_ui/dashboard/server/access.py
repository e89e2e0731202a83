"""Authorisation. A server path is resolved only here, and only for the owner who ran `cbir app`."""

import contextlib
import functools
import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

import cbir_core as cbir
from cbir_core.datasets import (
    ARCHIVE_SUFFIXES,
    BUILT_IN_COLLECTIONS,
    LABEL_SOURCES,
    is_ignored_name,
    normalize_filename,
    parse_user_path,
)
from cbir_core.runtime import disk_cache

from .resources import get_resources

MAX_RECENT_PATHS = 8


@dataclass(frozen=True)
class LocalConfig:
    """The arguments of `cbir app`. Their presence in CBIR_LOCAL opts in to the local rules."""

    collection: str | None = None
    descriptor: str | None = None
    options: dict[str, str | list[str] | None] = field(default_factory=dict)


def set_local_config(config: LocalConfig) -> None:
    os.environ["CBIR_LOCAL"] = json.dumps(asdict(config))


def get_local_config() -> LocalConfig | None:
    """Return None when the app is hosted."""
    encoded = os.environ.get("CBIR_LOCAL")
    return LocalConfig(**json.loads(encoded)) if encoded else None


def is_local() -> bool:
    return get_local_config() is not None


def require_local() -> None:
    if not is_local():
        raise cbir.CbirError("Only the owner can do that, in an app started with `cbir app`.")


def list_published(app_directory: Path) -> dict[str, Path]:
    """Return the directories and archives in data/, by collection id."""
    directory = Path(os.environ.get("CBIR_DATA") or app_directory / "data")
    entries = sorted(directory.iterdir()) if directory.is_dir() else []
    return {
        f"data/{normalize_filename(entry.name)}": entry
        for entry in entries
        if not is_ignored_name(entry.name)
        and (entry.is_dir() or (entry.is_file() and entry.name.lower().endswith(ARCHIVE_SUFFIXES)))
    }


@functools.cache
def _load_recent_paths(file: Path) -> dict[str, str]:
    with contextlib.suppress(OSError, ValueError, AttributeError):  # as disposable as the cache
        stored = json.loads(file.read_bytes()).items()
        return {path: labels for path, labels in stored if str(labels) in LABEL_SOURCES}
    return {}


def get_recent_paths() -> dict[str, str]:
    """Return the label source of each path that the owner opened, most recent last."""
    return _load_recent_paths(disk_cache.get_cache_directory() / "recent.json") if is_local() else {}


def add_recent_path(path: str, labels: str | None = None) -> None:
    require_local()
    paths = get_recent_paths()
    previous_labels = paths.pop(path, "auto")
    paths[path] = labels or previous_labels
    # A link without `collection` opens the initial one, so that stays.
    for evicted in set(list(paths)[:-MAX_RECENT_PATHS]) - {get_initial_collection_id()}:
        del paths[evicted]
    with contextlib.suppress(OSError):
        disk_cache.get_cache_directory().mkdir(parents=True, exist_ok=True)
        (disk_cache.get_cache_directory() / "recent.json").write_text(json.dumps(paths))


def authorize_user_path(text: str) -> str:
    """Check a path that the owner entered, and return its collection id."""
    require_local()
    if text in BUILT_IN_COLLECTIONS:
        return text
    path = parse_user_path(text).resolve()
    try:  # through the cache, so that the page doesn't list it again
        get_resources().collections.open(path, get_recent_paths().get(str(path), "auto"), False)
    except cbir.CbirError:
        cbir.open_collection(text, "none")  # a faulty labels.csv is reported later
    add_recent_path(str(path))
    return str(path)


def get_initial_collection_id() -> str:
    """Return the collection that `cbir app` named, else the last one opened, else the sample."""
    if (config := get_local_config()) and config.collection:
        return config.collection
    return next((path for path in reversed(get_recent_paths()) if os.path.exists(path)), "sample")


def resolve_collection_id(collection_id: str, app_directory: Path) -> tuple[str | Path, bool]:
    """Return the source for `open_collection`, and whether its links are confined to it.

    A URL can name a path only if the owner has opened it before.
    """
    if collection_id in BUILT_IN_COLLECTIONS:
        return collection_id, False
    if path := list_published(app_directory).get(collection_id):
        return path, True
    if collection_id in get_recent_paths():
        return Path(collection_id), False
    raise cbir.CbirError("There is no such collection here.")
