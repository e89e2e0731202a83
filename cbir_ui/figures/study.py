"""The figures of a study, with its methods under their names in the experiment file."""

import functools
import re
import unicodedata
from collections.abc import Callable, Iterable

from plotly.graph_objects import Figure

from cbir_core.evaluation import Evaluation
from cbir_core.studies import Plan, Study

from .evaluation import plot_eleven_point, plot_precision_at_k
from .style import (
    BLUE,
    build_axis,
    build_error_bars,
    build_figure,
    build_named_axis,
    build_row_chart,
    escape_text,
)
from .sweeps import MAX_SETTING_LENGTH

MAX_STEM_LENGTH = 40

type _Plotter = Callable[[str, dict[str, Evaluation]], Figure]


def plot_study(study: Study) -> dict[str, Figure]:
    """Return each collection's two curves and one chart per measure, by file stem."""
    return {
        stem: Figure(
            plot(collection, study.get_evaluations(collection)).to_dict()
        )  # validated, for templates
        for stem, (collection, plot) in _map_plotters(study.plan).items()
    }


def list_figure_stems(plan: Plan) -> list[str]:
    """Return the keys of `plot_study`, before anything is computed."""
    return list(_map_plotters(plan))


def _map_plotters(plan: Plan) -> dict[str, tuple[str, _Plotter]]:
    plotters: dict[str, _Plotter] = {
        "eleven-point": functools.partial(_plot_curves, plot_eleven_point),
        "precision-against-k": functools.partial(_plot_curves, plot_precision_at_k),
    }
    for measure, stem in _build_stems(plan.measure_titles).items():
        plotters[f"scores-{stem}"] = functools.partial(_plot_scores, measure)
    # No stem has an underscore, so different pairs give different names.
    return {
        f"{prefix}_{subject}": (collection, plot)
        for collection, prefix in _build_stems(plan.experiment.collections).items()
        for subject, plot in plotters.items()
    }


def _build_stems(names: Iterable[str]) -> dict[str, str]:
    """Map each name to lower-case ASCII letters, digits and hyphens, distinct on every file system."""
    stems: dict[str, str] = {}
    for name in names:
        text = unicodedata.normalize("NFKD", name.replace("@", "-at-")).encode("ascii", "ignore").decode()
        stem = base = re.sub("[^a-z0-9]+", "-", text.lower())[:MAX_STEM_LENGTH].strip("-") or "unnamed"
        number = 1
        while stem in stems.values():
            stem = f"{base}-{(number := number + 1)}"
        stems[name] = stem
    return stems


def _plot_curves(
    plot: Callable[[list[Evaluation]], Figure], collection: str, evaluations: dict[str, Evaluation]
) -> Figure:
    content = plot(list(evaluations.values())).to_dict()
    traces, layout = content["data"], content["layout"]
    for trace, name in zip(traces, evaluations, strict=False):  # a line for chance may follow
        trace["name"] = escape_text(name)
    title, protocol = f"{collection}: {layout['meta']['title']}", layout["meta"]["protocol"]
    return build_figure(
        traces, 440, title, protocol, xaxis=layout["xaxis"], yaxis=layout["yaxis"], showlegend=True
    )


def _plot_scores(measure: str, collection: str, evaluations: dict[str, Evaluation]) -> Figure:
    runs = list(evaluations.values())
    points = {
        "type": "scatter",
        "mode": "markers",
        "x": [run.overall[measure] for run in runs],
        "y": list(range(len(runs))),
        "error_x": build_error_bars([run.intervals[measure] for run in runs]),
        "text": list(map(escape_text, evaluations)),
        "hovertemplate": "%{text}<br><b>%{x:.3f}</b><extra></extra>",
        "marker": {"size": 9, "color": BLUE},
    }
    title = runs[0].measure_titles[measure]
    return build_row_chart(
        [points],
        140 + 24 * len(runs),
        f"{collection}: {title}" + " (lower is better)" * runs[0].measures[measure].is_loss,
        runs[0].protocol,
        xaxis=build_axis(f"{title}, with 95% interval"),
        yaxis=build_named_axis(
            evaluations, max_label_length=MAX_SETTING_LENGTH, range=[len(runs) - 0.5, -0.5]
        ),
    )
