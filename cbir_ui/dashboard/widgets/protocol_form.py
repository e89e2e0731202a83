"""Selecting which images are queries, and what is measured."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import quote_plus

import streamlit as st

import cbir_core as cbir
from cbir_core import limits
from cbir_core.datasets import ExternalRun, parse_run
from cbir_core.evaluation import DEFAULT_MEASURES, MEASURES, parse_measure, parse_query_list

from ...command_builder import get_protocol_options
from ..server.upload_store import Files
from ..services.context import MAX_K, PageContext
from ..services.job_progress import PageStopped
from ..state import query_params, uploads
from . import controls, display
from .relevance_form import make_upload_writer, render_query_set_uploader
from .uploader import render_uploader

PROTOCOL_PARAMETERS = (
    "queries",
    "per-category",
    "seed",
    "count-query",
    "list",
    "runs",
    "measure",
    "measures",
)
QUERY_SOURCES = {
    "all": "Every image",
    "sample": "A seeded sample per category",
    "list": "A list of images",
    "separate": "Separate query images",
    "text": "Each category's name, as words",
}
MAX_URL_LIST_LENGTH = 30_000
"""The server refuses a request line near 64 kB, so a longer list is kept as an upload."""


MAX_RUNS = 5
RUN_MEMORY_FACTOR = 5
"""Parsing a run takes about this multiple of its size."""
MAX_EXTRA_MEASURES = 20
MEASURE_HELP = "Pick one, or type it with its own cutoff, such as `ndcg@20` or `recall@100`."


class Scoring(NamedTuple):
    """`measures` starts with the one that is plotted. `runs` are other systems' rankings."""

    measures: list[str]
    k: int
    protocol: cbir.Protocol
    runs: list[ExternalRun]

    @property
    def measure(self) -> str:
        return self.measures[0]


def render_count_query_toggle() -> bool:
    explanation = "It then stands first in its own ranking, and counts as relevant."
    return controls.render_toggle("Count the query", "count-query", help=explanation)


def _parse_measure_name(text: str) -> str:
    return parse_measure(text).name


def _list_measure_titles(k: int, selected: Sequence[str]) -> dict[str, str]:
    measures = map(parse_measure, [*MEASURES, "map@r", *selected])
    titles = {measure.name: measure.format_title(k) for measure in measures}
    counts = Counter(titles.values())  # a menu tells its options apart by their labels
    return {
        name: title + f" ({name})" * (counts[title] > 1 and "@" in name) for name, title in titles.items()
    }


def render_measure_menu(k: int) -> str:
    def write_measure(text: str | None) -> None:
        name = _parse_measure_name(text or "precision")
        query_params.update_view({"measure": name != "precision" and name})

    measure = query_params.read_value("measure", _parse_measure_name, "precision")
    titles = _list_measure_titles(k, [measure])
    controls.render_bound_widget(
        st.selectbox,
        "Measure",
        list(titles),
        key="measure",
        value=measure,
        write=write_measure,
        format_func=lambda name: titles.get(name, name),
        accept_new_options=True,
        help=MEASURE_HELP,
        width=190,
    )
    return measure


def _render_extra_measures(k: int) -> list[str]:
    selected = list(dict.fromkeys(query_params.read_all("measures", _parse_measure_name, MAX_EXTRA_MEASURES)))
    titles = _list_measure_titles(k, selected)
    controls.render_bound_widget(
        st.multiselect,
        "More measures",
        [name for name in titles if name in selected or name not in DEFAULT_MEASURES],
        key="measures",
        value=selected,
        write=lambda texts: query_params.update_view({"measures": list(map(_parse_measure_name, texts))}),
        format_func=lambda name: titles.get(name, name),
        accept_new_options=True,
        max_selections=MAX_EXTRA_MEASURES,
        placeholder="For the tables",
        help=MEASURE_HELP,
        wrap=True,
    )
    return selected


