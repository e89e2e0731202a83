"""The first results, from a sample of a collection that is still being indexed."""

import streamlit as st

import cbir_core as cbir
from cbir_core.search import Description

from ..services import queries
from ..services.context import PageContext
from ..widgets import display, query_selector, region_picker
from ..widgets.gallery import Card, render_gallery

RESULT_COUNT = 11


def render_partial_results(context: PageContext, description: Description | None, index: cbir.Index) -> None:
    """Nothing here is scored, explained or exported, since `index` holds only a sample."""
    st.info(
        f"**Partial results**, from {len(index):,} of the {len(context.collection):,} images. "
        "The complete search replaces them when indexing ends.",
        icon=":material/hourglass_top:",
    )
    try:
        query = queries.add_description(
            region_picker.read_region(queries.read_unindexed_query(context)), description
        )
        image = query.read() if query.has_image else None
        results = index.list_results(
            image, RESULT_COUNT + 1, region=query.region, text=query.text, color=query.colors
        )
    except cbir.CbirError as error:  # the indexing continues, and may skip this query
        display.render_caption(str(error))
        return
    others = [result for result in results if result.path != query.path][:RESULT_COUNT]
    cards = [Card(query.path, "Query", query.path, is_selected=True)] if query.path else []
    cards += [
        Card(path, label or path.rpartition("/")[2], f"{distance:.3f}") for path, label, distance in others
    ]
    # A component's key can be used only once in a run.
    render_gallery(context, f"partial-{len(index)}", cards, query_selector.SEARCH)
