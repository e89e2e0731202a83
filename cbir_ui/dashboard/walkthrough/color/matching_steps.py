"""From two images' blocks to one distance."""

import math
import re

import numpy as np
import streamlit as st

import cbir_core as cbir
from cbir_core.matching import DISTANCES, MATCHINGS
from cbir_core.methods import list_valid_distances
from cbir_core.search import PartExplanation

from ....figures.distance_matrix import plot_block_matrix
from ...panels import explanation
from ...services.queries import make_member_parser
from ...services.searching import run_search
from ...state import query_params
from ...widgets import controls, display
from ..lesson import StepContent, StepContext, format_index_code
from ..questions import Question, build_range_question

FIGURE_2 = "4.87 2.56 14.88 3.71\n1.67 9.45 2.43 3.39\n5.54 9.28 13.29 4.78\n2.67 18.67 25.33 7.81"
"""Girgis and Reda's example of a block-distance matrix."""
MATRIX_SOURCES = {"paper": "The paper's Figure 2", "images": "Two images", "typed": "Your own matrix"}
RESULT_COUNT = 10
MAX_DECIMALS = 12
MAX_PRINTED_TERMS = 6


def _list_nearest_paths(step: StepContext, index: cbir.Index) -> list[str]:
    return [result.path for result in run_search(step.page, index, step.query, RESULT_COUNT).results]


def _render_other_image_menu(step: StepContext, index: cbir.Index) -> str:
    """Offer the nearest results, or any image by its path."""
    nearest, collection = _list_nearest_paths(step, index), step.page.collection
    other = query_params.read_value("other", make_member_parser(index), [*nearest, *index.paths][0])

    def write_other(text: str) -> None:
        if (position := collection.path_finder.find_unique(text, "The other image")) is None:
            raise cbir.CbirError(f"No image is called {text!r}.")
        query_params.update_view({"other": collection.paths[position]})

    controls.render_bound_widget(
        st.selectbox,
        "The other image: a result, or type any path",
        list(dict.fromkeys([*nearest, other])),
        format_func=lambda path: f"Result {nearest.index(path) + 1}: {path}" if path in nearest else path,
        accept_new_options=True,
        key="other",
        value=other,
        write=write_other,
    )
    return other


def _explain_part(step: StepContext, index: cbir.Index, other: str) -> PartExplanation:
    return index.explain(step.query.encode(index), other).parts[0]


def _list_images(step: StepContext, other: str) -> list[tuple[str, str]]:
    return [(step.image_url, "Query"), (step.page.get_thumbnails([other])[0], other)]


def _format_explain_code(step: StepContext, method: cbir.Method, other: str) -> str:
    query = repr(step.query.path) if step.query.path else "picture.image"
    return f"{format_index_code(method)}\nwhy = index.explain({query}, {other!r})\n"


def render_block_distances(step: StepContext) -> StepContent:
    part = step.block_part
    other_distance = (
        "euclidean" if part.distance != "euclidean" else list_valid_distances(part.entry, part.whiten)[0]
    )
    other_distance = "manhattan" if other_distance == part.distance else other_distance
    methods = [
        cbir.Method(parts=[part.replace_settings(distance=name)]) for name in (part.distance, other_distance)
    ]
    indexes = [step.get_index(method) for method in methods]
    left, right = st.columns(2, gap="medium")
    with left:
        other = _render_other_image_menu(step, indexes[0])
    parts = [_explain_part(step, index, other) for index in indexes]
    block_count, pair = len(parts[0].matrix), explanation.read_pair(parts[0])
    if block_count > 1:
        with right:
            explanation.render_pair_menu(parts[0], pair, list(np.ndindex(parts[0].matrix.shape)))
    left, right = st.columns(2, gap="medium")
    with left:
        explanation.render_block_images(_list_images(step, other), block_count, [], pair)
        if block_count == 1:
            st.caption("With this method, the whole image is one block.")
    with right:
        explanation.render_block_histograms(parts[0], pair)
    formulas = []
    for one, column in zip(parts, st.columns(2, gap="medium"), strict=True):
        distance, value = DISTANCES[one.part.distance], f"{one.matrix[pair]:.3f}"
        formulas.append(rf"\text{{{distance.name}}} = {distance.formula} = {value}")
        with column:
            explanation.render_largest_differences(one, pair, f"{distance.label} {value}: its top bins")
    first_paths, second_paths = (set(_list_nearest_paths(step, index)) for index in indexes)
    common_count = len(first_paths & second_paths)
    return StepContent(
        formulas,
        _format_explain_code(step, methods[0], other) + f"why.matrix[{pair[0]}, {pair[1]}]",
        build_range_question(
            f"How many of the {len(first_paths)} nearest images do the two distances agree on?",
            {"under half": 0.5, "half or more": 1, "all": math.inf},
            common_count / max(len(first_paths), 1),
            f"They agree on {common_count}. Under Euclidean distance, squaring lets one large difference "
            "outweigh many small ones.",
        ),
        step.describe_substitute(methods[0]),
    )


