"""Open or upload images, browse them, and see what became of every file."""

import streamlit as st

from cbir_core.runtime import format_count
from cbir_ui.dashboard.application import get_page_context
from cbir_ui.dashboard.panels import collections, duplicates
from cbir_ui.dashboard.server import access
from cbir_ui.dashboard.services import computations
from cbir_ui.dashboard.widgets import controls, query_selector, relevance_form

context = get_page_context(__file__)

st.header("Collections", anchor=False)
is_built_in = context.collection_id in ("sample", "wang")
with st.expander("Bring your own images", expanded=is_built_in, icon=":material/add_photo_alternate:"):
    if access.is_local():
        collections.render_path_form()
    collections.render_uploaders()
relevance_form.render_relevance_form(context)

with st.container():
    index = computations.get_index(context)
    relevance_form.render_ground_truth_summary(context)
    collections.render_counts(context, index)
    if unmatched_rows := context.collection.unmatched_rows:
        st.warning(
            f"No image matches {format_count(len(unmatched_rows), 'row')} of labels. See the Skipped tab."
        )

tabs = {"browse": "Browse", "duplicates": "Duplicates", "skipped": "Skipped"}
tab = controls.render_tabs(tabs | ({"cache": "Cache"} if access.is_local() else {}))
with st.container():
    if tab == "browse":
        collections.render_browser(context, index)
    elif tab == "duplicates":
        duplicates.render_duplicates(context, index)
    elif tab == "cache":
        collections.render_cache_controls(context)
    else:
        if index.skipped:
            collections.render_skipped(index.skipped, "File")
        if unmatched_rows:
            collections.render_skipped(unmatched_rows, "Row")
        st.caption(
            "Nothing was skipped. " * (not index.skipped)
            + "Hidden files and files that aren't images are left out quietly."
        )
query_selector.render_enlarged_image(context)
