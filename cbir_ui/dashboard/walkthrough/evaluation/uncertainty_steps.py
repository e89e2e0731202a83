"""How far a score can be trusted: intervals, paired tests and held-out queries."""

import itertools
import math

import numpy as np
import streamlit as st

import cbir_core as cbir
from cbir_core.evaluation import PERMUTATION_COUNT, ConfidenceInterval, Difference
from cbir_core.experiments import HoldoutScores, sample_intervals, score_holdout_splits
from cbir_core.methods import format_method

from ...widgets import controls, display
from ..corpus import open_corpus
from ..lesson import StepContent, StepContext, format_index_code, format_latex_integer
from ..questions import Question, build_range_question
from . import charts

MAX_SAMPLE_SIZE = 30
SMALL_SAMPLE_SIZE = 3
SECOND_METHODS = {
    "rgb": ("RGB", cbir.Method(space="rgb")),
    "bins": ("12³ bins", cbir.Method(bins=12)),
    "whole": ("No blocks", cbir.Method(grid=1)),
    "chi-squared": ("Chi-squared", cbir.Method(distance="chi-squared")),
    "euclidean": ("Euclidean", cbir.Method(distance="euclidean")),
}
SWEEP_SPACES = "hsv", "rgb", "ycbcr"
SWEEP_BINS = 8, 12
SWEEP_DISTANCES = "intersection", "chi-squared", "hellinger"
SHOWN_SPLIT_COUNT = 20


def render_intervals(step: StepContext) -> StepContent:
    corpus = open_corpus(step, requires_labels=True)
    size = controls.render_slider("Queries per category in a sample", "sample-size", 2, MAX_SAMPLE_SIZE, 3)
    (run,) = corpus.evaluate()

    def get_intervals(per_category: int) -> list[ConfidenceInterval]:
        return corpus.compute(lambda: sample_intervals(run, per_category), "intervals", per_category)

    intervals = get_intervals(size)
    width, larger_width = (
        float(np.mean([high - low for _, low, high in get_intervals(count)])) for count in (size, 4 * size)
    )
    is_covering = [low <= run.precision <= high for _, low, high in intervals]
    figure = charts.plot_sample_intervals(intervals, is_covering, run.precision)
    display.render_chart(figure, "The 95% intervals of repeated samples")
    display.render_caption(
        f"{sum(is_covering)} of {len(intervals)} intervals hold {run.precision:.3f}, the score of all "
        f"{len(run.queries):,} queries. Their mean width is {width:.3f}."
    )
    value, low, high = intervals[0]
    return corpus.build_content(
        [
            r"\bar{x} \pm t \, \tfrac{1}{C} \sqrt{\sum_c s_c^2 / n}",
            rf"\text{{categories: }} C = {len(run.categories)},\ n = {size}",
            rf"\text{{sample 1: }} {value:.3f},\ [{low:.3f}, {high:.3f}]",
        ],
        "from cbir_core.experiments import sample_intervals\n\n"
        f"{format_index_code(corpus.page.method)}\n"
        "run = cbir.evaluate(index)  # run.intervals has the intervals of all the queries\n"
        f"sample_intervals(run, per_category={size})[0]",
        build_range_question(
            "With four times the queries, how wide is an interval?",
            {"A quarter": 0.354, "A half": 0.707, "As wide": math.inf},
            larger_width / (width or 1),
            f"The mean width goes from {width:.3f} to {larger_width:.3f}. The standard error falls as 1/√n.",
        ),
    )