def render_protocol_form(context: PageContext) -> Scoring | None:
    """Render the measures' menus and the popovers. Return None until the requested queries are given."""
    per_category, seed, list_text, ground_truth = None, 0, "", context.ground_truth
    queries: list[str] | cbir.Collection | None = ground_truth.queries if ground_truth else None
    sources = QUERY_SOURCES
    if ground_truth:
        sources = {"all": "All of the ground truth's", "sample": "A seeded sample of them"}
        sources |= {"list": "A list of them"} if queries is None else {}
    measure_slot, extras_slot = st.container(width=190), st.container(width=230)
    with st.popover("Protocol", icon=":material/rule:"):
        k = controls.render_integer_input("Results scored (k)", "k", 1, MAX_K, 10)
        source = controls.render_choice("Queries", "queries", sources)
        if source == "sample":
            per_category = controls.render_integer_input(
                "Queries per category", "per-category", 1, 100_000, 5
            )
            seed = controls.render_integer_input("Seed", "seed", 0, 999_999_999, 0)
        elif source == "list":
            list_text = _render_list_input()
        elif source == "separate":
            queries = render_query_set_uploader(context, "A zip of queries, in a folder per category")
        count_query = source not in ("separate", "text") and queries is None and render_count_query_toggle()
    with measure_slot:
        measure = render_measure_menu(k)
    with extras_slot:
        measures = list(dict.fromkeys([measure, *_render_extra_measures(k)]))
    runs = _render_run_uploader(context)
    if list_text:
        queries = parse_query_list(list_text, "The list", context.collection)
    if source in ("list", "separate") and queries is None:
        return None
    return Scoring(
        measures,
        k,
        cbir.Protocol(count_query, per_category, seed, queries, ground_truth, source == "text"),
        runs,
    )


def get_scoring_options(context: PageContext, scoring: Scoring) -> dict[str, Any]:
    """Return the command line's options for `scoring`."""
    return get_protocol_options(scoring.protocol, scoring.k) | {
        "ground_truth": context.ground_truth_argument,
        "run": [run.name for run in scoring.runs],
        "measure": scoring.measures != ["precision"] and scoring.measures,
    }


def require_queries(scoring: Scoring | None) -> Scoring:
    if scoring is None:
        st.info("Give the queries under **Protocol**, above.", icon=":material/rule:")
        raise PageStopped
    return scoring


def _render_list_input() -> str:
    def parse_list(text: str) -> str:
        return uploads.get_upload(text, "list").files[0][1].decode() if uploads.is_upload_id(text) else text

    def write_list(text: str) -> None:
        limits.check_size_limit("The list takes", len(text), limits.current.table_bytes)
        is_long = len(quote_plus(text)) > MAX_URL_LIST_LENGTH
        query_params.update_view({"list": uploads.add_text("list", text) if is_long else text.strip()})

    text = query_params.read_value("list", parse_list, "")
    label = "Paths inside the collection, one to a line"
    controls.render_bound_widget(st.text_area, label, key="list", value=text, write=write_list)
    return text.strip()


def _render_run_uploader(context: PageContext) -> list[ExternalRun]:
    collection, max_bytes = context.collection, limits.current.upload_bytes // RUN_MEMORY_FACTOR

    def parse_runs(files: Files) -> list[ExternalRun]:
        if len(files) > MAX_RUNS:
            raise cbir.LimitError(f"At most {MAX_RUNS} runs can be compared here, got {len(files)}.")
        limits.check_size_limit("The runs take", sum(len(data) for _, data in files), max_bytes)
        return list(dict.fromkeys(parse_run(name, data, collection) for name, data in files))

    def read_runs(upload_id: str) -> list[ExternalRun]:
        return uploads.get_upload(upload_id, "runs").get_parsed(collection.version_key, parse_runs)

    with st.popover("Other systems", icon=":material/upload:"):
        label = "TREC runs to score beside the methods"
        render_uploader(
            label, "runs", max_bytes, make_upload_writer("runs", read_runs), accept_multiple_files=True
        )
        if runs := query_params.read_value("runs", read_runs, []):
            display.render_caption(f"In use: {', '.join(run.name for run in runs)}.")
            controls.render_button("Remove the runs", {"runs": None}, size="small")
    return runs
