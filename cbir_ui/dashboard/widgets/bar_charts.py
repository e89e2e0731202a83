"""The bar charts that every click redraws. They are plain HTML, which costs far less than Plotly."""

import html
import math
from collections.abc import Mapping

import numpy as np
import streamlit as st

from cbir_core.methods import Part

from ...figures.bin_colors import MAX_BARS, format_bin_name, get_bin_colors
from ...figures.style import BLUE, format_css_colors

DISTANCE_BAR_COUNT = 50


def render_histograms(
    part: Part,
    blocks: Mapping[str, np.ndarray],
    bins: np.ndarray,
    highlighted_bin: int | None = None,
    axis_title: str = "",
) -> None:
    """Some bins of each named block, each in its own colour; one block above another, on one scale."""
    values = np.array([block[bins] for block in blocks.values()])
    is_histogram, width = part.entry.histogram and not part.whiten, len(next(iter(blocks.values())))
    low, high = min(values.min(), 0), max(values.max(), 1e-9)
    format_value = (lambda share: f"{100 * share:.3g}%") if is_histogram else "{:.3g}".format
    colors = [BLUE] * len(bins) if (table := get_bin_colors(part)) is None else format_css_colors(table[bins])
    names = [format_bin_name(part, position) for position in bins]

    def format_row(title: str, block_values: np.ndarray) -> str:
        bars = "".join(
            f'<span title="{name}: {format_value(value)}" '
            f'class="{"marked" * int(position == highlighted_bin)}">'
            f'<i style="background: {color}; bottom: {(min(value, 0) - low) / (high - low):.1%}; '
            f'height: {abs(value) / (high - low):.1%}"></i></span>'
            for name, color, position, value in zip(names, colors, bins, block_values.tolist(), strict=True)
        )
        scale = f"<small>{format_value(high)}</small><small>{format_value(low)}</small>"
        return f"<b>{html.escape(title)}</b><p>{scale}</p><div>{bars}</div>"

    subset = (
        f"The {'fullest' if is_histogram else 'largest'} {len(bins)} of {width:,}"
        if len(bins) < width
        else "All"
    )
    axis_title = axis_title or f"{subset} {'bins' if is_histogram else 'values'}"
    st.html(
        f'<figure class="cbir-histograms{" fine" * (len(bins) > MAX_BARS)}">'
        f"{''.join(map(format_row, blocks, values, strict=True))}"
        f"<figcaption>{html.escape(axis_title)}</figcaption></figure>"
    )


def _round_axis_limit(largest: float) -> float:
    """Return an axis limit whose quarters are round numbers."""
    step = 0.4 * 10 ** math.floor(math.log10(largest))
    return max(step * math.ceil(largest / step), largest)


def render_distance_distribution(
    distances: np.ndarray, relevant: np.ndarray | None, last: float, selected: float, image_count: int
) -> None:
    """`last` is the distance of the last result shown, and `selected` that of the one explained.

    `distances` is a sample if there are fewer than `image_count`.
    """
    is_ranked = np.isfinite(distances)
    others = np.maximum(distances[is_ranked], 0)
    axis_limit = _round_axis_limit(max(float(others.max()), last) or 1)
    is_sample = len(distances) < image_count
    st.markdown(
        f"**Is {selected:.3f} close?** It is nearer than {np.count_nonzero(others > selected):,} of the "
        f"{len(others):,} images{f' in a random sample from all {image_count:,}' * is_sample}. "
        f"The middle one lies at {np.median(others):.3f}."
    )
    counts, edges = np.histogram(others, DISTANCE_BAR_COUNT, (0, axis_limit))
    hits = np.histogram([] if relevant is None else others[relevant[is_ranked]], edges)[0]
    bars = "".join(
        f'<span title="{count:,} from {start:.3f} to {end:.3f}{f", {hit:,} relevant" * bool(hit)}">'
        + (f'<i style="height: {(count - hit) / counts.max():.1%}"></i>' if count > hit else "")
        + (f'<b style="height: {hit / counts.max():.1%}"></b>' if hit else "")
        + "</span>"
        for count, hit, start, end in zip(counts.tolist(), hits.tolist(), edges, edges[1:], strict=False)
    )
    side = "left" if selected < axis_limit / 2 else "right"
    offset = selected / axis_limit if side == "left" else 1 - selected / axis_limit
    ticks = "".join(f"<span>{tick:.3g}</span>" for tick in np.linspace(0, axis_limit, 5))
    key = "" if relevant is None else "<span><b></b> Relevant</span><span><i></i> Not relevant</span>"
    st.html(
        f'<figure class="cbir-spread"><div role="img" aria-label="The images, by distance" '
        f'style="--shown: {last / axis_limit:.1%}">{bars}'
        f'<em class="{side}" style="{side}: {offset:.1%}">This result</em></div><footer>{ticks}</footer>'
        f"<figcaption><span>Distance from the query{', in the sample' * is_sample}. "
        f"The tallest bar holds {counts.max():,} images.</span>"
        f"{key}<span><u></u> The results shown</span></figcaption></figure>"
    )
