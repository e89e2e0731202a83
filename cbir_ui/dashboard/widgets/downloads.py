"""A report's files in every format, and the command that reproduces it."""

import functools
import io
import os
import zipfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import streamlit as st
from plotly.graph_objects import Figure

import cbir_core as cbir
from cbir_core import trec
from cbir_core.evaluation import DEFAULT_MEASURES
from cbir_core.report import Report

from ...exports import FORMATS, render, render_figure_files
from ..server import access
from ..services.admission import Workload
from ..services.context import PageContext
from . import projector
from .display import render_command

type Files = Mapping[str, tuple[str, Callable[[], bytes]]]
"""From a button's label to the file's name and its builder."""

MAX_TREC_LINES = 2_000_000


def render_downloads(
    file_stem: str,
    build_report: Callable[[], Report],
    build_figures: Callable[[], Sequence[Figure]],
    command: str,
    other_files: Files = frozendict(),
) -> None:
    """No file is built until its button is pressed."""

    def build_file(suffix: str) -> bytes:
        return render(build_report(), suffix, build_figures)

    def build_figure_zip(suffix: str) -> bytes:
        files = render_figure_files(build_figures(), suffix)
        return _build_zip({stem + suffix: [content] for stem, content in files.items()})

    if projector.is_enabled():
        return
    st.subheader("Take it with you", anchor=False)
    files = {
        label: (file_stem + suffix, functools.partial(build_file, suffix))
        for suffix, label in FORMATS.items()
    }
    for suffix in ".svg", ".png":  # unlike a PDF, these have no pages
        files[FORMATS[suffix]] = f"{file_stem}-{suffix[1:]}.zip", functools.partial(build_figure_zip, suffix)
    render_download_buttons({**files, **other_files})
    render_command(command)


def render_download_buttons(files: Files, **kwargs: Any) -> None:
    with st.container(horizontal=True, gap="xsmall"):
        for label, (file_name, build) in files.items():
            st.download_button(
                label, build, file_name, icon=":material/download:", on_click="ignore", **kwargs
            )


def _build_zip(chunks_by_name: Mapping[str, Iterable[bytes]]) -> bytes:
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, chunks in chunks_by_name.items():
            with archive.open(name, "w") as entry:
                entry.writelines(chunks)
    return stream.getvalue()


def get_experiment_file(context: PageContext, workload: Workload) -> Files:
    """The page's view as an input of `cbir run`. An upload is named as if it lay beside that file."""
    config = access.get_local_config()
    loaded: Mapping[str, Any] = config.options if config else {}
    source, protocol = context.source_argument, workload.protocol
    build_text = functools.partial(
        cbir.format_experiment,
        collection_name=context.collection.name,
        path=source,
        methods=workload.methods,
        measures=[*workload.measures, *(name for name in DEFAULT_MEASURES if name not in workload.measures)],
        k=workload.k,
        protocol=protocol,
        labels=context.labels_argument,
        ground_truth=context.ground_truth_argument,
        plugins=[os.path.abspath(path) for path in loaded.get("plugin") or ()],
        vectors=loaded.get("vectors") and os.path.abspath(loaded["vectors"]),
    )
    return {"Experiment file": ("experiment.toml", lambda: build_text().encode())}


def build_trec_zip(collection: cbir.Collection, method: cbir.Method, protocol: cbir.Protocol) -> bytes:
    index = cbir.build_index(collection, method)
    generators = {"cbir.run": trec.generate_run_lines, "cbir.qrels": trec.generate_qrels_lines}
    return _build_zip(
        {name: map(str.encode, generate(index, protocol)) for name, generate in generators.items()}
    )
