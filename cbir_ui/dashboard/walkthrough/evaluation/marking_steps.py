"""Precision, AP and nDCG of ten results that the user marks."""

import re
from collections.abc import Sequence

import numpy as np
import streamlit as st

from cbir_core.errors import CbirError
from cbir_core.evaluation import score_ranking

from ...state import query_params
from ...widgets import controls
from ...widgets.gallery import Action, Card, render_gallery
from ...widgets.thumbnail_row import Bar, render_query_line, render_rank_bars
from ..corpus import ROW_LENGTH, Corpus, open_corpus
from ..lesson import StepContent, StepContext
from ..questions import Question, build_maximum_question, build_trend_question

MAX_GRADE = 2
ORDERS = {"retrieved": "As retrieved", "reversed": "Reversed", "best": "Hits first", "worst": "Hits last"}


def _parse_grades(text: str) -> np.ndarray:
    if not re.fullmatch(f"[0-{MAX_GRADE}]{{{ROW_LENGTH}}}", text):
        raise CbirError(f"It must be {ROW_LENGTH} digits from 0 to {MAX_GRADE}.")
    return np.array(list(text), int)


def _render_marked_results(corpus: Corpus, max_grade: int, order_name: str = "retrieved") -> np.ndarray:
    """Render the results, and return their grades in the displayed order. A click cycles a grade."""
    positions = corpus.ranking[:ROW_LENGTH]
    paths, initial_grades = [corpus.index.paths[position] for position in positions], corpus.hits[positions]
    stored_grades = query_params.read_value("result-grades", _parse_grades, initial_grades.astype(int))
    grades = np.minimum(stored_grades, max_grade)

    def cycle_grade(path: str) -> None:
        # Read again, since a second click may arrive before the page has rerun.
        changed, column = query_params.read_value("result-grades", _parse_grades, grades), paths.index(path)
        digits = list(map(str, changed))
        digits[column] = str((min(changed[column], max_grade) + 1) % (max_grade + 1))
        query_params.update_view({"result-grades": "".join(digits)})

    ranks = np.arange(ROW_LENGTH)
    sort_keys = {"retrieved": ranks, "reversed": -ranks, "best": -grades, "worst": grades}
    order = np.argsort(sort_keys[order_name], kind="stable").tolist()
    cards = [
        Card(paths[column], paths[column], "", rank, int(grades[column]), bool(grades[column] > 1))
        for rank, column in enumerate(order, 1)
    ]
    instruction = "grade it: ✕ 0, ✓ 1 or ✓✓ 2" if max_grade > 1 else "mark it relevant ✓ or not ✕"
    origin = " The marks start from the labels." * bool(corpus.hits.any())
    render_query_line(corpus.step.query.get_data_url(), f"Click a result to {instruction}.{origin}")
    with st.container(key="marked-results"):
        render_gallery(corpus.page, "marks", cards, Action("Change the mark", cycle_grade))
    return grades[order]


def _score_marks(grades: np.ndarray, measure: str, k: int = ROW_LENGTH) -> float:
    """Return 0 for a list without hits, for which `score_ranking` returns NaN."""
    return score_ranking(grades, measure, k) if grades.any() else 0.0


def _build_content(
    corpus: Corpus, grades: np.ndarray, measure: str, formulas: Sequence[str], question: Question
) -> StepContent:
    call = f"score_ranking(grades, {measure!r})"
    if not grades.any():
        corpus.notes.append("Nothing is marked relevant yet. An evaluation would leave this query out.")
        call += " if any(grades) else 0"
    code = f"from cbir_core.evaluation import score_ranking\n\ngrades = {grades.tolist()}\n{call}"
    return corpus.build_content(formulas, code, question)


