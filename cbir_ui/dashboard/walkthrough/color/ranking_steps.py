"""From distances to rankings, and what those are worth."""

import itertools
import math

import numpy as np
import streamlit as st

import cbir_core as cbir
from cbir_core.errors import UnlabeledError
from cbir_core.evaluation import (
    DEFAULT_MEASURES,
    MEASURES,
    compute_precision,
    compute_recall,
    find_relevant_ranks,
)
from cbir_core.experiments import rank_original
from cbir_core.imaging import DISTORTIONS, encode_data_url
from cbir_core.matching import MATCHINGS

from ....figures import evaluation as evaluation_figures
from ...panels import ladder
from ...panels.search_results import build_result_cards
from ...services.context import MAX_K, require_labels
from ...services.searching import run_search
from ...widgets import controls, display
from ...widgets.gallery import Card, render_gallery
from ...widgets.query_selector import ENLARGE
from ..lesson import StepContent, StepContext, format_index_code
from ..questions import build_maximum_question, build_range_question

CARD_COUNT = 5


def _get_relevant_labels(step: StepContext) -> tuple[str, ...]:
    """An image without a label has no relevant results until the user says what it shows."""
    require_labels(step.page)
    if step.query.labels:
        return step.query.labels
    collection, nearest = step.page.collection, run_search(step.page, step.index, step.query, 1).results
    category = controls.render_choice(
        "Which category should count as relevant for your image?",
        "category",
        {name: name for name in collection.categories},
        next((label for result in nearest for label in collection.get_labels(result.path)), None),
        is_default_stable=False,
    )
    return (category,)


def render_ranking(step: StepContext) -> StepContent:
    index, labels = step.index, set(_get_relevant_labels(step))
    results = run_search(step.page, index, step.query, len(index)).results
    hits = np.array([[not labels.isdisjoint(index.collection.get_labels(result.path)) for result in results]])
    if not hits.any():
        raise UnlabeledError(
            "No other image is of this one's category, so nothing can be relevant. Choose another."
        )
    k = controls.render_slider("k: how many images to retrieve", "k", 1, MAX_K, 10)
    last_rank = min(k, len(results))
    cards = [
        Card(path, label or "Unlabelled", f"{distance:.3f}", rank, int(hits[0, rank - 1]), rank == last_rank)
        for rank, (path, label, distance) in list(enumerate(results[:last_rank], 1))[-CARD_COUNT:]
    ]
    render_gallery(step.page, "ranking", cards, ENLARGE, max_columns=CARD_COUNT)
    display.render_hit_strip(hits[0, :MAX_K].tolist(), k)
    ranks = find_relevant_ranks(hits)
    hit_count, relevant_count = int(hits[0, :k].sum()), ranks.shape[1]
    cumulative_hits = np.cumsum(hits[0, : max(5 * relevant_count, 2 * k, 30)])
    curves = cumulative_hits / np.arange(1, len(cumulative_hits) + 1), cumulative_hits / relevant_count
    display.render_chart(
        evaluation_figures.plot_against_depth([curves], depth=k, is_compact=True),
        "This query's precision and recall",
    )
    score = {name: float(MEASURES[name].score(ranks, k)[0]) for name in DEFAULT_MEASURES}
    terms = [rf"\tfrac{{{number}}}{{{rank:.0f}}}" for number, rank in enumerate(ranks[0, :3], 1)]
    terms += [r"\dots"] * (relevant_count > len(terms))
    hits_code = f"(results.label == {min(labels)!r}).sum()"
    if index.collection.multiple_labels:
        hits_code = (
            f"sum(not set({sorted(labels)}).isdisjoint(photos.get_labels(path)) for path in results.path)"
        )
    doubled = float(compute_precision(ranks, 2 * k)[0])
    return StepContent(
        [
            rf"\text{{precision}} = \tfrac{{{hit_count}}}{{{k}}} = {score['precision']:.3f}",
            rf"\text{{recall}} = \tfrac{{{hit_count}}}{{{relevant_count}}} = {score['recall']:.3f}",
            rf"\text{{AP}} = \tfrac{{1}}{{{relevant_count}}} ({' + '.join(terms)}) = {score['map']:.3f}",
            rf"\text{{crossover}} = \text{{precision at }} {relevant_count} = {score['crossover']:.3f}",
        ],
        f"{format_index_code(index.method)}\n"
        f"results = index.search({repr(step.query.path) if step.query.path else 'picture.image'}, k={k})\n"
        f"{hits_code} / {k}  # precision",
        build_range_question(
            f"If k doubles to {2 * k}, what does precision do?",
            {"It falls": -1e-9, "It stays": 1e-9, "It rises": math.inf},
            doubled - score["precision"],
            f"It goes from {score['precision']:.3f} to {doubled:.3f}, and recall from {score['recall']:.3f} "
            f"to {compute_recall(ranks, 2 * k)[0]:.3f}. Recall can never fall as k grows.",
        ),
    )


