"""Matching two images' keypoints, and rejecting the wrong matches."""

import math

import numpy as np
import streamlit as st

import cbir_core as cbir
from cbir_core.matching import (
    MAX_DISTANCE_RATIO,
    UNIT_SQUARE,
    compute_match_errors,
    find_nearest_keypoints,
    project_points,
    run_ransac_trials,
)

from ....figures import drawing
from ....figures.style import BLUE, GRAY, ORANGE, build_axis, build_figure, build_line, build_vertical_rule
from ...widgets import controls, display
from ..lesson import StepContent, StepContext
from ..questions import build_range_question
from . import views
from .pictures import PanelPair

CHART_HEIGHT = 245
RATIO_EDGES = np.linspace(0, 1, 21)
STRICT_RATIO = 0.8
"""Lowe's threshold."""
TRIAL_COUNT = 100
ERROR_SHARE = 0.05
"""A right match's error, as a share of the longer side. The verifier's 1% rejects those with parallax."""
RIGHT_COLOR = "#ff9a1f"


def _get_verified_view(step: StepContext) -> views.SecondView:
    second = views.get_second_view(step)
    if second.geometry.transform is None or second.geometry.is_mirrored:
        raise cbir.CbirError(
            "This image's keypoints are too few or too alike to match it with a rotated copy of itself. "
            "Choose an image with more varied detail."
        )
    return second


def render_ratio_test(step: StepContext) -> StepContent:
    (image, keypoints), second = views.get_query_view(step), _get_verified_view(step)
    other_image, other = second.view
    default_percent = round(100 * MAX_DISTANCE_RATIO)
    max_ratio = (
        controls.render_slider(
            f"Largest ratio (the library's is {default_percent}%)",
            "max-ratio",
            40,
            100,
            default_percent,
            step=5,
            format="%d%%",
        )
        / 100
    )
    neighbors = find_nearest_keypoints(keypoints, other)
    sources, targets = keypoints.frames[:, :2], other.frames[neighbors.indices, :2]
    assert second.geometry.transform is not None
    errors = compute_match_errors(second.geometry.transform, keypoints, other, neighbors.indices)
    is_right = errors < ERROR_SHARE * max(other.size)
    is_kept = neighbors.select_matches(max_ratio)
    kept_count, right_count = int(is_kept.sum()), int(np.sum(is_kept & is_right))
    image_column, chart_column = st.columns([1.75, 1])
    with image_column:
        pair = PanelPair(image, other_image, sources, targets)
        pair.render(
            "The matches that pass the ratio test",
            pair.draw_matches(is_kept & is_right, RIGHT_COLOR),
            pair.draw_matches(is_kept & ~is_right, drawing.CYAN),
        )
    with chart_column:
        traces = [
            {
                "type": "bar",
                "name": name,
                "x": (RATIO_EDGES[1:] - 0.025).round(3).tolist(),
                "y": np.histogram(neighbors.ratios[neighbors.is_mutual & mask], RATIO_EDGES.round(2))[
                    0
                ].tolist(),
                "marker": {"color": color},
            }
            for name, mask, color in (("Right", is_right, ORANGE), ("Wrong", ~is_right, BLUE))
        ]
        figure = build_figure(
            traces,
            CHART_HEIGHT,
            barmode="stack",
            bargap=0.05,
            showlegend=False,
            shapes=[build_vertical_rule(max_ratio)],
            xaxis=build_axis("Ratio d₁ / d₂", tickformat=".0%", range=[0, 1.02], dtick=0.5),
            yaxis=build_axis("Matches"),
        )
        display.render_chart(figure, "The ratios of right and wrong matches")
    display.render_caption(
        f"Mutual nearest neighbours with {second.name}: {right_count} right (orange) and "
        f"{kept_count - right_count} wrong (blue). A right one fits the library's transform "
        f"within {ERROR_SHARE:.0%} of the side."
    )
    example = int(np.argmax(neighbors.is_mutual))
    is_wrong, is_strict = neighbors.is_mutual & ~is_right, neighbors.select_matches(STRICT_RATIO)
    return StepContent(
        [
            r"d = \text{differing bits, of } 256",
            rf"\text{{keypoint }} {example + 1}\text{{: }} \tfrac{{d_1}}{{d_2}} = "
            rf"\tfrac{{{neighbors.distances[example]}}}{{{neighbors.second_distances[example]}}} "
            + ("<" if is_kept[example] else r"\ge")
            + f" {max_ratio:.2f}",
            rf"\text{{kept: }} {kept_count} \text{{ of }} {neighbors.is_mutual.sum()}",
            rf"\text{{right: }} {right_count} / {kept_count} = {right_count / kept_count:.2f}"
            if kept_count
            else r"\text{right: } 0",
        ],
        views.format_view_code(step, "from cbir_core.matching import find_nearest_keypoints")
        + f"\n{second.format_code()}\n"
        f"find_nearest_keypoints(keypoints, other).select_matches({max_ratio}).sum()",
        build_range_question(
            "Lowe's threshold is 80%. How many of the wrong matches pass it?",
            {"under a quarter": 0.25, "up to half": 0.5 + 1e-9, "more": math.inf},
            np.sum(is_wrong & is_strict) / max(is_wrong.sum(), 1),
            f"{np.sum(is_wrong & is_strict)} of {is_wrong.sum()} wrong ones pass, and "
            f"{np.sum(is_right & is_strict)} of {np.sum(is_right & neighbors.is_mutual)} right ones.",
        ),
    )


