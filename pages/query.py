"""Search by example, and see why each image was retrieved."""

import functools

import streamlit as st

from cbir_core.imaging import format_colors
from cbir_core.runtime import format_count
from cbir_ui.command_builder import get_method_options
from cbir_ui.dashboard.application import get_page_context
from cbir_ui.dashboard.panels import explanation, partial_results, search_results
from cbir_ui.dashboard.services import computations, queries, searching
from cbir_ui.dashboard.services.context import MAX_K, build_command
from cbir_ui.dashboard.state import feedback, query_params, uploads
from cbir_ui.dashboard.widgets import (
    controls,
    description_form,
    display,
    protocol_form,
    query_control,
    query_selector,
    region_picker,
)
from cbir_ui.dashboard.widgets.method_selector import render_method_selector

context = get_page_context(__file__)

control_row = st.container(horizontal=True, vertical_alignment="center", gap="xsmall")
with st.container():
    description = description_form.read_description()
    with control_row:
        query_control.render_kind_menu(description)
    render_partial = functools.partial(partial_results.render_partial_results, context, description)
    index = computations.get_index(
        context, queries.select_method(context.method, description), render_partial
    )
    ground_truth = None if description else search_results.read_ground_truth(context)
example = region_picker.read_region(queries.read_query(context, index, ground_truth))
query = queries.add_description(example, description)
topics = queries.list_member_topics(ground_truth, index) if ground_truth else []
rounds = feedback.read_rounds(queries.make_member_parser(index), index.positions, query.path)
examples = feedback.merge_rounds(rounds)

with control_row:
    kind = query_control.read_query_kind()
    if query.has_image and (query.text or kind != "words"):
        query_selector.render_query_buttons(
            context, index, lambda path: feedback.write_rounds([*rounds, {path: "right"}]), topics
        )
    if kind != "words":
        st.space("stretch")
    is_judging = controls.render_toggle(
        "Feedback", "feedback", help="Mark results right or wrong, and search again."
    )
    with st.popover("Options", icon=":material/tune:", size="small"):
        k = controls.render_integer_input("Results (k)", "k", 1, MAX_K, 10)
        other_methods = render_method_selector(context.method, 1)
        measure = protocol_form.render_measure_menu(k) if query.labels or ground_truth else "precision"
        count_query = bool(query.path and not description) and protocol_form.render_count_query_toggle()

query_column, results_column = st.columns([1, 3.4], gap="medium")
with query_column:
    st.subheader("Query", anchor=False)
    query_control.render_query_preview(query, example)

with results_column:
    with st.container():
        methods = [queries.select_method(method, description) for method in other_methods]
        indexes = [index, *(computations.get_index(context, method) for method in methods)]
    searches = {
        side: searching.run_search(
            context, side_index, query, k, examples, count_query, ground_truth, allow_sample=True
        )
        for side, side_index in zip("ab", indexes, strict=False)
    }
    explained_side = query_params.read_choice("side", searches, "a")
    explained = search_results.read_explained_result(searches[explained_side])
    for (side, search), column in zip(searches.items(), st.columns(len(searches), gap="medium"), strict=True):
        with column:
            with st.container(key=f"heading-{len(searches)}-{side}", gap=None):
                score = search_results.format_score(search, k, measure)
                st.subheader(f"{side.upper()}: " * bool(other_methods) + score, anchor=False)
                if other_methods:
                    display.render_caption(search.index.method.label)
            selected = explained if side == explained_side else None
            search_results.render_results(
                context, search, side, selected, is_judging, 3 if other_methods else 5
            )
    if [entry.method for entry in indexes] != [context.method, *other_methods]:
        subject = "words" if query.text else "colours"
        display.render_caption(
            f"Adapted to {subject}, for this search only"
            + f": {index.method.label}." * (not other_methods)
            + ", as the headings say." * bool(other_methods)
        )
    if ground_truth:
        search_results.render_ground_truth_note(ground_truth, searches["a"], query)
    if is_judging or examples:
        search_results.render_feedback_panel(context, rounds)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(
            "The query counts as its own first result. " * count_query
            + "Under each image: its category and its distance. Click one to see why it was retrieved."
            if explained
            else "There is no other image to retrieve."
        )
        search_results.render_more_button(len(index), k)
query_selector.render_enlarged_image(context)

if explained:
    side_letter = explained_side.upper() * bool(other_methods)
    explanation.render_explanation(context, query, searches[explained_side], explained, side_letter)
    with control_row:
        search_results.render_figure_downloads(context, query, searches[explained_side], explained, examples)
if any(query.is_approximate(search.index.method) for search in searches.values()):
    st.caption(
        f"This shared server searches with a copy of your upload, {uploads.REDUCED_SIDE:,} pixels a side. "
        "The command below reads the original, so its distances can differ."
    )
if index.skipped:
    st.caption(f"Skipped: {format_count(len(index.skipped), 'file')}. The Collections page says why.")
for search in searches.values():
    # The command never lists the query.
    count = max(search.count_other_results(query), 1)
    options = get_method_options(search.index.method) | feedback.group_by_verdict(examples)
    colors = [color or "none" for color in format_colors(query.colors or ())]
    options |= {"text": query.text, "color": colors, "region": query.region and str(query.region)}
    images = [query.name] * query.has_image
    display.render_command(build_command(context, "query", *images, k=count != 10 and count, **options))
