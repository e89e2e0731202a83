"""Writing drawings to a file's bytes: one per page in a PDF, stacked in an SVG or a PNG."""

import io
import logging
import threading
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib.style
from matplotlib.backends.backend_pdf import PdfPages

from cbir_core.runtime import get_choice

from .formats import FIGURE_FORMATS
from .sheet import FONT_SIZE, LABEL_FONT_SIZE, Sheet, sanitize_text

logger = logging.getLogger(__name__)

type Drawing = Callable[[Sheet], None]

_STACK_GAP = 0.3
_STYLE: dict[Any, Any] = {
    # Both fonts ship with matplotlib. Naming the second suppresses a warning for each missing glyph.
    # It has no bold face, so bold text would log one.
    "font.family": ["DejaVu Sans", "Last Resort High-Efficiency"],
    "font.size": FONT_SIZE,
    "text.parse_math": False,
    "text.hinting": "no_hinting",  # text then has the same width in every format
    "pdf.fonttype": 42,  # TrueType; publishers reject the default, Type 3
    "svg.hashsalt": "cbir",  # element ids are random without it
    "axes.labelsize": LABEL_FONT_SIZE,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "grid.color": "#e2e2e2",
    "grid.linewidth": 0.4,
    "hatch.linewidth": 0.5,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "xtick.major.pad": 2,
    "ytick.major.pad": 2,
}
# matplotlib reads the font type and the salt only from its process-wide rcParams.
_STYLE_LOCK = threading.Lock()


def render_drawings(drawings: Sequence[Drawing], suffix: str, description: str = "") -> bytes:
    """Return a file's content. Equal arguments give equal bytes; `description` goes into the metadata."""
    get_choice("figure format", suffix, FIGURE_FORMATS)
    stream, suffix, description = io.BytesIO(), suffix.lower(), sanitize_text(description)
    missing_characters: set[str] = set()
    with _STYLE_LOCK, matplotlib.style.context(["default", _STYLE]):
        if suffix == ".pdf":
            with PdfPages(stream, metadata={"Subject": description, "CreationDate": None}) as pages:
                for drawing in drawings:
                    sheet = _draw_sheet([drawing])
                    pages.savefig(sheet.figure, bbox_inches=sheet.get_bounds())
                    missing_characters |= sheet.find_missing_characters()
        else:
            sheet = _draw_sheet(drawings)
            metadata = {"Description": description, "Date": None}
            sheet.figure.savefig(stream, format=suffix[1:], bbox_inches=sheet.get_bounds(), metadata=metadata)
            missing_characters |= sheet.find_missing_characters()
    if missing_characters:
        logger.warning(
            "The figure's font lacks these characters, which appear as boxes: %.40s. "
            "Use other names, or export .html.",
            "".join(sorted(missing_characters)),
        )
    return stream.getvalue()


def _draw_sheet(drawings: Sequence[Drawing]) -> Sheet:
    sheet = Sheet()
    for index, drawing in enumerate(drawings):
        sheet.advance(_STACK_GAP * bool(index))
        drawing(sheet)
    return sheet
