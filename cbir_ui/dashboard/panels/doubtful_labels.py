"""The Map page's list of doubtful labels, each beside the neighbours that voted."""

from collections import Counter

import streamlit as st

import cbir_core as cbir
from cbir_core.report import build_doubtful_labels_report
from cbir_core.runtime import format_count
from cbir_core.search import DoubtfulLabel, Projection

from ...exports import render
from ..services.context import PageContext
from ..services.job_progress import get_or_compute
from ..widgets import controls, display, downloads
from ..widgets.gallery import build_file_cards, render_gallery
from ..widgets.query_selector import ENLARGE, SEARCH_ON_QUERY_PAGE

PAGE_SIZE = 6
SHOWN_NEIGHBOR_COUNT = 5


def render_doubtful_labels(context: PageContext, index: cbir.Index, projection: Projection) -> None:
    entries = get_or_compute(
        context.build_cache_key("doubtful-labels", context.method.key),
        "instant",
        lambda _: cbir.find_doubtful_labels(index, neighbors=projection.neighbors),
    )
    get_labels = context.collection.get_labels
    counts = Counter(label for entry in entries for label in get_labels(entry.path))
    options = {"": f"All ({len(entries):,})"}
    options |= {name: f"{name} ({counts[name]:,})" for name in context.collection.categories}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        category = controls.render_choice("Category", "category", options, width=320)
        listed = [entry for entry in entries if not category or category in get_labels(entry.path)]

        def build_csv() -> bytes:
            return render(build_doubtful_labels_report(index, listed), ".csv")

        downloads.render_download_buttons({"CSV": ("doubtful-labels.csv", build_csv)})
    if not listed:
        st.info("No image here has most of its neighbours in another category.", icon=":material/check:")
        return
    display.render_caption(
        f"{format_count(len(listed), 'image has', 'images have')} most neighbours in another category, "
        "the most doubtful first. The label may be wrong, or the method may confuse the two categories."
    )
    for slot, entry in enumerate(controls.paginate_items(listed, PAGE_SIZE)):
        _render_entry(context, f"doubtful-{slot}", entry)


def _render_entry(context: PageContext, key: str, entry: DoubtfulLabel) -> None:
    display.render_caption(
        f"{entry.path} is labelled {entry.label}, but {entry.vote_count} of its "
        f"{len(entry.neighbors)} nearest neighbours are {entry.suggested_label}."
    )
    image, *neighbors = build_file_cards(context, [entry.path, *entry.neighbors[:SHOWN_NEIGHBOR_COUNT]])
    cards = [
        image._replace(is_selected=True, notes=[f"Suggested: {entry.suggested_label}"]),
        *(card._replace(rank=rank) for rank, card in enumerate(neighbors, 1)),
    ]
    render_gallery(context, key, cards, SEARCH_ON_QUERY_PAGE, {"enlarge": ENLARGE}, SHOWN_NEIGHBOR_COUNT + 1)
