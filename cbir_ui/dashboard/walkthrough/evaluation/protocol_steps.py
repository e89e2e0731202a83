"""What moves a score while the method stays the same: chance, the protocol and duplicates."""

import numpy as np

import cbir_core as cbir
from cbir_core.evaluation import score_ranking
from cbir_core.experiments import insert_copies, score_with_copies, simulate_chance
from cbir_core.runtime import format_count
from cbir_core.search import MemberPath

from ...widgets import controls, display
from ..corpus import ROW_LENGTH, Corpus, open_corpus
from ..lesson import StepContent, StepContext, format_index_code
from ..questions import build_maximum_question, build_range_question, build_trend_question
from . import charts

MAX_COPIES = 5
SEED_COUNT = 20
PROTOCOL_LABELS = {
    "standard": "Standard",
    "counted": "Query counted",
    "seed": "Lucky sample",
    "picked": "Picked queries",
}


def render_chance(step: StepContext) -> StepContent:
    corpus = open_corpus(step, requires_labels=True)
    hits, labels = corpus.hits, corpus.index.labels
    other_labels = list(dict.fromkeys(labels[position] for position in corpus.ranking if not hits[position]))
    other_labels.sort(key=str)
    max_count = len(other_labels) + 1
    count = controls.render_slider(
        "Categories in the collection", "category-count", min(2, max_count), max_count, max_count
    )
    kept_labels = set(other_labels[: count - 1])
    ranking = [position for position in corpus.ranking if hits[position] or labels[position] in kept_labels]
    relevant_count, image_count = int(hits.sum()), len(ranking)

    def get_chance(measure: str, size: int = image_count) -> tuple[float, np.ndarray]:
        return corpus.compute(
            lambda: simulate_chance(relevant_count, size, measure), "chance", relevant_count, size, measure
        )

    (expected, samples), score = get_chance("map"), score_ranking(hits[ranking], "map")
    shuffled = np.random.default_rng(0).permutation(sorted(ranking))[:ROW_LENGTH]
    corpus.render_row("The first results of one shuffle", shuffled, hits[shuffled])
    display.render_chart(charts.plot_chance(samples, expected, score), "The AP of random rankings")
    precision = get_chance("precision")[0]
    return corpus.build_content(
        [
            rf"E[\text{{P@10}}] = \tfrac{{{relevant_count}}}{{{max(image_count, 10)}}} = {precision:.3f}",
            rf"E[\text{{AP}}] = {expected:.3f}",
            rf"\text{{this query's AP}} = {score:.3f}",
        ],
        "from cbir_core.experiments import simulate_chance\n\n"
        f"simulate_chance(relevant_count={relevant_count}, image_count={image_count}).expected  # of AP",
        build_trend_question(
            "Double the collection with irrelevant images. What does chance AP do?",
            expected,
            get_chance("map", 2 * image_count)[0],
            "Scores on different collections can't be compared.",
        ),
    )


def _evaluate_protocols(index: cbir.Index) -> dict[str, tuple[dict, cbir.Evaluation]]:
    """Return each protocol's keyword arguments for `evaluate`, and its result."""
    standard = cbir.evaluate(index)
    best_paths = [
        MemberPath(standard.queries[standard.find_extreme_queries(category, 1)[1][0]])
        for category in range(len(standard.categories))
    ]
    best_seed = max(
        range(SEED_COUNT),
        key=lambda seed: round(cbir.evaluate(index, per_category=1, seed=seed).precision, 9),
    )
    options: dict[str, dict] = {
        "counted": {"count_query": True},
        "seed": {"per_category": 1, "seed": best_seed},
        "picked": {"queries": best_paths},
    }
    runs = {name: (arguments, cbir.evaluate(index, **arguments)) for name, arguments in options.items()}
    return {"standard": ({}, standard)} | runs