def render_precision(step: StepContext) -> StepContent:
    corpus = open_corpus(step, allows_subset=False)
    k = controls.render_slider("k: how many results count", "mark-depth", 1, ROW_LENGTH, ROW_LENGTH)
    grades = _render_marked_results(corpus, 1)
    precisions = [_score_marks(grades, "precision", depth) for depth in range(1, ROW_LENGTH + 1)]
    bars = [Bar(value, f"{value:.2f}", depth == k) for depth, value in enumerate(precisions, 1)]
    render_rank_bars("Precision after each result. A hit never lowers it; a miss never raises it.", bars)
    reversed_precision = _score_marks(grades[:k][::-1], "precision", k)
    return _build_content(
        corpus,
        grades,
        f"precision@{k}",
        [
            r"\text{P@}k = \tfrac{\text{hits among the first } k}{k}",
            rf"\text{{P@{k}}} = \tfrac{{{grades[:k].sum()}}}{{{k}}} = {precisions[k - 1]:.3f}",
        ],
        build_trend_question(
            f"Reverse the order of the first {k}. What does P@{k} do?",
            precisions[k - 1],
            reversed_precision,
            "Precision counts the hits, and ignores where they are.",
        ),
    )


def render_average_precision(step: StepContext) -> StepContent:
    corpus = open_corpus(step, allows_subset=False)
    order_name = controls.render_choice(
        "Order of the same ten results", "mark-order", ORDERS, as_buttons=True
    )
    grades = _render_marked_results(corpus, 1, order_name)
    hit_counts, score = np.cumsum(grades).tolist(), _score_marks(grades, "map")
    bars = [
        Bar(hit_count / rank, f"{hit_count}/{rank}" if grade else "–", bool(grade))
        for rank, (grade, hit_count) in enumerate(zip(grades, hit_counts, strict=True), 1)
    ]
    render_rank_bars(f"AP is the mean of the blue bars: {score:.3f}. Only these ten images are judged.", bars)
    terms = [
        rf"\tfrac{{{number}}}{{{column + 1}}}" for number, column in enumerate(np.flatnonzero(grades), 1)
    ]
    terms = [*terms[:2], r"\dots", terms[-1]] if len(terms) > 4 else terms
    return _build_content(
        corpus,
        grades,
        "map",
        [
            rf"\text{{AP}} = \tfrac{{1}}{{{len(np.flatnonzero(grades))}}} ({' + '.join(terms)}) = {score:.3f}"
            if terms
            else r"\text{AP needs at least one hit}",
            rf"\text{{P@10}} = {_score_marks(grades, 'precision'):.3f} \text{{ in any order}}",
        ],
        build_trend_question(
            "Move the first result to the end. What does AP do?",
            score,
            _score_marks(np.roll(grades, -1), "map"),
            "mAP is the mean of AP over the queries.",
        ),
    )


def render_ndcg(step: StepContext) -> StepContent:
    corpus = open_corpus(step, allows_subset=False)
    grades = _render_marked_results(corpus, MAX_GRADE)
    discounts = np.log2(np.arange(ROW_LENGTH) + 2)
    gains, ideal_gains = grades / discounts, np.sort(grades)[::-1] / discounts
    score, scale = _score_marks(grades, "ndcg"), max(grades.max(), 1)
    bars = [
        Bar(gain / scale, f"{gain:.2f}", bool(gain), ideal_gain / scale)
        for gain, ideal_gain in zip(gains, ideal_gains, strict=True)
    ]
    render_rank_bars("Blue: each grade divided by log₂(rank + 1). Dashed: the same in the ideal order.", bars)
    changes = {}
    for column in np.flatnonzero(np.diff(grades))[:3].tolist() or [0, ROW_LENGTH - 2]:
        swapped = grades.copy()
        swapped[[column, column + 1]] = grades[[column + 1, column]]
        changes[f"({column + 1}, {column + 2})"] = abs(_score_marks(swapped, "ndcg") - score)
    return _build_content(
        corpus,
        grades,
        "ndcg",
        [
            rf"\text{{DCG}} = \sum_i \tfrac{{\text{{grade}}_i}}{{\log_2(i + 1)}} = {gains.sum():.3f}",
            rf"\text{{nDCG}} = \tfrac{{{gains.sum():.3f}}}{{{ideal_gains.sum():.3f}}} = {score:.3f}"
            if grades.any()
            else r"\text{nDCG needs at least one hit}",
        ],
        build_maximum_question(
            "Swapping which two ranks changes nDCG most?", changes, ".3f", "The changes: {}."
        ),
    )
