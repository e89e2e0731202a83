"""Splitting a figure with more named rows than fit on a page into parts on one scale."""

import copy
from typing import Any

import numpy as np

from ..style import Trace

MAX_PAGE_ROWS = 52
"""6.5 inches, which leaves room for a title, rotated column names and notes within 9."""


def split_rows(content: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the parts of a Plotly figure's dictionary. Only a heatmap or one series of points is split."""
    row_count = len(content["layout"]["yaxis"].get("ticktext", ()))
    traces = [trace for trace in content["data"] if "ids" not in trace]  # those are invisible click targets
    if row_count <= MAX_PAGE_ROWS or len(traces) != 1:
        return [content | {"data": traces}]
    batches = np.array_split(range(row_count), -(-row_count // MAX_PAGE_ROWS))
    parts = []
    for number, batch in enumerate(batches, 1):
        rows, layout = slice(batch[0], batch[-1] + 1), copy.deepcopy(content["layout"])
        layout["yaxis"]["ticktext"] = layout["yaxis"]["ticktext"][rows]
        layout["meta"]["title"] += f" (part {number} of {len(batches)})"
        if "error_x" in traces[0]:
            layout["xaxis"]["range"] = _get_x_range(traces[0], layout.get("shapes", ()))
        parts.append({"data": [_slice_trace(traces[0], rows)], "layout": layout})
    return parts


def _get_x_range(points: Trace, rules: list[dict[str, Any]]) -> list[float]:
    x, errors = np.array(points["x"]), points["error_x"]
    ends = [*(x - errors["arrayminus"]), *(x + errors["array"]), *(rule["x0"] for rule in rules)]
    margin = 0.05 * float(np.ptp(ends)) or 0.05
    return [min(ends) - margin, max(ends) + margin]


def _slice_trace(trace: Trace, rows: slice) -> Trace:
    part = copy.deepcopy(trace)
    for fields in part, part.get("error_x", {}), part.get("marker", {}):
        for key in fields.keys() & {"x", "z", "text", "array", "arrayminus", "symbol"}:
            fields[key] = fields[key][rows]
    if "y" in part:
        part["y"] = list(range(len(part["x"])))
    return part
