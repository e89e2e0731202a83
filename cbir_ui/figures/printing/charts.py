"""The printed layout of a Plotly figure: its width, title, axes, legend and notes."""

import functools
from collections.abc import Sequence
from typing import Any

from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from plotly.graph_objects import Figure

from cbir_core.errors import CbirError
from cbir_core.runtime import get_choice

from ..style import Trace
from .files import render_drawings
from .formats import WIDTHS
from .pagination import split_rows
from .sheet import GAP, LABEL_FONT_SIZE, LINE_HEIGHT, Sheet, count_lines, fit_text, measure_text
from .traces import draw_badge, draw_shape, draw_traces, format_values, parse_label

type AxisLayout = dict[str, Any]

MIN_PLOT_WIDTH = 1.7
MIN_WRAPPED_LABEL_WIDTH = 1.2
MAX_WRAPPED_ROWS = 20
"""With more rows, a wider figure takes less space than labels of several lines."""


def render_figure(figure: Figure, suffix: str, width: str = "column") -> bytes:
    """Return one figure as the content of a file.

    Parameters
    ----------
    figure : plotly.graph_objects.Figure
        From a function of `cbir_ui.figures`.
    suffix : {".pdf", ".svg", ".png"}
    width : {"column", "page"}
        3.4 or 7 inches. A figure whose cells or row names don't fit in a column takes the page's width.
    """
    return render_figures([figure], suffix, width)


def render_figures(
    figures: Sequence[Figure], suffix: str, width: str = "column", description: str = ""
) -> bytes:
    """As `render_figure`, with one figure per page in a PDF, and all stacked in an SVG or a PNG.

    A figure that is taller than a page continues on the next.
    """
    inches = get_choice("width", width, WIDTHS)
    if not figures:
        raise CbirError(f"There are no figures to write as {suffix}.")
    parts = [part for figure in figures for part in split_rows(figure.to_dict())]
    drawings = [functools.partial(_draw_part, content=part, width=inches) for part in parts]
    return render_drawings(drawings, suffix, description)


def draw_figure(sheet: Sheet, figure: Figure, width: float) -> None:
    for part in split_rows(figure.to_dict()):
        _draw_part(sheet, part, width)


def _draw_part(sheet: Sheet, content: dict[str, Any], width: float) -> None:
    """Draw `content`, one result of `split_rows`."""
    traces, layout, meta = content["data"], content["layout"], content["layout"]["meta"]
    xaxis, yaxis = layout["xaxis"], layout["yaxis"]
    # Names fit beside horizontal bars, but not below vertical ones.
    is_horizontal = "ticktext" in xaxis and "ticktext" not in yaxis
    if is_horizontal:
        xaxis, yaxis = yaxis, xaxis
    sheet.set_width(_select_width(traces, yaxis, width))
    if meta["title"]:
        sheet.add_title(meta["title"])
    rows = [fit_text(name, _get_label_limit(traces, yaxis, sheet.width)) for name in _list_names(yaxis)]
    height = len(rows) * _get_row_height(traces, rows, layout) if rows else 1.35 + 0.2 * sheet.width
    plot_width = sheet.width - max(map(measure_text, rows), default=0.3) - _get_title_space(yaxis)

    axes = sheet.create_axes(height, sheet.width - plot_width, plot_width)
    handles = draw_traces(axes, traces, is_horizontal)
    for shape in layout.get("shapes", ()):
        draw_shape(axes, shape)
    for annotation in layout.get("annotations", ()):
        if not annotation.get("showarrow", True):  # a label on an arrow would cover curves; see `meta`
            draw_badge(axes, annotation)
    _format_axis(axes, axes.xaxis, xaxis, plot_width - 0.1)
    _format_axis(axes, axes.yaxis, yaxis, max(height, 1.2))
    if rows:
        axes.set_yticks(range(len(rows)), rows, linespacing=1.0)
        axes.set_ylim(len(rows) - 0.5, -0.5)
    if columns := _list_names(xaxis):
        _label_columns(axes, columns, plot_width / len(columns))
    sheet.position_axes(axes)
    sheet.advance(GAP / 2)

    if _is_heatmap(traces) and traces[0].get("showscale", True) and not traces[0].get("texttemplate"):
        _add_color_bar(sheet, handles[0])
    _add_key(sheet, traces, handles, meta)


def _is_heatmap(traces: Sequence[Trace]) -> bool:
    return bool(traces) and traces[0]["type"] == "heatmap"


def _list_names(axis: AxisLayout) -> list[str]:
    return [parse_label(label) for label in axis.get("ticktext", ())]


def _get_title_space(yaxis: AxisLayout) -> float:
    return 0.06 + 0.18 * bool(yaxis["title"]["text"])


