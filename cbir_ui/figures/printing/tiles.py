"""Rows of images, each with lines of text below it."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.axes import Axes
from PIL import Image

from .sheet import GAP, LINE_HEIGHT, Sheet, count_lines, fit_text
from .traces import INK

MAX_CAPTION_LINES = 3


class Tile(NamedTuple):
    """`captions` are paragraphs. `color` and `dash` style the frame; without `color` it is a hairline.

    A string in place of an image is written inside a square frame.
    """

    image: Image.Image | str
    captions: Sequence[str]
    color: str | None = None
    dash: str = "solid"


def draw_tiles(sheet: Sheet, tiles: Sequence[Tile], tile_width: float) -> list[Axes]:
    """Draw rows of tiles about `tile_width` wide. Each returned axes spans 0 to 1, from the top left."""
    column_count, gap = round(sheet.width / tile_width), 1.5 * GAP
    width = (sheet.width - gap * (column_count - 1)) / column_count
    all_axes = []
    for row in itertools.batched(tiles, column_count, strict=False):
        shapes = [(1, 1) if isinstance(tile.image, str) else tile.image.size for tile in row]
        sizes = [[width * side / max(shape) for side in shape] for shape in shapes]
        row_height = max(height for _, height in sizes)
        captions = ["\n".join(_fit_caption(text, width) for text in tile.captions if text) for tile in row]
        sheet.advance(row_height)
        for column, (tile, size, caption) in enumerate(zip(row, sizes, captions, strict=True)):
            center = column * (width + gap) + width / 2
            axes = sheet.figure.add_axes((center - size[0] / 2, sheet.top, size[0], size[1]))
            _draw_image(axes, tile, width)
            sheet.figure.text(center, sheet.top - GAP, caption, ha="center", va="top")
            all_axes.append(axes)
        sheet.advance(count_lines(captions) * LINE_HEIGHT + 2 * GAP)
    return all_axes


def _fit_caption(text: str, width: float) -> str:
    """Elide the middle of a long text: names tend to differ at either end."""
    lines = fit_text(text, width)
    for kept in range(min(math.ceil(len(text) / 2), 60), 0, -1):
        if count_lines([lines]) <= MAX_CAPTION_LINES:
            break
        lines = fit_text(f"{text[:kept]}…{text[-kept:]}", width)
    return lines


def _draw_image(axes: Axes, tile: Tile, width: float) -> None:
    if isinstance(tile.image, str):
        axes.text(0.5, 0.5, _fit_caption(tile.image, width - GAP), ha="center", va="center")
    else:
        axes.imshow(tile.image, extent=(0, 1, 1, 0), aspect="auto")
    axes.set(xticks=[], yticks=[], xlim=(0, 1), ylim=(1, 0))
    axes.spines[:].set(
        visible=True,
        color=tile.color or INK,
        linewidth=1.6 if tile.color else 0.3,
        linestyle=tile.dash,
        capstyle="projecting" if tile.dash == "solid" else "butt",
    )
