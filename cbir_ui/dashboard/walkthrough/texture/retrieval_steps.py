"""Texture against colour in a search, and the fusion of both."""

import math

import numpy as np
import streamlit as st

import cbir_core as cbir
from cbir_core.imaging import encode_data_url, shuffle_tiles
from cbir_core.methods import format_method

from ....figures.style import GRAY, GREEN, ORANGE, build_axis, build_figure, build_line, escape_text
from ...services.searching import Search, run_search
from ...widgets import controls, display
from ..lesson import StepContent, StepContext, format_index_code
from ..questions import Question, build_maximum_question, build_range_question

COLOR = cbir.Method("color", grid=1)
PATTERNS = cbir.Method("lbp", grid=1)
TILE_SIDES = 64, 32, 16, 8, 4, 2, 1
TEXTURE_LABELS = {
    "lbp": "Binary patterns",
    "gradients": "Gradients",
    "cooccurrence": "Co-occurrence",
    "energies": "Wavelet energies",
}
RESULT_COUNT = 10
MAX_SCATTER_POINTS = 400


def _run_search(step: StepContext, method: cbir.Method) -> Search:
    search = run_search(step.page, step.get_index(method), step.query, RESULT_COUNT)
    if not search.results:
        raise cbir.CbirError("This step needs another image in the collection to compare yours with.")
    return search


def _format_query_code(step: StepContext) -> str:
    return repr(step.query.path) if step.query.path else "picture.image"


def _get_rank(search: Search, position: int) -> int:
    return int(np.count_nonzero(search.distances < search.distances[position])) + 1


def render_color_failure(step: StepContext) -> StepContent:
    options = {str(side): f"{side} px" for side in TILE_SIDES}
    tile_side = int(
        controls.render_choice("Shuffle tiles of", "tile-side", options, "8", as_buttons=True, wrap=True)
    )
    shuffled, searches = (
        shuffle_tiles(step.picture.image, tile_side),
        [_run_search(step, COLOR), _run_search(step, PATTERNS)],
    )
    color_search = searches[0]
    shuffled_distances = [
        abs(
            search.index.scorer.compute_pair_distance(
                search.encoded_query, search.index.encoder.encode_image(shuffled)
            )
        )
        for search in searches
    ]
    relevant = color_search.relevant
    wrong_distances = (
        color_search.distances if relevant is None else np.where(relevant, np.inf, color_search.distances)
    )
    mistakes = color_search.index.select_results(wrong_distances, 1)
    first_mistake = (mistakes or color_search.results)[0]
    position = color_search.index.positions[first_mistake.path]
    color_rank, texture_rank = (_get_rank(search, position) for search in searches)
    is_mistake = relevant is not None and bool(mistakes)
    table_rows = [
        rf"d_{{\text{{{name}}}}} & {distance:.3f} & {search.distances[position]:.3f}"
        for name, distance, search in zip(("colour", "texture"), shuffled_distances, searches, strict=True)
    ]
    display.render_image_row(
        [
            (step.image_url, "Your image"),
            (encode_data_url(shuffled, lossless=True), "The same pixels, shuffled"),
            (
                step.page.get_thumbnails([first_mistake.path])[0],
                f"Colour's first mistake: {first_mistake.label or 'unlabelled'}, rank {color_rank}"
                if is_mistake
                else "The nearest by colour",
            ),
        ],
        min_rem=6,
    )
    return StepContent(
        [
            r"d = 1 - \sum_i \min(a_i, b_i)",
            r"\begin{array}{l|cc} & \text{shuffled} & \text{other photo} \\ \hline "
            + r" \\ ".join(table_rows)
            + r"\end{array}",
        ],
        "from cbir_core.imaging import shuffle_tiles\n\n"
        f"{format_index_code(PATTERNS)}\n"
        f"images = picture.image, shuffle_tiles(picture.image, {tile_side})\n"
        "index.scorer.compute_pair_distance(*map(index.encoder.encode_image, images))",
        build_range_question(
            "Where does texture, as binary patterns, rank the photo on the right?",
            {"top 10": 11, "11 to 50": 51, "further down": math.inf},
            texture_rank,
            f"It is number {texture_rank:,} by texture, and number {color_rank:,} by colour.",
        ),
    )


def build_fusion(texture: str, percent: int) -> cbir.Method:
    """Return colour fused with `percent` of the descriptor `texture`. A part of weight 0 is omitted."""
    weights = {"color": 100 - percent, texture: percent}
    if percent in (0, 100):
        return cbir.Method(texture if percent else "color", grid=1)
    return cbir.Method(
        parts=[cbir.Part(name, grid=1, weight=weight / 100) for name, weight in weights.items()]
    )


