"""Figures of one or several evaluations. Methods are identified by letters: A, B, C..."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from plotly.graph_objects import Figure

from cbir_core.evaluation import (
    ALL_QUERIES,
    RECALL_LEVELS,
    Evaluation,
    PairedComparison,
    get_largest_categories,
)
from cbir_core.experiments import FeedbackScores, RoundScores
from cbir_core.papers import SingleQueryDistribution
from cbir_core.report import get_method_letter

from .style import (
    BLUE,
    CELL_TEXT_COLOR,
    GRAY,
    GREEN,
    ORANGE,
    Trace,
    build_axis,
    build_error_bars,
    build_figure,
    build_heatmap,
    build_heatmap_chart,
    build_line,
    build_named_axis,
    build_row_chart,
    build_vertical_rule,
    escape_text,
    get_series_color,
)

MAX_CATEGORIES = 100
COMPACT_HEIGHT = 200
"""In pixels, for a chart that shares a lesson's step with a gallery."""
UNIT_RANGE = {"range": [0, 1.02]}


def select_categories(run: Evaluation, max_count: int = MAX_CATEGORIES) -> list[int]:
    """Return the indices of the `max_count` categories with the most queries."""
    return get_largest_categories(run.query_categories, max_count)


def format_title(run: Evaluation, subject: str, category_indices: Sequence[int] = ()) -> str:
    is_truncated = 0 < len(category_indices) < len(run.categories)
    return subject + f", the {len(category_indices)} largest" * is_truncated


def get_measure_title(run: Evaluation, measure: str) -> str:
    entry = run.get_measure(measure)
    return entry.format_title(run.k) + " (lower is better)" * entry.is_loss


def has_categories(run: Evaluation) -> bool:
    return run.categories != [ALL_QUERIES]


def get_color_range(runs: Sequence[Evaluation], measure: str) -> dict[str, Any]:
    """A heatmap's scale: 0 to 1, or to the measure's maximum if that is higher. Darker is better."""
    entry = runs[0].get_measure(measure)
    maximum = max(1, *(float(run.bounds[entry.name].max()) for run in runs))
    return {"zmin": 0, "zmax": maximum, "reversescale": entry.is_loss}


def _get_method_name(index: int) -> str:
    return f"Method {get_method_letter(index)}"


def _describe_methods(runs: Sequence[Evaluation]) -> dict[str, str]:
    return {
        _get_method_name(index): f"{get_method_letter(index)}: " * (len(runs) > 1) + run.method.label
        for index, run in enumerate(runs)
    }


def plot_category_heatmap(runs: Sequence[Evaluation], measure: str = "precision") -> Figure:
    measure = runs[0].get_measure(measure).name
    category_indices = select_categories(runs[0]) if has_categories(runs[0]) else []
    rows = [runs[0].categories[index] for index in category_indices]
    rows.append("Mean of categories" if rows else ALL_QUERIES)
    subject = get_measure_title(runs[0], measure) + " per category" * has_categories(runs[0])
    values = np.array(
        [[*run.compute_category_scores(measure)[category_indices], run.overall[measure]] for run in runs]
    ).T
    columns = [_get_method_name(index) for index in range(len(runs))]
    return build_heatmap_chart(
        build_heatmap(values, rows, columns, **get_color_range(runs, measure)),
        format_title(runs[0], subject, category_indices),
        runs[0].protocol,
        xaxis=build_named_axis(map(get_method_letter, range(len(runs))), "Method"),
        yaxis=build_named_axis(rows, autorange="reversed"),
        stem=f"{measure}-per-category",
        methods=_describe_methods(runs),
    )


def _find_crossover(precision: np.ndarray, recall: np.ndarray) -> tuple[float, float] | None:
    """One query's number of relevant images, and its precision at that depth, if the curves reach it."""
    if not recall[-1]:
        return None
    relevant_count = round(precision[-1] * len(precision) / recall[-1])
    if relevant_count > len(precision):
        return None
    return relevant_count, float(precision[relevant_count - 1])


