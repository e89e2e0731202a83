"""The sections of the Evaluation page."""

from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st
from plotly.graph_objects import Figure

import cbir_core as cbir
from cbir_core.datasets import format_label_set
from cbir_core.evaluation import PairedComparison, get_measures_key
from cbir_core.experiments import FeedbackScores, RecallCurve, measure_recall_curve
from cbir_core.methods import format_method
from cbir_core.report import (
    Table,
    build_comparison_table,
    build_recall_report,
    describe_excluded_queries,
    escape_markdown,
    format_cell,
    format_interval,
    get_method_letter,
    list_notes,
)
from cbir_core.runtime import format_count, hash_content

from ...figures import evaluation as evaluation_figures
from ...figures.recall_curve import plot_recall_curve
from ...figures.style import escape_text, get_file_stem
from ..services import computations
from ..services.context import PageContext
from ..services.job_progress import get_or_compute
from ..services.queries import format_topic_region
from ..state import query_params, uploads
from ..widgets import controls, display
from ..widgets.gallery import Action, Card, render_gallery
from ..widgets.protocol_form import Scoring
from ..widgets.query_selector import WHOLE_IMAGE
from .search_results import format_query_score

EXTREME_QUERY_COUNT = 6
FEEDBACK_ROUNDS = 3


def render_summary(runs: Sequence[cbir.Evaluation]) -> None:
    first = runs[0]
    display.render_caption(
        f"{first.method.label}. " * (len(runs) == 1)
        + f"Protocol: {first.protocol}. "
        + f"Mean of {format_count(len(first.categories), 'category', 'categories')}, from "
        * evaluation_figures.has_categories(first)
        + f"{format_count(len(first.queries), 'query', 'queries')} among {first.image_count:,} images."
        + f" {describe_excluded_queries(first)}".rstrip()
        + f" Skipped: {format_count(len(first.skipped), 'file')}." * bool(first.skipped)
    )
    if notes := list_notes(runs):
        display.render_caption(" ".join(notes))
    titles = first.distinct_titles
    if len(runs) > 1:
        rows = [
            (
                f"{get_method_letter(number)}: {run.method.label}",
                *(
                    f"{value:.3f} ({format_interval(*bounds)})"
                    for value, *bounds in map(run.intervals.__getitem__, titles)
                ),
            )
            for number, run in enumerate(runs)
        ]
        columns = ["Method", *titles.values()]
        baselines: list[tuple] = [
            ("Chance", *map(first.chance.get, titles)),
            ("Ceiling", *map(first.ceiling.get, titles)),
        ]
        display.render_table(Table("Scores, with 95% intervals", columns, [*rows, *baselines]))
        return
    with st.grid(4, min_column_width=150):
        for name, title in titles.items():
            value, low, high = first.intervals[name]
            with st.container(border=True, gap=None):
                st.metric(title, f"{value:.3f}", help=first.measures[name].summary)
                st.caption(
                    f"95%: {format_interval(low, high)}  \n"
                    f"Chance {format_cell(first.chance[name])}, ceiling {first.ceiling[name]:.3f}"
                )


def _render_category_rows(
    figure: Figure,
    alt: str,
    run: cbir.Evaluation,
    scoring: Scoring,
    get_changes: Callable[[int], dict],
    **kwargs: Any,
) -> None:
    """A cell opens the queries of its row's category, with the further changes that its column needs."""
    if scoring.protocol.text_queries:
        display.render_chart(figure, alt, **kwargs)
        return
    categories = _list_row_categories(figure, run)

    def open_queries(row: int, column: int) -> None:
        query_params.update_view({"view": "queries", "category": categories[row]} | get_changes(column))

    st.caption("Click a cell to see the worst and best queries of its row.")
    display.render_clickable_heatmap(figure, alt, f"cells-{get_file_stem(figure)}", open_queries, **kwargs)


def _list_row_categories(figure: Figure, run: cbir.Evaluation) -> list[str | None]:
    """Return the category of each row of a heatmap, which may show only some. A mean's row has None."""
    categories = {escape_text(name): name for name in run.categories}
    return [categories.get(cells[0].partition("<br>")[0]) for cells in figure.data[0].customdata]


def render_category_heatmap(runs: Sequence[cbir.Evaluation], scoring: Scoring) -> None:
    def get_method_changes(column: int) -> dict[str, Any]:
        """The queries' tab shows method A, so another column's method swaps with it."""
        methods = [run.method for run in runs]
        if column == 0 or not isinstance(selected := methods[column], cbir.Method):
            return {}
        methods[column] = methods[0]
        against = [format_method(method) for method in methods[1:] if isinstance(method, cbir.Method)]
        return query_params.get_method_changes(selected) | {
            "against": against,
            "run": query_params.get_all("run"),
        }

    figure, width = (
        evaluation_figures.plot_category_heatmap(runs, scoring.measure),
        min(460 + 130 * len(runs), 1100),
    )
    _render_category_rows(figure, "Each category's score", runs[0], scoring, get_method_changes, width=width)


def render_confusion(run: cbir.Evaluation, scoring: Scoring) -> None:
    figure = evaluation_figures.plot_confusion(run)
    _render_category_rows(figure, "Which categories are retrieved for which", run, scoring, lambda _: {})


def render_curves(runs: Sequence[cbir.Evaluation]) -> None:
    plotters = {
        "Precision and recall against the number retrieved": evaluation_figures.plot_depth_curves,
        "The precision-recall curve": evaluation_figures.plot_precision_recall,
        "Precision against k": evaluation_figures.plot_precision_at_k,
        "The interpolated 11-point curve": evaluation_figures.plot_eleven_point,
    }
    for (alt, plot), column in zip(plotters.items(), [*st.columns(2), *st.columns(2)], strict=True):
        with column:
            display.render_chart(plot(runs), alt)


