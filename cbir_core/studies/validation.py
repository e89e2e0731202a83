"""Checks of an experiment file's keys, types and paths, with suggestions for misspellings."""

import contextlib
import difflib
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ..errors import CbirError, SettingError
from ..runtime import normalize_key

BACKSLASH_HINT = (
    "In \"double quotes\" a backslash starts an escape: write paths with / or in 'single quotes'."
)

type Schema = Mapping[str, tuple[type, ...]]
"""The valid types of each key. An array holds strings."""

_TYPE_NAMES = {
    str: "a string in quotes",
    int: "an integer",
    bool: "true or false",
    list: 'an array of strings such as ["a", "b"]',
    dict: "a table",
}


def suggest_name(name: str, valid_names: Iterable[str]) -> str:
    """Return " Did you mean ...?" with the valid name that is closest to `name`, or "" if none is close."""
    names_by_key = {normalize_key(valid): valid for valid in valid_names}
    matches = difflib.get_close_matches(normalize_key(name), names_by_key, 1)
    return f" Did you mean {names_by_key[matches[0]]!r}?" if matches else ""


def check_name(kind: str, name: str, valid_names: Iterable[str]) -> None:
    """Raise SettingError unless `name` is one of `valid_names`."""
    if name not in (names := list(valid_names)):
        raise SettingError(
            f"Unknown {kind} {name!r}.{suggest_name(name, names)} Choose from: {', '.join(names)}."
        )


def check_type(key: str, value: object, types: tuple[type, ...]) -> None:
    """Raise SettingError unless `value` has exactly one of `types`, so that `true` is no integer."""
    if type(value) not in types or (type(value) is list and any(type(item) is not str for item in value)):
        expected = " or ".join(_TYPE_NAMES[entry] for entry in types)
        raise SettingError(f"{key} must be {expected}, got {value!r:.200}.")


def check_table(table: Mapping[str, Any], schema: Schema, required_keys: Iterable[str] = ()) -> None:
    for key, value in table.items():
        check_name("key", key, schema)
        check_type(key, value, schema[key])
    for key in required_keys:
        if not table.get(key):
            raise SettingError(f"The key {key!r} is missing or empty.")


def resolve_path(text: str, directory: Path, built_in_names: Iterable[str] = ()) -> Path:
    """Return the existing path that `text` names, relative to `directory`, with either kind of slash.

    `built_in_names` are only suggested in the error message.
    """
    if not text.strip():
        raise SettingError("The path is empty.")
    if any(character < " " for character in text):
        raise SettingError(f"The path {text!r} contains a control character. {BACKSLASH_HINT}")
    for spelling in text, text.replace("\\", "/"):
        if os.path.exists(path := directory / os.path.expanduser(spelling)):
            return path
    names = list(built_in_names)
    with contextlib.suppress(OSError):
        names += os.listdir(path.parent)
    raise CbirError(
        f"There is no file or directory at {path}.{suggest_name(path.name, names)} "
        "Paths are relative to the experiment file."
    )


@contextlib.contextmanager
def locate_errors(location: str) -> Iterator[None]:
    """Prefix the message of a CbirError with `location`, keeping its class."""
    try:
        yield
    except CbirError as error:
        raise type(error)(f"{location}: {error}") from error
