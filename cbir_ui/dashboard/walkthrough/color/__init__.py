"""Colour histograms and matching: the two papers, from pixels to precision."""

from ..lesson import Step
from . import color_steps, descriptor_steps, matching_steps, ranking_steps

STEPS = (
    Step(
        "The working image",
        "Every image becomes 256 × 256 pixels of three numbers each.",
        color_steps.render_working_image,
    ),
    Step("Colour spaces", "The same pixels, described along other axes.", color_steps.render_color_spaces),
    Step("Quantisation", "Millions of colours fall into a few bins.", color_steps.render_quantization, True),
    Step(
        "The histogram",
        "Count the pixels in each bin, and forget where they were.",
        descriptor_steps.render_histogram,
        True,
    ),
    Step("Bin sums", "The second paper counts each channel on its own.", descriptor_steps.render_bin_sums),
    Step(
        "The Haar transform",
        "Averages keep the colour; differences keep the texture.",
        descriptor_steps.render_haar_transform,
    ),
    Step(
        "Blocks and distances",
        "Two blocks differ bin by bin, and a distance adds it up.",
        matching_steps.render_block_distances,
        True,
    ),
    Step(
        "Matching blocks", "MSHP pairs the most similar blocks first.", matching_steps.render_matching, True
    ),
    Step(
        "Ranking and precision",
        "Sort by distance, then count what came out right.",
        ranking_steps.render_ranking,
        True,
    ),
    Step(
        "Where it breaks",
        "Change the query a little. Is the original still found?",
        ranking_steps.render_robustness,
    ),
    Step(
        "Beyond the papers",
        "Four more ideas, one at a time, scored on every query.",
        ranking_steps.render_ladder,
    ),
)
