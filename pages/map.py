"""The whole collection under the current method, its doubtful labels and its closest pairs."""

import streamlit as st

import cbir_core as cbir
from cbir_core.search import compute_projection
from cbir_ui.command_builder import get_method_options
from cbir_ui.dashboard.application import get_page_context
from cbir_ui.dashboard.panels.doubtful_labels import render_doubtful_labels
from cbir_ui.dashboard.panels.map import render_closest_pairs, render_map
from cbir_ui.dashboard.services import computations
from cbir_ui.dashboard.services.context import build_command
from cbir_ui.dashboard.widgets import controls, display, query_selector

context = get_page_context(__file__)

st.header("A map of the collection", anchor=False)
with st.container(gap=None):  # without gaps, so that a finished progress bar doesn't displace the map
    display.render_caption(
        f"{context.method.label}. Neighbours lie close together; distances between far points mean little."
        + " This page uses the distances before re-ranking." * (context.method.rerank != "none")
    )
    index = computations.get_index(context)
    projection = computations.compute_from_index(
        context,
        "projection",
        cbir.Protocol(),
        lambda index, progress: compute_projection(index, progress=progress),
    )

view = controls.render_tabs({"map": "Map", "doubtful": "Doubtful labels", "pairs": "Closest pairs"})
if view == "map":
    render_map(context, index, projection)
elif view == "doubtful":
    render_doubtful_labels(context, index, projection)
else:
    render_closest_pairs(context, index, projection)
    display.render_command(build_command(context, "pairs", **get_method_options(context.method)))
query_selector.render_enlarged_image(context)
