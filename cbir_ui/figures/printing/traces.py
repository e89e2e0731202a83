"""Plotly's traces, shapes and annotations as matplotlib artists, in styles that differ in greyscale."""

import html
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgb
from matplotlib.patches import Rectangle

from cbir_core.errors import SettingError

from ..style import Trace
from .sheet import sanitize_text

MARKERS = "os^Dv<>Pph*"
DASHES: tuple[Any, ...] = ("solid", (0, (4, 1.5)), (0, (5, 1.2, 1, 1.2)), (0, (1.5, 1)), (0, (3, 3)))
REFERENCE_DASHES: tuple[Any, ...] = ((0, (1, 1.5)), (0, (7, 2, 1, 2, 1, 2)))
HATCHES = ("", "/////", "xxxx", "....")
MAX_LINE_MARKERS = 11
INK = "#303030"
TEXT_BACKGROUND = {"facecolor": "white", "edgecolor": "none", "pad": 0.6}
# The screen's orange would merge with photos and cells in greyscale.
BADGE_STYLE: dict[str, Any] = {"color": "white", "bbox": TEXT_BACKGROUND | {"facecolor": INK}}


def parse_label(markup: str) -> str:
    """Return the plain text of a Plotly label, in which users' text is escaped."""
    return sanitize_text(html.unescape(re.sub(r"</?b>", "", markup.replace("<br>", " ")))).strip()


def format_values(trace: Trace) -> np.ndarray:
    """Return the text that `texttemplate`, such as "%{z:.2f}", gives each value; "" for a missing one."""
    match = re.search(r"%\{(\w+):(.+?)\}", trace.get("texttemplate") or "")
    if not match:
        return np.array([], str)
    format_value = np.vectorize(lambda value: "" if np.isnan(value) else format(value, match[2]), [object])
    return format_value(np.array(trace[match[1]], float))


def draw_traces(axes: Axes, traces: Sequence[Trace], is_horizontal: bool) -> list[Any]:
    """Draw `traces` and return a legend handle for each. `is_horizontal` applies to bars."""
    keys = [trace.get("legendgroup") or trace.get("name") for trace in traces]
    series_keys = list(dict.fromkeys(keys))
    references = [index for index, trace in enumerate(traces) if _is_reference(trace)]
    handles = []
    for index, trace in enumerate(traces):
        series_index = series_keys.index(keys[index])
        if trace["type"] == "heatmap":
            handle = _draw_heatmap(axes, trace)
        elif trace["type"] == "bar":
            handle = _draw_bars(axes, trace, index, len(traces), is_horizontal)
        elif trace["type"] != "scatter":
            raise SettingError(f"Can't print a {trace['type']} trace. Supported: scatter, bar and heatmap.")
        elif trace.get("fill"):
            handle = axes.fill_between(
                trace["x"], trace["y"], **_get_fill_style(trace["line"]["color"], series_index)
            )
        elif index in references:
            dash = _get_cyclic_item(REFERENCE_DASHES, references.index(index))
            (handle,) = axes.plot(trace["x"], trace["y"], color=INK, linestyle=dash, linewidth=0.7, zorder=1)
        else:
            handle = _draw_series(axes, trace, series_index, len(series_keys))
        handles.append(handle)
    return handles


def _get_cyclic_item[Item](items: Sequence[Item], index: int) -> Item:
    return items[index % len(items)]


def _is_reference(trace: Trace) -> bool:
    """A dotted line without markers, such as chance."""
    return trace.get("mode") == "lines" and trace["line"].get("dash") == "dot"


def _get_fill_style(color: str, series_index: int) -> dict[str, Any]:
    hatch = _get_cyclic_item(HATCHES, series_index)
    facecolor = 0.65 + 0.35 * np.array(to_rgb(color)) if hatch else color  # a tint, under black hatching
    return {"facecolor": facecolor, "hatch": hatch, "edgecolor": INK, "linewidth": 0.4}


def _get_errors(trace: Trace, key: str) -> np.ndarray:
    """Return the lengths of the error bars below and above each point, in shape (2, point_count)."""
    if key not in trace:
        return np.zeros((2, len(trace["y"])))
    # Rounding can leave a zero-length bar slightly negative, which matplotlib rejects.
    return np.nan_to_num(np.array([trace[key]["arrayminus"], trace[key]["array"]], float)).clip(0)


def _draw_errors(axes: Axes, x: np.ndarray, y: np.ndarray, **errors: Any) -> None:
    axes.errorbar(x, y, fmt="none", ecolor=INK, elinewidth=0.6, capsize=1.5, capthick=0.6, **errors)


def _draw_row_values(axes: Axes, trace: Trace, x: np.ndarray, y: np.ndarray) -> None:
    style: dict[str, Any] = {"va": "center_baseline", "bbox": TEXT_BACKGROUND, "annotation_clip": False}
    offset = 4.5, -7 if trace.get("textposition") == "bottom right" else 0
    for text, *point in zip(format_values(trace), x, y, strict=False):
        axes.annotate(text, (point[0], point[1]), offset, textcoords="offset points", **style)


