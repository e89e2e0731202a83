"""Importing a plug-in file and its helper modules, isolated from every other plug-in.

Python has one `sys.modules`, and two plug-ins may each have a `helper.py`. So a plug-in's modules
are in `sys.modules` only while its code runs, and only one plug-in runs at a time.
"""

import ast
import contextlib
import hashlib
import importlib.util
import os
import site
import sys
import threading
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from ..errors import CbirError
from ..runtime import hash_strings

MODULE_NAME = "cbir_plugin"
_RESERVED_NAMES = sys.stdlib_module_names | {"__main__", "cbir_core", "cbir_ui"}

current_scope: ContextVar[ImportScope | None] = ContextVar("current_scope", default=None)
"""The scope of the plug-in code that this thread is running."""

_installed_scopes: set[ImportScope] = set()
"""At most one."""
_scope_released = threading.Condition()


class _SnapshotLoader(SourceFileLoader):
    """Compiles the source that was hashed. Bytecode files would miss an edit within the same second."""

    def __init__(self, name: str, path: str, source: bytes) -> None:
        super().__init__(name, path)
        self.source = source

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.source, self.path, "exec", dont_inherit=True)


class ImportScope:
    """One load of a plug-in file: its sources, its modules, and the import finder for its helpers.

    A helper is a module or package in the file's directory, or in a directory that the file adds to
    `sys.path`. The standard library and installed packages take precedence.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._sources: dict[Path, bytes] = {}
        self._directories: list[str] = []
        self._helper_names: set[str] = set()
        self._imported_names = {MODULE_NAME}
        self._modules: dict[str, ModuleType] = {}
        self._hidden_modules: dict[str, ModuleType] = {}
        self._original_sys_path: list[str] | None = None
        self._call_count = 0
        self._add_directory(str(path.parent))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_modules": {}, "_hidden_modules": {}, "_call_count": 0}

    def execute_file(self) -> None:
        """Run the plug-in file."""
        importlib.invalidate_caches()
        loader = _SnapshotLoader(MODULE_NAME, str(self.path), self._read_source(self.path))
        spec = ModuleSpec(MODULE_NAME, loader, origin=loader.path)
        spec.has_location = True
        with self.activate():
            self._original_sys_path = list(sys.path)
            try:
                sys.modules[MODULE_NAME] = module = importlib.util.module_from_spec(spec)
                loader.exec_module(module)
            finally:
                added_entries = self._add_sys_path_directories()
                sys.path = [entry for entry in sys.path if entry not in added_entries]
                self._original_sys_path = None

    @contextlib.contextmanager
    def activate(self) -> Iterator[None]:
        """Make this plug-in's modules importable. Any number of threads may share one scope."""
        if current_scope.get() not in (None, self):
            raise CbirError(f"A plug-in can't load or call {self.path.name}. Import it as a module instead.")
        with _scope_released:
            _scope_released.wait_for(lambda: _installed_scopes <= {self})
            if not self._call_count:
                self._install()
            self._call_count += 1
        try:
            with current_scope.set(self):
                yield
        finally:
            with _scope_released:
                self._call_count -= 1
                if not self._call_count:
                    self._uninstall()
                    _scope_released.notify_all()

    def compute_digest(self) -> str:
        """Hash the file and its helpers, including those whose import statement has not run yet."""
        self._add_sys_path_directories()
        visited: set[Path] = set()
        while pending := self._sources.keys() - visited:
            for file in pending:
                for helper in self._list_imported_files(file):
                    self._read_source(helper)
            visited |= pending
        entries = (
            f"{file.name} {hashlib.sha256(source).hexdigest()}" for file, source in self._sources.items()
        )
        return hash_strings(*sorted(entries))

    def is_modified(self) -> bool:
        """Whether the file or a helper has changed on disk since it was read."""
        sources = list(self._sources.items())
        return any(not file.is_file() or file.read_bytes() != source for file, source in sources)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Find a helper module, as a `sys.meta_path` finder."""
        self._add_sys_path_directories()
        if name.partition(".")[0] not in self._helper_names:
            return None
        if (spec := PathFinder.find_spec(name, path or self._directories)) is None:
            return None
        if isinstance(spec.loader, SourceFileLoader):
            file = spec.loader.path
            spec.loader = _SnapshotLoader(name, file, self._read_source(Path(file)))
        if spec.submodule_search_locations:  # a namespace package would otherwise follow sys.path
            spec.submodule_search_locations = list(spec.submodule_search_locations)
        self._imported_names.add(name)
        return spec

    def _install(self) -> None:
        _installed_scopes.add(self)
        shadowed = self._helper_names & sys.modules.keys()
        names = [name for name in list(sys.modules) if name.partition(".")[0] in shadowed] if shadowed else []
        self._hidden_modules = {name: sys.modules.pop(name) for name in names}
        sys.modules.update(self._modules)
        # A new list, because another thread may be iterating over the current one.
        sys.meta_path = [self, *sys.meta_path]

    def _uninstall(self) -> None:
        _installed_scopes.remove(self)
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
        self._modules = {name: sys.modules.pop(name) for name in self._imported_names & sys.modules.keys()}
        sys.modules.update(self._hidden_modules)

    def _read_source(self, file: Path) -> bytes:
        if file not in self._sources:
            self._sources[file] = file.read_bytes()
        return self._sources[file]

    def _add_sys_path_directories(self) -> list[str]:
        """Search the directories that the file has added to `sys.path`. Return their entries."""
        if self._original_sys_path is None:
            return []
        added_entries = [
            entry
            for entry in sys.path
            if entry not in self._original_sys_path
            and os.path.isdir(entry)
            and {"site-packages", "dist-packages"}.isdisjoint(Path(entry).parts)
        ]
        for entry in reversed(added_entries):
            self._add_directory(os.path.abspath(entry), prepend=entry != sys.path[-1])
        return added_entries

    def _add_directory(self, directory: str, prepend: bool = True) -> None:
        if directory not in self._directories:
            self._directories.insert(0 if prepend else len(self._directories), directory)
            stems = {name.partition(".")[0] for name in os.listdir(directory)}
            self._helper_names |= {stem for stem in stems if _is_helper(stem, directory)}

    def _list_imported_files(self, file: Path) -> Iterator[Path]:
        try:
            nodes = list(ast.walk(ast.parse(self._sources[file])))
        except SyntaxError:  # reported if the module is ever imported
            return
        for node in nodes:
            if not isinstance(node, ast.Import | ast.ImportFrom):
                continue
            package, level = (node.module, node.level) if isinstance(node, ast.ImportFrom) else (None, 0)
            for alias in node.names:
                segments = ".".join(filter(None, [package, alias.name])).split(".")
                if level or segments[0] in self._helper_names:
                    roots = file.parents[level - 1 : level] if level else map(Path, self._directories)
                    for root in roots:
                        yield from _list_module_files(root, segments)


def _is_helper(name: str, directory: str) -> bool:
    if name in _RESERVED_NAMES or not name.isidentifier():
        return False
    if (spec := PathFinder.find_spec(name, [directory])) is None:
        return False
    # As in Python itself, a directory without __init__.py has lower priority than any regular module.
    preferred_directories = [*site.getsitepackages(), site.getusersitepackages()] if spec.origin else sys.path
    preferred_spec = PathFinder.find_spec(name, preferred_directories)
    return preferred_spec is None or preferred_spec.origin is None


def _list_module_files(root: Path, segments: list[str]) -> Iterator[Path]:
    """The source files that importing the dotted name `segments` from `root` would run."""
    for segment in segments:
        yield from filter(os.path.isfile, (root / f"{segment}.py", root / segment / "__init__.py"))
        root /= segment
