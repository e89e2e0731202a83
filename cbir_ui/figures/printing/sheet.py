"""A canvas that is filled from the top and grows to fit, so that no text is ever scaled down or clipped."""

import functools
import unicodedata
from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Bbox

from ..labels import wrap_lines

FONT_SIZE, LABEL_FONT_SIZE, TITLE_FONT_SIZE = 7, 8, 9
LINE_HEIGHT = 0.125
"""Of text at FONT_SIZE. All lengths are in inches."""
DPI = 300
MARGIN = 0.03
GAP = 0.05
NOTE_COLOR = "#404040"


def sanitize_text(text: str) -> str:
    """Replace control characters and surrogates, which a file name can contain and XML can't."""
    return "".join("\ufffd" if unicodedata.category(item) in ("Cc", "Cs", "Cn") else item for item in text)


@functools.lru_cache(4096)
def measure_text(text: str, size: float = FONT_SIZE) -> float:
    """Return the width of the longest line of `text`."""
    font = FontProperties(size=size)
    lines = text.split("\n")
    return max(text_to_path.get_text_width_height_descent(line, font, False)[0] for line in lines) / 72


def fit_text(text: str, width: float, size: float = FONT_SIZE) -> str:
    """Return `text`, sanitized, with newlines that keep it within `width`."""
    return "\n".join(wrap_lines(sanitize_text(text), lambda line: measure_text(line, size) <= width))


def count_lines(texts: Sequence[str]) -> int:
    """Return the number of lines of the tallest of `texts`."""
    return 1 + max((text.count("\n") for text in texts), default=0)


class Sheet:
    """The figure is one inch square, so its coordinates are inches. Content lies below its origin.

    Attributes
    ----------
    figure : matplotlib.figure.Figure
    width : float
        The width between the margins, for the content that is added next.
    top : float
        The y coordinate of that content.
    """

    def __init__(self) -> None:
        self.figure = Figure((1, 1), DPI)
        FigureCanvasAgg(self.figure)
        self.width = self.top = self._max_width = 0.0

    def set_width(self, outer_width: float) -> None:
        self.width = outer_width - 2 * MARGIN
        self._max_width = max(self._max_width, self.width)

    def get_bounds(self) -> Bbox:
        return Bbox.from_extents(-MARGIN, self.top + GAP - MARGIN, self._max_width + MARGIN, MARGIN)

    def find_missing_characters(self) -> set[str]:
        """Return the characters of the sheet's text that the primary font has no glyph for."""
        font = get_font(findfont(FontProperties()))
        characters = set("".join(artist.get_text() for artist in self.figure.findobj(Text)))
        return {item for item in characters if item.isprintable() and not font.get_char_index(ord(item))}

    def advance(self, height: float) -> None:
        self.top -= height

    def measure_artist(self, artist: Artist) -> Bbox:
        box = artist.get_tightbbox()
        assert box is not None
        return box.transformed(self.figure.dpi_scale_trans.inverted())

    def add_text(self, text: str, size: float = FONT_SIZE, **style: Any) -> None:
        lines = fit_text(text, self.width, size)
        artist = self.figure.text(0, self.top, lines, size=size, va="top", **style)
        self.advance(self.measure_artist(artist).height + GAP)

    def add_title(self, text: str) -> None:
        self.add_text(text, TITLE_FONT_SIZE)

    def add_note(self, text: str) -> None:
        self.add_text(text, color=NOTE_COLOR)
        self.advance(-GAP / 2)

    def create_axes(self, height: float, left: float = 0, width: float | None = None) -> Axes:
        """Create axes at `top`, without advancing."""
        return self.figure.add_axes((left, self.top - height, width or self.width, height))

    def position_axes(self, axes: Axes) -> None:
        """Narrow `axes` until its labels are within the margins, and advance past it."""
        # The ticks and the overhang of labels depend on the width, so the position converges in steps.
        for _ in range(6):
            inner, outer = axes.get_position(), self.measure_artist(axes)
            left, right, shift = -outer.x0, self.width - outer.x1, self.top - outer.y1
            if max(abs(left), abs(right), abs(shift)) < MARGIN / 3:
                break
            axes.set_position(
                Bbox.from_extents(inner.x0 + left, inner.y0 + shift, inner.x1 + right, inner.y1 + shift)
            )
        self.advance(outer.height + GAP)

    def add_legend(self, entries: Sequence[tuple[Any, str]]) -> None:
        """Add (handle, label) entries, in as many columns as fit."""
        handle_width = 0.42
        labels = [fit_text(label, self.width - handle_width) for _, label in entries]
        column_count = int(self.width / (max(map(measure_text, labels)) + handle_width))
        legend = self.figure.legend(
            [handle for handle, _ in entries],
            labels,
            loc="upper left",
            bbox_to_anchor=(0, self.top),
            ncols=max(column_count, 1),
            frameon=False,
            borderpad=0,
            borderaxespad=0,
            handlelength=3,
            handletextpad=0.5,
            columnspacing=0.8,
            labelspacing=0.35,
        )
        self.advance(self.measure_artist(legend).height + 1.5 * GAP)
