"""Two comparisons that need a fair baseline: feedback against paging, and learned against handcrafted."""

import numpy as np

import cbir_core as cbir
from cbir_core.matching import select_top_k

from ...widgets import controls, display
from ..corpus import ROW_LENGTH, Corpus, open_corpus
from ..lesson import StepContent, StepContext, format_index_code
from ..questions import build_maximum_question, build_trend_question
from . import charts

ROUND_COUNT = 3
FEEDBACK_QUERIES_PER_CATEGORY = 5
HANDCRAFTED_FEATURES = {"gradients": ("Gradients", "gradients"), "color": ("Colour", "color")}
LEARNED_FEATURES = {
    "shape-patches": ("Shape patches", "fisher-shape whiten=yes"),
    "color-patches": ("Colour patches", "fisher-color whiten=yes"),
}
PRETRAINED_FEATURES = {"dinov2": ("DINOv2", "dinov2")}


def _list_feedback_pages(corpus: Corpus) -> list[np.ndarray]:
    """Return the results of each round, given the judgments of all the earlier rounds."""
    index, query, hits, pages = corpus.index, corpus.query, corpus.hits, [corpus.ranking[:ROW_LENGTH]]

    def run_rounds() -> list[np.ndarray]:
        for _ in range(ROUND_COUNT):
            judged = np.concatenate(pages)
            right, wrong = (
                [index.encoder.members.take([position]) for position in judged[hits[judged] == verdict]]
                for verdict in (True, False)
            )
            distances = index.compute_feedback_distances([query, *right], wrong)
            nearest = select_top_k(distances, ROW_LENGTH)
            pages.append(nearest[np.isfinite(distances[nearest])])
        return pages

    return corpus.compute_for_query(run_rounds, "feedback", corpus.step.query.labels)


def render_feedback(step: StepContext) -> StepContent:
    corpus = open_corpus(step, requires_labels=True)
    number = controls.render_slider("Rounds of ten judgements", "feedback-round", 0, ROUND_COUNT, 1)
    index, hits, pages = corpus.index, corpus.hits, _list_feedback_pages(corpus)
    recall = corpus.compute(
        lambda: cbir.simulate_feedback(index, ROUND_COUNT, per_category=FEEDBACK_QUERIES_PER_CATEGORY).recall,
        "feedback",
        queue="light",
    )
    hit_counts = [int(hits[page].sum()) for page in pages]
    paging_counts = [
        int(hits[corpus.ranking[ROW_LENGTH * page :][:ROW_LENGTH]].sum()) for page in range(len(pages))
    ]
    title = f"The next ten: {hit_counts[number]} relevant with feedback, {paging_counts[number]} by paging on"
    title = title if len(pages[number]) else "Every image has been judged"
    corpus.render_row(
        title if number else "The first ten, before any judgement", pages[number], hits[pages[number]]
    )
    display.render_chart(charts.plot_feedback(recall, number), "Recall with and without feedback")

    def format_recall(label: str, counts: list[int]) -> str:
        terms, total = " + ".join(map(str, counts[: number + 1])), int(hits.sum())
        value = sum(counts[: number + 1]) / total
        return rf"\text{{recall}}_{{\text{{{label}}}}} = \tfrac{{{terms}}}{{{total}}} = {value:.3f}"

    return corpus.build_content(
        [
            format_recall("feedback", hit_counts),
            format_recall("paging", paging_counts),
            rf"\text{{means: }} {recall.with_feedback[number].value:.3f} \text{{ and }} "
            f"{recall.without_feedback[number].value:.3f}",
        ],
        f"{format_index_code(index.method)}\n"
        "# One round is index.search(query, right=[...], wrong=[...]).\n"
        f"scores = cbir.simulate_feedback(index, rounds={ROUND_COUNT}, "
        f"per_category={FEEDBACK_QUERIES_PER_CATEGORY})\n"
        f"scores.recall.with_feedback[{number}].value",
        build_trend_question(
            f"From round 1 to round {ROUND_COUNT}, what does precision on the next ten do?",
            hit_counts[1] / ROW_LENGTH,
            hit_counts[-1] / ROW_LENGTH,
            f"By then {sum(hit_counts[:-1])} of its {hits.sum()} relevant images are already judged.",
        ),
    )


def is_model_available() -> bool:
    """Whether the pretrained model runs without an installation or a download."""
    part = cbir.Part("dinov2")
    entry = part.entry
    return bool(
        not entry.check_dependencies() and entry.weights and entry.weights.get_local_revision(**part.values)
    )


def render_learned_features(step: StepContext) -> StepContent:
    corpus = open_corpus(step, requires_labels=True)
    features = HANDCRAFTED_FEATURES | LEARNED_FEATURES
    offered = features | PRETRAINED_FEATURES if is_model_available() else features
    labels = {name: label for name, (label, _) in offered.items()}
    name = controls.render_choice(
        "Features",
        "feature-set",
        labels,
        "color-patches",
        as_buttons=True,
        wrap=True,
        label_visibility="collapsed",
    )
    # The model takes far longer than the others, so it runs only once it is selected.
    methods = {label: cbir.parse_method(text) for label, text in (features | {name: offered[name]}).values()}
    runs = dict(zip(methods, corpus.evaluate(methods.values()), strict=True))
    baseline, run = runs["Colour"], runs[labels[name]]
    selected = corpus.with_method(methods[labels[name]])
    results = selected.ranking[:ROW_LENGTH]
    # Relevance comes from one method, so that a guessed label doesn't change with the features.
    hits = corpus.hits[[corpus.index.positions[selected.index.paths[position]] for position in results]]
    selected.render_row(f"{labels[name]}: {hits.sum()} relevant", results, hits)
    learned_labels = [label for label, _ in (LEARNED_FEATURES | PRETRAINED_FEATURES).values()]
    figure = charts.plot_scores(
        {label: other.precision for label, other in runs.items()},
        learned_labels,
        "Mean P@10 (blue: learned)",
    )
    display.render_chart(figure, "The precision of handcrafted and of learned features")
    display.render_caption(
        "DINOv2 is a pretrained network, run here on every image."
        if name in PRETRAINED_FEATURES
        else "No neural network is shown: the patches use a learned vocabulary, and whitening learned on "
        + "these images. "
        + ("Select DINOv2 to run one." if offered != features else "DINOv2 is offered once it is downloaded.")
    )
    difference = round(run.precision, 3) - round(baseline.precision, 3)
    return selected.build_content(
        [
            rf"\text{{this query: }} \tfrac{{{hits.sum()}}}{{10}}",
            rf"\text{{all queries: }} {run.precision:.3f}",
            rf"\text{{against colour: }} {difference:+.3f}",
        ],
        f"{format_index_code(selected.page.method)}\ncbir.evaluate(index).precision",
        build_maximum_question(
            "Which features have the best mAP, over the whole ranking?",
            {label: other.map for label, other in runs.items()},
            ".3f",
            "Their mAP: {}. A gain in the first ten need not hold further down.",
        ),
        substitute="",  # the chart names every method
    )
