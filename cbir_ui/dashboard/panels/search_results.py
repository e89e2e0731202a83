"""One search's results, and the user's judgements of them."""

import functools
import math
import re

import numpy as np
import streamlit as st

from cbir_core.datasets import GroundTruth, format_label_set
from cbir_core.errors import CbirError
from cbir_core.evaluation import parse_measure
from cbir_core.runtime import format_count

from ...figures.printing import FIGURE_FORMATS
from ..services.context import MAX_K, PageContext
from ..services.queries import Query, format_topic_region
from ..services.searching import Search, find_topic
from ..state import feedback, query_params
from ..state.session import get_session
from ..widgets import controls, display, downloads, query_selector
from ..widgets.gallery import Action, Card, render_gallery
from .explanation import CONTAINER_KEY
lazy from ...figures.query_figure import Example, SearchFigure

QUERY_SCORE_NAMES = {"mAP": "AP", "MRR": "RR", "ANMRR": "NMRR"}
"""These measures' titles name a mean over queries."""


def read_ground_truth(context: PageContext) -> GroundTruth | None:
    """A search needs no ground truth, so a faulty one is only reported."""
    try:
        return context.ground_truth
    except CbirError as error:
        display.render_error(
            f"{error}\nThe ground truth is not used here. Change it on the Collections page."
        )
        return None


def render_ground_truth_note(ground_truth: GroundTruth, search: Search, query: Query) -> None:
    topic = find_topic(ground_truth, search.index, query)
    relevant_count = int(np.count_nonzero(search.judgments.grades > 0)) if search.judgments else 0
    with st.container(horizontal=True, vertical_alignment="center"):
        display.render_caption(
            f"Marked by the ground truth {ground_truth.name}, which has "
            f"{format_count(relevant_count, 'relevant image')} for this query."
            if topic
            else f"The ground truth {ground_truth.name} has no such query, so no result is marked."
        )
        if topic and topic.region and query.parse_region(topic.region) != query.region:
            controls.render_button("Use its query box", {"region": format_topic_region(topic)}, size="small")


def render_figure_downloads(
    context: PageContext, query: Query, search: Search, explained: str, examples: feedback.Verdicts
) -> None:
    collection = context.collection

    def build_figure(suffix: str) -> bytes:
        label, region_name = format_label_set(query.labels) or "", str(query.region or "")
        example = Example("Query", query.read(), query.name, label, query.scale_region(), region_name)
        judged = [
            Example(
                f"{verdict.title()} example",
                collection.read(path),
                path,
                collection.labels[collection.positions[path]] or "",
            )
            for verdict, paths in feedback.group_by_verdict(examples).items()
            for path in paths
        ]
        return SearchFigure(
            search.index,
            example if query.has_image else None,
            search.encoded_query,
            judged,
            search.results,
            search.list_grades(),
            explained,
        ).render(suffix)

    files = {
        label: (f"query{suffix}", functools.partial(build_figure, suffix))
        for suffix, label in FIGURE_FORMATS.items()
    }
    with st.popover("Export", icon=":material/download:", size="small"):
        st.caption("The results and the explanation, as a figure for print:")
        downloads.render_download_buttons(files, size="small")


def format_score(search: Search, k: int, measure: str = "precision") -> str:
    hits = [grade > 0 for grade in search.list_grades() if grade is not None and grade >= 0]
    if not hits:
        return f"{len(search.results)} nearest of {len(search.index):,}"
    text = f"{sum(hits)} of {len(hits)} relevant · precision {sum(hits) / k:.0%}"
    if measure != "precision" and not math.isnan(score := search.compute_score(measure, k)):
        text += f" · {format_query_score(measure, k, score)}"
    return text


def format_query_score(measure: str, k: int, score: float) -> str:
    if measure == "precision":
        return f"Precision {score:.0%}"
    title = parse_measure(measure).format_title(k)
    for mean_name, query_name in QUERY_SCORE_NAMES.items():
        title = re.sub(rf"^{mean_name}\b", query_name, title)
    return f"{title} {score:.3f}"


def read_explained_result(search: Search) -> str | None:
    paths = [result.path for result in search.results]
    parse = query_params.make_choice_parser(paths, "It is not among the results.")
    return query_params.read_value("result", parse, next(iter(paths), None))


def build_result_cards(search: Search) -> list[Card]:
    return [
        Card(path, label or path.rpartition("/")[2], f"{distance:.3f}", rank, grade)
        for rank, ((path, label, distance), grade) in enumerate(
            zip(search.results, search.list_grades(), strict=True), 1
        )
    ]


def render_results(
    context: PageContext, search: Search, side: str, explained: str | None, is_judging: bool, max_columns: int
) -> None:
    marks = feedback.get_marks()
    cards = [
        card._replace(is_selected=card.path == explained, pressed_action=marks.get(card.path, ""))
        for card in build_result_cards(search)
    ]

    def make_mark_action(verdict: str) -> Action:
        def toggle_mark(path: str) -> None:
            if marks.pop(path, None) != verdict:
                marks[path] = verdict

        return Action(f"Mark as {verdict}", toggle_mark)

    def explain_result(path: str) -> None:
        query_params.update_view({"result": path, "side": side != "a" and side})
        get_session().scroll_target = CONTAINER_KEY

    buttons = (
        {verdict: make_mark_action(verdict) for verdict in feedback.VERDICTS}
        if is_judging
        else {"search": query_selector.SEARCH}
    )
    buttons["enlarge"] = query_selector.ENLARGE
    render_gallery(
        context, f"results-{side}", cards, Action("Why this result", explain_result), buttons, max_columns
    )


def render_more_button(image_count: int, k: int) -> None:
    if k < min(MAX_K, image_count - 1):
        controls.render_button(
            "More results", {"k": min(k + 10, MAX_K)}, type="tertiary", icon=":material/add:"
        )


def render_feedback_panel(context: PageContext, rounds: list[feedback.Verdicts]) -> None:
    marks, examples = feedback.get_marks(), feedback.merge_rounds(rounds)

    def apply_marks() -> None:
        feedback.write_rounds([*rounds, dict(marks)])

    def clear_examples() -> None:
        marks.clear()
        feedback.write_rounds([])

    def remove_example(removed: str) -> None:
        feedback.write_rounds([{path: one[path] for path in one if path != removed} for one in rounds])

    with st.container(horizontal=True, vertical_alignment="center"):
        st.button(
            "Search again", type="primary", disabled=not marks, on_click=controls.catch_errors(apply_marks)
        )
        st.button(
            "Undo",
            icon=":material/undo:",
            help="Take back the last round of examples.",
            disabled=not rounds,
            on_click=feedback.write_rounds,
            args=(rounds[:-1],),
        )
        st.button("Start over", disabled=not (marks or examples), on_click=clear_examples)
        st.caption(
            f"Mark results right (✓) or wrong (✕). New marks: {len(marks)}. Examples in use: {len(examples)}."
        )
    if examples:
        cards = [Card(path, f"Marked {verdict}", path) for path, verdict in examples.items()]
        with st.expander("The examples in use"):
            buttons = {"remove": Action("Remove", remove_example)}
            render_gallery(context, "examples", cards, query_selector.ENLARGE, buttons, 8)
