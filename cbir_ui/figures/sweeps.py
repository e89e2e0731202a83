"""Figures that compare the runs of a parameter sweep."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from plotly.graph_objects import Figure

from cbir_core.datasets import ExternalRun, get_natural_sort_key
from cbir_core.evaluation import Evaluation
from cbir_core.experiments import Sweep
from cbir_core.methods import list_factors
from cbir_core.report import rank_runs

from .evaluation import format_title, get_color_range, get_measure_title, select_categories
from .style import (
    BLUE,
    build_axis,
    build_error_bars,
    build_figure,
    build_heatmap,
    build_heatmap_chart,
    build_line,
    build_named_axis,
    build_row_chart,
    escape_text,
    get_series_color,
)

MAX_CATEGORY_COLUMNS = 40
MAX_ROWS = 72
MAX_SETTING_LENGTH = 44


def list_short_names(runs: Sequence[Evaluation]) -> list[str]:
    """Name each run's method by the settings that distinguish it from the others."""
    settings = [run.method.get_settings() for run in runs]
    varying_factors = [
        factor for factor in list_factors() if len({values.get(factor) for values in settings} - {None}) > 1
    ]
    names = [
        " ".join(
            f"{'grid ' * (factor == 'grid')}{values[factor]}"
            for factor in varying_factors
            if values.get(factor) is not None
        )
        for values in settings
    ]
    names = [
        run.method.label if isinstance(run.method, ExternalRun) else name
        for run, name in zip(runs, names, strict=True)
    ]
    return names if all(names) and len(set(names)) == len(names) else [str(run.method) for run in runs]


def _select_top_runs(runs: Sequence[Evaluation], measure: str) -> tuple[list[Evaluation], list[str], str]:
    top_runs = rank_runs(runs, measure)
    return (
        top_runs[:MAX_ROWS],
        list_short_names(top_runs)[:MAX_ROWS],
        f" (the best {MAX_ROWS})" * (len(top_runs) > MAX_ROWS),
    )


def _build_settings_axis(names: Sequence[str]) -> dict:
    return build_named_axis(names, max_label_length=MAX_SETTING_LENGTH, range=[len(names) - 0.5, -0.5])


def plot_intervals(runs: Sequence[Evaluation], measure: str) -> Figure:
    measure = runs[0].get_measure(measure).name
    top_runs, names, title_suffix = _select_top_runs(runs, measure)
    points = {
        "type": "scatter",
        "mode": "markers",
        "x": [run.overall[measure] for run in top_runs],
        "y": list(range(len(top_runs))),
        "error_x": build_error_bars([run.intervals[measure] for run in top_runs]),
        "text": [escape_text(run.method.label) for run in top_runs],
        "hovertemplate": "%{text}<br><b>%{x:.3f}</b><extra></extra>",
        "marker": {"size": 9, "color": BLUE},
    }
    xaxis = build_axis(f"{get_measure_title(top_runs[0], measure)}, with 95% interval")
    height = 140 + 24 * len(top_runs)
    return build_row_chart(
        [points],
        height,
        f"Leaderboard{title_suffix}",
        top_runs[0].protocol,
        stem=f"{measure}-leaderboard",
        xaxis=xaxis,
        yaxis=_build_settings_axis(names),
    )


def plot_by_measure(runs: Sequence[Evaluation], measure: str) -> Figure:
    top_runs, names, title_suffix = _select_top_runs(runs, measure)
    measures = top_runs[0].distinct_titles
    columns = [get_measure_title(top_runs[0], name) for name in measures]
    values = np.array([[run.overall[name] for name in measures] for run in top_runs])
    gains = values * [-1 if top_runs[0].measures[name].is_loss else 1 for name in measures]
    # The measures differ in scale, so each column is shaded from its own worst to its own best.
    normalized = (gains - gains.min(axis=0)) / np.maximum(np.ptp(gains, axis=0), 1e-9)
    cells = build_heatmap(
        normalized, names, columns, text=values.tolist(), texttemplate="%{text:.3f}", showscale=False
    )
    cells |= {"hovertemplate": "%{customdata}<br><b>%{text:.3f}</b><extra></extra>", "zmin": 0, "zmax": 1}
    axes: dict[str, Any] = {"xaxis": build_named_axis(columns), "yaxis": _build_settings_axis(names)}
    return build_heatmap_chart(
        cells,
        f"Settings against measures{title_suffix}",
        top_runs[0].protocol,
        stem="settings-by-measure",
        **axes,
    )


