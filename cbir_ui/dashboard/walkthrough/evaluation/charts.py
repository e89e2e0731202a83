"""The evaluation lesson's figures."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
from plotly.graph_objects import Figure

from cbir_core.evaluation import ConfidenceInterval
from cbir_core.experiments import HoldoutScores, RoundScores

from ....figures.style import (
    BLUE,
    GRAY,
    GREEN,
    ORANGE,
    build_axis,
    build_error_bars,
    build_figure,
    build_line,
    build_markers,
    build_named_axis,
    build_vertical_rule,
)
from ..corpus import CHART_HEIGHT, CHART_HEIGHT_WITH_ROW


def plot_chance(samples: np.ndarray, expected: float, score: float) -> Figure:
    counts, edges = np.histogram(samples, 100, (0, 1))
    bars = {
        "type": "bar",
        "x": (edges[:-1] + 0.005).tolist(),
        "y": counts.tolist(),
        "marker": {"color": GRAY},
    }
    query_rule = build_vertical_rule(
        score, f"this query {score:.3f}", BLUE, "right" if score > 0.75 else "left"
    )
    query_rule["label"] |= {"textposition": "middle"}
    chance_rule = build_vertical_rule(
        expected, f"chance {expected:.3f}", ORANGE, "right" if expected > 0.75 else "left"
    )
    return build_figure(
        [bars],
        CHART_HEIGHT_WITH_ROW,
        xaxis=build_axis(f"AP of {len(samples):,} shuffles", range=[0, 1.01]),
        yaxis=build_axis("Shuffles", range=[0, 1.35 * counts.max()]),
        shapes=[chance_rule, query_rule],
        bargap=0,
    )


def plot_scores(scores: Mapping[str, float], highlighted: Collection[str], axis_title: str) -> Figure:
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": list(scores.values()),
        "y": list(range(len(scores))),
        "marker": {"color": [BLUE if label in highlighted else GRAY for label in scores]},
        "texttemplate": "%{x:.3f}",
        "textposition": "outside",
        "cliponaxis": False,
        "hoverinfo": "skip",
    }
    return build_figure(
        [bars],
        CHART_HEIGHT_WITH_ROW,
        right_margin=48,
        xaxis=build_axis(axis_title, range=[0, 1]),
        yaxis=build_named_axis(scores, autorange="reversed"),
    )


def plot_copies(precisions: np.ndarray, copy_count: int) -> Figure:
    bars = {
        "type": "bar",
        "y": precisions.tolist(),
        "marker": {"color": [BLUE if count == copy_count else GRAY for count in range(len(precisions))]},
        # The bar for one copy is the question's answer, so only the selected bar has a number.
        "text": [f"{value:.3f}" * (count in (0, copy_count)) for count, value in enumerate(precisions)],
        "textposition": "outside",
        "hoverinfo": "skip",
    }
    return build_figure(
        [bars],
        CHART_HEIGHT_WITH_ROW,
        xaxis=build_axis("Copies of every image", dtick=1),
        yaxis=build_axis("Mean P@10", range=[0, 1.25], tickvals=[0, 0.5, 1]),
    )


def plot_sample_intervals(
    intervals: Sequence[ConfidenceInterval], is_covering: Sequence[bool], population_mean: float
) -> Figure:
    traces = [build_line([0, len(intervals) + 1], [population_mean] * 2, "All queries", GREEN)]
    for name, color, symbol, expected in (
        ("Holds it", BLUE, "circle", True),
        ("Misses it", ORANGE, "x", False),
    ):
        selected = {
            number: item for number, item in enumerate(intervals, 1) if is_covering[number - 1] == expected
        }
        error_bars = build_error_bars(list(selected.values())) | {
            "color": color,
            "width": 0,
            "thickness": 2.5,
        }
        values = [item.value for item in selected.values()]
        traces.append(
            build_markers(list(selected), values, name, color, symbol=symbol) | {"error_y": error_bars}
        )
    return build_figure(
        traces,
        CHART_HEIGHT,
        xaxis=build_axis("Sample, with its 95% interval", range=[0, len(intervals) + 1]),
        # Fixed, so that the intervals visibly shrink.
        yaxis=build_axis(
            "Mean P@10", range=[max(population_mean - 0.25, 0), min(population_mean + 0.25, 1.02)]
        ),
    )


def plot_method_intervals(intervals: Mapping[str, ConfidenceInterval]) -> Figure:
    values = [interval.value for interval in intervals.values()]
    markers = build_markers([0, 1], values, "Mean", BLUE, 12) | {
        "mode": "markers+text",
        "texttemplate": " %{y:.3f}",
        "textposition": "middle right",
        "error_y": build_error_bars(list(intervals.values())) | {"color": BLUE, "thickness": 2.5, "width": 8},
    }
    xaxis = build_named_axis(intervals, "Separate intervals", range=[-0.4, 1.9])
    return build_figure([markers], CHART_HEIGHT, xaxis=xaxis, yaxis=build_axis("Mean P@10"))


def plot_differences(differences: np.ndarray) -> Figure:
    values, counts = np.unique(differences.round(1), return_counts=True)
    groups = ("A wins", ORANGE, values < 0), ("Tie", GRAY, values == 0), ("B wins", BLUE, values > 0)
    traces = [
        {
            "type": "bar",
            "x": values[mask].tolist(),
            "y": counts[mask].tolist(),
            "width": 0.085,
            "name": f"{name}: {counts[mask].sum():,}",
            "marker": {"color": color},
        }
        for name, color, mask in groups
    ]
    xaxis = build_axis("B minus A, on each query", range=[-1.05, 1.05])
    return build_figure(traces, CHART_HEIGHT, xaxis=xaxis, yaxis=build_axis("Queries"), barmode="overlay")


def plot_split(scores: HoldoutScores, split: int, labels: Sequence[str]) -> Figure:
    tuning, held_out, winner = scores.tuning[split], scores.held_out[split], scores.winners[split]
    limits = [min(tuning.min(), held_out.min()) - 0.01, max(tuning.max(), held_out.max()) + 0.01]
    traces = [
        build_line(limits, limits, "Equal", GRAY, "dot", showlegend=False, hoverinfo="skip"),
        build_markers(tuning.tolist(), held_out.tolist(), "Setting", BLUE) | {"hovertext": list(labels)},
        build_markers([tuning[winner]], [held_out[winner]], "Winner", ORANGE, 18, symbol="star"),
    ]
    return build_figure(
        traces, CHART_HEIGHT, xaxis=build_axis("P@10, tuning queries"), yaxis=build_axis("P@10, held out")
    )


def plot_selection_curve(scores: HoldoutScores) -> Figure:
    tuning, held_out = scores.compute_selection_curve().T.tolist()
    counts = list(range(1, len(tuning) + 1))
    return build_figure(
        [
            build_line(counts, tuning, "Tuning", ORANGE),
            build_line(counts, held_out, "Held out", BLUE, "dash"),
        ],
        CHART_HEIGHT,
        xaxis=build_axis("Settings tried"),
        yaxis=build_axis("Winner's mean P@10"),
    )


def plot_feedback(recall: RoundScores, round_number: int) -> Figure:
    rounds = list(range(len(recall.ceiling)))
    series = (
        ("Feedback", BLUE, "solid", recall.with_feedback),
        ("Paging", ORANGE, "dash", recall.without_feedback),
    )
    traces = [
        build_line(rounds, [item.value for item in intervals], name, color, dash, mode="lines+markers")
        for name, color, dash, intervals in series
    ]
    return build_figure(
        traces,
        CHART_HEIGHT_WITH_ROW,
        xaxis=build_axis("Round", dtick=1),
        yaxis=build_axis("Mean recall", rangemode="tozero"),
        shapes=[build_vertical_rule(round_number)],
        legend={"orientation": "v"},
    )
