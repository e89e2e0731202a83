"""Neighbour graphs: searching one greedily or with a beam, and re-ranking by diffusion on one."""

import math
from typing import Any

import numpy as np
import streamlit as st

import cbir_core as cbir
from cbir_core.methods import OVERLAP_WEIGHT
from cbir_core.search import SmallWorldGraph, compute_projection

from ...widgets import controls, display
from ..corpus import ROW_LENGTH, Corpus, open_corpus
from ..lesson import StepContent, StepContext
from ..questions import Question, build_range_question, build_trend_question
from . import charts

MAX_BEAM_WIDTH = 30


def _get_graph(corpus: Corpus) -> tuple[SmallWorldGraph, np.ndarray]:
    """Return the graph, and each node's coordinates on the collection's map."""
    index = corpus.index
    return corpus.compute(
        lambda: (SmallWorldGraph(index.compute_all_distances()), compute_projection(index).points),
        "graph",
        queue="light",
    )


def _render_entry_slider(corpus: Corpus) -> int:
    """The default is the image farthest from the query, so that the walk has several hops."""
    farthest = int(corpus.ranking[-1])
    return controls.render_slider("Start at image", "walk-entry", 1, len(corpus.index), farthest + 1) - 1


def _format_walk_code(corpus: Corpus, beam_width: int, entry: int) -> str:
    return (
        "from cbir_core.search import SmallWorldGraph\n\n"
        f"{corpus.format_search_code()}\n"
        "graph = SmallWorldGraph(index.compute_all_distances())\n"
        "(distances,) = index.compute_distances(index.encoder.encode_image(query))\n"
        f"walk = graph.search(distances, beam_width={beam_width}, entry={entry})\n"
        "len(walk.results)  # the comparisons of the whole walk"
    )