def plot_by_category(runs: Sequence[Evaluation], measure: str) -> Figure:
    top_runs, names, title_suffix = _select_top_runs(runs, measure)
    category_indices = select_categories(top_runs[0], MAX_CATEGORY_COLUMNS)
    columns = [top_runs[0].categories[index] for index in category_indices]
    cells = build_heatmap(
        np.array([run.compute_category_scores(measure)[category_indices] for run in top_runs]),
        names,
        columns,
        **get_color_range(top_runs, measure),
    )
    subject = f"{get_measure_title(top_runs[0], measure)} per category"
    title = format_title(top_runs[0], subject, category_indices) + title_suffix
    axes: dict[str, Any] = {"xaxis": build_named_axis(columns), "yaxis": _build_settings_axis(names)}
    return build_heatmap_chart(
        cells, title, top_runs[0].protocol, stem=f"{measure}-settings-by-category", **axes
    )


def plot_against_cost(runs: Sequence[Evaluation], measure: str, by_size: bool) -> Figure:
    measure, traces = runs[0].get_measure(measure).name, []
    indexed_runs = [run for run in runs if run.index_bytes]  # the cost of another system's run is unknown
    for index, name in enumerate(
        dict.fromkeys(run.method.get_settings()["descriptor"] for run in indexed_runs)
    ):
        descriptor_runs = [run for run in indexed_runs if run.method.get_settings()["descriptor"] == name]
        traces.append(
            {
                "type": "scatter",
                "mode": "markers",
                "name": escape_text(name),
                "x": [
                    run.index_bytes / 1e6 if by_size else 1000 * run.seconds / len(run.queries)
                    for run in descriptor_runs
                ],
                "y": [run.overall[measure] for run in descriptor_runs],
                "text": [escape_text(run.method.label) for run in descriptor_runs],
                "hovertemplate": "%{text}<br><b>%{y:.3f}</b> at %{x:.3g}<extra></extra>",
                "marker": {"size": 10, "color": get_series_color(index), "symbol": index},
            }
        )
    xaxis = build_axis(
        "Index size (MB)" if by_size else "Time per query (ms)",
        type="log",
        dtick="D2",
        minorloglabels="complete",
    )
    cost = "size" if by_size else "time"
    return build_figure(
        traces,
        380,
        f"Quality against {cost}",
        runs[0].protocol,
        stem=f"{measure}-against-{cost}",
        xaxis=xaxis,
        yaxis=build_axis(get_measure_title(runs[0], measure)),
    )


def plot_effects(runs: Sequence[Evaluation], measure: str) -> Figure:
    names: list[str] = []
    traces = []
    for index, (factor, means) in enumerate(Sweep(list(runs)).effects(measure).items()):
        values = sorted(means, key=get_natural_sort_key)
        rows = list(range(len(names), len(names) + len(means)))
        names += [f"{factor}: {value}" for value in values]
        trace = build_line([means[value] for value in values], rows, factor, get_series_color(index), "dot")
        trace |= {"mode": "lines+markers+text", "texttemplate": "  %{x:.3f}", "textposition": "middle right"}
        trace |= {"marker": {"size": 11}, "hoverinfo": "skip", "cliponaxis": False, "showlegend": False}
        trace["line"]["width"] = 1
        traces.append(trace)
    xaxis = build_axis(f"{get_measure_title(runs[0], measure)}, mean of the settings with that value")
    height = 120 + 26 * len(names)
    return build_row_chart(
        traces,
        height,
        "Each factor's effect",
        runs[0].protocol,
        stem=f"{measure}-factor-effects",
        xaxis=xaxis,
        yaxis=_build_settings_axis(names),
    )
