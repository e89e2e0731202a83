"""The sections of the Collections page."""

from collections.abc import Sequence

import streamlit as st

import cbir_core as cbir
from cbir_core import limits
from cbir_core.datasets import Skipped
from cbir_core.limits import format_size
from cbir_core.runtime import disk_cache

from ..server import access
from ..server.resources import get_resources
from ..server.upload_store import Files
from ..services.context import PageContext, get_collection_changes
from ..services.job_progress import get_or_compute
from ..state import query_params, uploads
from ..widgets import controls, display
from ..widgets.gallery import build_file_cards, render_gallery
from ..widgets.query_selector import ENLARGE, SEARCH_ON_QUERY_PAGE, filter_paths
from ..widgets.uploader import render_uploader

PAGE_SIZE = 24


def render_path_form() -> None:
    def open_path() -> None:
        query_params.update_view(get_collection_changes(access.authorize_user_path(st.session_state["path"])))

    with st.form("open", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        last_path = next(reversed(access.get_recent_paths()), "")
        st.text_input(
            "A folder, zip or tar on this computer", last_path, key="path", placeholder="~/Pictures"
        )
        st.form_submit_button("Open", type="primary", on_click=controls.catch_errors(open_path))
    st.caption("It is read in place. Nothing is ever written there.")


def render_uploaders() -> None:
    def open_upload(files: Files, withheld: list[Skipped]) -> None:
        query_params.update_view(
            get_collection_changes(uploads.add_collection("collection", files, withheld))
        )

    file_bytes, upload_bytes = limits.current.file_bytes, limits.current.upload_bytes
    left, right = st.columns(2)
    with left:
        render_uploader(
            "Upload images, or a zip of them", "files", upload_bytes, open_upload, accept_multiple_files=True
        )
    with right:
        render_uploader(
            "Upload a folder", "directory", file_bytes, open_upload, accept_multiple_files="directory"
        )
    st.caption(
        f"Up to {format_size(upload_bytes)} in all"
        + f", and {format_size(file_bytes)} for one image" * (file_bytes < upload_bytes)
        + ". The files stay in memory, for you alone, until you close or reload the tab. "
        "For more than a few hundred images, use a zip."
    )


def _count_images(index: cbir.Index) -> dict[str, int]:
    return {
        "Images": len(index),
        "Categories": len({label for path in index.paths for label in index.collection.get_labels(path)}),
        "Unlabelled": index.labels.count(None),
        "Sets of identical files": len(index.catalog.list_duplicates()),
        "Skipped files": len(index.skipped),
    }


def render_counts(context: PageContext, index: cbir.Index) -> None:
    key = context.build_cache_key("counts", index.method.key)
    counts = get_or_compute(key, "instant", lambda _: _count_images(index))
    with st.grid(5, min_column_width=110):
        for name, count in counts.items():
            st.metric(name, f"{count:,}")


def render_browser(context: PageContext, index: cbir.Index) -> None:
    with st.container(horizontal=True):
        labels = {"": "All"} | {name: name for name in context.collection.categories}
        category = controls.render_choice("Category", "category", labels)
        search_text = controls.render_text_input("Find by name or folder", "find", icon=":material/search:")
    paths = filter_paths(context, index, category, search_text)
    st.caption(f"{len(paths):,} files. Click one to search with it." if paths else "No image matches.")
    gallery_slot = st.container()
    cards = build_file_cards(context, controls.paginate_items(paths, PAGE_SIZE))
    with gallery_slot:
        render_gallery(context, "browse", cards, SEARCH_ON_QUERY_PAGE, {"enlarge": ENLARGE}, 8)


def render_skipped(rows: Sequence[Skipped], column_title: str) -> None:
    columns = {column_title: [row.path for row in rows], "Reason": [row.reason for row in rows]}
    st.dataframe(columns, hide_index=True)


def render_cache_controls(context: PageContext) -> None:
    """For the owner only, since all sessions share the cache."""

    def clear_cache(collection_id: str | None) -> None:
        access.require_local()
        if collection_id is None or context.collection.location:
            disk_cache.clear_entries(context.collection.location if collection_id else None)
        get_resources().collections.clear()
        get_resources().invalidate(collection_id)

    used, limit = format_size(disk_cache.get_size()), format_size(limits.current.cache_bytes)
    display.render_caption(
        f"The cache in {disk_cache.get_cache_directory()} takes {used} of at most {limit}."
    )
    with st.container(horizontal=True):
        st.button(
            "Rebuild this index",
            on_click=controls.catch_errors(lambda: clear_cache(context.collection_id)),
            help="Changed files are noticed by themselves. This is for file systems that give no sign.",
        )
        st.button(
            "Clear the cache",
            on_click=controls.catch_errors(lambda: clear_cache(None)),
            help="Removes all features and results. Your images and WANG stay.",
        )
