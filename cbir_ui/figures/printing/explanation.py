"""Why one result has its distance, in print: the parts' shares, the matched blocks and their bins."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import ConnectionPatch, Polygon
from matplotlib.patheffects import withStroke
from plotly.graph_objects import Figure

from cbir_core.imaging import HEATMAP_LEGEND
from cbir_core.matching import MATCHINGS, Geometry
from cbir_core.search import Explanation, PartExplanation

from ..bin_colors import get_bin_colors, select_largest_bins
from ..distance_matrix import plot_block_matrix
from ..style import BLUE, build_axis, build_figure, build_named_axis
from .charts import draw_figure
from .sheet import GAP, Sheet
from .tiles import Tile, draw_tiles
from .traces import BADGE_STYLE, INK, TEXT_BACKGROUND

MAX_LINES = 30
LINE_COLOR = "#ffd24d"


def draw_explanation(
    sheet: Sheet, explanation: Explanation, tiles: Sequence[Tile], width: float, heatmaps: Sequence[Tile] = ()
) -> None:
    """`tiles` are the query and the result: previews if there is a geometry, otherwise working images.

    `heatmaps` are the same two under a model's patch maps. They replace the model's embedding values.
    """
    parts = explanation.parts
    if heatmaps:
        draw_tiles(sheet, heatmaps, sheet.width / 2)
        sheet.add_text(HEATMAP_LEGEND)
    if explanation.geometry:
        _draw_keypoints(sheet, explanation.geometry, tiles)
    if len(parts) > 1:
        draw_figure(sheet, _plot_part_shares(explanation), width)
    part = max(parts, key=lambda item: item.contribution)
    if not (explanation.geometry or (heatmaps and part.part.entry.compare_patches)):
        if len(parts) > 1:
            sheet.add_text(f"Below, the part with the largest share: {part.part.label}.")
        _draw_part(sheet, part, tiles, width)
    if explanation.total != explanation.fused:
        sheet.add_note(
            f"Re-ranking took the distance from {explanation.fused:.3f} to {explanation.total:.3f}."
        )


def _draw_keypoints(sheet: Sheet, geometry: Geometry, tiles: Sequence[Tile]) -> None:
    query_axes, result_axes = draw_tiles(sheet, tiles, sheet.width / 2)
    halo = [withStroke(linewidth=0.9, foreground=INK)]  # visible on any photo
    for start, end in zip(*geometry.sample_matches(MAX_LINES), strict=True):
        line = ConnectionPatch(start, end, query_axes.transData, result_axes.transData)
        line.set(color=LINE_COLOR, linewidth=0.4, path_effects=halo)
        sheet.figure.add_artist(line)
    if (outline := geometry.outline) is not None:
        for color, linewidth in (INK, 1.8), ("white", 0.8):
            result_axes.add_patch(Polygon(outline, fill=False, color=color, linewidth=linewidth))
    sheet.add_text(
        f"Inliers, which agree on one transformation: {geometry.inlier_count:,} of "
        f"{len(geometry.is_inlier):,} keypoint matches."
        + f" {geometry.describe_outline()}"
        + f" Lines join {MAX_LINES} of the inliers." * (geometry.inlier_count > MAX_LINES)
    )


def _draw_part(sheet: Sheet, part: PartExplanation, tiles: Sequence[Tile], width: float) -> None:
    block_count = len(part.matrix)
    for side, axes in enumerate(draw_tiles(sheet, tiles, sheet.width / 2)):
        _draw_block_grid(axes, block_count, [pair[side] for pair in part.pairs])
    if block_count > 1:
        sheet.add_text(
            f"Blocks with the same number on black are matched ({MATCHINGS[part.part.matching].label}). "
            f"Their distances, outlined below, add up to {part.total:.3f}. Darker is closer."
            + " Unpainted blocks are ignored."
            * (len(part.pairs) < block_count)
        )
        draw_figure(sheet, plot_block_matrix(part.matrix, part.pairs), width)
    _draw_histograms(sheet, part)


def _draw_block_grid(axes: Axes, block_count: int, matched_blocks: Sequence[int]) -> None:
    grid = math.isqrt(block_count)
    if grid == 1 or grid**2 != block_count:
        return
    edges = np.arange(1, grid) / grid
    for color, linewidth in (INK, 1.2), ("white", 0.6):  # visible on any photo
        axes.hlines(edges, 0, 1, color=color, linewidth=linewidth)
        axes.vlines(edges, 0, 1, color=color, linewidth=linewidth)
    for block in range(block_count):
        y, x = np.divide(divmod(block, grid), grid)
        axes.text(x + 0.02, y + 0.02, str(block + 1), va="top", bbox=TEXT_BACKGROUND)
    for order, block in enumerate(matched_blocks, 1):
        y, x = (np.add(divmod(block, grid), 1)) / grid
        axes.text(x - 0.025, y - 0.02, str(order), ha="right", va="bottom", **BADGE_STYLE)


def _plot_part_shares(explanation: Explanation) -> Figure:
    shares = [part.contribution / (explanation.fused or 1) for part in explanation.parts]
    return build_figure(
        [{"type": "bar", "y": shares, "texttemplate": "%{y:.0%}", "marker": {"color": BLUE}}],
        300,
        xaxis=build_named_axis([part.part.short_label for part in explanation.parts], max_label_length=60),
        yaxis=build_axis(f"Share of the fused distance, {explanation.fused:.3f}", tickformat="~%"),
    )


def _draw_histograms(sheet: Sheet, part: PartExplanation) -> None:
    """The first matched pair of blocks: one above the other, on one scale."""
    row, column = part.pairs[0]
    blocks = np.array([part.query_blocks[row], part.result_blocks[column]])
    bins, colors = select_largest_bins(*blocks), get_bin_colors(part.part)
    is_histogram = part.part.entry.histogram and not part.part.whiten
    subject = (
        f"query block {row + 1} and result block {column + 1}" if len(part.matrix) > 1 else "both images"
    )
    subset = f"The largest {len(bins)} of {blocks.shape[1]:,}" if len(bins) < blocks.shape[1] else "All"
    sheet.add_text(f"{subset} {'bins' if is_histogram else 'values'} of {subject}:")
    sheet.advance(GAP)
    limits = 1.05 * min(blocks[:, bins].min(), 0), 1.05 * max(blocks[:, bins].max(), 1e-9)
    for name, values in zip(("Query", "Result"), blocks[:, bins], strict=True):
        axes = sheet.create_axes(0.45)
        color = BLUE if colors is None else colors[bins] / 255
        axes.bar(range(len(bins)), values, color=color, edgecolor=INK, linewidth=0.3)
        axes.set(xticks=[], xlim=(-0.8, len(bins) - 0.2), ylim=limits, ylabel=name)
        axes.locator_params("y", nbins=3)
        axes.yaxis.set_major_formatter(
            lambda value, _: f"{100 * value:.3g}%" if is_histogram else f"{value:.3g}"
        )
        sheet.position_axes(axes)
        sheet.advance(GAP / 2)
