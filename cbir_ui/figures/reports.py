"""The figures that go into each report: in its HTML, and as PDF, SVG or PNG."""

from collections.abc import Mapping, Sequence

from plotly.graph_objects import Figure

from cbir_core.evaluation import Evaluation, PairedComparison, compare
from cbir_core.experiments import FeedbackScores, RecallCurve
from cbir_core.papers import Reproduction
from cbir_core.report import get_method_letter

from . import evaluation as evaluation_figures
from . import sweeps
from .evaluation import has_categories
from .recall_curve import plot_recall_curve


def _validate_figures(*figures: Figure) -> list[Figure]:
    """Only a validated figure can take a template by name."""
    return [Figure(figure.to_dict()) for figure in figures]


def plot_evaluation(
    runs: Sequence[Evaluation], measure: str = "precision", comparisons: Sequence[PairedComparison] = ()
) -> list[Figure]:
    """`comparisons` are those of the first run with each other one. They are computed if omitted."""
    differences = [
        plot(comparison, get_method_letter(index))
        for index, comparison in enumerate(comparisons or compare(runs[0], runs[1:], measure), 1)
        for plot in (evaluation_figures.plot_category_differences, evaluation_figures.plot_query_differences)
    ]
    return _validate_figures(
        evaluation_figures.plot_category_heatmap(runs, measure),
        evaluation_figures.plot_depth_curves(runs),
        evaluation_figures.plot_precision_recall(runs),
        evaluation_figures.plot_eleven_point(runs),
        evaluation_figures.plot_precision_at_k(runs),
        *[evaluation_figures.plot_confusion(runs[0], "A" * (len(runs) > 1))] * has_categories(runs[0]),
        *differences,
    )


def plot_feedback(scores: FeedbackScores) -> list[Figure]:
    return _validate_figures(
        evaluation_figures.plot_feedback_precision(scores), evaluation_figures.plot_feedback_recall(scores)
    )


def plot_recall_report(curve: RecallCurve) -> list[Figure]:
    return _validate_figures(plot_recall_curve(curve))


def plot_ladder_report(runs_by_step: Mapping[str, Evaluation]) -> list[Figure]:
    return _validate_figures(evaluation_figures.plot_ladder(runs_by_step))


def plot_sweep(runs: Sequence[Evaluation], measure: str = "precision") -> list[Figure]:
    category_plotters = [sweeps.plot_by_category] * has_categories(runs[0])
    plotters = (sweeps.plot_intervals, sweeps.plot_by_measure, *category_plotters, sweeps.plot_effects)
    cost_figures = [sweeps.plot_against_cost(runs, measure, by_size) for by_size in (False, True)]
    figures = _validate_figures(*(plot(runs, measure) for plot in plotters), *cost_figures)
    return [figure for figure in figures if figure.data]  # there are no effects unless a setting varies


def plot_reproduction(result: Reproduction) -> list[Figure]:
    runs = list(result.runs.values())
    distribution = evaluation_figures.plot_single_query_distribution(
        result.sample_single_queries(), runs[0].protocol
    )
    return _validate_figures(distribution, sweeps.plot_intervals(runs, "precision"))
