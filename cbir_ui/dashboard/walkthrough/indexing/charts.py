"""The indexing lesson's figures."""

from collections.abc import Mapping, Sequence

import numpy as np
from plotly.graph_objects import Figure

from cbir_core.experiments import RecallCurve, RecallPoint

from ....figures.style import (
    BLUE,
    GRAY,
    GREEN,
    ORANGE,
    Trace,
    build_axis,
    build_figure,
    build_line,
    build_markers,
    build_named_axis,
    build_vertical_rule,
)
from ..corpus import CHART_HEIGHT, CHART_HEIGHT_WITH_ROW, ROW_LENGTH

FAINT_GRAY = "rgba(138, 148, 160, 0.35)"
SIDE_LEGEND = {"orientation": "v", "itemsizing": "constant"}


def plot_scan(distances: np.ndarray, ranking: np.ndarray, scan_count: int) -> Figure:
    nearest, others = ranking[:ROW_LENGTH], ranking[ROW_LENGTH:]
    groups = (
        (others[others < scan_count], "Compared", BLUE, 6, "circle"),
        (others[others >= scan_count], "Not yet", FAINT_GRAY, 6, "circle"),
        (nearest, "Top ten", ORANGE, 12, "star"),
    )
    return build_figure(
        [
            build_markers(
                (positions + 1).tolist(),
                distances[positions].round(3).tolist(),
                name,
                color,
                size,
                symbol=symbol,
            )
            for positions, name, color, size, symbol in groups
        ],
        CHART_HEIGHT_WITH_ROW - 10,
        xaxis=build_axis("Images, in storage order", range=[0, 1.04 * len(distances)]),
        yaxis=build_axis("Distance", rangemode="tozero"),
        shapes=[build_vertical_rule(scan_count + 0.5)],
        legend=SIDE_LEGEND,
    )


def plot_postings(
    postings: Mapping[str, np.ndarray], colors: Sequence[str], read_count: int, image_count: int
) -> Figure:
    """One row per word: its colour, then a tick for each image in its list."""
    rows, swatch_x = list(range(len(postings))), -0.03 * image_count
    traces = [build_markers([swatch_x] * len(rows), rows, "Word", GRAY, 18, symbol="square")]
    traces[0]["marker"] |= {"color": list(colors), "line": {"color": GRAY, "width": 1}}
    for row, (name, positions) in enumerate(postings.items()):
        line = {"color": BLUE if row < read_count else FAINT_GRAY, "width": 1.5}
        traces.append(
            build_markers(
                (positions + 1).tolist(), [row] * len(positions), name, BLUE, 11, symbol="line-ns", line=line
            )
        )
    return build_figure(
        traces,
        CHART_HEIGHT_WITH_ROW,
        xaxis=build_axis("Images, in file order", range=[2 * swatch_x, image_count + 1], zeroline=False),
        yaxis=build_named_axis(postings, range=[len(rows) - 0.5, -0.5]),
        showlegend=False,
        hovermode=False,
    )


def plot_word_weights(weights: np.ndarray, colors: Sequence[str], frequencies: np.ndarray) -> Figure:
    bars = {
        "type": "bar",
        "y": weights.tolist(),
        "marker": {"color": list(colors), "line": {"color": GRAY, "width": 1}},
        "texttemplate": "%{y:.2f}",
        "textposition": "outside",
        "cliponaxis": False,
        "hoverinfo": "skip",
    }
    xaxis = build_axis(
        "The query's words, and how many images have each",
        tickvals=list(range(len(weights))),
        ticktext=list(map(str, frequencies)),
    )
    yaxis = build_axis("Weight", range=[0, max(0.7, 1.15 * weights.max())])
    return build_figure([bars], CHART_HEIGHT_WITH_ROW + 30, xaxis=xaxis, yaxis=yaxis)


