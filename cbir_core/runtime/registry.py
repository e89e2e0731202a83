"""A table of named entries, from which menus, options and error messages derive."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Protocol

from ..errors import SettingError


def normalize_key(name: object) -> str:
    """Return `name` in lower case, with hyphens for underscores."""
    return str(name).strip().lower().replace("_", "-")


def get_choice[Entry](kind: str, name: object, table: Mapping[str, Entry]) -> Entry:
    """Return the entry of `table` for the normalized `name`, or raise SettingError listing the keys."""
    key = normalize_key(name)
    if key not in table:
        raise SettingError(f"Unknown {kind} {name!r}. Choose from: {', '.join(table)}.")
    return table[key]


class Named(Protocol):
    @property
    def name(self) -> str: ...


class Registry[Entry: Named](Mapping[str, Entry]):
    """Entries by name, in the order of registration.

    Parameters
    ----------
    kind : str
        What an entry is called in error messages, such as "distance".
    entries : iterable
    """

    def __init__(self, kind: str, entries: Iterable[Entry] = ()) -> None:
        self.kind = kind
        self._entries: dict[str, Entry] = {}
        for entry in entries:
            self.register(entry)

    def register(self, entry: Entry, *, replace: bool = False) -> Entry:
        """Add `entry` and return it. A name in use raises SettingError, unless `replace` is true."""
        if not re.fullmatch(r"\w[\w.-]*", entry.name) or entry.name != normalize_key(entry.name):
            raise SettingError(
                f"Invalid {self.kind} name {entry.name!r}. Use lower-case letters, digits and hyphens."
            )
        if entry.name in self._entries and not replace:
            raise SettingError(f"The {self.kind} {entry.name!r} is already registered.")
        # A new dict, because other threads may be iterating over the current one.
        self._entries = self._entries | {entry.name: entry}
        return entry

    def unregister(self, name: str) -> None:
        """Remove the entry called `name`, if there is one."""
        self._entries = {key: entry for key, entry in self._entries.items() if key != name}

    def get_entry(self, name: object) -> Entry:
        """Return the entry for `name` in any letter case, or raise SettingError listing the valid names."""
        return get_choice(self.kind, name, self._entries)

    def __getitem__(self, name: str) -> Entry:
        return self._entries[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)
