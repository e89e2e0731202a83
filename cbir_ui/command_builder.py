"""The command line that reproduces what a page shows."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from cbir_core.evaluation import Protocol
from cbir_core.methods import Method, get_options

IS_WINDOWS = os.name == "nt"


def quote_argument(argument: str) -> str:
    """Quote for a POSIX shell, or for PowerShell on Windows."""
    if not IS_WINDOWS:
        return shlex.quote(argument)
    return argument if re.fullmatch(r"[\w./\\:-]+", argument) else "'" + argument.replace("'", "''") + "'"


def format_command(*arguments: str, **options: Any) -> str:
    """`format_command("query", "wang", k=5)` is "cbir query wang -k 5". Falsy options are omitted."""
    positional = [f"./{argument}" if argument.startswith("-") else argument for argument in arguments]
    return " ".join(map(quote_argument, ["cbir", *positional, *_format_flags(options)]))


def _format_flags(options: Mapping[str, Any]) -> Iterator[str]:
    for name, values in options.items():
        flag = "-k" if name == "k" else "--" + name.replace("_", "-")
        for value in values if isinstance(values, list) else [values]:
            if value is True:
                yield flag
            elif value:
                yield from (flag, str(value))


def get_method_options(method: Method) -> dict[str, Any]:
    return {name: True if name == "whiten" else value for name, value in get_options(method).items()}


def get_protocol_options(protocol: Protocol, k: int) -> dict[str, Any]:
    return {
        "k": k != 10 and k,
        "count_query": protocol.count_query,
        "text_queries": protocol.text_queries,
        "per_category": protocol.per_category,
        "seed": protocol.per_category and protocol.seed,
        "queries": protocol.queries is not None and "FOLDER_OR_LIST",
    }
