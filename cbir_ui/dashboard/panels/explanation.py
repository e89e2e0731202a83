"""Why one result has its distance: the method's parts, the matched blocks, and the bins behind them."""

import math
from collections.abc import Sequence

import numpy as np
import streamlit as st

from cbir_core.matching import MATCHINGS
from cbir_core.search import Explanation, PartExplanation

from ...figures.bin_colors import format_bin_name, get_bin_colors, select_largest_bins
from ...figures.distance_matrix import plot_block_matrix
from ...figures.style import format_css_colors
from ..services.context import PageContext
from ..services.queries import Query
from ..services.searching import Search
from ..state import query_params
from ..widgets import bar_charts, controls, display, query_selector
from ..widgets.gallery import Card, render_gallery
from . import keypoints, patches

type Pair = tuple[int, ...]

CONTAINER_KEY = "explanation"


def render_explanation(context: PageContext, query: Query, search: Search, path: str, side: str = "") -> None:
    """`side` is the method's letter when two are compared."""
    explanation = search.index.explain(search.encoded_query, path)
    rank = 1 + [result.path for result in search.results].index(path)
    with st.container(key=CONTAINER_KEY):
        st.subheader(f"Why this result: number {rank}" + f" of method {side}" * bool(side), anchor=False)
        if side:
            display.render_caption(search.index.method.label)
        if search.has_feedback:
            st.caption(
                "The order above is learned from all your examples. This explains the distance to the first."
            )
        if explanation.geometry:
            keypoints.render_matches(context, query, path, explanation.geometry)
            _render_verification(explanation)
        if any(entry.part.entry.compare_patches for entry in explanation.parts):
            patches.render_heatmaps(context, search.index, query, path)
        if part := _select_part(explanation):
            images = [
                (query.get_data_url(), "Query region" if query.region else "Query"),
                (context.get_thumbnails([path])[0], path),
            ]
            _render_part(explanation, part, images)
    if explanation.lifted_by:
        _render_lifting_neighbors(context, explanation, {query.path: "The query", path: "The result"})
    bar_charts.render_distance_distribution(
        search.distances,
        search.relevant,
        search.results[-1].distance,
        search.results[rank - 1].distance,
        len(search.index),
    )


@st.fragment
def _render_part(explanation: Explanation, part: PartExplanation, images: list[tuple[str, str]]) -> None:
    """Nothing else depends on the selected pair, so selecting one reruns only this."""
    block_count, pair = len(part.matrix), read_pair(part)
    image_column, matrix_column, bin_column = st.columns(
        [1.05, 1 if block_count <= 6 else 1.6, 1.1], gap="medium"
    )
    with image_column:
        render_block_images(images, block_count, part.pairs, pair)
        display.render_caption(_format_sum(explanation, part))
        if block_count > 1:
            render_pair_menu(part, pair)
    with bin_column:
        render_block_histograms(part, pair)
    with bin_column if block_count > 1 else matrix_column:
        render_largest_differences(part, pair)
    if block_count > 1:
        with matrix_column:
            display.render_clickable_chart(
                plot_block_matrix(part.matrix, part.pairs, (pair[0], pair[1])),
                "The block-distance matrix",
                "matrix",
                lambda event: _write_pair(part, str(event.get("point"))),
                in_place=True,
            )
            st.caption("Block distances, darker where closer, with the picks in order. Click any cell.")


def _render_verification(explanation: Explanation) -> None:
    if explanation.total != explanation.fused and not explanation.lifted_by:
        st.markdown(
            f"**Re-ranking** took the distance from {explanation.fused:.3f} to {explanation.total:.3f}."
        )


def _has_bins(part: PartExplanation) -> bool:
    return not (part.part.entry.is_local or part.part.entry.compare_patches)


def _select_part(explanation: Explanation) -> PartExplanation | None:
    """Render the parts' shares, and return the part to look inside. Keypoints and embeddings have no bins."""
    parts = explanation.parts
    if len(parts) == 1:
        return parts[0] if _has_bins(parts[0]) else None
    share_column, menu_column = st.columns([2, 1], gap="medium")
    with share_column:
        rows = [(part.part.label, None, part.contribution / (explanation.fused or 1)) for part in parts]
        display.render_share_bars(f"Each part's share of the fused distance, {explanation.fused:.3f}", rows)
    with menu_column:
        labels = {str(number): part.part.label for number, part in enumerate(parts, 1) if _has_bins(part)}
        if not labels:
            return None
        default = next((name for name in labels if len(parts[int(name) - 1].matrix) > 1), None)
        return parts[int(controls.render_choice("Look inside", "explain", labels, default)) - 1]


