"""Reading an experiment file: its syntax, keys and paths, without opening what it names."""

import os
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import limits
from ..datasets import BUILT_IN_COLLECTIONS, LABEL_SOURCES, NAMED_GROUND_TRUTHS, parse_user_path, read_file
from ..errors import SettingError
from ..evaluation import Protocol
from ..runtime import check_positive_integer, hash_content, normalize_key
from .validation import (
    BACKSLASH_HINT,
    Schema,
    check_name,
    check_table,
    check_type,
    locate_errors,
    resolve_path,
)

DEFAULT_MEASURES = ("precision", "map")
PROTOCOL_KEYS: Schema = {
    "count_query": (bool,),
    "per_category": (int,),
    "seed": (int,),
    "text_queries": (bool,),
}
FILE_KEYS: Schema = {
    "plugins": (list,),
    "measures": (list,),
    "baseline": (str,),
    "k": (int,),
    **PROTOCOL_KEYS,
    "collections": (dict,),
    "methods": (dict,),
}
COLLECTION_KEYS: Schema = {
    "path": (str,),
    "labels": (str,),
    "ground_truth": (str,),
    "queries": (str, list),
    "vectors": (str,),
    **PROTOCOL_KEYS,
}
RUN_KEYS: Schema = {"run": (str, dict)}


@dataclass(frozen=True)
class CollectionEntry:
    """One entry of [collections]. A source that is a `str` is a built-in name, and a `Path` exists."""

    source: str | Path
    labels: str | Path
    ground_truth: str | Path | None
    queries: Path | list[str] | None
    vectors: Path | None
    protocol: Protocol


@dataclass(frozen=True)
class Experiment:
    """The content of an experiment file.

    Attributes
    ----------
    methods : dict of name to str or dict
        A method string, or the path of a TREC run by collection name.
    """

    path: Path
    fingerprint: str
    plugins: list[Path]
    measures: list[str]
    baseline: str
    k: int
    collections: dict[str, CollectionEntry]
    methods: dict[str, str | dict[str, Path]]

    def list_input_paths(self) -> list[Path]:
        """Return every file and directory that the experiment names, and the file itself."""
        values: list[object] = [self.path, *self.plugins]
        for entry in self.collections.values():
            values += vars(entry).values()
            if entry.vectors and entry.vectors.suffix.lower() == ".npy":
                values.append(entry.vectors.with_suffix(".txt"))
        for method in self.methods.values():
            values += method.values() if isinstance(method, dict) else ()
        return list(dict.fromkeys(value for value in values if isinstance(value, Path)))


def read_experiment(file: str | Path) -> Experiment:
    """Read and validate an experiment file, or raise CbirError with the invalid key or line."""
    path = parse_user_path(file).absolute()
    data = read_file(path, limits.current.table_bytes)
    with locate_errors(path.name):
        document = _parse_toml(data)
        check_table(document, FILE_KEYS, ["collections", "methods"])
        _check_entry_names(document)
        check_positive_integer("k", k := document.get("k", 10))
        if not (measures := document.get("measures", list(DEFAULT_MEASURES))):
            raise SettingError('measures is empty. List at least one, as in ["map"].')
        check_name(
            "baseline",
            baseline := document.get("baseline", next(iter(document["methods"]))),
            document["methods"],
        )
        with locate_errors("plugins"):
            plugins = [resolve_path(text, path.parent) for text in document.get("plugins", ())]
        collections, methods, protocol = {}, {}, _override_protocol(Protocol(), document)
        for name, value in document["collections"].items():
            with locate_errors(f"collections.{name}"):
                collections[name] = _parse_collection(value, path.parent, protocol)
        for name, value in document["methods"].items():
            with locate_errors(f"methods.{name}"):
                methods[name] = _parse_method(value, path.parent, list(collections), name == baseline)
    return Experiment(path, hash_content(data), plugins, measures, baseline, k, collections, methods)


