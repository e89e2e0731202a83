"""Finding keypoints in one image, and describing them."""

import math

import numpy as np
import streamlit as st

from cbir_core.descriptors import (
    SCALE_LEVELS,
    Keypoints,
    compute_scale_level,
    compute_scale_responses,
    compute_scale_slice,
    get_level_sigma,
)
from cbir_core.matching import find_counterparts, find_nearest_keypoints

from ....figures import drawing
from ....figures.drawing import Panel
from ....figures.style import BLUE, ORANGE, build_axis, build_figure, build_line, build_vertical_rule
from ...widgets import controls, display
from ...widgets.clickable_image import render_clickable_row
from ..lesson import StepContent, StepContext
from ..questions import Question, build_maximum_question, build_range_question
from . import pictures, views

DIFFERENCE_GAIN = 10
"""The factor from a difference of Gaussians to its displayed offset from mid-grey."""
SIZE_CLASSES = {"under 2 px": (0, 2), "2 to 5 px": (2, 5), "over 5 px": (5, math.inf)}


def render_scale_space(step: StepContext) -> StepContent:
    image, keypoints = views.get_query_view(step)
    level = controls.render_slider("Level n of blur", "scale-level", SCALE_LEVELS[0], SCALE_LEVELS[-1], 10)
    blurred, difference = compute_scale_slice(image, level)
    frames = keypoints.frames[compute_scale_level(keypoints.frames[:, 2]) == level]
    sigma, next_sigma, panel = (
        get_level_sigma(level),
        get_level_sigma(level + 1),
        pictures.build_gray_panel(image),
    )
    shades = np.clip(128 + DIFFERENCE_GAIN * difference, 0, 255).astype(np.uint8)
    display.render_image_row(
        [
            (Panel(blurred.astype(np.uint8)).encode(), f"Blurred by σ = {sigma:.1f} px"),
            (Panel(shades).encode(), "D: the next blur minus this"),
            (
                panel.encode(pictures.draw_blobs(panel, frames, drawing.AMBER, 2)),
                f"Keypoints here: {len(frames)}",
            ),
        ],
        min_rem=6,
    )
    display.render_caption("OpenCV halves the image every third level; these pictures keep its size.")
    sigmas = keypoints.frames[:, 2] / 2
    return StepContent(
        [
            rf"\sigma_n = 0.8 \times 2^{{{level}/3}} = {sigma:.2f}",
            rf"D = G_{{{next_sigma:.2f}}} * I - G_{{{sigma:.2f}}} * I",
            rf"{difference.min():.1f} \le D \le {difference.max():.1f}",
            rf"\text{{blob radius}} \approx \sqrt2 \, \sigma = {math.sqrt(2) * sigma:.1f} \text{{ px}}",
        ],
        views.format_view_code(step, "from cbir_core.descriptors import compute_scale_slice")
        + f"\nblurred, difference = compute_scale_slice(image, {level})\ndifference.max()",
        build_maximum_question(
            f"Which σ do most of the {len(sigmas)} keypoints have?",
            {
                name: int(np.sum((low <= sigmas) & (sigmas < high)))
                for name, (low, high) in SIZE_CLASSES.items()
            },
            ",",
            "{}. Large blobs are few, as they need room.",
        ),
    )


def render_detection(step: StepContext) -> StepContent:
    image, keypoints = views.get_query_view(step)
    index = views.render_keypoint_control(keypoints)
    frame, panel = keypoints.frames[index], pictures.build_gray_panel(image)
    x, y, diameter = frame[:3].tolist()
    level = int(compute_scale_level(frame[2:3])[0])
    responses = compute_scale_responses(image, x, y, max(level + 3, SCALE_LEVELS[-1] + 1))
    upright_frame = np.array([x, y, diameter, 0])
    blob = drawing.draw_circles(
        [[drawing.SIDE / 2] * 2],
        [drawing.SIDE * pictures.BLOB_RADIUS / pictures.WINDOW_DIAMETERS],
        drawing.MAGENTA,
        3,
    )
    image_column, chart_column = st.columns([1.7, 1])
    with image_column:
        annotations = (
            pictures.draw_blobs(panel, keypoints.frames, drawing.AMBER, 0.7),
            pictures.draw_blobs(panel, frame[np.newaxis], drawing.MAGENTA, 4),
        )
        render_clickable_row(
            [
                (panel.encode(*annotations), f"Click one of the {len(keypoints.frames)}"),
                (
                    Panel(pictures.crop_window(image, upright_frame, 128)).encode(blob),
                    f"Keypoint {index + 1}, enlarged",
                ),
            ],
            "detection-image",
            lambda x, y: views.select_nearest_keypoint(keypoints, x, y),
        )
    with chart_column:
        sigmas = [get_level_sigma(other) for other in range(len(responses))]
        curve = build_line(
            sigmas,
            responses.round(2).tolist(),
            "D",
            BLUE,
            mode="lines+markers",
            hovertemplate="%{y} at σ = %{x:.1f}<extra></extra>",
        )
        figure = build_figure(
            [curve],
            270,
            shapes=[build_vertical_rule(diameter / 2, color=ORANGE)],
            xaxis=build_axis("σ in pixels", type="log", tickvals=[1, 2, 4, 8, 16, 32]),
            yaxis=build_axis("D at its centre"),
        )
        display.render_chart(figure, "The difference of Gaussians at the keypoint, against scale")
    display.render_caption(
        "Dotted: SIFT's scale. The curve is recomputed at full size, so its peak can be a level off."
    )
    below, response, above = responses[level - 1 : level + 2]
    return StepContent(
        [
            rf"(x, y) = ({x:.1f}, {y:.1f}), \; \sigma = {diameter / 2:.2f}",
            rf"D \text{{ at levels }} {level - 1}, {level}, {level + 1}\text{{:}}",
            rf"{below:.2f}, \; \mathbf{{{response:.2f}}}, \; {above:.2f}",
            r"\text{an extremum among } 3 \times 3 \times 3",
        ],
        views.format_view_code(step)
        + f"\nx, y, diameter, angle = keypoints.frames[{index}]\ndiameter / 2  # sigma",
        _build_orientation_question(keypoints),
    )