def plot_bounds(bounds: np.ndarray, distances: np.ndarray, threshold: float, candidate_count: int) -> Figure:
    ranks, values = list(range(1, len(bounds) + 1)), distances.round(3).tolist()
    traces = [
        build_markers(ranks[:candidate_count], values[:candidate_count], "Matched", BLUE),
        build_markers(ranks[candidate_count:], values[candidate_count:], "Skipped", FAINT_GRAY, 6),
        build_line(ranks, bounds.round(3).tolist(), "Lower bound", ORANGE),
        build_line([1, len(bounds)], [threshold] * 2, "k-th distance", GREEN, "dash"),
    ]
    ticks = [tick for tick in (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000) if tick <= len(bounds)]
    return build_figure(
        traces,
        CHART_HEIGHT,
        xaxis=build_axis("Images, sorted by their bound (log scale)", type="log", tickvals=ticks),
        yaxis=build_axis("Distance", rangemode="tozero"),
        shapes=[build_vertical_rule(candidate_count + 0.5, "stop")],
    )


def _build_edges(points: np.ndarray, edges: Sequence[tuple[int, int]], color: str, width: float) -> Trace:
    x, y = (
        [value for edge in edges for value in (axis[edge[0]], axis[edge[1]], None)]
        for axis in points.T.tolist()
    )
    return build_line(x, y, "Edges", color, showlegend=False) | {"line": {"color": color, "width": width}}


def plot_walk(
    points: np.ndarray,
    neighbors: Sequence[Sequence[int]],
    target: int,
    compared: Sequence[int],
    path: Sequence[int] = (),
) -> Figure:
    """The graph, with the `compared` nodes. With a `path`, also the edges of its last node."""
    points = points.round(2)

    def build_nodes(nodes: Sequence[int], name: str, color: str, size: int, symbol: str = "circle") -> Trace:
        x, y = points[list(nodes)].T.tolist()
        return build_markers(x, y, name, color, size, symbol=symbol)

    edges = [(node, other) for node, others in enumerate(neighbors) for other in others if other < node]
    traces = [
        _build_edges(points, edges, "rgba(138, 148, 160, 0.18)", 1),
        build_nodes(range(len(points)), "Image", GRAY, 4),
        build_nodes(compared, "Compared", BLUE, 9),
        build_nodes([target], "Nearest", GREEN, 22, "star"),
    ]
    if path:
        traces.insert(
            2, _build_edges(points, [(path[-1], other) for other in neighbors[path[-1]]], BLUE, 1.5)
        )
        sizes = {"size": [10] * (len(path) - 1) + [15], "color": ORANGE, "opacity": 1}
        line = {"color": ORANGE, "width": 4}
        traces.append(
            build_nodes(path, "Path", ORANGE, 10) | {"mode": "lines+markers", "marker": sizes, "line": line}
        )
    # Fixed ranges, so that the map stays still while the walk moves.
    xaxis, yaxis = (
        build_axis(visible=False, range=[axis.min() - 0.06 * np.ptp(axis), axis.max() + 0.06 * np.ptp(axis)])
        for axis in points.T
    )
    return build_figure(
        traces, CHART_HEIGHT_WITH_ROW, xaxis=xaxis, yaxis=yaxis, legend=SIDE_LEGEND, hovermode=False
    )


def plot_recall(curve: RecallCurve, selected: RecallPoint, is_timed: bool) -> Figure:
    costs = [1000 * point.seconds if is_timed else point.candidate_count for point in curve.points]
    exact_cost = 1000 * curve.exact_seconds if is_timed else curve.image_count
    recalls = [point.recall for point in curve.points]
    exact_marker = build_markers([exact_cost], [1], "Exact", GREEN, 14, symbol="diamond")
    traces = [
        build_line(costs, recalls, "Approximate", BLUE, mode="lines+markers"),
        build_markers([costs[curve.points.index(selected)]], [selected.recall], "Selected", ORANGE, 14),
        exact_marker
        | {"mode": "markers+text", "text": ["exact"], "textposition": "bottom center", "cliponaxis": False},
    ]
    return build_figure(
        traces,
        CHART_HEIGHT_WITH_ROW - 10,
        right_margin=24,
        xaxis=build_axis(
            "Milliseconds, measured here" if is_timed else "Images compared", rangemode="tozero"
        ),
        yaxis=build_axis("Mean recall"),
        showlegend=False,
    )
