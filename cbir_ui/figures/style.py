"""Shared figure layout. The colours are legible on light and dark themes, and with colour blindness."""

import html
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from plotly.graph_objects import Figure

from .labels import MAX_LABEL_LENGTH, estimate_width, shorten_labels, wrap_text

BLUE, ORANGE, GREEN, GRAY = "#2b8cc4", "#e07b00", "#12a579", "#8a94a0"
SERIES_COLORS = (BLUE, ORANGE, GREEN, "#cc79a7", "#8a6fdf", "#d94141", "#b5a500", "#56c6d9", "#9c6b43", GRAY)
# Plotly's automatic text colour, white or #444, is below 4.5:1 on mid-range cells of any scale that runs
# from light to dark. So the text is always black, and the scale ends before black gets that low.
CELL_TEXT_COLOR = "#000000"
BLUE_SCALE = [[0, "#f7fbfe"], [0.5, "#9fcdea"], [1, "#2483c5"]]
PHONE_WIDTH = 316
"""A 350-pixel screen less the page's padding."""
MIN_PLOT_WIDTH = 220
MAX_ANNOTATED_COLUMNS = 18

type Trace = dict[str, Any]


def build_figure(
    traces: Sequence[Trace],
    height: int,
    title: str = "",
    protocol: str = "",
    min_width: int = 0,
    right_margin: int = 12,
    stem: str = "figure",
    methods: Mapping[str, str] | None = None,
    **layout: Any,
) -> Figure:
    """`margins=(left, bottom)` avoids the second layout pass of Plotly's automatic margins.

    `height` includes one line each of title and subtitle; the figure grows by any further lines.
    `stem` names the figure's file. `methods` maps a method's name in the legend to its description in print,
    where no table explains the letters.
    """
    # Below the axis, Plotly reserves as many rows as the legend wraps to.
    legend = {
        "orientation": "h",
        "x": 0,
        "xref": "container",
        "y": 0,
        "yref": "container",
        "yanchor": "bottom",
    }
    has_legend = sum("name" in trace and trace.get("showlegend", True) for trace in traces) > 1
    defaults: dict[str, Any] = {
        "legend": legend,
        "showlegend": has_legend,
        "font": {"size": 13},
        "dragmode": False,
    }
    top = 10
    if title:
        # Streamlit's theme sets titles in bold, which is as wide as the next font size.
        title_lines = wrap_text(title, PHONE_WIDTH, 16)
        subtitle_lines = wrap_text(f"Protocol: {protocol}", PHONE_WIDTH, 12)
        extra_height = 20 * (len(title_lines) - 1) + 16 * (len(subtitle_lines) - 1)
        top, height = top + 60 + extra_height, height + extra_height
        # Plotly anchors a title of several lines by its first baseline, and a single line by its top.
        padding = {"t": 14 if len(title_lines) == 1 else 25}
        anchor = {"x": 0, "y": 1, "xanchor": "left", "yanchor": "top", "pad": padding}
        subtitle = {"text": "<br>".join(subtitle_lines), "font": {"size": 12}}
        defaults["title"] = {
            "text": "<br>".join(title_lines),
            "subtitle": subtitle,
            "font": {"size": 15},
            **anchor,
        }
    defaults |= {
        "height": height,
        "margin": {"l": 12, "r": right_margin, "t": top, "b": 12},
        "meta": {
            "min_width": min_width,
            "title": title,
            "protocol": protocol,
            "stem": re.sub(r"\W+", "-", stem.lower().replace("@", "-at-")),
            "methods": dict(methods or {}),
        },
    }
    if margins := layout.pop("margins", None):
        defaults["margin"] = {
            "l": margins[0],
            "r": right_margin,
            "t": top,
            "b": margins[1],
            "autoexpand": False,
        }
        layout |= {name: axis | {"automargin": False} for name, axis in layout.items() if name[1:5] == "axis"}
    return _create_unvalidated_figure(traces, defaults | layout)


def _create_unvalidated_figure(traces: Sequence[Trace], layout: dict[str, Any]) -> Figure:
    """The only use of Plotly's private `_validate`. Validation would take 90% of a figure's time."""
    return Figure({"data": list(traces), "layout": layout}, _validate=False)


def _scale_fonts(node: Any, factor: float) -> None:
    """Multiply the size of every font in a nested figure specification, in place."""
    if isinstance(node, dict):
        for name, child in node.items():
            if name.endswith("font") and "size" in child:
                # Replaced, because several nodes may share one font dictionary.
                node[name] = child | {"size": round(child["size"] * factor)}
            else:
                _scale_fonts(child, factor)
    elif isinstance(node, list | tuple) and node and isinstance(node[0], dict):
        for child in node:
            _scale_fonts(child, factor)


def scale_text(figure: Figure, factor: float) -> Figure:
    """Return a copy whose fonts and margins are `factor` times as large. Only a title adds to its height."""
    spec = figure.to_dict()
    layout = spec["layout"]
    layout.pop("template", None)
    _scale_fonts(spec, factor)
    if layout["meta"]["title"]:
        layout["height"] = round(layout["height"] * factor)
        layout["title"]["pad"]["t"] *= factor
    layout["margin"] |= {
        side: round(layout["margin"][side] * factor) for side in "lrtb" if side in layout["margin"]
    }
    layout["meta"]["min_width"] = round(layout["meta"]["min_width"] * factor)
    return _create_unvalidated_figure(spec["data"], layout)


def get_series_color(index: int) -> str:
    return SERIES_COLORS[index % len(SERIES_COLORS)]


def get_min_width(figure: Figure) -> int:
    """The width in pixels below which the figure's text would overprint, or 0 if it has none."""
    return (figure.layout.meta or {}).get("min_width", 0)