def render_paired_test(step: StepContext) -> StepContent:
    corpus = open_corpus(step, requires_labels=True).with_method(cbir.Method())
    labels = {name: label for name, (label, _) in SECOND_METHODS.items()}
    name = controls.render_choice(
        "A is the default method. B differs in one setting",
        "second-method",
        labels,
        as_buttons=True,
        wrap=True,
    )
    methods = cbir.Method(), SECOND_METHODS[name][1]
    first, second = corpus.evaluate(methods)

    def get_comparison(protocol: cbir.Protocol) -> tuple[np.ndarray, Difference, str]:
        first_run, second_run = corpus.evaluate(methods, protocol)

        def compare_runs() -> tuple[np.ndarray, Difference, str]:
            (comparison,) = cbir.compare(first_run, [second_run], per_category=False)
            return comparison.per_query, comparison.overall, comparison.verdict()

        return corpus.compute(compare_runs, "comparison", name, protocol.key)

    differences, overall, verdict = get_comparison(cbir.Protocol())
    _, sampled, sampled_verdict = get_comparison(cbir.Protocol(per_category=SMALL_SAMPLE_SIZE))
    left, right = st.columns([2, 3])
    with left:
        intervals = {"A": first.intervals["precision"], "B": second.intervals["precision"]}
        display.render_chart(charts.plot_method_intervals(intervals), "Each method's own interval")
    with right:
        display.render_chart(charts.plot_differences(differences), "The difference on each query")
    display.render_caption(verdict)
    extreme_count = round(overall.p * (PERMUTATION_COUNT + 1)) - 1
    own_difference = dict(zip(first.queries, differences, strict=True)).get(corpus.member_path or "")
    own_term = "" if own_difference is None else rf"\text{{this query: }} {own_difference:+.1f},\ "
    return corpus.build_content(
        [
            rf"{own_term}\text{{mean: }} \bar{{d}} = {overall.estimate.value:+.3f}",
            rf"p = \tfrac{{1 + {format_latex_integer(extreme_count)}}}"
            rf"{{1 + {format_latex_integer(PERMUTATION_COUNT)}}} = {overall.p:.4f}",
            rf"\text{{{extreme_count:,} random sign flips reach }} |\bar{{d}}|",
        ],
        f"a, b = cbir.sweep(photos, [cbir.Method(), cbir.parse_method({format_method(methods[1])!r})])\n"
        "cbir.compare(a, [b])[0].overall.p",
        Question(
            f"With {SMALL_SAMPLE_SIZE} queries per category, does the test tell A from B?",
            ["Yes", "No"],
            ["Yes" if sampled.significant else "No"],
            sampled_verdict,
        ),
    )


def render_overfitting(step: StepContext) -> StepContent:
    corpus = open_corpus(step, requires_labels=True).with_method(cbir.Method())
    runs = corpus.evaluate(
        cbir.Method(space=space, bins=bins, distance=distance)
        for space, bins, distance in itertools.product(SWEEP_SPACES, SWEEP_BINS, SWEEP_DISTANCES)
    )
    half_size = max(int(np.bincount(runs[0].query_categories).max()) // 2, 1)

    def get_scores(per_category: int) -> HoldoutScores:
        return corpus.compute(lambda: score_holdout_splits(runs, per_category), "holdout", per_category)

    left, right = st.columns(2, gap="medium")
    with right:
        size = controls.render_slider("Tuning queries per category", "tuning-size", 1, half_size, 1)
        scores = get_scores(size)
        display.render_chart(charts.plot_selection_curve(scores), "The winner against the settings tried")
    with left:
        split = (
            controls.render_slider("Random split of the queries", "split-number", 1, SHOWN_SPLIT_COUNT, 1) - 1
        )
        figure = charts.plot_split(scores, split, [run.method.label for run in runs])
        display.render_chart(figure, "Each setting on the tuning and on the held-out queries")
    winner = scores.winners[split]
    display.render_caption(
        f"Split {split + 1} picks “{runs[winner].method}”: {scores.tuning[split, winner]:.3f} on "
        f"its tuning queries, {scores.held_out[split, winner]:.3f} on the rest."
    )
    tuning, held_out = np.round(scores.compute_winner_means(), 3)
    half_tuning, half_held_out = np.round(get_scores(half_size).compute_winner_means(), 3)
    return corpus.build_content(
        [
            r"w = \arg\max_s P_{\text{tuning}}(s)",
            rf"\bar{{P}}_{{\text{{tuning}}}}(w) = {tuning:.3f} \text{{ in {len(scores.tuning):,} splits}}",
            rf"\bar{{P}}_{{\text{{held out}}}}(w) = {held_out:.3f}",
        ],
        "from cbir_core.experiments import score_holdout_splits\n\n"
        "methods = [\n    cbir.Method(space=space, bins=bins, distance=distance)\n"
        f"    for space in {SWEEP_SPACES} for bins in {SWEEP_BINS}\n"
        f"    for distance in {SWEEP_DISTANCES}\n]\n"
        f"score_holdout_splits(cbir.sweep(photos, methods), per_category={size}).compute_winner_means()",
        build_range_question(
            "Tune on half of the queries. How far does the winner fall on the rest?",
            {"Not at all": 1e-9, "Up to 0.02": 0.02 + 1e-9, "Further": math.inf},
            half_tuning - half_held_out,
            f"It scores {half_tuning:.3f} on the half that chose it, and {half_held_out:.3f} on the other. "
            "Report the second.",
        ),
        "" if step.page.method == corpus.page.method else f"{len(runs)} colour histograms",
    )
