"""The papers' three descriptors."""

import math

import numpy as np
import streamlit as st
from PIL import Image

import cbir_core as cbir
from cbir_core.descriptors import (
    WAVELET_VARIANTS,
    build_variant_images,
    compute_haar_bands,
    quantize_channels,
)
from cbir_core.features import extract_features
from cbir_core.imaging import SIDE, SPACES, WorkingImage, encode_data_url, quantize_colors

from ....figures.bin_colors import format_bin_name, select_largest_bins
from ...widgets import bar_charts, controls, display
from ..lesson import StepContent, StepContext, format_latex_integer
from ..questions import build_maximum_question, build_range_question
from .color_steps import describe_histogram_substitute

BAND_CAPTIONS = ("A, the average", "H, horizontal edges", "V, vertical edges", "D, diagonal (dropped)")


def _compute_histogram(part: cbir.Part, picture: WorkingImage) -> np.ndarray:
    return extract_features(part.extractor, picture).to_dense()[0, 0]


def _mask_pixels(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Replace the pixels outside `mask` by a checkerboard, against which any color shows."""
    squares = np.add.outer(np.arange(SIDE) // 8, np.arange(SIDE) // 8) % 2
    return np.where(mask[:, :, np.newaxis], pixels, (128 + 20 * squares)[:, :, np.newaxis]).astype(np.uint8)


def render_histogram(step: StepContext) -> StepContent:
    part = step.get_color_part().replace_settings(grid=1)
    assert part.space and part.bins
    pixels = step.picture.pixels
    shuffled_pixels = np.random.default_rng(0).permutation(pixels.reshape(-1, 3)).reshape(pixels.shape)
    shuffled = WorkingImage(Image.fromarray(shuffled_pixels))
    before, after = _compute_histogram(part, step.picture), _compute_histogram(part, shuffled)
    bins = select_largest_bins(before)
    left, right = st.columns([3, 1], gap="medium", vertical_alignment="center")
    with left:
        bar_number = controls.render_slider(
            "Choose a bin", "bin", 1, len(bins), 1 + int(before[bins].argmax())
        )
    with right:
        is_shuffled = controls.render_toggle("Shuffle the pixels", "shuffle")
    picture, shares = (shuffled, after) if is_shuffled else (step.picture, before)
    selected_bin = int(bins[bar_number - 1])
    mask, name = (
        quantize_colors(picture.planes, part.space, part.bins) == selected_bin,
        format_bin_name(part, selected_bin),
    )
    left, right = st.columns([1.15, 1])
    with left:
        images = [
            (encode_data_url(picture.image), "Shuffled" if is_shuffled else "The working image"),
            (encode_data_url(_mask_pixels(picture.pixels, mask), lossless=True), f"The pixels of bin {name}"),
        ]
        display.render_image_row(images, min_rem=6)
    with right:
        bar_charts.render_histograms(part, {"Share of the whole image": shares}, bins, selected_bin)
    changed_count = int(np.count_nonzero(before != after))
    return StepContent(
        [
            r"h_i = \text{pixels in bin } i \,/\, \text{all pixels}",
            rf"h_{{\text{{{name}}}}} = {format_latex_integer(mask.sum())} \,/\, "
            f"{format_latex_integer(mask.size)} = {shares[selected_bin]:.3f}",
        ],
        "from cbir_core.descriptors import compute_color_histogram\n\n"
        f"counts = compute_color_histogram(picture, {part.space!r}, {part.bins}, grid=1)[0]\n"
        f"counts[{selected_bin}] / counts.sum()",
        build_range_question(
            "When the pixels are shuffled, how many bars change height?",
            {"none": 1, "a few": len(bins) / 2, "most": math.inf},
            changed_count,
            f"{changed_count} of {len(before):,} change. A histogram knows nothing of where pixels are, "
            "which is why the paper cuts the image into blocks.",
        ),
        describe_histogram_substitute(step, part),
    )


def render_bin_sums(step: StepContext) -> StepContent:
    space = SPACES[step.get_color_part().space or "hsv"]
    names = {name.lower(): name for name in space.channels}
    default = "v" if space.name == "hsv" else None
    labels = {option: f"Channel {label}" for option, label in names.items()}
    name = controls.render_choice(
        "Channel", "channel", labels, default, as_buttons=True, label_visibility="collapsed"
    )
    channel = list(names).index(name)
    shares = {}
    for bin_count, column in zip((256, 16), st.container(key="channel-histograms").columns(2), strict=True):
        part = cbir.Part("bin-sums", space=space.name, bins=bin_count)
        histogram = _compute_histogram(part, step.picture) * len(names)
        shares[bin_count] = histogram.reshape(-1, bin_count)
        with column:
            title = f"{names[name]} in {bin_count} {'levels' if bin_count > 16 else 'bins'}"
            bins = np.arange(bin_count) + channel * bin_count
            bar_charts.render_histograms(part, {"Share of pixels": histogram}, bins, axis_title=title)
    codes, pixels = (
        quantize_channels(step.picture, space.name, (16,) * len(names))[channel],
        step.picture.pixels,
    )
    images = [
        (encode_data_url(_mask_pixels(pixels, codes == number)[::2, ::2]), f"Bin {number + 1}")
        for number in range(16)
    ]
    display.render_image_row(images, min_rem=4, column_count=8)
    largest_bin = int(shares[16][channel].argmax())
    first, last = 16 * largest_bin, 16 * largest_bin + 15
    first_count, last_count, total = (
        format_latex_integer(share * SIDE**2)
        for share in (
            shares[256][channel, first],
            shares[256][channel, last],
            shares[16][channel, largest_bin],
        )
    )
    selected = step.single_part
    is_selected = selected and (selected.entry, selected.bins, selected.grid) == (part.entry, part.bins, 1)
    return StepContent(
        [
            rf"\text{{bin }} {largest_bin + 1} = "
            rf"\sum_{{\text{{level}} = {first}}}^{{{last}}} \text{{count}} = "
            rf"{first_count} + \dots + {last_count} = {total}",
            rf"{len(names)} \times 16 = {16 * len(names)} \text{{ values describe the image}}",
        ],
        "from cbir_core.descriptors import compute_bin_sums\n\n"
        f"compute_bin_sums(picture, {space.name!r}, {(16,) * len(names)}, grid=1)"
        f"[0, {16 * channel + largest_bin}]",
        build_maximum_question(
            "Which channel crowds the most pixels into a single one of its 16 bins?",
            dict(zip(space.channels, shares[16].max(axis=1), strict=True)),
            ".0%",
            "Their fullest bins hold: {}.",
        ),
        "" if is_selected else f"the second paper's 16 bin sums, in {space.label}",
    )


def _encode_planes(planes: np.ndarray, white_level: float) -> str:
    return encode_data_url(np.clip(planes.transpose(1, 2, 0) * (255 / white_level), 0, 255).astype(np.uint8))


def render_haar_transform(step: StepContext) -> StepContent:
    gain = controls.render_slider(
        "Brighten the detail bands, for the eye only", "gain", 1, 20, 6, format="× %d"
    )
    bands = compute_haar_bands(step.picture) / 2
    white_levels = [510, *[255 / gain] * 3]
    images = [
        (_encode_planes(np.abs(band), white_level), caption)
        for band, white_level, caption in zip(bands, white_levels, BAND_CAPTIONS, strict=True)
    ]
    display.render_image_row(images, min_rem=6)
    left, right = st.columns([1.15, 1], gap="medium")
    with left:
        labels = {name: variant.label for name, variant in WAVELET_VARIANTS.items()}
        label = "The paper's next step has three readings"
        reading = WAVELET_VARIANTS[controls.render_choice(label, "haar-reading", labels, as_buttons=True)]
        st.caption(f"Its weights: A 0.003, H and V 0.001. {reading.summary}")
    with right:
        band_images = zip(build_variant_images(step.picture, reading.name), reading.bands, strict=True)
        images = [(_encode_planes(planes, reading.top), band) for planes, band in band_images]
        display.render_image_row(images, min_rem=3, column_count=3)
    y, x = np.unravel_index(np.abs(bands[1:3, 0]).sum(axis=0).argmax(), bands.shape[2:])
    a, b, c, d = step.picture.planes[0, 2 * y : 2 * y + 2, 2 * x : 2 * x + 2].ravel().tolist()
    sums = f"{a} + {b} + {c} + {d}", f"{a} + {b} - {c} - {d}", f"{a} - {b} + {c} - {d}"
    return StepContent(
        [
            rf"\text{{red at a sharp edge: }} \begin{{pmatrix}} {a} & {b} \\ {c} & {d} \end{{pmatrix}}",
            *(
                rf"{name} = ({terms}) / 2 = {value:g}"
                for name, terms, value in zip("AHV", sums, bands[:3, 0, y, x], strict=True)
            ),
        ],
        "from cbir_core.descriptors import compute_haar_bands\n\n"
        f"compute_haar_bands(picture)[:3, 0, {y}, {x}] / 2  # A, H, V of red",
        build_maximum_question(
            "Which detail band is strongest in this image?",
            {name: float(np.abs(band).mean()) for name, band in zip("HVD", bands[1:], strict=True)},
            ".1f",
            f"Mean sizes: {{}}, against {bands[0].mean():.0f} for A.",
        ),
        "" if step.single_part and step.single_part.reading else "the first paper's wavelet descriptor",
    )