def render_greedy_walk(step: StepContext) -> StepContent:
    corpus = open_corpus(step).with_method(cbir.Method())
    (graph, points), distances = _get_graph(corpus), corpus.distances
    left, right = st.columns(2, gap="medium")
    with right:
        entry = _render_entry_slider(corpus)
    walk = graph.search(distances, 1, entry)
    hop_count = len(walk.expanded) - 1
    with left:
        hop = controls.render_slider("Hops", "walk-hops", 0, hop_count, hop_count)
    path, node, target = walk.expanded[: hop + 1], walk.expanded[hop], int(distances.argmin())
    compared = [neighbor for neighbors in walk.compared[: hop + 1] for neighbor in neighbors]
    figure = charts.plot_walk(points, graph.neighbors, target, compared, path)
    display.render_chart(figure, "The walk on a map of the collection")
    if hop < hop_count:
        title = "The path so far, with each image's distance"
    elif distances[node] == distances[target]:
        title = "The walk has reached the nearest image" + ": the query itself" * bool(corpus.member_path)
    else:
        title = f"A dead end: no neighbour is nearer, but {(distances < distances[node]).sum():,} images are"
    shown = path[-ROW_LENGTH:]
    corpus.render_row(title, shown, captions=[f"{distances[position]:.2f}" for position in shown])
    neighbor_distance = distances[graph.neighbors[node]].min()
    entries = range(0, len(distances), max(len(distances) // 100, 1))
    success_count = corpus.compute_for_query(
        lambda: sum(
            distances[graph.search(distances, 1, start).results[0]] == distances[target] for start in entries
        ),
        "walks",
    )
    return corpus.build_content(
        [
            rf"\text{{here: }} D = {distances[node]:.2f}",
            rf"\text{{best of {len(graph.neighbors[node])} neighbours: }} {neighbor_distance:.2f}"
            rf"\text{{, so {'move' if hop < hop_count else 'stop'}}}",
            rf"\text{{compared: {len(compared) + 1}, in the end {len(walk.results)} of {len(distances):,}}}",
        ],
        _format_walk_code(corpus, 1, entry),
        build_range_question(
            "From how many starts does the walk reach the nearest image?",
            {"Under half": 0.5, "Most": 1, "All": math.inf},
            success_count / len(entries),
            f"From {success_count} of {len(entries)} tried. A walk stops wherever no neighbour is nearer.",
        ),
    )


def render_beam_search(step: StepContext) -> StepContent:
    corpus = open_corpus(step).with_method(cbir.Method())
    (graph, points), distances, nearest = _get_graph(corpus), corpus.distances, corpus.ranking[:ROW_LENGTH]
    left, right = st.columns(2, gap="medium")
    with left:
        beam_width = controls.render_slider("Beam width", "beam-width", 1, MAX_BEAM_WIDTH, 1)
    with right:
        entry = _render_entry_slider(corpus)
    walks = [graph.search(distances, width, entry) for width in range(1, MAX_BEAM_WIDTH + 1)]
    walk = walks[beam_width - 1]
    figure = charts.plot_walk(points, graph.neighbors, int(distances.argmin()), walk.results)
    display.render_chart(figure, "The compared images on a map of the collection")
    is_found = np.isin(nearest, walk.results)
    corpus.render_row(
        f"The true top ten: {is_found.sum()} found ✓ in {len(walk.results)} comparisons", nearest, is_found
    )
    complete_width = next(
        (width for width, other in enumerate(walks, 1) if other.compute_recall(nearest) == 1),
        MAX_BEAM_WIDTH + 1,
    )
    return corpus.build_content(
        [
            rf"\text{{recall}} = \tfrac{{{is_found.sum()}}}{{10}} = {walk.compute_recall(nearest):.2f}",
            rf"\text{{cost}} = \tfrac{{{len(walk.results)}}}{{{len(distances)}}} = "
            rf"{len(walk.results) / len(distances):.2f} \text{{ of a scan}}",
        ],
        _format_walk_code(corpus, beam_width, entry),
        build_range_question(
            "How wide must the beam be to find all ten?",
            {"1 to 3": 4, "4 to 10": 11, "Over 10": math.inf},
            complete_width,
            f"A width of {complete_width} does, in {len(walks[complete_width - 1].results)} comparisons."
            if complete_width <= MAX_BEAM_WIDTH
            else f"Even a width of {MAX_BEAM_WIDTH} misses some.",
        ),
    )


def _build_diffusion_question(plain: Corpus, diffused: Corpus, overlaps: np.ndarray) -> Question:
    if plain.own_hits is None:
        count = int(np.count_nonzero(overlaps > 0.1))
        upper_bounds = {"Under a tenth": 0.1, "A tenth to half": 0.5, "Over half": math.inf}
        prompt = "What share of the images overlaps the query's walks by more than 0.1?"
        return build_range_question(
            prompt, upper_bounds, count / len(overlaps), f"{count:,} of {len(overlaps):,} do."
        )
    before, after = plain.evaluate([plain.page.method, diffused.page.method])
    return build_trend_question(
        "Over all the queries, what does diffusion do to P@10?",
        before.precision,
        after.precision,
        "It helps where the query's neighbours are relevant, and hurts where they lead elsewhere.",
    )


def render_diffusion(step: StepContext) -> StepContent:
    plain = open_corpus(step).with_method(cbir.Method())
    diffused = plain.with_method(cbir.Method(rerank="diffusion"))
    column = (
        controls.render_slider("Explain the result at rank", "diffusion-rank", 1, ROW_LENGTH, ROW_LENGTH) - 1
    )
    before, after, hits = plain.ranking[:ROW_LENGTH], diffused.ranking[:ROW_LENGTH], plain.own_hits
    former_ranks = {position: rank for rank, position in enumerate(plain.ranking.tolist(), 1)}
    captions = [f"was {former_ranks[position]}" for position in after.tolist()]

    def render_ranking(title: str, results: np.ndarray, **options: Any) -> None:
        verdicts = None if hits is None else hits[results]
        outcome = "" if verdicts is None else f": {verdicts.sum()} relevant"
        plain.render_row(title + outcome, results, verdicts, **options)

    render_ranking("By distance", before)
    render_ranking("After diffusion", after, captions=captions, selected=column)
    position, path = after[column], plain.index.paths[after[column]]
    contributors = diffused.index.explain(diffused.query, path).lifted_by[:ROW_LENGTH]
    plain.render_row(
        f"Result {column + 1} is lifted by the walks from these images"
        if contributors
        else "No walk leads to it",
        [plain.index.positions[other] for other, _ in contributors],
        captions=[f"{share:.0%}" for _, share in contributors],
    )
    is_apart = plain.distances > 0
    overlaps = np.log(
        np.divide(plain.distances, diffused.distances, out=np.ones(len(is_apart)), where=is_apart)
    )
    overlaps /= OVERLAP_WEIGHT
    return diffused.build_content(
        [
            rf"D' = D \, e^{{-{OVERLAP_WEIGHT:g} \times \text{{overlap of the walks}}}}",
            rf"= {plain.distances[position]:.3f} \, e^{{-{OVERLAP_WEIGHT:g} \times "
            rf"{overlaps[position]:.3f}}} \approx {diffused.distances[position]:.3f}",
        ],
        f"{diffused.format_search_code()}\n"
        f"explanation = index.explain(query, {path!r})  # its lifted_by is the last row\n"
        "explanation.total",
        _build_diffusion_question(plain, diffused, overlaps),
        "" if step.page.method == plain.page.method else None,
    )
