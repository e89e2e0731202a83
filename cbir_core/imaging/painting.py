"""The colours of a colour query: parsing them, and drawing them as a grid of blocks."""

import math
import re
from collections.abc import Iterable, Sequence
from numbers import Integral

import numpy as np
from PIL import Image, ImageColor

from ..errors import SettingError

type Color = tuple[int, int, int]
type Colors = tuple[Color | None, ...]
type ColorsLike = str | Sequence[int] | Iterable[str | Sequence[int] | None]

BLOCK_COUNTS = (1, 4, 16)
UNPAINTED_NAMES = ("", "-", "none", "transparent")
CHECKER_LEVELS = (255, 225)
CHECKERS_PER_SIDE = 32


def parse_colors(values: ColorsLike) -> Colors:
    """Convert one colour, or one per block in row order, to RGB triples.

    Parameters
    ----------
    values : colour or iterable of 1, 4 or 16 colours
        A colour is a CSS name, "#rgb", "#rrggbb", "rgb(...)", "hsl(...)" or three integers in [0, 255].
        None, "none" and "-" leave a block unpainted.

    Returns
    -------
    colors : tuple of (r, g, b) or None

    Raises
    ------
    SettingError
        If a colour or the count is invalid, or no block is painted.
    """
    items: list[object] = (
        [values] if isinstance(values, str | bytes) or not np.iterable(values) else list(values)
    )
    if items and all(isinstance(item, int | float | np.number) for item in items) and np.iterable(values):
        items = [values if isinstance(values, Sequence) else items]  # the channels of one colour
    colors = tuple(map(_parse_color, items))
    if len(colors) not in BLOCK_COUNTS:
        raise SettingError(
            f"A colour query takes one colour, or one per block of the grid (4 or 16), got {len(colors)}."
        )
    if not any(colors):
        raise SettingError("A colour query needs at least one painted block, but every color is none.")
    return colors


def _parse_color(value: object) -> Color | None:
    channels: tuple[object, ...] = ()
    if isinstance(value, str):
        if (text := value.strip().lower()) in UNPAINTED_NAMES:
            return None
        # A shell reads an unquoted # as the start of a comment, so it is optional.
        text = f"#{text}" if re.fullmatch("[0-9a-f]{6}", text) else text
        try:
            channels = ImageColor.getrgb(text if "(" in text else text.replace(" ", ""))
        except ValueError:
            channels = ()
    elif value is None:
        return None
    elif isinstance(value, Sequence | np.ndarray) and np.iterable(value) and not isinstance(value, bytes):
        channels = tuple(value)
    levels = [int(level) for level in channels if isinstance(level, Integral)]
    is_opaque_rgb = len(levels) == len(channels) >= 3 and levels[3:] in ([], [255])
    if not is_opaque_rgb or min(levels) < 0 or max(levels) > 255:
        raise SettingError(
            f'Invalid color {value!r}. Give an opaque CSS colour, such as orange, "#e8781e" or '
            '"rgb(232, 120, 30)", or none for an unpainted block.'
        )
    return levels[0], levels[1], levels[2]


def format_colors(colors: Colors) -> list[str | None]:
    """Return each of `colors` as "#rrggbb", or None for an unpainted block."""
    return [None if color is None else f"#{bytes(color).hex()}" for color in colors]


def paint_blocks(colors: ColorsLike, side: int = 256) -> Image.Image:
    """Draw a colour query as a square RGB image, with a checkerboard in the unpainted blocks.

    Parameters
    ----------
    colors : colour or iterable of colours
        As in `parse_colors`.
    side : int
        In pixels.

    Returns
    -------
    image : PIL.Image.Image
    """
    colors = parse_colors(colors)
    grid, (rows, columns) = math.isqrt(len(colors)), np.ogrid[:side, :side]
    parity = (rows * CHECKERS_PER_SIDE // side + columns * CHECKERS_PER_SIDE // side) % 2
    pixels = np.array(CHECKER_LEVELS, np.uint8)[parity, np.newaxis].repeat(3, axis=2)
    block_indices = rows * grid // side * grid + columns * grid // side
    for block_index, color in enumerate(colors):
        if color:
            pixels[block_indices == block_index] = color
    return Image.fromarray(pixels)