def plot_against_depth(
    curves: Sequence[tuple[np.ndarray, np.ndarray]],
    title: str = "",
    protocol: str = "",
    depth: int = 0,
    crossovers: Sequence[tuple[float, float]] = (),
    methods: Mapping[str, str] | None = None,
    is_compact: bool = False,
) -> Figure:
    """Each (precision, recall) after 1, 2, ... results, with a marker on its crossover measure.

    Mean curves need `crossovers`, as (depth, score): with unequal categories they intersect elsewhere.
    """
    traces, labels = [], []
    is_single = len(curves) == 1
    for index, (precision, recall) in enumerate(curves):
        color, name = get_series_color(index), _get_method_name(index)
        crossover = crossovers[index] if crossovers else _find_crossover(precision, recall)
        max_depth = min(len(precision), max(round(3 * crossover[0]) if crossover else 0, 30, 2 * depth))
        indices = np.unique(np.linspace(0, max_depth - 1, 300).astype(int))
        for measure, values, dash in ("Precision", precision, "solid"), ("Recall", recall, "dash"):
            trace = build_line(
                (indices + 1).tolist(), values[indices].tolist(), measure if is_single else name, color, dash
            )
            trace["hovertemplate"] = f"{measure} %{{y:.3f}} after %{{x}}"
            # One legend entry per method; the axis' title explains the line styles.
            traces.append(
                trace if is_single else trace | {"legendgroup": name, "showlegend": dash == "solid"}
            )
        if crossover is None:
            continue
        x, y = crossover
        marker = {
            "type": "scatter",
            "mode": "markers",
            "x": [x],
            "y": [y],
            "showlegend": False,
            "legendgroup": name,
        }
        hover = "Crossover %{y:.3f}<extra></extra>"
        label = f"Crossover {y:.3f}" if is_single else f"{get_method_letter(index)}: Crossover {y:.3f}"
        if not np.allclose([precision[round(x) - 1], recall[round(x) - 1]], y):
            label += "<br>(each query at<br>its own depth)"
        marker["meta"] = label.replace("<br>", " ")  # its legend entry in print
        traces.append(marker | {"marker": {"size": 11, "color": color}, "hovertemplate": hover})
        arrow = {"ax": 20, "ay": -60 if y < 0.65 else 60, "arrowcolor": GRAY, "standoff": 6}
        labels.append({"x": x, "y": y, "text": label, "bgcolor": "white", "font": {"color": "black"}} | arrow)
    shapes = [build_vertical_rule(depth, f"k = {depth}", ORANGE)] if depth else []
    y_title = "Precision or recall" if is_single else "Precision (solid), recall (dashed)"
    axes: dict[str, Any] = {
        "xaxis": build_axis("Images retrieved"),
        "yaxis": build_axis(y_title, **UNIT_RANGE),
        "stem": "precision-and-recall-by-depth",
        "methods": methods,
    }
    if is_compact:
        axes |= {"yaxis": build_axis("", **UNIT_RANGE), "legend": {"x": 1, "y": 1}}
    height = COMPACT_HEIGHT if is_compact else 440 if title else 300
    return build_figure(traces, height, title, protocol, shapes=shapes, annotations=labels[:1], **axes)


def plot_depth_curves(runs: Sequence[Evaluation]) -> Figure:
    curves = [(run.curves["precision"], run.curves["recall"]) for run in runs]
    crossovers = [(run.mean_relevant_count, run.crossover) for run in runs]
    return plot_against_depth(
        curves,
        "Precision and recall by depth",
        runs[0].protocol,
        crossovers=crossovers,
        methods=_describe_methods(runs),
    )


def _build_method_lines(curves: Sequence[np.ndarray], x: np.ndarray, **kwargs: Any) -> list[Trace]:
    return [
        build_line(x.tolist(), curve.tolist(), _get_method_name(index), get_series_color(index), **kwargs)
        for index, curve in enumerate(curves)
    ]


def _plot_against_recall(runs: Sequence[Evaluation], traces: list[Trace], title: str, stem: str) -> Figure:
    chance = build_line([0, 1], [runs[0].chance["crossover"]] * 2, "Chance", GRAY, "dot")
    return build_figure(
        [*traces, chance],
        440,
        title,
        runs[0].protocol,
        stem=stem,
        methods=_describe_methods(runs),
        xaxis=build_axis("Recall"),
        yaxis=build_axis("Interpolated precision", **UNIT_RANGE),
    )


def plot_precision_recall(runs: Sequence[Evaluation]) -> Figure:
    traces = _build_method_lines([run.curves["interpolated"] for run in runs], RECALL_LEVELS)
    return _plot_against_recall(runs, traces, "Precision against recall", "precision-recall")


def plot_eleven_point(runs: Sequence[Evaluation]) -> Figure:
    """Interpolated precision at recall 0, 0.1, ..., 1."""
    curves = [run.curves["eleven_point"] for run in runs]
    traces = _build_method_lines(curves, np.arange(11) / 10, mode="lines+markers")
    return _plot_against_recall(
        runs, traces, "11-point precision-recall curve", "eleven-point-precision-recall"
    )