def _parse_toml(data: bytes) -> dict[str, Any]:
    try:
        # Windows PowerShell redirects output as UTF-16.
        text = data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig")
        return tomllib.loads(text)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SettingError(f"line {line}: the text is not UTF-8. Save the file as UTF-8.") from error
    except RecursionError as error:
        raise SettingError("Invalid TOML: arrays or tables are nested too deeply.") from error
    except tomllib.TOMLDecodeError as error:
        source_line = text.split("\n")[error.lineno - 1].strip()
        hint = 'Names must be unique. Strings, and names with spaces, need quotes: "My idea" = "lbp".'
        raise SettingError(
            f"line {error.lineno}, column {error.colno}: invalid TOML ({error.msg}) in: {source_line:.200}\n"
            + (BACKSLASH_HINT if "\\" in source_line else hint)
        ) from error


def _check_entry_names(document: dict[str, Any]) -> None:
    for section in "collections", "methods":
        for name, value in document[section].items():
            if not name.strip() or not name.isprintable():
                raise SettingError(f"{section}: the name {name!r} is blank or has an unprintable character.")
            # TOML assigns a key to the last [table] above it. A method may still be called "baseline".
            is_misplaced = name in FILE_KEYS and not isinstance(value, str | dict)
            if name == "baseline" and isinstance(value, str):
                is_misplaced = value != name and value in document["methods"]
            if is_misplaced:
                raise SettingError(f"The key {name!r} is inside [{section}]. Move it above the first table.")


def _override_protocol(protocol: Protocol, table: dict[str, Any]) -> Protocol:
    return Protocol(**vars(protocol) | {key: table[key] for key in PROTOCOL_KEYS if key in table})


def _check_inline_table(table: dict[str, Any], schema: Schema, required_key: str) -> None:
    try:
        check_table(table, schema, [required_key])
    except SettingError as error:
        # TOML reads `v1.2 = "lbp"` as the table v1 with the key 2.
        hint = ' A name that contains a dot needs quotes, as in "v1.2".' * table.keys().isdisjoint(schema)
        raise SettingError(f"{error}{hint}") from None


def _parse_collection(value: Any, directory: Path, protocol: Protocol) -> CollectionEntry:
    check_type("The value", value, (str, dict))
    table = {"path": value} if isinstance(value, str) else value
    _check_inline_table(table, COLLECTION_KEYS, "path")

    def resolve_source(key: str, built_in_names: Iterable[str] = ()) -> Any:
        if not isinstance(text := table.get(key), str):
            return text
        if normalize_key(text) in built_in_names:
            return normalize_key(text)
        with locate_errors(key):
            return resolve_path(text, directory, built_in_names)

    # A user's directory precedes a built-in collection. It does not precede a named ground truth, because
    # the images of "holidays" are often in a directory of that name.
    is_local = os.path.isdir(directory / table["path"])
    return CollectionEntry(
        resolve_source("path", () if is_local else BUILT_IN_COLLECTIONS),
        resolve_source("labels", LABEL_SOURCES) or "auto",
        resolve_source("ground_truth", NAMED_GROUND_TRUTHS),
        resolve_source("queries"),
        resolve_source("vectors"),
        _override_protocol(protocol, table),
    )


def _parse_method(
    value: Any, directory: Path, collection_names: list[str], is_baseline: bool
) -> str | dict[str, Path]:
    check_type("The value", value, (str, dict))
    if isinstance(value, str):
        return value
    _check_inline_table(value, RUN_KEYS, "run")
    files = dict.fromkeys(collection_names, value["run"]) if isinstance(value["run"], str) else value["run"]
    for name, file in files.items():
        check_name("collection", name, collection_names)
        check_type(f"run.{name}", file, (str,))
    if is_baseline and (missing_names := [name for name in collection_names if name not in files]):
        raise SettingError(f"The baseline needs a run for every collection, but lacks {missing_names[0]!r}.")
    return {name: resolve_path(file, directory) for name, file in files.items()}