def _draw_series(axes: Axes, trace: Trace, series_index: int, series_count: int) -> Any:
    x, y, mode = np.array(trace["x"], float), np.array(trace["y"], float), trace["mode"]
    line, marker = trace.get("line", {}), trace.get("marker", {})
    color = 0.85 * np.array(to_rgb(line.get("color") or marker["color"]))  # thin lines fade in greyscale
    style: dict[str, Any] = {
        "color": color,
        "marker": _get_cyclic_item(MARKERS, series_index),
        "markeredgewidth": 0.7,
    }
    if "lines" in mode:
        # In a legend group the dash distinguishes the group's lines, and only the marker the series.
        default_dash = "solid" if "legendgroup" in trace else _get_cyclic_item(DASHES, series_index)
        dash = {"dash": DASHES[1], "dot": REFERENCE_DASHES[0]}.get(line["dash"], default_dash)
        style |= {"linestyle": dash, "linewidth": min(0.45 * line["width"], 1.1), "markersize": 3.2}
        style["markerfacecolor"] = color if "markers" in mode else "white"
        if len(x) > MAX_LINE_MARKERS:  # staggered, so that coinciding curves all stay visible
            step = -(-len(x) // MAX_LINE_MARKERS)
            style["markevery"] = (series_index * step // series_count, step)
    else:
        style |= {"linestyle": "none", "markersize": 4.5, "markeredgecolor": INK, "zorder": 3}
    (handle,) = axes.plot(x, y, clip_on=False, **style)
    if not isinstance(symbols := marker.get("symbol", ""), str | int):
        is_open = np.char.endswith(symbols, "-open")
        # In the layout, an empty line would extend the axes' box to the figure's origin.
        axes.plot(x[is_open], y[is_open], clip_on=False, in_layout=False, markerfacecolor="white", **style)
    if "error_x" in trace:
        _draw_errors(axes, x, y, xerr=_get_errors(trace, "error_x"))
    if "error_y" in trace:
        _draw_errors(axes, x, y, yerr=_get_errors(trace, "error_y"))
    # Values above or below a curve would cover its neighbours, and print has no way to hide a curve.
    if trace.get("textposition") in ("middle right", "bottom right"):
        _draw_row_values(axes, trace, x, y)
        axes.set_xmargin(0.3)
    return handle


def _draw_bars(axes: Axes, trace: Trace, index: int, trace_count: int, is_horizontal: bool) -> Any:
    values, thickness = np.array(trace["y"], float), 0.8 / trace_count
    positions = np.array(trace.get("x", range(len(values)))) + thickness * (index - (trace_count - 1) / 2)
    style, errors = _get_fill_style(trace["marker"]["color"], index), _get_errors(trace, "error_y")
    if not is_horizontal:
        style["linewidth"] = 0  # a histogram's bars are narrower than two outlines
        return axes.bar(positions, values, thickness, **style)
    axes.set_xmargin(0.2)  # for the values
    if "error_y" in trace:
        _draw_errors(axes, values, positions, xerr=errors)
    _draw_row_values(axes, trace, values + errors[1], positions)
    return axes.barh(positions, values, thickness, **style)


def _draw_heatmap(axes: Axes, trace: Trace) -> Any:
    values = np.array(trace["z"], float)
    scale = LinearSegmentedColormap.from_list("screen", [tuple(stop) for stop in trace["colorscale"]])
    # In greyscale the scale's end is too dark for black text.
    colormap = LinearSegmentedColormap.from_list("print", scale(np.linspace(0, 0.82, 32)))
    row_edges, column_edges = (np.arange(size + 1) - 0.5 for size in values.shape)
    mesh = axes.pcolormesh(
        column_edges,
        row_edges,
        values,
        cmap=colormap.reversed() if trace.get("reversescale") else colormap,
        vmin=trace.get("zmin"),
        vmax=trace.get("zmax"),
        edgecolors="white",
        linewidth=0.4,
    )
    for (row, column), text in np.ndenumerate(format_values(trace)):
        axes.text(column, row, text, ha="center", va="center_baseline", in_layout=False)
    axes.spines[:].set_visible(False)
    return mesh


def draw_shape(axes: Axes, shape: dict[str, Any]) -> None:
    x0, x1, y0, y1, color = shape["x0"], shape["x1"], shape["y0"], shape["y1"], shape["line"]["color"]
    if shape["type"] == "rect":
        fill = INK if "fillcolor" in shape else "none"
        axes.add_patch(Rectangle((x0, y0), x1 - x0, y1 - y0, edgecolor=INK, facecolor=fill, linewidth=0.8))
    elif shape.get("yref") != "paper":
        axes.plot([x0, x1], [y0, y1], color=color, linewidth=0.8)
    else:
        axes.axvline(x0, y0, y1, color=INK, linestyle=REFERENCE_DASHES[0], linewidth=0.8)
        if text := parse_label(shape["label"]["text"]):
            side = shape["label"]["xanchor"]
            style: dict[str, Any] = {"ha": side, "va": "top", "bbox": TEXT_BACKGROUND}
            offset = (2.5 if side == "left" else -2.5, 0)
            axes.annotate(text, (x0, y1), offset, axes.get_xaxis_transform(), "offset points", **style)


def draw_badge(axes: Axes, annotation: dict[str, Any]) -> None:
    """Draw an annotation that has no arrow."""
    axes.text(
        annotation["x"],
        annotation["y"],
        parse_label(annotation["text"]),
        ha=annotation.get("xanchor", "center"),
        va=annotation.get("yanchor", "center_baseline"),
        **BADGE_STYLE,
    )
