"""Running plug-in files, and running them again when they are edited."""

import dataclasses
import os
import traceback
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..datasets import parse_user_path
from ..descriptors import DESCRIPTORS, BoundName
from ..errors import CbirError, SettingError
from ..matching import DISTANCES, MATCHINGS
from ..methods import RERANKERS
from ..runtime import Registry
from .import_scope import ImportScope


@dataclasses.dataclass
class _LoadedFile:
    scope: ImportScope | None = None
    """None if the last load failed."""
    entries: list[tuple[Registry[Any], Any]] = dataclasses.field(default_factory=list)


_loaded_files: dict[Path, _LoadedFile] = {}
_registries: list[Registry[Any]] = [DESCRIPTORS, DISTANCES, MATCHINGS, RERANKERS]


def track_registry(registry: Registry[Any]) -> None:
    """Count and reload the entries that plug-in files add to `registry`, which belongs to a later layer."""
    _registries.append(registry)


def reload_edited_plugins() -> None:
    """Load again each plug-in file that has changed, or whose last load failed."""
    for path, loaded_file in list(_loaded_files.items()):
        if loaded_file.scope is None or loaded_file.scope.is_modified():
            load_plugin(path)


def load_plugin(file: str | Path) -> list[str]:
    """Run a Python file that registers descriptors, distances or measures.

    Parameters
    ----------
    file : str or Path

    Returns
    -------
    names : list of str
        The descriptors that it added, if any. Each refers to this code even after its name is registered
        again.
    """
    path = parse_user_path(file).resolve()
    if not os.path.isfile(path):
        raise CbirError(f"There is no plug-in file at {file}.")
    loaded_file = _loaded_files.setdefault(path, _LoadedFile())
    loaded_file.scope, stale_entries = None, loaded_file.entries
    # `Registry.register` refuses a name in use. The decorators replace theirs, which have a digest, so
    # other threads can use those during the load.
    _unregister_entries([pair for pair in stale_entries if not getattr(pair[1], "digest", "")])
    snapshots = [(registry, dict(registry)) for registry in _registries]
    try:
        scope = _execute_file(path)
    finally:
        added_entries = [
            (registry, entry)
            for registry, snapshot in snapshots
            for name, entry in registry.items()
            if snapshot.get(name) is not entry
        ]
        loaded_file.entries = stale_entries + added_entries
    if not added_entries:
        raise CbirError(
            f"{path.name} registers no descriptor, distance or measure. "
            "Put @cbir.register or @cbir.register_distance above its function."
        )
    _unregister_entries(stale_entries)  # those that the file no longer defines
    loaded_file.scope, loaded_file.entries = scope, added_entries
    return [BoundName(entry) for registry, entry in added_entries if registry is DESCRIPTORS]


def load_plugin_files(files: Iterable[str | Path]) -> list[str]:
    """Run each file and return the descriptors' names. Raise SettingError if two files register one name."""
    file_by_entry: dict[tuple[str, str], str | Path] = {}
    for file in files:
        previous_distances = dict(DISTANCES)
        entries = [("register", name) for name in load_plugin(file)]
        entries += [
            ("register_distance", name)
            for name, distance in DISTANCES.items()
            if previous_distances.get(name) is not distance
        ]
        for decorator, name in entries:
            first_file = file_by_entry.setdefault((decorator, name), file)
            if not parse_user_path(first_file).samefile(parse_user_path(file)):
                raise SettingError(
                    f"{first_file} and {file} both register {name!r}. "
                    f"Rename one with @cbir.{decorator}(name=...)."
                )
    return [name for decorator, name in file_by_entry if decorator == "register"]


def _unregister_entries(entries: list[tuple[Registry[Any], Any]]) -> None:
    for registry, entry in entries:
        if registry.get(name := entry.name) is entry:
            registry.unregister(name)


def _execute_file(path: Path) -> ImportScope:
    try:
        scope = ImportScope(path)
        scope.execute_file()
    except (Exception, SystemExit) as error:
        line_numbers = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
        ]
        location = f"{path.name}, line {line_numbers[-1]}" if line_numbers else path.name
        error_prefix = "" if isinstance(error, CbirError) else f"{type(error).__name__}: "
        raise CbirError(f"{location}: {error_prefix}{error}") from error
    return scope