def parse_matrix(text: str) -> np.ndarray:
    """Rows are on lines or between semicolons, and numbers between spaces or commas."""
    lines = [
        line for line in re.split(r"[\n;\]]", text.replace("[", "").replace("−", "-")) if line.strip(", \t\r")
    ]
    if any(re.search(r"\d,\d", line) and re.search(r"\d[ \t]+\d", line) for line in lines):
        raise cbir.SettingError(
            "A comma could be a decimal mark or a separator here. Write decimals with a point, as in 4.87."
        )
    try:
        matrix = np.array([line.replace(",", " ").split() for line in lines], float)
    except ValueError:
        raise cbir.SettingError(
            "The matrix must hold only numbers, and as many in each row as in the others."
        ) from None
    MATCHINGS["mshp"].match(matrix)
    return matrix


def _render_matrix_input() -> np.ndarray:
    text = query_params.get_text("matrix") or FIGURE_2
    controls.render_bound_widget(
        st.text_area,
        "A square matrix, one row to a line",
        key="matrix-text",
        value=text,
        write=lambda entered: query_params.update_view({"matrix": entered.strip()}),
        height=170,
        max_chars=5000,
    )
    return parse_matrix(text)


def select_block_method(step: StepContext) -> cbir.Method:
    """Return the selected method if it is one part with blocks, or else the closest method that is."""
    parts = step.page.method.parts
    with_blocks = [part for part in parts if part.blocks > 1]
    with_grid = [part.replace_settings(grid=2) for part in parts if part.grid and not part.whiten]
    return cbir.Method(parts=[[*with_blocks, *with_grid, cbir.Part()][0]])


def _count_decimals(matrix: np.ndarray, is_entered: bool, totals: tuple[float, float]) -> int:
    """Enough to print an entered matrix exactly, and to tell different totals apart."""
    for decimals in range(2 if is_entered else 3, MAX_DECIMALS):
        is_exact = not is_entered or np.allclose(matrix.round(decimals), matrix, rtol=1e-12, atol=0)
        is_distinct = math.isclose(*totals) or len({f"{total:.{decimals}f}" for total in totals}) > 1
        if is_exact and is_distinct:
            return decimals
    return MAX_DECIMALS


def render_matching(step: StepContext) -> StepContent:
    source = controls.render_choice(
        "Matrix", "source", MATRIX_SOURCES, as_buttons=True, label_visibility="collapsed", wrap=True
    )
    method, matching_names = select_block_method(step), ["mshp", "optimal"]
    left, right = st.columns([1, 1.2], gap="medium")
    with left:
        if source == "images":
            index = step.get_index(method)
            other = _render_other_image_menu(step, index)
            matrix = _explain_part(step, index, other).matrix
            code = _format_explain_code(step, method, other) + "matrix = why.matrix\n"
            matching_names.append(method.parts[0].matching)
        else:
            matrix = _render_matrix_input() if source == "typed" else parse_matrix(FIGURE_2)
            code = f"matrix = {matrix.tolist()}\n"
        pairs = MATCHINGS["mshp"].match(matrix)[0]
        totals = {name: MATCHINGS[name].match(matrix)[1] for name in matching_names}
        decimals = _count_decimals(matrix, source != "images", (totals["mshp"], totals["optimal"]))
        printed = {name: f"{total:.{decimals}f}" for name, total in totals.items()}
        picks = pairs[: controls.render_slider("Picks made", "picks", 0, len(matrix), 0)]
        is_complete = len(picks) == len(matrix)
        if source == "images":
            explanation.render_block_images(_list_images(step, other), len(matrix), picks, None)
        else:
            st.markdown("Take the smallest cell. Strike out its row and its column. Repeat.")
    with right:
        figure = plot_block_matrix(matrix, picks, strike=True, digits=decimals, height=330)
        display.render_chart(figure, "The matrix, with the picks so far")
        with st.container(horizontal=True):
            subtotal = f"{sum(matrix[pair] for pair in picks):.{decimals}f}"
            st.metric(*(("MSHP's total", printed["mshp"]) if is_complete else ("MSHP so far", subtotal)))
            st.metric("The optimal total", printed["optimal"])
            for name in list(totals)[2:]:
                st.metric(f"Yours: {MATCHINGS[name].label}", printed[name])
    symbols = [f"d_{{{row + 1},{column + 1}}}" for row, column in picks[:MAX_PRINTED_TERMS]]
    terms = [f"{matrix[pair]:.{decimals}f}" for pair in picks[:MAX_PRINTED_TERMS]]
    ellipsis = [r"\dots"] * (len(symbols) < len(matrix))
    is_exact = ellipsis or f"{sum(map(float, terms)):.{decimals}f}" == printed["mshp"]
    result = f" {'=' if is_exact else r'\approx'} {printed['mshp']}" * is_complete
    is_optimal = printed["mshp"] == printed["optimal"]
    return StepContent(
        [
            f"D = {' + '.join(symbols + ellipsis)}",
            *[f"D = {' + '.join(terms + ellipsis)}{result}"] * bool(picks),
        ],
        "from cbir_core.matching import MATCHINGS\n\n"
        + code
        + "MATCHINGS['mshp'].match(matrix)  # pairs from 0, and their total",
        Question(
            "Will taking the smallest cell each time give the least possible total here?",
            ["Yes", "No"],
            ["Yes" if is_optimal else "No"],
            f"MSHP gives {printed['mshp']}, and the best pairing {printed['optimal']}. "
            + ("On another matrix, an" if is_optimal else "An")
            + " early bargain can force a dear last pick.",
        ),
        step.describe_substitute(method) if source == "images" else "",
    )
