"""From a file to bins of color."""

import functools
import math

import numpy as np
import streamlit as st

import cbir_core as cbir
from cbir_core.imaging import SIDE, SPACES, WorkingImage, encode_data_url, quantize_colors

from ....figures.bin_colors import convert_to_srgb, format_bin_name, get_channel_colors, get_joint_colors
from ....figures.pixel_cloud import plot_pixel_cloud
from ...widgets import controls, display
from ..lesson import StepContent, StepContext, format_latex_integer
from ..questions import build_maximum_question, build_range_question

PATCH_SIDE = 12
CLOUD_POINT_COUNT = 600
CENTER = SIDE // 2
FIRST_HUE_BIN_COLORS = {1: "cyan", 2: "green", 3: "yellow", 4: "amber", 5: "orange", 6: "orange"}
"""The name of the first hue bin's centre colour, by the number of hue bins."""
LUMA = "Y = 0.299 R + 0.587 G + 0.114 B"
FORMULAS = {
    "hsv": [r"V = \max(R, G, B)", r"S = 1 - \min(R, G, B) / V", r"H = \text{the angle on the colour wheel}"],
    "yiq": [LUMA, r"I \sim 0.596 R - 0.274 G - 0.322 B", r"Q \sim 0.211 R - 0.523 G + 0.312 B"],
    "ycbcr": [LUMA, r"Cb = (B - Y) / 1.772 + \tfrac12", r"Cr = (R - Y) / 1.402 + \tfrac12"],
    "rgb": [r"\text{each of } R, G, B \text{ is divided by } 255"],
    "gray": [LUMA],
}


def render_working_image(step: StepContext) -> StepContent:
    offset = controls.render_slider(
        "Move the magnifier along the diagonal", "spot", 0, SIDE - PATCH_SIDE, CENTER
    )
    pixels = step.picture.pixels
    patch = pixels[offset : offset + PATCH_SIDE, offset : offset + PATCH_SIDE]
    corner, size = f"{offset / SIDE:.1%}", f"{PATCH_SIDE / SIDE:.1%}"
    box = (
        f'<span class="cbir-box" style="left: {corner}; top: {corner}; width: {size}; height: {size}"></span>'
    )
    images = [
        (step.query.get_data_url(400), "The file, upright"),
        (step.image_url, "The working image"),
        (encode_data_url(patch, lossless=True), f"{PATCH_SIDE} × {PATCH_SIDE} of its pixels"),
    ]
    display.render_image_row(images, ['<span class="cbir-natural"></span>', box, ""])
    color_count = len(np.unique(pixels.reshape(-1, 3) @ np.array([65536, 256, 1])))
    return StepContent(
        [
            rf"{SIDE} \times {SIDE} = {format_latex_integer(SIDE * SIDE)} \text{{ pixels}}",
            rf"\text{{pixel}}({offset}, {offset}) = (R, G, B) = {tuple(pixels[offset, offset].tolist())}",
        ],
        f"picture.pixels[{offset}, {offset}]",
        build_range_question(
            f"How many different colours do these {SIDE * SIDE:,} pixels have?",
            {"under 1,000": 1000, "1,000 to 20,000": 20_001, "over 20,000": math.inf},
            color_count,
            f"There are {color_count:,}, of the 16.8 million possible.",
        ),
    )


def _format_center_pixel(picture: WorkingImage, space: str) -> str:
    return ", ".join(f"{level / 255:.2f}" for level in picture.get_levels(space)[:, CENTER, CENTER])


def compute_channel_deviations(picture: WorkingImage, space: str) -> dict[str, float]:
    """Return each channel's standard deviation, as a share of its range.

    Hue is an angle, so its deviations are the shorter arcs from its circular mean. Grays have no hue.
    """
    channels = SPACES[space].channels
    levels = picture.get_levels(space).reshape(len(channels), -1)
    deviations = levels.std(axis=1) / 255
    if space == "hsv":
        hues = np.exp(2j * np.pi * levels[0, levels[1] > 0] / 256)
        arcs = np.angle(hues * np.exp(-1j * np.angle(hues.sum()))) / (2 * np.pi)
        deviations[0] = math.sqrt(np.square(arcs).sum() / max(len(arcs), 1))
    return dict(zip(channels, deviations.tolist(), strict=True))