def _format_sum(explanation: Explanation, part: PartExplanation) -> str:
    subject = "Distance" if explanation.total == part.total else "This part's distance"
    if len(part.matrix) == 1:
        return f"{subject} {part.total:.3f}, between the whole images."
    terms = " + ".join(f"{part.matrix[pair]:.3f}" for pair in part.pairs)
    matching = MATCHINGS[part.part.matching].label
    is_exact = f"{sum(round(part.matrix[pair], 3) for pair in part.pairs):.3f}" == f"{part.total:.3f}"
    total = f"{part.total:.3f}" + " before rounding" * (not is_exact)
    return f"Blocks with the same orange number are matched ({matching}). {subject}: {terms} = {total}"


def _format_pair(pair: Pair) -> str:
    return f"{pair[0] + 1}-{pair[1] + 1}"


def _list_cells(part: PartExplanation) -> dict[str, Pair]:
    """Return the cells that have a distance, by name. An unpainted block's cells are NaN."""
    return {
        _format_pair(cell): cell for cell in np.ndindex(part.matrix.shape) if not np.isnan(part.matrix[cell])
    }


def _write_pair(part: PartExplanation, name: str) -> None:
    if name in _list_cells(part):
        query_params.update_view({"pair": name})


def read_pair(part: PartExplanation) -> Pair:
    cells = _list_cells(part)
    return cells[query_params.read_choice("pair", cells, _format_pair(part.pairs[0]))]


def render_pair_menu(part: PartExplanation, selected: Pair, other_pairs: Sequence[Pair] = ()) -> None:
    picks: list[Pair] = list(part.pairs)
    labels = {
        _format_pair(pair): f"Query {pair[0] + 1} and result {pair[1] + 1}"
        + (f" (pick {picks.index(pair) + 1})" if pair in picks else "")
        for pair in [*picks, selected, *other_pairs]
    }
    controls.render_choice("Blocks to compare (pink)", "pair", labels, is_default_stable=False)


def render_block_images(
    images: list[tuple[str, str]], block_count: int, pairs: Sequence[Pair], selected: Pair | None
) -> None:
    """Render both images under their grid, each matched block with the number of its pick."""
    grid, overlays = math.isqrt(block_count), []
    for side in range(2 if grid > 1 and grid**2 == block_count else 0):
        picks = {pair[side]: f"<b>{order}</b>" for order, pair in enumerate(pairs, 1)}
        cells = "".join(
            f'<span class="{"selected" * bool(selected and selected[side] == block)}">'
            f"<small>{block + 1}</small>{picks.get(block, '')}</span>"
            for block in range(block_count)
        )
        columns = f"grid-template-columns: repeat({grid}, 1fr)"
        overlays.append(f'<div class="cbir-blocks{" fine" * (grid > 2)}" style="{columns}">{cells}</div>')
    display.render_image_row(images, overlays, 6 if grid <= 2 else 10)


def render_block_histograms(part: PartExplanation, pair: Pair) -> None:
    blocks = part.query_blocks[pair[0]], part.result_blocks[pair[1]]
    names = [f"Query {pair[0] + 1}", f"Result {pair[1] + 1}"] if len(part.matrix) > 1 else ["Query", "Result"]
    bins = select_largest_bins(*blocks)
    bar_charts.render_histograms(part.part, dict(zip(names, blocks, strict=True)), bins)


def render_largest_differences(part: PartExplanation, pair: Pair, title: str = "") -> None:
    if part.part.distance_digest:
        st.caption("A plug-in's distance can't be split into its bins' shares.")
        return
    shares, colors = part.compute_bin_shares(*pair), get_bin_colors(part.part)
    bins = [index for index in np.argsort(-shares, kind="stable")[:5] if shares[index] > 0]
    swatches = [None] * len(bins) if colors is None else format_css_colors(colors[bins])
    rows = [
        (format_bin_name(part.part, index), swatch, float(shares[index]))
        for index, swatch in zip(bins, swatches, strict=True)
    ]
    default_title = f"What adds most to their distance of {part.matrix[pair]:.3f}" + ": nothing" * (not bins)
    display.render_share_bars(title or default_title, rows)


def _render_lifting_neighbors(
    context: PageContext, explanation: Explanation, roles: dict[str | None, str]
) -> None:
    st.markdown(
        f"**Re-ranking** took the distance from {explanation.fused:.3f} to {explanation.total:.3f}. "
        "These neighbours did most to lift the result:"
    )
    cards = [
        Card(path, f"{share:.0%} of the lift", roles.get(path, path))
        for path, share in explanation.lifted_by[:7]
    ]
    render_gallery(context, "lifted", cards, query_selector.SEARCH, max_columns=7)