def plot_precision_at_k(runs: Sequence[Evaluation]) -> Figure:
    """From k = 1 to the mean number of relevant images, within 20 to 100, and at least to the runs' k."""
    max_k = max(int(np.clip(round(runs[0].mean_relevant_count), 20, 100)), runs[0].k)
    cutoffs = np.arange(1, min(max_k, *(len(run.curves["precision"]) for run in runs)) + 1)
    curves = [run.curves["precision"][: len(cutoffs)] for run in runs]
    return build_figure(
        _build_method_lines(curves, cutoffs, hovertemplate="%{y:.3f} at k = %{x}"),
        440,
        "Precision against k",
        runs[0].protocol,
        stem="precision-at-k",
        methods=_describe_methods(runs),
        xaxis=build_axis("Number of results, k"),
        yaxis=build_axis("Precision at k", **UNIT_RANGE),
    )


def plot_confusion(run: Evaluation, name: str = "") -> Figure:
    """`name` is the method's letter, where several are shown."""
    category_indices = select_categories(run, 40)
    rows = [run.categories[index] for index in category_indices]
    values = run.get_confusion_matrix(category_indices)
    columns = [*rows, "Any other"][: len(rows) + bool(values[:, -1].any())]
    cells = build_heatmap(values[:, : len(columns)], rows, columns, zmin=0, zmax=1)
    subject = f"{name}: " * bool(name) + f"Share of the first {run.confusion_depth:,} results"
    return build_heatmap_chart(
        cells,
        format_title(run, subject, category_indices),
        run.protocol,
        xaxis=build_named_axis(columns, "Category retrieved"),
        yaxis=build_named_axis(rows, "Query's category", autorange="reversed"),
        stem="confusion",
        methods={name: f"{name}: " * bool(name) + run.method.label},
    )


def _get_measure_title(comparison: PairedComparison) -> str:
    return get_measure_title(comparison.first, comparison.measure)


def _describe_comparison(comparison: PairedComparison, name: str, scope: str) -> dict[str, Any]:
    return {
        "stem": f"{comparison.measure}-{name}-minus-a-per-{scope}",
        "methods": {
            "A": f"A: {comparison.first.method.label}",
            name: f"{name}: {comparison.other.method.label}",
        },
    }


def plot_category_differences(comparison: PairedComparison, name: str = "B") -> Figure:
    overall_label = "All categories" if has_categories(comparison.first) else ALL_QUERIES
    differences = [*comparison.per_category.items(), (overall_label, comparison.overall)]
    symbols = ["circle" if item.significant else "circle-open" for _, item in differences]
    points = {
        "type": "scatter",
        "mode": "markers",
        "x": [item.estimate.value for _, item in differences],
        "y": list(range(len(differences))),
        "error_x": build_error_bars([item.estimate for _, item in differences]),
        "text": [f"{escape_text(label)}, corrected p = {item.p:.4f}" for label, item in differences],
        "hovertemplate": "%{text}<br><b>%{x:+.3f}</b><extra></extra>",
        "marker": {"size": 11, "color": BLUE, "symbol": symbols},
    }
    scope = "per category" if comparison.per_category else "overall"
    return build_row_chart(
        [points],
        140 + 26 * len(differences),
        f"{_get_measure_title(comparison)} {scope} (filled: significant)",
        comparison.first.protocol,
        xaxis=build_axis(f"{name} minus A, with 95% interval"),
        yaxis=build_named_axis([label for label, _ in differences], autorange="reversed"),
        shapes=[build_vertical_rule(0)],
        **_describe_comparison(comparison, name, "category"),
    )


def plot_query_differences(comparison: PairedComparison, name: str = "B") -> Figure:
    differences = np.sort(comparison.per_query)
    indices = np.unique(np.linspace(0, len(differences) - 1, 1000).astype(int))
    winners = (name, "A") if comparison.first.get_measure(comparison.measure).is_loss else ("A", name)
    sides = [
        (f"{winners[0]} wins {np.sum(differences < 0):,}", np.minimum, BLUE),
        (f"{winners[1]} wins {np.sum(differences > 0):,}", np.maximum, ORANGE),
    ]
    traces = [
        build_line(
            (indices + 1).tolist(), clamp(differences[indices], 0).tolist(), label, color, fill="tozeroy"
        )
        for label, clamp, color in sides
    ]
    axes: dict[str, Any] = {
        "xaxis": build_axis("Queries, sorted by the difference"),
        "yaxis": build_axis(f"{name} minus A"),
        **_describe_comparison(comparison, name, "query"),
    }
    title = f"{_get_measure_title(comparison)} per query ({np.sum(differences == 0):,} ties)"
    return build_figure(traces, 426, title, comparison.first.protocol, **axes)


def plot_feedback_precision(scores: FeedbackScores) -> Figure:
    return _plot_rounds(scores, scores.precision, "precision")