def get_file_stem(figure: Figure) -> str:
    return figure.layout.meta["stem"]


def get_label_width(named_axis: dict[str, Any]) -> int:
    """The width in pixels of a `build_named_axis`' longest label."""
    return max((estimate_width(html.unescape(label)) for label in named_axis["ticktext"]), default=0)


def build_row_chart(
    traces: Sequence[Trace], height: int, title: str, protocol: str, xaxis: dict, yaxis: dict, **layout: Any
) -> Figure:
    """A figure with one named row per item, wide enough for the names and the x axis' title."""
    plot_width = max(MIN_PLOT_WIDTH, estimate_width(xaxis["title"]["text"]))
    right = 48  # for the last tick's label, and for a number beside the rightmost marker
    min_width = get_label_width(yaxis) + 20 + plot_width + right
    return build_figure(traces, height, title, protocol, min_width, right, xaxis=xaxis, yaxis=yaxis, **layout)


def build_heatmap_chart(
    cells: Trace, title: str, protocol: str, xaxis: dict, yaxis: dict, **layout: Any
) -> Figure:
    """A figure sized for a heatmap on two named axes, so that labels never take the cells' space."""
    column_count, label_width = len(xaxis["ticktext"]), get_label_width(xaxis)
    cell_width = 46 if cells["texttemplate"] else 18
    is_rotated = label_width > cell_width and column_count > 4
    if not is_rotated:
        cell_width = max(cell_width, label_width + 8)
    left = get_label_width(yaxis) + 20 + 36 * bool(yaxis["title"]["text"])
    bottom = (label_width if is_rotated else 16) + 20 + 36 * bool(xaxis["title"]["text"])
    min_width = left + column_count * cell_width + (70 if cells.get("showscale", True) else 12)
    height = 70 + max(28 * len(yaxis["ticktext"]), 84) + bottom
    xaxis = xaxis | {"tickangle": -90 if is_rotated else 0}
    return build_figure([cells], height, title, protocol, min_width, xaxis=xaxis, yaxis=yaxis, **layout)


def escape_text(text: str) -> str:
    """Plotly reads its labels as HTML."""
    return html.escape(text, quote=False)


def build_axis(title: str = "", **kwargs: Any) -> dict[str, Any]:
    return {
        "title": {"text": title, "standoff": 16, "font": {"size": 13}},
        "ticklabelstandoff": 3,
        "automargin": True,
        "fixedrange": True,
        "tickfont": {"size": 13},
        **kwargs,
    }


def build_named_axis(
    names: Iterable[str], title: str = "", max_label_length: int = MAX_LABEL_LENGTH, **kwargs: Any
) -> dict[str, Any]:
    """Names at 0, 1, 2..., so that Plotly neither parses one as a number nor merges equal labels."""
    ticks = [escape_text(label) for label in shorten_labels(names, max_label_length)]
    tick_layout = {"tickvals": list(range(len(ticks))), "ticktext": ticks}
    return build_axis(title, **tick_layout, showgrid=False, zeroline=False, **kwargs)


def build_heatmap(
    values: np.ndarray, rows: Sequence[str], columns: Sequence[str], digits: int = 2, **kwargs: Any
) -> Trace:
    names = [[f"{escape_text(row)}<br>{escape_text(column)}" for column in columns] for row in rows]
    return {
        "type": "heatmap",
        "z": np.where(np.isnan(values), None, values.round(5)).tolist(),  # type: ignore[call-overload]
        "customdata": names,
        "hovertemplate": "%{customdata}<br><b>%{z:.3f}</b><extra></extra>",
        "hoverongaps": False,
        "texttemplate": f"%{{z:.{digits}f}}" if len(columns) <= MAX_ANNOTATED_COLUMNS else "",
        "textfont": {"size": 13, "color": CELL_TEXT_COLOR},
        "colorscale": BLUE_SCALE,
        "colorbar": {"thickness": 10, "outlinewidth": 0},
        "xgap": 2 * (len(columns) <= 40),
        "ygap": 2 * (len(columns) <= 40),
        **kwargs,
    }


def build_line(x: Any, y: Any, name: str, color: str, dash: str = "solid", **kwargs: Any) -> Trace:
    style = {"color": color, "dash": dash, "width": 2.5}
    return {
        "type": "scatter",
        "mode": "lines",
        "x": x,
        "y": y,
        "name": escape_text(name),
        "line": style,
        **kwargs,
    }


def build_markers(x: Any, y: Any, name: str, color: str, size: int = 8, **style: Any) -> Trace:
    marker = {"color": color, "size": size, **style}
    return {"type": "scatter", "mode": "markers", "x": x, "y": y, "name": escape_text(name), "marker": marker}


def build_error_bars(intervals: Sequence[tuple[float, float, float]]) -> dict[str, Any]:
    above = [high - value for value, _, high in intervals]
    below = [value - low for value, low, _ in intervals]
    return {"type": "data", "array": above, "arrayminus": below, "color": GRAY, "thickness": 1.5}


def build_vertical_rule(x: float, label: str = "", color: str = GRAY, side: str = "left") -> dict[str, Any]:
    """A shape across the plot. `side` is the label's anchor: "left" puts it right of the line."""
    label_style = {
        "text": f" {label} ",
        "textposition": "end",
        "textangle": 0,
        "xanchor": side,
        "yanchor": "top",
    }
    coordinates = {"x0": x, "x1": x, "y0": 0, "y1": 1, "yref": "paper"}
    return {
        "type": "line",
        **coordinates,
        "line": {"color": color, "width": 2, "dash": "dot"},
        "label": label_style,
    }


def format_css_colors(colors: np.ndarray) -> list[str]:
    return ["#{:02x}{:02x}{:02x}".format(*color) for color in colors.tolist()]