def _build_orientation_question(keypoints: Keypoints) -> Question:
    position_count = len(np.unique(keypoints.frames[:, :3], axis=0))
    repeated_count = len(keypoints.frames) - position_count
    return build_range_question(
        "A blob gets one keypoint per strong direction. How many are such repeats?",
        {"under 5%": 0.05, "5 to 25%": 0.25, "more": math.inf},
        repeated_count / len(keypoints.frames),
        f"{repeated_count} of {len(keypoints.frames)}: there are {position_count} distinct blobs.",
    )


def render_descriptor(step: StepContext) -> StepContent:
    image, keypoints = views.get_query_view(step)
    angle_column, scale_column, keypoint_column = st.columns(3, gap="medium")
    with angle_column:
        degrees = controls.render_slider("Rotate", "sift-angle", 0, 345, 45, step=15, format="%d°")
    with scale_column:
        percent = controls.render_slider("Scale", "sift-scale", 30, 150, 70, step=10, format="%d%%")
    with keypoint_column:
        index = views.render_keypoint_control(keypoints)
    (other_image, other), transform = views.get_transformed_view(step, degrees, percent / 100)
    counterparts = find_counterparts(keypoints, other, transform)
    counterpart, frame = int(counterparts[index]), keypoints.frames[index]
    panel, other_panel = pictures.build_gray_panel(image), pictures.build_gray_panel(other_image)
    images = [
        (panel.encode(pictures.draw_window(panel, frame)), "Click a keypoint"),
        (pictures.draw_descriptor(image, frame, keypoints.descriptors[index]), "Its descriptor"),
    ]
    formulas = [r"4 \times 4 \text{ cells} \times 8 \text{ directions} = 128"]
    if counterpart < 0:
        images += [
            (other_panel.encode(), "Not detected again"),
            (drawing.encode_drawing(""), "No descriptor"),
        ]
    else:
        other_frame = other.frames[counterpart]
        images += [
            (other_panel.encode(pictures.draw_window(other_panel, other_frame)), "Detected again"),
            (
                pictures.draw_descriptor(other_image, other_frame, other.descriptors[counterpart]),
                "Its descriptor",
            ),
        ]
        sigma, other_sigma = frame[2] / 2, other_frame[2] / 2
        pair = [keypoints.descriptors[index].astype(float), other.descriptors[counterpart].astype(float)]
        formulas += [
            rf"\sigma' / \sigma = {other_sigma:.2f} / {sigma:.2f} = {other_sigma / sigma:.2f}",
            rf"\theta' - \theta = {round(math.degrees(other_frame[3] - frame[3])) % 360}^\circ",
            rf"\cos(a, b) = {np.dot(*pair) / math.prod(map(np.linalg.norm, pair)):.3f}",
        ]
    render_clickable_row(
        images, "descriptor-image", lambda x, y: views.select_nearest_keypoint(keypoints, x, y)
    )
    repeated_count = int(np.sum(counterparts >= 0))
    display.render_caption(
        "Rays show each cell's gradients, by direction. SIFT ran again on the changed image, and found "
        f"{repeated_count} of the {len(counterparts)} keypoints."
    )
    nearest_count = (
        int(np.sum(find_nearest_keypoints(keypoints, other).indices == counterparts))
        if len(other.frames) > 1
        else repeated_count
    )
    return StepContent(
        formulas,
        views.format_view_code(
            step,
            "from cbir_core.imaging import rotate_and_scale",
            "from cbir_core.matching import find_counterparts",
        )
        + f"\nchanged, transform = rotate_and_scale(image, {degrees}, {percent / 100})\n"
        "(find_counterparts(keypoints, load_keypoint_image(changed)[1], transform) >= 0).sum()",
        build_range_question(
            "For how many of those found again is the nearest descriptor the right one?",
            {"under half": 0.5, "50 to 90%": 0.9, "over 90%": math.inf},
            nearest_count / max(repeated_count, 1),
            f"{nearest_count} of {repeated_count}, each among {len(other.frames)} candidates.",
        ),
    )