def _render_distance_plane(points: np.ndarray, fused: Search, share: float) -> None:
    """Plot each image's normalised distances, and the line of equal fused distance after the last result."""
    order = np.argsort(fused.distances, kind="stable")[
        : min(np.isfinite(fused.distances).sum(), MAX_SCATTER_POINTS)
    ]
    is_relevant = np.zeros(len(points), bool) if fused.relevant is None else fused.relevant
    traces: list[dict] = [
        {
            "type": "scatter",
            "mode": "markers",
            "name": name,
            "showlegend": name == "Relevant",
            "x": points[positions, 0].round(3).tolist(),
            "y": points[positions, 1].round(3).tolist(),
            "text": [escape_text(fused.index.paths[position]) for position in positions],
            "hovertemplate": "%{text}<extra></extra>",
            "marker": marker,
        }
        for name, positions, marker in (
            ("Other", order[~is_relevant[order]], {"color": GRAY, "size": 6, "opacity": 0.6}),
            ("Relevant", order[is_relevant[order]], {"color": GREEN, "size": 9, "symbol": "diamond"}),
        )
        if len(positions)
    ]
    normal = np.array([1 - share, share])
    # Halfway between the last result and the next image, so that no marker lies on the line.
    threshold = (points[order[len(fused.results) - 1 :][:2]] @ normal).mean()
    line = threshold * normal / (normal @ normal) + np.outer([-10, 10], [share, share - 1])
    traces.append(
        build_line(
            line[:, 0].tolist(), line[:, 1].tolist(), f"Top {len(fused.results)}", ORANGE, hoverinfo="skip"
        )
    )
    x_limit, y_limit = np.maximum(1.1 * points[order[: len(fused.results)]].max(axis=0), 1.3).tolist()
    x_start, y_start = (points[order].min(axis=0) - 0.1).tolist()
    figure = build_figure(
        traces,
        320,
        showlegend=True,
        legend={"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        xaxis=build_axis("Colour / mean", range=[x_start, x_limit]),
        yaxis=build_axis("Texture / mean", range=[y_start, y_limit]),
    )
    display.render_chart(figure, "Each image's colour distance and texture distance")


def _build_fusion_question(searches: dict[str, Search]) -> Question:
    if all(search.relevant is not None and search.relevant.any() for search in searches.values()):
        return build_maximum_question(
            "Which gives this query the highest precision at 10?",
            {name: search.compute_score("precision", RESULT_COUNT) for name, search in searches.items()},
            ".2f",
            "{}. One query proves little: the Evaluation page scores them all.",
        )
    color_paths, _, texture_paths = (
        {result.path for result in search.results} for search in searches.values()
    )
    shared_count = len(color_paths & texture_paths)
    return build_range_question(
        f"How many of colour's top {len(color_paths)} are also in texture's?",
        {"under half": 0.5, "half or more": math.inf},
        shared_count / len(color_paths),
        f"They share {shared_count}.",
    )


def render_fusion(step: StepContext) -> StepContent:
    weight_column, descriptor_column = st.columns([1.5, 1], gap="medium")
    with weight_column:
        percent = controls.render_slider(
            "Weight w of texture", "texture-weight", 0, 100, 50, step=10, format="%d%%"
        )
    with descriptor_column:
        texture = controls.render_choice("Texture", "texture-descriptor", TEXTURE_LABELS)
    searches = {
        name: _run_search(step, build_fusion(texture, weight))
        for name, weight in (("colour", 0), ("half each", 50), ("texture", 100))
    }
    method, share = build_fusion(texture, percent), percent / 100
    fused = _run_search(step, method)
    # The scorer's factor on a part is its share of the weight, divided by its mean distance.
    means = 0.5 / np.array(searches["half each"].index.scorer.weights)
    distances = np.column_stack([searches["colour"].distances, searches["texture"].distances])
    chart_column, result_column = st.columns([1.35, 1])
    with chart_column:
        _render_distance_plane(distances / means, fused, share)
    grades = fused.list_grades()
    with result_column:
        verdicts = ["" if grade is None else " ✓" if grade > 0 else " ✕" for grade in grades]
        urls = step.page.get_thumbnails([result.path for result in fused.results])
        captions = [f"{rank}{verdict}" for rank, verdict in enumerate(verdicts, 1)]
        display.render_image_row(list(zip(urls, captions, strict=True)), min_rem=2, column_count=4)
    color_distance, texture_distance = distances[fused.index.positions[fused.results[0].path]]
    formulas = [
        r"D = (1 - w) \, d_c / \bar{d}_c + w \, d_t / \bar{d}_t",
        rf"D_1 = {1 - share:g} \, \tfrac{{{color_distance:.3f}}}{{{means[0]:.3f}}} + "
        rf"{share:g} \, \tfrac{{{texture_distance:.3f}}}{{{means[1]:.3f}}} = "
        f"{np.dot([1 - share, share], [color_distance, texture_distance] / means):.3f}",
    ]
    if fused.relevant is not None and fused.relevant.any():
        precision, average_precision = (
            fused.compute_score(name, RESULT_COUNT) for name in ("precision", "map")
        )
        formulas.append(rf"\text{{P@10}} = {precision:.2f}, \; \text{{AP}} = {average_precision:.3f}")
    return StepContent(
        formulas,
        f"method = cbir.parse_method({format_method(method)!r})\n"
        f"cbir.build_index(photos, method).search({_format_query_code(step)}).distance[0]",
        _build_fusion_question(searches),
    )
