"""Writing the experiment file that repeats an evaluation or a sweep."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomli_w

from ..datasets import Collection, ExternalRun
from ..errors import SettingError
from ..evaluation import Protocol
from ..methods import Method, format_method

HEADER = "# Run with: cbir run THIS_FILE --output results\n# Paths are relative to this file.\n"


def format_experiment(
    *,
    collection_name: str,
    path: str,
    methods: Sequence[Method | ExternalRun],
    measures: Sequence[str],
    k: int,
    protocol: Protocol,
    labels: str = "auto",
    ground_truth: str | None = None,
    queries: str | None = None,
    plugins: Sequence[str] = (),
    vectors: str | None = None,
) -> str:
    """Return the text of an experiment file with one collection.

    Parameters
    ----------
    collection_name : str
        The collection's heading in the table.
    path : str
        Its directory or archive, "sample" or "wang".
    methods : sequence of Method or ExternalRun
        The first is the baseline. Each is named by its method string; a run's file is its `name`.
    measures : sequence of str
    k : int
    protocol : Protocol
        A list of members in its `queries` is written inline.
    labels : str
    ground_truth, queries : str, optional
        The sources of the protocol's ground truth and external queries, by default their names.
    plugins : sequence of str
    vectors : str, optional

    Returns
    -------
    text : str
    """
    if not methods:
        raise SettingError("methods is empty. An experiment file needs at least one.")
    entries: dict[str, Any] = {}
    name_counts = Counter[str]()
    for method in dict.fromkeys(methods):
        name = method.label if isinstance(method, ExternalRun) else str(format_method(method))
        name_counts[name] += 1
        entries[name + f" ({name_counts[name]})" * (name_counts[name] > 1)] = (
            {"run": method.name} if isinstance(method, ExternalRun) else name
        )
    query_source: str | list[str] | None = queries
    if isinstance(protocol.queries, Collection):
        query_source = queries or protocol.queries.name
    elif protocol.queries is not None:
        query_source = [
            entry.as_posix() if isinstance(entry, Path) else str(entry) for entry in protocol.queries
        ]
    collection = {
        "path": path,
        "labels": None if labels == "auto" else labels,
        "ground_truth": ground_truth or (protocol.ground_truth and protocol.ground_truth.name),
        "vectors": vectors,
        "queries": query_source,
    }
    document = {
        "plugins": list(plugins),
        "measures": list(dict.fromkeys(measures)),
        "baseline": next(iter(entries)),
        "k": int(k),
        "count_query": bool(protocol.count_query),
        "text_queries": bool(protocol.text_queries),
        "per_category": int(protocol.per_category or 0),
        "seed": int(protocol.seed) if protocol.per_category else 0,
        "collections": {collection_name: _drop_defaults(collection)},
        "methods": entries,
    }
    return f"{HEADER}\n{tomli_w.dumps(_drop_defaults(document))}"


def _drop_defaults(table: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if value}