def _select_robustness_method(step: StepContext) -> cbir.Method:
    """Precomputed vectors can't describe a changed image, and only members have a re-ranked distance."""
    method = step.page.method
    if not all(part.entry.reads_pixels for part in method.parts):
        return cbir.Method()
    return method if step.query.path else cbir.Method(parts=method.parts)


def render_robustness(step: StepContext) -> StepContent:
    labels = {name: distortion.label for name, distortion in DISTORTIONS.items()}
    name = controls.render_choice("Change the query", "change", labels, as_buttons=True, wrap=True)
    original, method = step.picture.image, _select_robustness_method(step)
    part, variants = method.parts[0], {"this method": method}
    if len(method.parts) == 1 and part.blocks > 1:
        variants = {
            matching.label: cbir.Method(
                parts=[part.replace_settings(matching=matching.name)], rerank=method.rerank
            )
            for matching in MATCHINGS.values()
        }

    def rank_after(distortion_name: str, variant: cbir.Method) -> tuple[int, float]:
        index = step.get_index(variant)
        position = index.positions.get(step.query.path or "", -1)
        return rank_original(index, original, DISTORTIONS[distortion_name].apply(original), position)

    outcomes = {label: rank_after(name, variant) for label, variant in variants.items()}
    left, right = st.columns([1.7, 1], gap="medium")
    with left:
        changed_url = encode_data_url(DISTORTIONS[name].apply(original))
        display.render_image_row([(step.image_url, "The original"), (changed_url, labels[name])], min_rem=6)
    with right:
        for label, (rank, _) in outcomes.items():
            st.metric(f"The original's rank: {label}", f"{rank:,}")
    display.render_caption(f"{method.label}, among {len(step.index):,} images.")
    return StepContent(
        [rf"D_{{\text{{{label}}}}} = {distance:.3f}" for label, (_, distance) in outcomes.items()],
        "from cbir_core.imaging import DISTORTIONS\n\n"
        f"{format_index_code(method)}\n"
        f"index.search(DISTORTIONS[{name!r}].apply(picture.image), k=3)",
        build_maximum_question(
            "Which change sends the original furthest down the ranking?",
            {label: rank_after(distortion_name, method)[0] for distortion_name, label in labels.items()},
            ",",
            "Its ranks: {}.",
        ),
        step.describe_substitute(method),
    )


def render_ladder(step: StepContext) -> StepContent:
    require_labels(step.page)
    runs = ladder.render_ladder(step.page, cbir.Protocol(), is_compact=True)
    names = {name.lower().replace(" ", "-"): name for name in runs}
    label = "See your image's results on a rung"
    rung = controls.render_choice(
        label,
        "rung",
        names,
        list(names)[-1],
        as_buttons=True,
        wrap=True,
        label_visibility="collapsed",
        width="stretch",
    )
    method = cbir.list_ablation_methods()[names[rung]]
    search = run_search(step.page, step.get_index(method), step.query, CARD_COUNT)
    render_gallery(step.page, "rung", build_result_cards(search), ENLARGE, max_columns=CARD_COUNT)
    display.render_caption(
        f"Bars: {runs[names[rung]].protocol}; 95% intervals. Images: your results on this rung."
    )
    precisions = [round(run.precision, 3) for run in runs.values()]
    steps = " ".join(f"{later - earlier:+.3f}" for earlier, later in itertools.pairwise(precisions))
    gains = {
        later: round(runs[later].map, 3) - round(runs[earlier].map, 3)
        for earlier, later in itertools.pairwise(runs)
    }
    return StepContent(
        [
            r"D = \sum_{\text{parts}} \text{weight} \times \text{distance} / \text{its mean}",
            rf"\text{{precision at 10}} = {precisions[0]:.3f} {steps} = {precisions[-1]:.3f}",
        ],
        "cbir.sweep(photos, cbir.list_ablation_methods().values()).table.precision",
        build_maximum_question(
            "Which idea adds most to mAP on this collection?", gains, "+.3f", "They add: {}."
        ),
        "" if method == step.page.method else f"the ladder's fixed methods; this rung is {method.label}",
    )
