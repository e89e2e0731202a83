"""Texture: four descriptors of how grey levels vary between nearby pixels, and their fusion with colour."""

from ..lesson import Step
from . import pixel_steps, retrieval_steps, statistics_steps

STEPS = (
    Step(
        "Where colour fails",
        "The same colours can make very different surfaces.",
        retrieval_steps.render_color_failure,
        True,
    ),
    Step(
        "Gradients",
        "Count the edges by direction and strength.",
        pixel_steps.render_gradients,
        True,
    ),
    Step(
        "A binary pattern",
        "Eight comparisons with its neighbours turn a pixel into one byte.",
        pixel_steps.render_binary_pattern,
        True,
    ),
    Step(
        "The pattern histogram",
        "Count the patterns: each is a tiny edge, corner or spot.",
        pixel_steps.render_pattern_histogram,
    ),
    Step(
        "Co-occurrence",
        "Count which grey level lies next to which.",
        statistics_steps.render_cooccurrence,
        True,
    ),
    Step(
        "Wavelet energies",
        "Measure how much detail there is at each scale and direction.",
        statistics_steps.render_wavelet_energies,
    ),
    Step(
        "Fusion and its weights",
        "Add the two distances; a weight says how much texture counts.",
        retrieval_steps.render_fusion,
        True,
    ),
)