def _render_trial_chart(inlier_counts: np.ndarray, trial: int) -> None:
    numbers, counts = list(range(1, trial + 1)), inlier_counts[:trial]
    markers = {
        "type": "scatter",
        "mode": "markers",
        "x": numbers,
        "y": counts.tolist(),
        "marker": {
            "color": [GRAY] * (trial - 1) + [drawing.MAGENTA],
            "size": [6] * (trial - 1) + [12],
            "line": {"width": 0},
        },
        "hovertemplate": "Trial %{x}: %{y} inliers<extra></extra>",
    }
    best = build_line(
        numbers, np.maximum.accumulate(counts).tolist(), "Best so far", ORANGE, hoverinfo="skip"
    )
    best["line"]["shape"] = "hv"
    figure = build_figure(
        [best, markers],
        CHART_HEIGHT,
        xaxis=build_axis("Trial", range=[-3, TRIAL_COUNT + 4], dtick=50, zeroline=False),
        yaxis=build_axis("Inliers", range=[0, 1.1 * int(inlier_counts.max()) + 1]),
    )
    display.render_chart(figure, "The inliers of each trial, and the best so far")


def render_ransac(step: StepContext) -> StepContent:
    (image, keypoints), second = views.get_query_view(step), _get_verified_view(step)
    (other_image, other), geometry = second.view, second.geometry
    sources, targets = geometry.query_points * keypoints.size, geometry.result_points * other.size
    max_error = ERROR_SHARE * max(other.size)
    trials = run_ransac_trials(sources, targets, max_error, TRIAL_COUNT)
    counts = trials.inlier_counts
    with st.container(horizontal=True, vertical_alignment="center"):
        trial = controls.render_slider("Trial", "ransac-trial", 1, TRIAL_COUNT, 1)
        best_count = int(counts[:trial].max())
        better_trials = (np.flatnonzero(counts > best_count) + 1).tolist()
        controls.render_button("One more", {"ransac-trial": trial + 1}, disabled=trial == TRIAL_COUNT)
        controls.render_button("Next better", {"ransac-trial": better_trials[:1]}, disabled=not better_trials)
    image_column, chart_column = st.columns([1.75, 1])
    with image_column:
        pair, is_inlier = PanelPair(image, other_image, sources, targets), trials.is_inlier[trial - 1]
        corners = project_points(trials.transforms[trial - 1], UNIT_SQUARE * keypoints.size)
        pair.render(
            f"The sample and the inliers of trial {trial}",
            pair.draw_matches(~is_inlier, drawing.CYAN + "80", 0.6),
            pair.draw_matches(is_inlier, RIGHT_COLOR),
            pair.right.draw_polygon(corners) if np.isfinite(corners).all() else "",
            pair.draw_matches(trials.samples[trial - 1], drawing.MAGENTA, 3),
        )
    with chart_column:
        _render_trial_chart(counts, trial)
    display.render_caption(
        "Pink: the sample. White: its affine map. Orange: inliers. The library instead guesses from "
        f"one match's frame, then fits a homography five times as tightly, and keeps {geometry.inlier_count}."
    )
    share, required_count = best_count / len(sources), trials.estimate_required_trials() or 0
    return StepContent(
        [
            rf"\text{{inlier: }} \lVert A x - x' \rVert < {max_error:.1f} \text{{ px}}",
            rf"\text{{this trial: }} {counts[trial - 1]}, \text{{ best: }} {best_count}",
            rf"w = {best_count} / {len(sources)} = {share:.3f}, \; w^3 = {share**3:.3f}",
            r"n = \log 0.01 \,/ \log(1 - w^3)",
        ],
        views.format_view_code(step, "from cbir_core.matching import GeometricVerifier, run_ransac_trials")
        + f"\n{second.format_code()}\n"
        "geometry = GeometricVerifier(keypoints).verify(other)  # what a search runs\n"
        "points = geometry.query_points * keypoints.size, geometry.result_points * other.size\n"
        f"run_ransac_trials(*points, max_error={max_error:g}).inlier_counts[{trial - 1}]",
        build_range_question(
            "How many trials n give a 99% chance of drawing three inliers?",
            {"under 20": 20, "20 to 500": 501, "more": math.inf},
            required_count,
            f"The best of {TRIAL_COUNT} trials has w = {counts.max()}/{len(sources)}, "
            f"so it takes {required_count:,}.",
        ),
    )