def _render_protocol_row(corpus: Corpus, name: str, run: cbir.Evaluation) -> None:
    results = corpus.ranking[:ROW_LENGTH]
    if name in ("seed", "picked"):
        title = (
            f"One random query per category, from the best of {SEED_COUNT} seeds, with its P@10"
            if name == "seed"
            else "Only the best query of each category, with its P@10"
        )
        positions = [corpus.index.positions[path] for path in run.queries[:ROW_LENGTH]]
        corpus.render_row(title, positions, captions=[f"{score:.1f}" for score in run.scores["precision"]])
    elif name == "counted" and corpus.member_path:
        positions, hits = [corpus.query.member_indices[0], *results[:-1]], [True, *corpus.hits[results[:-1]]]
        corpus.render_row(f"The query finds itself first: {sum(hits)} relevant", positions, hits, selected=0)
    else:
        title = "The query is left out of its results" if corpus.member_path else "Your image is not a member"
        corpus.render_row(f"{title}: {corpus.hits[results].sum()} relevant", results, corpus.hits[results])


def render_protocols(step: StepContext) -> StepContent:
    corpus = open_corpus(step, requires_labels=True)
    name = controls.render_choice("Protocol", "protocol-variant", PROTOCOL_LABELS, as_buttons=True, wrap=True)
    index = corpus.index
    variants = corpus.compute(lambda: _evaluate_protocols(index), "protocols", queue="light")
    (options, run), standard, counted = variants[name], variants["standard"][1], variants["counted"][1]
    _render_protocol_row(corpus, name, run)
    scores = {PROTOCOL_LABELS[key]: other.precision for key, (_, other) in variants.items()}
    figure = charts.plot_scores(scores, [PROTOCOL_LABELS[name]], "Mean P@10 of one method")
    display.render_chart(figure, "Precision under four protocols")
    arguments = "".join(f", {key}={value!r}" for key, value in options.items())
    query_count = len(run.queries)
    return corpus.build_content(
        [
            rf"\text{{P@10 of {query_count:,} queries}} = {run.precision:.3f}",
            rf"\text{{gain}} = {run.precision:.3f} - {standard.precision:.3f} = "
            rf"{round(run.precision, 3) - round(standard.precision, 3):+.3f}",
        ],
        f"{format_index_code(index.method)}\ncbir.evaluate(index{arguments}).precision",
        build_maximum_question(
            "Which measure gains most when the query is counted?",
            {
                title: round(counted.overall[measure], 3) - round(standard.overall[measure], 3)
                for measure, title in {"precision": "P@10", "recall": "Recall at 10", "map": "mAP"}.items()
            },
            "+.3f",
            "The gains: {}. Always state the protocol.",
        ),
    )


def render_duplicates(step: StepContext) -> StepContent:
    corpus = open_corpus(step, requires_labels=True)
    copy_count = controls.render_slider(
        "Copies of every image: the same pixels, in other bytes", "copy-count", 0, MAX_COPIES, 2
    )
    index, own_position = corpus.index, int(corpus.query.member_indices[0])
    precisions = corpus.compute(lambda: score_with_copies(index, MAX_COPIES), "copies", queue="light")
    # An external query has no copies in the collection.
    positions = insert_copies(corpus.ranking[:ROW_LENGTH], own_position, copy_count)
    positions = positions[positions >= 0][:ROW_LENGTH]
    hits = corpus.hits[positions] | (positions == own_position)
    distinct_count = len(set(positions.tolist()) - {own_position})
    title = f"{hits.sum()} relevant, in {format_count(distinct_count, 'different image')} besides the query"
    corpus.render_row(title, positions, hits)
    display.render_chart(charts.plot_copies(precisions, copy_count), "Precision against the number of copies")
    inflation = round(precisions[1], 3) - round(precisions[0], 3)
    return corpus.build_content(
        [
            rf"\text{{this query: }} \tfrac{{{corpus.hits[corpus.ranking[:ROW_LENGTH]].sum()}}}{{10}} "
            rf"\to \tfrac{{{hits.sum()}}}{{10}}",
            rf"\text{{all queries: }} {precisions[0]:.3f} \to {precisions[copy_count]:.3f}",
        ],
        "from cbir_core.experiments import score_with_copies\n\n"
        f"{format_index_code(index.method)}\n"
        "# Byte-identical files are merged. Files saved again are not: cbir.find_duplicates finds those.\n"
        f"score_with_copies(index, {copy_count})[-1]",
        build_range_question(
            "One copy of every image adds how much to P@10?",
            {"Under 0.02": 0.02 - 1e-9, "0.02 to 0.1": 0.1 + 1e-9, "Over 0.1": np.inf},
            inflation,
            f"It adds {inflation:.3f}. The query's copy is a certain hit, and the list ends at rank 5 of the "
            "original one.",
        ),
    )
