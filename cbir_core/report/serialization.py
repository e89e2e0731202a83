"""Evaluations and comparisons as JSON-compatible dictionaries."""

import math
from typing import Any

import numpy as np

from ..evaluation import Difference, Evaluation, PairedComparison


def serialize_evaluation(run: Evaluation, include_queries: bool = False) -> dict[str, Any]:
    """Return the JSON record of `run`, with the key `per_query` if `include_queries` is true."""
    category_columns = {name: run.compute_category_scores(name).tolist() for name in run.scores}
    category_columns["queries"] = np.bincount(run.query_categories).tolist()
    record = (
        run.method.get_settings() | run.provenance | {"images": run.image_count, "queries": len(run.queries)}
    )
    record |= run.overall | {
        "measures": run.overall,
        "lower_is_better": [name for name, measure in run.measures.items() if measure.is_loss],
        "intervals": {name: [low, high] for name, (_, low, high) in run.intervals.items()},
        "mean_of_queries": {name: float(scores.mean()) for name, scores in run.scores.items()},
        "chance": {name: None if math.isnan(value) else value for name, value in run.chance.items()},
        "ceiling": run.ceiling,
        "unlabelled": run.unlabeled_count,
        "alone": run.singleton_count,
        "unmatched_category": run.unmatched_category_count,
        "seconds": run.seconds,
        "index_bytes": run.index_bytes,
        "per_category": dict(zip(run.categories, _transpose_columns(category_columns), strict=True)),
        "skipped": [skipped._asdict() for skipped in run.skipped],
        "notes": run.notes,
    }
    if include_queries:
        columns = {"path": run.queries, "label": [run.categories[index] for index in run.query_categories]}
        record["per_query"] = _transpose_columns(
            columns | {name: scores.tolist() for name, scores in run.scores.items()}
        )
    return record


def _transpose_columns(columns: dict[str, list]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def serialize_comparison(comparison: PairedComparison) -> dict[str, Any]:
    return {
        "against": serialize_evaluation(comparison.other),
        "measure": comparison.measure,
        "verdict": comparison.verdict(),
        "note": comparison.note,
        **serialize_difference(comparison.overall),
        "per_category": {
            label: serialize_difference(entry) for label, entry in comparison.per_category.items()
        },
        "per_query": dict(zip(comparison.first.queries, comparison.per_query.tolist(), strict=True)),
    }


def serialize_difference(difference: Difference) -> dict[str, Any]:
    value, low, high = difference.estimate
    return {"difference": value, "interval": [low, high], "p": difference.p}
