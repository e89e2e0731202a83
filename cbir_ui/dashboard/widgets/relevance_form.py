"""Selecting what counts as relevant: the labels, or a ground truth with its query images."""

import dataclasses
from collections.abc import Callable

import streamlit as st

import cbir_core as cbir
from cbir_core import limits
from cbir_core.datasets import LABEL_SOURCES, Skipped
from cbir_core.runtime import format_count

from ..server import access
from ..server.upload_store import Files
from ..services.context import PageContext, open_collection, open_query_set
from ..state import query_params, uploads
from . import controls, display
from .uploader import render_uploader

GROUND_TRUTHS = {
    "": "None: a shared label is relevant",
    "holidays": "Holidays, by file name",
    "ukbench": "UKBench, by file name",
}


def render_relevance_form(context: PageContext) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        _render_labels_menu(context)
        options = GROUND_TRUTHS | _describe_uploads("ground-truth")
        explanation = "A benchmark's own list of queries and their relevant images, in place of the labels."
        controls.render_choice("Ground truth", "ground-truth", options, help=explanation, width=280)
        with st.popover("Upload either", icon=":material/upload:"):
            _render_uploaders(context)


def _describe_uploads(slot: str) -> dict[str, str]:
    return {upload_id: f"Your upload: {name}" for upload_id, name in uploads.list_names(slot).items()}


def _render_labels_menu(context: PageContext) -> None:
    def write_labels(source: str) -> None:
        if context.collection_id in access.get_recent_paths() and source in LABEL_SOURCES:
            access.add_recent_path(context.collection_id, source)
        query_params.update_view({"labels": source != "auto" and source})

    options = LABEL_SOURCES | _describe_uploads("labels")
    controls.render_bound_widget(
        st.selectbox,
        "Labels",
        list(options),
        key="labels",
        value=context.labels,
        write=write_labels,
        format_func=options.get,
        help="A category is what counts as relevant. Switch labels off if your folders are dates or events.",
        width=380,
    )


def make_upload_writer(
    name: str, check_upload: Callable[[str], object] = str
) -> Callable[[Files, list[Skipped]], None]:
    """`check_upload` gets the upload's id, and raises CbirError to refuse it."""

    def write_upload(files: Files, withheld: list[Skipped]) -> None:
        if withheld:
            raise cbir.CbirError(f"{withheld[0].path}: {withheld[0].reason}")
        upload_id = uploads.add_files(name, files)
        try:
            check_upload(upload_id)
        except cbir.CbirError:
            uploads.remove_files(upload_id)
            raise
        query_params.update_view({name: upload_id})

    return write_upload


def _render_uploaders(context: PageContext) -> None:
    table_bytes = limits.current.table_bytes

    # A ground truth is accepted unchecked, since its query images may follow.
    write_labels = make_upload_writer(
        "labels", lambda upload_id: open_collection(dataclasses.replace(context, labels=upload_id))
    )

    render_uploader("Labels: a table of images and their labels", "labels", table_bytes, write_labels)
    render_uploader(
        "Ground truth: TREC qrels, a query-image table, or Oxford's lists or a zip of them",
        "ground-truth",
        table_bytes,
        make_upload_writer("ground-truth"),
        accept_multiple_files=True,
    )
    render_query_set_uploader(
        context, "A zip of the ground truth's queries, if they lie outside the collection"
    )


def render_query_set_uploader(context: PageContext, label: str) -> cbir.Collection | None:
    def write_query_set(files: Files, withheld: list[Skipped]) -> None:
        query_params.update_view({"query-set": uploads.add_collection("query-set", files, withheld)})

    render_uploader(label, "query-set", limits.current.upload_bytes, write_query_set)
    if (images := open_query_set(context.query_set_id)) is not None:
        with st.container(horizontal=True, vertical_alignment="center"):
            display.render_caption(f"In use: {images.name}, {format_count(len(images), 'image')}.")
            controls.render_button("Remove them", {"query-set": None}, size="small")
    return images


def render_ground_truth_summary(context: PageContext) -> None:
    """A faulty ground truth is reported here, and leaves the rest of the page usable."""
    try:
        ground_truth = context.ground_truth
    except cbir.CbirError as error:
        display.render_error(str(error))
        return
    if ground_truth:
        query_count = format_count(len(ground_truth.topics), "query", "queries")
        summary = (
            f"The ground truth {ground_truth.name} has {query_count} "
            f"and judges {format_count(len(ground_truth.image_paths), 'image')}. "
            "The Query, Evaluation and Sweep pages use it in place of the labels."
        )
        display.render_caption(" ".join([summary, *ground_truth.notes]))