def _get_label_limit(traces: Sequence[Trace], yaxis: AxisLayout, width: float) -> float:
    """Return the part of `width` that the plot leaves for the names of its rows."""
    plot_width = MIN_PLOT_WIDTH
    if _is_heatmap(traces):
        text_width = max(map(measure_text, format_values(traces[0]).flat), default=0)
        plot_width = len(traces[0]["z"][0]) * max(text_width + 0.025, 0.115)
    return width - plot_width - _get_title_space(yaxis)


def _select_width(traces: Sequence[Trace], yaxis: AxisLayout, requested_width: float) -> float:
    names = _list_names(yaxis)
    label_width = max(map(measure_text, names), default=0)
    wrapped_width = min(label_width, MIN_WRAPPED_LABEL_WIDTH)
    needed = wrapped_width if len(names) <= MAX_WRAPPED_ROWS else label_width
    if _get_label_limit(traces, yaxis, requested_width - 0.06) >= needed:
        return requested_width
    # Only a heatmap with dozens of columns exceeds the page.
    return max(WIDTHS["page"], wrapped_width - _get_label_limit(traces, yaxis, -0.06))


def _get_row_height(traces: Sequence[Trace], rows: Sequence[str], layout: dict[str, Any]) -> float:
    text_height = LINE_HEIGHT * max(count_lines(rows), 1.1 * sum(trace["type"] == "bar" for trace in traces))
    if _is_heatmap(traces) and layout.get("annotations") and traces[0].get("texttemplate"):
        return 2.2 * LINE_HEIGHT  # a badge above the cell's value
    return max(text_height + 0.045 * (len(rows) <= MAX_WRAPPED_ROWS), 0.5 / len(rows))


def _format_axis(axes: Axes, axis: Axis, layout: AxisLayout, length: float) -> None:
    is_x = axis is axes.xaxis
    axis.set_label_text(fit_text(parse_label(layout["title"]["text"]), length, LABEL_FONT_SIZE))
    if "ticktext" in layout:
        axis.set_tick_params(length=0)
        return
    axis.grid(True)
    if "range" in layout:
        (axes.set_xlim if is_x else axes.set_ylim)(layout["range"])
    if layout.get("type") == "log":
        (axes.set_xscale if is_x else axes.set_yscale)("log")
        low, high = axis.get_view_interval()
        if high / low < 6.25:  # too narrow for two round ticks
            (axes.set_xlim if is_x else axes.set_ylim)(low / 2.5, high * 2.5)
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high / low < 200 else (1,)))
        axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
        axis.set_minor_formatter(ticker.NullFormatter())
    elif "dtick" in layout:
        axis.set_major_locator(ticker.MultipleLocator(layout["dtick"]))
    else:
        low, high = axis.get_data_interval()
        is_integer = high - low > 1 and low % 1 == high % 1 == 0 and is_x  # a count, such as k
        tick_count = min(7, int(length / (0.4 if is_x else 0.25)))
        axis.set_major_locator(ticker.MaxNLocator(tick_count, steps=[1, 2, 5, 10], integer=is_integer))
    if layout.get("ticksuffix") == "%" or layout.get("tickformat", "").endswith("%"):
        scale = 100 if "tickformat" in layout else 1
        axis.set_major_formatter(lambda value, _: f"{scale * value:g}%")


def _label_columns(axes: Axes, names: Sequence[str], cell_width: float) -> None:
    """Names are horizontal if each word fits in its column, and otherwise vertical."""
    limit = cell_width - 0.05
    if all(measure_text(word) <= limit for name in names for word in name.split()):
        axes.set_xticks(range(len(names)), [fit_text(name, limit) for name in names])
    else:
        axes.set_xticks(range(len(names)), names, rotation=90)


def _add_color_bar(sheet: Sheet, mesh: Any) -> None:
    axes = sheet.create_axes(0.07, sheet.width - 1.7, 1.5)
    bar = sheet.figure.colorbar(mesh, axes, orientation="horizontal")
    bar.outline.set_linewidth(0.4)
    sheet.advance(sheet.measure_artist(axes).height + GAP)


def _add_key(sheet: Sheet, traces: Sequence[Trace], handles: Sequence[Any], meta: dict[str, Any]) -> None:
    """Add the legend, a note for each method that it doesn't name, and the protocol."""
    methods, entries = dict(meta.get("methods", {})), []
    for trace, handle in zip(traces, handles, strict=True):
        if "name" in trace and trace.get("showlegend", True):
            entries.append((handle, methods.pop(trace["name"], parse_label(trace["name"]))))
    labeled_points = [
        (handle, trace["meta"]) for trace, handle in zip(traces, handles, strict=True) if "meta" in trace
    ]
    if entries:
        sheet.add_legend(entries)
    if labeled_points:
        sheet.add_legend(labeled_points)
    for description in methods.values():
        sheet.add_note(description)
    if meta["protocol"]:
        sheet.add_note(f"Protocol: {meta['protocol']}")