def plot_feedback_recall(scores: FeedbackScores) -> Figure:
    return _plot_rounds(scores, scores.recall, "recall")


def _plot_rounds(scores: FeedbackScores, series: RoundScores, subject: str) -> Figure:
    rounds = list(range(len(series.ceiling)))
    has_value_labels = len(rounds) <= 5
    # The higher of a round's two numbers goes above its marker, and the lower one below.
    pairs = zip(series.with_feedback, series.without_feedback, strict=True)
    feedback_leads = np.array([first.value >= second.value for first, second in pairs])
    traces = [
        build_line(rounds, [item.value for item in intervals], name, color, dash)
        | {"mode": "lines+markers" + "+text" * has_value_labels, "error_y": build_error_bars(intervals)}
        | {"textposition": np.where(feedback_leads == has_feedback, "top center", "bottom center").tolist()}
        | {"texttemplate": "%{y:.3f}", "cliponaxis": False}
        for name, intervals, color, dash, has_feedback in (
            ("With feedback", series.with_feedback, GREEN, "solid", True),
            ("Without", series.without_feedback, GRAY, "dash", False),
        )
    ]
    traces += [
        build_line(rounds, series.ceiling, "Ceiling", BLUE, "dot"),
        build_line(rounds, series.chance, "Chance", ORANGE, "dot"),
    ]
    padding = 0.12 * rounds[-1]
    axes: dict[str, Any] = {
        "xaxis": build_axis(
            "Rounds of judgements",
            dtick=1 + len(rounds) // 10,
            range=[-padding, rounds[-1] + padding],
            zeroline=False,
        ),
        "yaxis": build_axis(series.title, range=[-0.1, 1.1]),
        "stem": f"feedback-{subject}",
        "methods": {"A": scores.provenance["method_label"]},
    }
    return build_figure(traces, 440, f"Simulated feedback: {subject}", scores.protocol, **axes)


def plot_single_query_distribution(distribution: SingleQueryDistribution, protocol: str) -> Figure:
    counts = np.bincount(np.rint(100 * distribution.samples).astype(int), minlength=101)
    bars = {
        "type": "bar",
        "x": list(range(101)),
        "y": (counts / counts.sum()).tolist(),
        "marker": {"color": BLUE},
    }
    bars["hovertemplate"] = "%{y:.1%} of draws give %{x}%<extra></extra>"
    marks = [
        ("Worst picks", distribution.minimum, GRAY, "left"),
        ("Best picks", distribution.maximum, GREEN, "right"),
        ("Published", distribution.published, ORANGE, "right"),
    ]
    rules = [
        build_vertical_rule(100 * value, f"{name} {value:.0%}", color, side) | {"y1": 1 - 0.1 * index}
        for index, (name, value, color, side) in enumerate(marks)
    ]
    return build_figure(
        [bars],
        380,
        "The paper's best setting, one query per category",
        protocol.replace("all queries", "random draws"),
        xaxis=build_axis("Precision at 10", range=[-1, 101], ticksuffix="%"),
        yaxis=build_axis("Share of draws", tickformat="~%", range=[0, 1.5 * counts.max() / counts.sum()]),
        shapes=rules,
        stem="single-query-distribution",
    )


def plot_ladder(runs_by_step: Mapping[str, Evaluation], is_compact: bool = False) -> Figure:
    first = next(iter(runs_by_step.values()))
    bars = [
        {
            "type": "bar",
            "name": get_measure_title(first, measure),
            "y": [run.overall[measure] for run in runs_by_step.values()],
            "error_y": build_error_bars([run.intervals[measure] for run in runs_by_step.values()]),
            "texttemplate": "%{y:.3f}",
            "textposition": "inside",
            "insidetextanchor": "start",
            "textfont": {"color": CELL_TEXT_COLOR},
            "hovertemplate": "%{y:.3f}",
            "marker": {"color": color},
        }
        for measure, color in (("precision", BLUE), ("map", ORANGE))
    ]
    axes: dict[str, Any] = {
        "xaxis": build_named_axis(runs_by_step),
        "yaxis": build_axis("Score, with 95% interval", **UNIT_RANGE),
    }
    if is_compact:
        # The legend lies inside the plot, above a score of 1.
        axes |= {"yaxis": build_axis(range=[0, 1.2], dtick=0.5), "legend": {"orientation": "h", "y": 1.1}}
        min_width = 105 * len(runs_by_step)
        return build_figure(
            bars, COMPACT_HEIGHT, min_width=min_width, stem="ladder", margins=(36, 28), **axes
        )
    return build_figure(
        bars, 400, "What each idea adds", first.protocol, 80 + 110 * len(runs_by_step), stem="ladder", **axes
    )
