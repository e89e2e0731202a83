"""Descriptors that give each pixel a code and count the codes: gradients and local binary patterns."""

import math

import numpy as np
import streamlit as st
from PIL import ImageColor

from cbir_core.descriptors import (
    LBP_RADII,
    LBP_RING,
    ORIENTATION_COUNT,
    PATTERN_BINS,
    STRENGTH_THRESHOLDS,
    compute_gradient_codes,
    compute_gradient_orientations,
    compute_local_binary_patterns,
    compute_pattern_codes,
)
from cbir_core.imaging import DISTORTIONS, SIDE, WorkingImage, encode_data_url

from ....figures import drawing
from ....figures.style import BLUE, ORANGE, build_axis, build_figure
from ...widgets import controls, display
from ...widgets.clickable_image import render_clickable_row
from ..lesson import StepContent, StepContext, format_latex_integer
from ..questions import build_maximum_question, build_range_question

CHART_HEIGHT = 290
PIXEL_COUNT = SIDE * SIDE
ANGLE_STEP = 180 / ORIENTATION_COUNT
STRENGTH_COLORS = {"Weak": "#8a6fdf", "Medium": "#56c6d9", "Strong": ORANGE}
CELL_SIDE = drawing.SIDE / 3
DEFAULT_PIXEL = 131, 112
BIN_COUNT = int(PATTERN_BINS.max()) + 1
DEFAULT_BIN = int(PATTERN_BINS[0b00001111]) + 1


