"""Descriptors that summarise a block by statistics: co-occurrence and wavelet energies."""

import numpy as np
import streamlit as st

from cbir_core.descriptors import (
    GRAY_LEVELS,
    WAVELET_LEVELS,
    compute_cooccurrence,
    compute_wavelet_details,
    compute_wavelet_energies,
    count_cooccurrences,
)
from cbir_core.imaging import SIDE, encode_data_url

from ....figures import drawing
from ....figures.style import BLUE_SCALE, build_axis, build_figure
from ...widgets import controls, display
from ...widgets.clickable_image import render_clickable_row
from ..lesson import StepContent, StepContext, format_latex_integer
from ..questions import build_maximum_question

GRID = 4
BLOCK_SIDE = SIDE // GRID
DIRECTIONS = {"east": "E", "south-east": "SE", "south": "S", "south-west": "SW"}
BANDS = {"H": "horizontal", "V": "vertical", "D": "diagonal"}
DETAIL_GAIN = 8
"""The factor from a detail's magnitude to its displayed grey level, equal for all bands and levels."""


def _render_matrix(counts: np.ndarray) -> None:
    heatmap = {
        "type": "heatmap",
        # The diagonal would otherwise leave all other cells white.
        "z": np.where(counts > 0, np.log1p(counts).round(2), None).tolist(),  # type: ignore[call-overload]
        "customdata": counts.tolist(),
        "colorscale": [[0, BLUE_SCALE[1][1]], [1, "#124a8c"]],
        "showscale": False,
        "hoverongaps": False,
        "hovertemplate": "Levels %{y} and %{x}: %{customdata} pairs<extra></extra>",
    }
    axis = {"tickvals": [0, 5, 10, 15], "showgrid": False, "zeroline": False, "constrain": "domain"}
    figure = build_figure(
        [heatmap],
        260,
        plot_bgcolor=BLUE_SCALE[0][1],
        xaxis=build_axis("Neighbour's level j", **axis),
        yaxis=build_axis("Level i", autorange="reversed", scaleanchor="x", **axis),
    )
    display.render_chart(figure, "The co-occurrence matrix")


def render_cooccurrence(step: StepContext) -> StepContent:
    block_column, direction_column = st.columns([1, 1.2], gap="medium")
    with block_column:
        block = controls.render_slider("Block", "glcm-block", 1, GRID * GRID, 4) - 1
    with direction_column:
        name = controls.render_choice(
            "The neighbour's compass direction", "glcm-direction", DIRECTIONS, as_buttons=True
        )
    direction, (top, left) = list(DIRECTIONS).index(name), np.multiply(divmod(block, GRID), BLOCK_SIDE)
    counts = count_cooccurrences(step.picture, GRID)[block, direction]
    statistics = compute_cooccurrence(step.picture, GRID)[block].reshape(len(DIRECTIONS), -1)
    contrasts = (4 * statistics[:, 0]) ** 2  # the descriptor stores sqrt(contrast) / 4
    levels = step.picture.gray[top : top + BLOCK_SIDE, left : left + BLOCK_SIDE] // (256 // GRAY_LEVELS)
    image_column, chart_column = st.columns([1.55, 1])
    with image_column:
        render_clickable_row(
            [
                (
                    drawing.Panel(step.picture.image).encode(drawing.draw_square(left, top, BLOCK_SIDE)),
                    "Click a block",
                ),
                (encode_data_url(levels * (255 // (GRAY_LEVELS - 1)), lossless=True), "In 16 grey levels"),
            ],
            "glcm-image",
            lambda x, y: {"glcm-block": int(y * GRID) * GRID + int(x * GRID) + 1},
        )
    with chart_column:
        _render_matrix(counts)
    display.render_caption(
        "Darker cells count more pairs, on a log scale. A smooth block stays on the diagonal."
    )
    return StepContent(
        [
            rf"P_{{ij}} = \text{{pairs}}(i, j) / {format_latex_integer(counts.sum())}",
            rf"\text{{contrast}} = \sum (i - j)^2 P_{{ij}} = {contrasts[direction]:.2f}",
            r"\text{homogeneity} = \sum \tfrac{P_{ij}}{1 + (i - j)^2} = " f"{statistics[direction, 1]:.2f}",
            rf"\text{{energy}} = (\sum P_{{ij}}^2)^{{1/2}} = {statistics[direction, 2]:.2f}",
        ],
        "from cbir_core.descriptors import compute_cooccurrence\n\n"
        f"statistics = compute_cooccurrence(picture, grid={GRID})[{block}].reshape(4, 5)"
        "  # directions x statistics\n"
        f"(4 * statistics[{direction}, 0]) ** 2  # the contrast, which is stored as its root / 4",
        build_maximum_question(
            "In which direction is this block's contrast highest?",
            dict(zip(DIRECTIONS.values(), contrasts.tolist(), strict=True)),
            ".2f",
            "{}. Diagonal neighbours are further apart.",
        ),
    )


def render_wavelet_energies(step: StepContext) -> StepContent:
    options = {str(level): f"{level}: {2**level} px" for level in range(1, WAVELET_LEVELS + 1)}
    level = int(
        controls.render_choice(
            "Level, and the side of its cells", "wavelet-level", options, "2", as_buttons=True
        )
    )
    # The axes are channel, level, and the means of H, V and D followed by their RMS.
    energies = compute_wavelet_energies(step.picture, 1).reshape(3, WAVELET_LEVELS, -1)[0, :, : len(BANDS)]
    magnitudes = np.abs(compute_wavelet_details(step.picture, level))
    display.render_image_row(
        [
            (
                encode_data_url(np.minimum(DETAIL_GAIN * band, 255).astype(np.uint8), lossless=True),
                f"{letter}, {name}: {energy:.3f}",
            )
            for (letter, name), band, energy in zip(
                BANDS.items(), magnitudes, energies[level - 1], strict=True
            )
        ],
        min_rem=6,
    )
    display.render_caption(
        "The brighter a cell, the more its halves differ. The number is the band's energy."
    )
    return StepContent(
        [
            r"H = (\text{top half} - \text{bottom half}) / 2",
            rf"\text{{mean }} |H| = {magnitudes[0].mean():.2f} \text{{ grey levels}}",
            rf"E_H = \sqrt{{{magnitudes[0].mean():.2f} / 255}} = {energies[level - 1, 0]:.3f}",
            r"\text{with RMS, Cb and Cr: } 72 \text{ values}",
        ],
        "from cbir_core.descriptors import compute_wavelet_energies\n\n"
        "energies = compute_wavelet_energies(picture, grid=1).reshape(3, 4, 6)  # channel, level, value\n"
        f"energies[0, {level - 1}, :3]  # H, V and D of Y at level {level}",
        build_maximum_question(
            "Which level has the most energy in this image?",
            {f"level {number}": mean for number, mean in enumerate(energies.mean(axis=1).tolist(), 1)},
            ".3f",
            "The means of H, V and D: {}.",
        ),
    )
