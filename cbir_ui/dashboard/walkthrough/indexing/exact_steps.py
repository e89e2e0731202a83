"""Two exact searches: comparing every image, and skipping those that a lower bound excludes."""

import math

import numpy as np

import cbir_core as cbir
from cbir_core.matching import Pruning, TiledScorer

from ...widgets import controls, display
from ..corpus import ROW_LENGTH, open_corpus
from ..lesson import StepContent, StepContext, format_latex_integer
from ..questions import build_range_question
from . import charts

MAX_K = 50


def render_exhaustive_search(step: StepContext) -> StepContent:
    corpus = open_corpus(step).with_method(cbir.Method())
    distances, nearest, image_count = corpus.distances, corpus.ranking[:ROW_LENGTH], len(corpus.index)
    scan_count = controls.render_slider(
        "Images compared so far", "scan-count", 1, image_count, image_count // 2
    )
    results = corpus.rank_images(distances[:scan_count], ROW_LENGTH)
    ranks = [corpus.ranking.tolist().index(position) + 1 for position in results]
    title = f"The nearest so far, with their final ranks: {np.isin(results, nearest).sum()} in the top ten"
    corpus.render_row(title, results, captions=[f"{rank}{' ★' * (rank <= ROW_LENGTH)}" for rank in ranks])
    figure = charts.plot_scan(distances, corpus.ranking, scan_count)
    display.render_chart(figure, "Each image's distance, in storage order")
    blocks, width, _ = corpus.query.vectors[0].layout
    required_count, pair_count = int(nearest.max()) + 1, math.comb(image_count, 2)
    return corpus.build_content(
        [
            rf"\text{{one pair: }} {blocks}^2 \times {width} = {format_latex_integer(blocks**2 * width)}"
            r" \text{ bins}",
            rf"\text{{one query: }} N = {format_latex_integer(image_count)} \text{{ pairs}}",
            rf"\text{{all pairs: }} \tfrac{{N(N-1)}}{{2}} = {format_latex_integer(pair_count)}",
            r"N = 10^6: \tfrac{N(N-1)}{2} \approx 5 \times 10^{11}",
        ],
        f"{corpus.format_search_code()}\n"
        "distances = index.compute_distances(index.encoder.encode_image(query))\n"
        "distances.size  # one comparison per image",
        build_range_question(
            "After how much of the scan is the top ten complete?",
            {"Under half": 0.5, "Half to 80%": 0.8, "Over 80%": math.inf},
            required_count / image_count,
            f"The last of them is image {required_count:,} of {image_count:,}. Only a full scan proves that "
            "none is left.",
        ),
    )


def render_lower_bounds(step: StepContext) -> StepContent:
    corpus = open_corpus(step).with_method(cbir.Method())
    ranking, (scorer,) = corpus.ranking, corpus.index.scorer.part_scorers
    k = controls.render_slider("k: how many results", "top-k", 1, min(MAX_K, len(ranking)), 10)
    assert isinstance(scorer, TiledScorer)
    query_vectors = corpus.query.vectors[0]
    all_bounds = corpus.compute_for_query(
        lambda: Pruning(scorer).compute_lower_bounds(query_vectors), "bounds"
    )
    order = corpus.rank_images(all_bounds, len(ranking))
    bounds, distances = all_bounds[order], corpus.distances[order]
    thresholds = corpus.distances[ranking]
    candidate_counts = np.searchsorted(bounds, thresholds, side="right")
    threshold, candidate_count = thresholds[k - 1], int(candidate_counts[k - 1])
    figure = charts.plot_bounds(bounds, distances, threshold, candidate_count)
    display.render_chart(figure, "Each image's lower bound and its distance")
    display.render_caption(
        f"Only {candidate_count:,} of {len(order):,} images need their blocks matched. The bound compares "
        "whole-image histograms: no pairing of blocks can share more pixels."
    )
    formulas = [
        r"L \le 4 \, (1 - \sum_b \min(q_b, x_b)) \le D",
        rf"\text{{the }} k\text{{-th distance: }} D_{{{k}}} = {threshold:.3f}",
    ]
    if candidate_count < len(order):
        formulas.append(
            rf"\text{{image {candidate_count + 1}: }} L = {bounds[candidate_count]:.3f} > D_{{{k}}}"
        )
    return corpus.build_content(
        formulas,
        "from cbir_core.matching import Pruning\n\n"
        f"{corpus.format_search_code()}\n"
        "vectors = index.encoder.encode_image(query).vectors[0]\n"
        "bounds = Pruning(index.scorer.part_scorers[0]).compute_lower_bounds(vectors)\n"
        f"(bounds <= index.search(query, k={k}).distance.max()).sum()"
        + " - 1  # less the query itself"
        * bool(corpus.member_path),
        build_range_question(
            "For the single nearest image, how many must be matched?",
            {"Just 1": 2, "2 to 10": 11, "Over 10": math.inf},
            candidate_counts[0],
            f"Bounds up to the nearest distance, {thresholds[0]:.3f}: {candidate_counts[0]}.",
        ),
    )