def render_extreme_queries(context: PageContext, run: cbir.Evaluation, scoring: Scoring) -> None:
    measure, protocol, category = scoring.measure, scoring.protocol, run.categories[0]
    if evaluation_figures.has_categories(run):
        scores = run.compute_category_scores(measure) * (-1 if run.measures[measure].is_loss else 1)
        weakest = run.categories[int(scores.argmin())]
        labels = {name: name + " (weakest)" * (name == weakest) for name in run.categories}
        category = controls.render_choice(
            "Category", "category", labels, weakest, is_default_stable=False, width=320
        )
    index, images = computations.get_index(context), protocol.queries

    def explain_query(row: int) -> None:
        topic = run.topics[row]
        image = topic.path
        if topic.is_external and isinstance(images, cbir.Collection):
            data, labels = images.read(topic.path), run.query_labels[row]
            # By labels, the evaluation treats a copy of a relevant member as that member.
            members = dict(zip(zip(index.digests, index.labels, strict=True), index.paths, strict=True))
            member = not protocol.ground_truth and members.get((hash_content(data), format_label_set(labels)))
            image = member or uploads.add_query(topic.path, data, labels)
        changes = WHOLE_IMAGE | {
            "image": image,
            "region": format_topic_region(topic),
            "count-query": protocol.count_query,
            "measure": query_params.get_all("measure"),
        }
        query_params.request_navigation(
            "query", changes | dict.fromkeys(["right", "wrong", "rounds", "side"])
        )

    extremes = run.find_extreme_queries(run.categories.index(category), EXTREME_QUERY_COUNT, measure)
    for title, rows in zip(("Worst", "Best"), extremes, strict=True):
        st.markdown(f"**{title} queries.** Click one to see its results and why.")
        cards = [
            Card(
                run.topics[row].path,
                format_query_score(measure, scoring.k, run.scores[measure][row]),
                run.queries[row],
                id=str(row),
                is_external=run.topics[row].is_external,
            )
            for row in rows
        ]
        render_gallery(context, title, cards, Action("Explain", lambda row: explain_query(int(row))))


def get_comparisons(
    context: PageContext, runs: Sequence[cbir.Evaluation], scoring: Scoring
) -> list[PairedComparison]:
    measures, k, protocol, _ = scoring
    method_keys = (run.method.key for run in runs)
    key = context.build_cache_key(
        "comparisons",
        *measures,
        get_measures_key(),
        k,
        protocol.key,
        *method_keys,
        *computations.list_upload_ids(context),
    )
    return get_or_compute(key, "instant", lambda _: compare_runs(runs, measures))


def compare_runs(runs: Sequence[cbir.Evaluation], measures: Sequence[str]) -> list[PairedComparison]:
    return [comparison for measure in measures for comparison in cbir.compare(runs[0], runs[1:], measure)]


def render_comparisons(comparisons: Sequence[PairedComparison]) -> None:
    if not comparisons:
        st.info(
            "Choose a method under **Compare with**, above, or upload a run under **Other systems**, "
            "to test whether it really differs."
        )
        return
    # The first measure is plotted, and each further one adds its verdict.
    other_count = sum(comparison.measure == comparisons[0].measure for comparison in comparisons)
    for number, comparison in enumerate(comparisons[:other_count], 1):
        name = get_method_letter(number)
        verdicts = dict.fromkeys(entry.verdict("A", name) for entry in comparisons[number - 1 :: other_count])
        st.info("\n\n".join(verdicts), icon=":material/balance:")
        left, right = st.columns(2)
        with left:
            display.render_chart(
                evaluation_figures.plot_category_differences(comparison, name), f"{name} minus A per category"
            )
            if comparison.note:
                st.caption(escape_markdown(comparison.note))
        with right:
            display.render_chart(
                evaluation_figures.plot_query_differences(comparison, name), f"{name} minus A per query"
            )
        with st.expander(f"{name} against A as a table"):
            display.render_table(build_comparison_table(comparison, name))
    st.caption(
        "A paired randomisation test on the same queries. Its p-values have Holm's correction, over the "
        "methods and, separately, over all the categories shown. The intervals are not corrected."
    )


def render_feedback_simulation(context: PageContext, scoring: Scoring) -> FeedbackScores:
    k, protocol = scoring.k, scoring.protocol
    st.caption(
        f"A simulated user judges {k} results and searches again. The query and the images "
        "already judged are never scored. Without feedback, the user reads on down the first ranking."
    )
    scores = computations.compute_from_index(
        context,
        f"feedback {k}",
        protocol,
        lambda index, progress: cbir.simulate_feedback(index, FEEDBACK_ROUNDS, k, protocol, progress),
    )
    left, right = st.columns(2)
    with left:
        display.render_chart(
            evaluation_figures.plot_feedback_precision(scores), "Precision after each round of feedback"
        )
    with right:
        display.render_chart(
            evaluation_figures.plot_feedback_recall(scores), "Cumulative recall after each round of feedback"
        )
    return scores


def render_recall_curve(context: PageContext, k: int) -> RecallCurve:
    curve = computations.compute_from_index(
        context,
        f"recall {k}",
        computations.INDEXING_PROTOCOL,
        lambda index, progress: measure_recall_curve(index, k=k, progress=progress),
    )
    report = build_recall_report(curve)
    display.render_caption(" ".join(report.notes))
    left, right = st.columns(2)
    with left:
        display.render_chart(plot_recall_curve(curve), "Recall against the time of one query")
    with right:
        display.render_table(report.tables[0])
    return curve