def render_color_spaces(step: StepContext) -> StepContent:
    space = SPACES[step.get_color_part().space or "hsv"]
    space_column, slider_column = st.columns([1.5, 1], gap="medium")
    with space_column:
        controls.render_bound_widget(
            st.segmented_control,
            "Colour space",
            list(SPACES),
            format_func=lambda name: SPACES[name].label,
            required=True,
            key="step-space",
            value=space.name,
            write=lambda name: step.set_color_setting("space", name),
        )
    with slider_column:
        degrees = controls.render_slider("Turn the cloud", "turn", 0, 360, 30, step=15)
    levels, pixels = step.picture.get_levels(space.name), step.picture.pixels
    left, right = st.columns([1, 1.3])
    with left:
        channel_images = [
            (encode_data_url(get_channel_colors(space.name, number, 256)[plane]), f"Channel {name}")
            for number, (name, plane) in enumerate(zip(space.channels, levels, strict=True))
        ]
        display.render_image_row([(step.image_url, "The image"), *channel_images], min_rem=5, column_count=2)
    with right:
        sample = np.random.default_rng(0).choice(SIDE * SIDE, CLOUD_POINT_COUNT, replace=False)
        points = levels.reshape(len(levels), -1).T[sample] / 255
        figure = plot_pixel_cloud(points, pixels.reshape(-1, 3)[sample], space.channels, degrees)
        display.render_chart(figure, "The pixels as points in the colour space")
    center = _format_center_pixel(step.picture, space.name)
    is_method_space = step.single_part and step.single_part.space == space.name
    return StepContent(
        [
            *FORMULAS[space.name],
            rf"\text{{centre pixel }} {tuple(pixels[CENTER, CENTER].tolist())} \to ({center})",
        ],
        f"picture.get_levels({space.name!r})[:, {CENTER}, {CENTER}] / 255",
        build_maximum_question(
            f"Which {space.label} channel varies most over this image?",
            compute_channel_deviations(step.picture, space.name),
            ".2f",
            "Standard deviations: {}."
            + " Hue is measured round the colour wheel, where 0 and 1 are the same red."
            * (space.name == "hsv"),
        ),
        "" if is_method_space else f"the {space.label} colour space",
    )


def describe_histogram_substitute(step: StepContext, part: cbir.Part) -> str:
    """Steps 3 and 4 show the working image's joint histogram, which not every method computes."""
    selected = step.single_part
    if selected and (selected.entry, selected.space, selected.bins) == (part.entry, part.space, part.bins):
        return ""
    return f"a colour histogram, {SPACES[part.space or ''].label} {part.get_settings()['bins']}"


@functools.lru_cache(32)
def _encode_hue_chart(space: str, bins: tuple[int, ...]) -> str:
    """Return a data URL of all saturated hues (top half) above their bins' centre colours (bottom half)."""
    hues = np.column_stack([(np.arange(SIDE) + 0.5) / SIDE, np.ones(SIDE), np.ones(SIDE)])
    colors = convert_to_srgb("hsv", hues)
    codes = quantize_colors(colors.T.copy()[:, np.newaxis], space, bins)[0]
    return encode_data_url(np.stack([colors, get_joint_colors(space, bins)[codes]]), lossless=True)


def describe_bin_colors(space: str, bins: tuple[int, ...]) -> str:
    """Explain why a quantised pixel can be drawn in a colour far from its own."""
    if space == "hsv":
        width = 360 / bins[0]
        color_name = FIRST_HUE_BIN_COLORS.get(bins[0], "")
        cause = (
            f"Hue bin 1 spans 0° to {width:.3g}°, so red is drawn at its middle, "
            f"{width / 2:.3g}°{f', which is {color_name}' * bool(color_name)}."
        ) + f" A red just under 360° goes to {360 - width / 2:.0f}°." * (bins[0] > 1)
    else:
        cause = "The wider a bin, the further its middle colour can lie from a pixel's own."
    return f"{cause} The search uses only the bin's number."


def render_quantization(step: StepContext) -> StepContent:
    part = step.get_color_part()
    assert part.space and part.bins
    space, bins = SPACES[part.space], part.bins
    for channel, column in enumerate(st.columns(len(bins), gap="medium")):

        def write_count(count: int, channel: int = channel) -> None:
            step.set_color_setting("bins", (*bins[:channel], count, *bins[channel + 1 :]))

        with column:
            label = f"{'klm'[channel]}: bins for {space.channels[channel]}"
            controls.render_bound_widget(
                st.slider, label, 1, 32, key=f"step-bins:{channel}", value=bins[channel], write=write_count
            )
    codes, bin_count = quantize_colors(step.picture.planes, space.name, bins), math.prod(bins)
    quantized_url = encode_data_url(get_joint_colors(space.name, bins)[codes], lossless=True)
    images = [
        (step.image_url, "The working image"),
        (quantized_url, "Its bins' middle colours"),
        (_encode_hue_chart(space.name, bins), "All hues, before and after"),
    ]
    display.render_image_row(images, min_rem=6)
    st.markdown(describe_bin_colors(space.name, bins))
    used_count, center = len(np.unique(codes)), _format_center_pixel(step.picture, space.name)
    return StepContent(
        [
            (r" \times ".join(map(str, bins)) + " = ") * (len(bins) > 1)
            + rf"{format_latex_integer(bin_count)} \text{{ bins}}",
            r"\text{of } n \text{ bins, } x \to \min(\lfloor n x \rfloor + 1, n)",
            rf"\text{{centre pixel }} ({center}) \to "
            rf"\text{{{format_bin_name(part, int(codes[CENTER, CENTER]))}}}",
        ],
        "from cbir_core.imaging import quantize_colors\n\n"
        f"codes = quantize_colors(picture.planes, {space.name!r}, {bins})\n"
        "len(set(codes.flat))  # the bins in use",
        build_range_question(
            f"How many of the {bin_count:,} bins does this image use?",
            {"under a tenth": 0.1, "up to a third": 1 / 3 + 1e-9, "more": math.inf},
            used_count / bin_count,
            f"It uses {used_count:,} of {bin_count:,}. Empty bins cost nothing in a search.",
        ),
        describe_histogram_substitute(step, part),
    )
