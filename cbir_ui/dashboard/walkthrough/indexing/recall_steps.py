"""The library's approximate search, measured against its exact search."""

import math

import numpy as np
import streamlit as st

import cbir_core as cbir
from cbir_core.experiments import measure_recall_curve
from cbir_core.methods import CANDIDATES_PER_EFFORT

from ...services import computations
from ...widgets import controls, display
from ..corpus import ROW_LENGTH, open_corpus
from ..lesson import StepContent, StepContext, format_index_code, format_latex_integer
from ..questions import build_range_question
from . import charts

TARGET_RECALL = 0.95


def render_recall_curve(step: StepContext) -> StepContent:
    # The whole collection, because an approximate search pays off only in a large one.
    exact = open_corpus(step, allows_subset=False).with_method(cbir.Method())
    curve = computations.compute_from_index(
        exact.page,
        "lesson-recall-curve",
        computations.INDEXING_PROTOCOL,
        lambda index, progress: measure_recall_curve(index, progress=progress),
    )
    points = {str(point.effort): point for point in curve.points}
    label = f"Effort: the clusters to read, with {CANDIDATES_PER_EFFORT} candidates for each"
    point = points[
        controls.render_choice(label, "search-effort", {name: name for name in points}, as_buttons=True)
    ]
    for column, is_timed in zip(st.columns(2), (False, True), strict=True):
        with column:
            figure = charts.plot_recall(curve, point, is_timed)
            display.render_chart(figure, f"Recall against {'time' if is_timed else 'comparisons'}")
    approximate = exact.with_method(cbir.Method(search="approximate", effort=point.effort))
    nearest = exact.ranking[:ROW_LENGTH]
    is_found = np.isfinite(approximate.distances[nearest])
    exact.render_row(f"This query's true top ten: {is_found.sum()} found ✓", nearest, is_found)
    sufficient = next((other for other in curve.points if other.recall >= TARGET_RECALL), None)
    if sufficient and sufficient.seconds > curve.exact_seconds:
        exact.notes.append(f"At this size, the exact search was faster than a recall of {TARGET_RECALL}.")
    return exact.build_content(
        [
            rf"\text{{this query's recall}} = \tfrac{{{is_found.sum()}}}{{{len(nearest)}}}",
            rf"\text{{mean of {curve.query_count} queries}} = {point.recall:.3f}",
            rf"\text{{compared: }} {format_latex_integer(point.candidate_count)} \text{{ of }} "
            + format_latex_integer(curve.image_count),
            rf"\text{{time: }} {1000 * point.seconds:.2f} \text{{ ms, exact }} "
            rf"{1000 * curve.exact_seconds:.2f} \text{{ ms}}",
        ],
        "from cbir_core.experiments import measure_recall_curve\n\n"
        f"{format_index_code(approximate.page.method)}\n"
        f"measure_recall_curve(index, efforts=[{point.effort}]).points[0].recall",
        build_range_question(
            f"A recall of {TARGET_RECALL} needs what share of the comparisons?",
            {"Under 25%": 0.25, "25% to 75%": 0.75, "More": math.inf},
            sufficient.candidate_count / curve.image_count if sufficient else 1,
            f"Effort {sufficient.effort} compares {sufficient.candidate_count:,.0f} of "
            f"{curve.image_count:,}, for a recall of {sufficient.recall:.3f}."
            if sufficient
            else "No effort on the curve reaches it.",
        ),
    )