def _dim_image(picture: WorkingImage) -> np.ndarray:
    """Return a dark grey RGB copy, as the background of highlighted pixels."""
    return np.repeat(picture.gray[..., np.newaxis] // 3, 3, axis=2)


def _darken_image(picture: WorkingImage) -> WorkingImage:
    return WorkingImage(DISTORTIONS["darken"].apply(picture.image))


def _format_gradient(picture: WorkingImage, is_selected: np.ndarray) -> list[str]:
    """Return the formulas at the selected pixel nearest to the centre, or else at the centre."""
    pixels = np.argwhere(is_selected) if is_selected.any() else np.array([[SIDE // 2] * 2])
    y, x = pixels[np.square(pixels - SIDE // 2).sum(axis=1).argmin()].tolist()
    window = np.pad(picture.gray, 1, "edge")[y : y + 3, x : x + 3].astype(int)
    dx, dy = window[1, 2] - window[1, 0], window[2, 1] - window[0, 1]
    return [
        rf"\text{{at }} ({x}, {y})\!: \; g_x = {window[1, 2]} - {window[1, 0]} = {dx}",
        rf"g_y = {window[2, 1]} - {window[0, 1]} = {dy}, \; |g| = {math.hypot(dx, dy):.1f}",
        rf"\theta = \arctan(g_y / g_x) = {math.degrees(math.atan2(dy, dx)) % 180:.0f}^\circ",
    ]


def render_gradients(step: StepContext) -> StepContent:
    angles = [f"{index * ANGLE_STEP:g}" for index in range(ORIENTATION_COUNT)]
    angle = controls.render_choice(
        "Gradient direction: 0° at a vertical edge, 90° at a horizontal one",
        "gradient-angle",
        {angle: f"{angle}°" for angle in angles},
        "90",
        as_buttons=True,
        wrap=True,
    )
    orientation, codes = angles.index(angle), compute_gradient_codes(step.picture)
    histogram = compute_gradient_orientations(step.picture, 1)[0]
    counts = histogram[1:].reshape(len(STRENGTH_THRESHOLDS), ORIENTATION_COUNT)
    highlighted, traces = _dim_image(step.picture), []
    for strength, (name, color) in enumerate(STRENGTH_COLORS.items()):
        highlighted[codes == 1 + strength * ORIENTATION_COUNT + orientation] = ImageColor.getrgb(color)
        opacities = [1 if other == angle else 0.35 for other in angles]
        traces.append(
            {
                "type": "bar",
                "name": f"{name}: {STRENGTH_THRESHOLDS[strength]}+",
                "x": [float(other) for other in angles],
                "y": (counts[strength] / PIXEL_COUNT).tolist(),
                "marker": {"color": color, "opacity": opacities},
                "hovertemplate": "%{y:.1%} at %{x}°",
            }
        )
    image_column, chart_column = st.columns([1, 1.7])
    with image_column:
        caption = f"The pixels at {angle}°, by strength"
        display.render_image_row([(encode_data_url(highlighted, lossless=True), caption)])
    with chart_column:
        figure = build_figure(
            traces,
            CHART_HEIGHT + 20,
            barmode="stack",
            legend={"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
            xaxis=build_axis("Direction", tickvals=[0, 45, 90, 135], ticksuffix="°"),
            yaxis=build_axis("Share of pixels", tickformat=".0%", rangemode="nonnegative"),
        )
        display.render_chart(figure, "The histogram of gradients by direction and strength")
    is_selected = (codes > 0) & ((codes - 1) % ORIENTATION_COUNT == orientation)
    selected_count, strong_count = int(counts[:, orientation].sum()), int(counts[-1].sum())
    darkened_count = int(
        compute_gradient_orientations(_darken_image(step.picture), 1)[0, -ORIENTATION_COUNT:].sum()
    )
    return StepContent(
        [
            *_format_gradient(step.picture, is_selected),
            rf"{format_latex_integer(selected_count)} \text{{ pixels at }} {angle}^\circ, \; "
            rf"{format_latex_integer(histogram[0])} \text{{ flat}}",
        ],
        "from cbir_core.descriptors import compute_gradient_orientations\n\n"
        "histogram = compute_gradient_orientations(picture, grid=1)[0]  # flat, 3 strengths x 8 directions\n"
        f"histogram[1:].reshape(3, 8)[:, {orientation}].sum()  # the pixels at {angle} degrees",
        build_range_question(
            "Darken the image by 40%. How many strong edge pixels stay strong?",
            {"under half": 0.5, "most": 1, "all": math.inf},
            darkened_count / strong_count if strong_count else 1,
            f"{darkened_count:,} of {strong_count:,}. Gradients shrink with the light.",
        ),
    )


def _render_radius_control() -> int:
    options = {str(radius): str(radius) for radius in LBP_RADII}
    return int(controls.render_choice("Radius", "lbp-radius", options, as_buttons=True))


def _draw_ring(center: tuple[str, str, str], neighbors: list[tuple[str, str, str]]) -> str:
    """Return a 3 x 3 grid of (fill, text, text colour) cells. `neighbors` is in the order of LBP_RING."""
    cells = zip([(0, 0), *LBP_RING], [center, *neighbors], strict=True)
    return "".join(
        drawing.draw_cell((dx + 1) * CELL_SIDE, (dy + 1) * CELL_SIDE, CELL_SIDE, *cell)
        for (dy, dx), cell in cells
    )


def _format_gray_cell(level: int) -> tuple[str, str, str]:
    return f"rgb({level},{level},{level})", str(level), "#000" if level > 117 else "#fff"


def _list_bits(code: int) -> list[int]:
    return [code >> bit & 1 for bit in range(len(LBP_RING))]


def _draw_pattern(code: int) -> str:
    cells = [(drawing.AMBER, "1", "#000") if bit else ("#1d2733", "0", "#fff") for bit in _list_bits(code)]
    return drawing.encode_drawing(_draw_ring(("#8a94a0", "", "#000"), cells))


def render_binary_pattern(step: StepContext) -> StepContent:
    x_column, y_column, radius_column = st.columns(3, gap="medium")
    with x_column:
        x = controls.render_slider("Column x", "lbp-x", 0, SIDE - 1, DEFAULT_PIXEL[0])
    with y_column:
        y = controls.render_slider("Row y", "lbp-y", 0, SIDE - 1, DEFAULT_PIXEL[1])
    with radius_column:
        radius = _render_radius_control()
    layer = LBP_RADII.index(radius)
    codes = compute_pattern_codes(step.picture)[layer]
    padded = np.pad(step.picture.gray, radius, "edge")
    code, center = int(codes[y, x]), int(step.picture.gray[y, x])
    neighbors = [int(padded[y + (dy + 1) * radius, x + (dx + 1) * radius]) for dy, dx in LBP_RING]
    marker = drawing.draw_square(x - radius - 2, y - radius - 2, 2 * radius + 5, width=2)
    guides = drawing.draw_lines(
        [
            [(x + 0.5 + 12 * dx, y + 0.5 + 12 * dy), (x + 0.5 + 28 * dx, y + 0.5 + 28 * dy)]
            for dy, dx in LBP_RING[1::2]
        ],
        drawing.MAGENTA,
        3.5,
    )
    levels = _draw_ring(_format_gray_cell(center), list(map(_format_gray_cell, neighbors)))
    levels += drawing.draw_square(CELL_SIDE, CELL_SIDE, CELL_SIDE)
    render_clickable_row(
        [
            (drawing.Panel(step.picture.gray).encode(marker, guides), "Click a pixel"),
            (drawing.encode_drawing(levels), f"Grey levels, {radius} px apart"),
            (_draw_pattern(code), f"Pattern {code}: 1 if ≥ {center}"),
        ],
        "lbp-image",
        lambda x, y: {"lbp-x": int(x * SIDE), "lbp-y": int(y * SIDE)},
    )
    terms = [str(1 << index) for index, bit in enumerate(_list_bits(code)) if bit]
    unchanged_share = np.mean(compute_pattern_codes(_darken_image(step.picture))[layer] == codes)
    return StepContent(
        [
            r"\text{LBP} = \sum_{p=0}^{7} [g_p \ge g_c] \, 2^p",
            r"p = 0 \text{ is top left, then clockwise}",
            "{+}".join(terms) + f" = {code}" if len(terms) > 1 else rf"\text{{LBP}} = {code}",
        ],
        "from cbir_core.descriptors import compute_pattern_codes\n\n"
        f"compute_pattern_codes(picture)[{layer}][{y}, {x}]  # radius {radius}, row {y}, column {x}",
        build_range_question(
            "Darken the image by 40%. How many pixels keep their pattern?",
            {"under half": 0.5, "most": 1, "all": math.inf},
            unchanged_share,
            f"{unchanged_share:.1%}. The order of levels stays, unless rounding makes two equal.",
        ),
    )


def render_pattern_histogram(step: StepContext) -> StepContent:
    bin_column, radius_column = st.columns([2, 1], gap="medium")
    with bin_column:
        bin_index = controls.render_slider("Bin", "lbp-bin", 1, BIN_COUNT, DEFAULT_BIN) - 1
    with radius_column:
        layer = LBP_RADII.index(_render_radius_control())
    histograms = compute_local_binary_patterns(step.picture, 1).reshape(len(LBP_RADII), BIN_COUNT)
    highlighted = _dim_image(step.picture)
    highlighted[PATTERN_BINS[compute_pattern_codes(step.picture)[layer]] == bin_index] = ImageColor.getrgb(
        drawing.AMBER
    )
    patterns, count = np.flatnonzero(bin_index == PATTERN_BINS), int(histograms[layer, bin_index])
    image_column, chart_column = st.columns([1.3, 1])
    with image_column:
        caption = f"Pattern {patterns[0]}" if len(patterns) == 1 else f"One of its {len(patterns)} patterns"
        images = [
            (_draw_pattern(int(patterns[0])), caption),
            (encode_data_url(highlighted, lossless=True), "Where it occurs"),
        ]
        display.render_image_row(images, min_rem=6)
    with chart_column:
        bars = {
            "type": "bar",
            "x": list(range(1, BIN_COUNT + 1)),
            "y": (histograms[layer] / PIXEL_COUNT).tolist(),
            "marker": {"color": [ORANGE if index == bin_index else BLUE for index in range(BIN_COUNT)]},
            "hovertemplate": "Bin %{x}: %{y:.1%}<extra></extra>",
        }
        pointer = {
            "x": bin_index + 1,
            "y": count / PIXEL_COUNT,
            "text": "",
            "ax": 0,
            "ay": -30,
            "arrowcolor": ORANGE,
            "arrowhead": 2,
        }
        figure = build_figure(
            [bars],
            CHART_HEIGHT - 30,
            bargap=0,
            annotations=[pointer],
            xaxis=build_axis("Bin"),
            yaxis=build_axis("Share of pixels", tickformat=".0%"),
        )
        display.render_chart(figure, "The histogram of patterns")
    display.render_caption(
        "Bins 1 to 58 are the uniform patterns, with one run of ones. Bin 59 has all others."
    )
    return StepContent(
        [
            r"8 \times 7 + 2 = 58 \text{ uniform patterns}",
            rf"h_{{{bin_index + 1}}} = {format_latex_integer(count)} / {format_latex_integer(PIXEL_COUNT)}"
            f" = {count / PIXEL_COUNT:.3f}",
            r"3 \text{ radii} \times 59 \text{ bins} = 177 \text{ values}",
        ],
        "from cbir_core.descriptors import compute_local_binary_patterns\n\n"
        f"compute_local_binary_patterns(picture, grid=1).reshape(3, 59)[{layer}, {bin_index}]",
        build_maximum_question(
            "Only 23% of the 256 patterns are uniform. At which radius do they cover most pixels?",
            {
                f"radius {radius}": 1 - row[-1] / PIXEL_COUNT
                for radius, row in zip(LBP_RADII, histograms, strict=True)
            },
            ".0%",
            "They cover: {}.",
        ),
    )
