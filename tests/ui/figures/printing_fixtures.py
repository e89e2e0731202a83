"""Access to the artists behind a printed file."""

import itertools

import pytest
from matplotlib.text import Text

from cbir_ui.figures.printing import files


@pytest.fixture
def sheets(monkeypatch):
    """Every sheet that the test renders. Each is checked for legibility while the print style applies."""
    recorded, draw_sheet = [], files._draw_sheet

    def record_sheet(drawings):
        sheet = draw_sheet(drawings)
        sheet.texts = assert_legible(sheet)
        recorded.append(sheet)
        return sheet

    monkeypatch.setattr(files, "_draw_sheet", record_sheet)
    return recorded


def assert_legible(sheet):
    """Return the drawn texts, of which none is small, clipped or overprinted."""
    drawn, draw_text = [], Text.draw
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", lambda text, renderer: (drawn.append(text), draw_text(text, renderer)))
        sheet.figure.draw_without_rendering()
    texts = [text for text in dict.fromkeys(drawn) if text.get_visible() and text.get_text()]
    to_inches, bounds = sheet.figure.dpi_scale_trans.inverted(), sheet.get_bounds()
    boxes = [(text.get_text(), text.get_window_extent().transformed(to_inches)) for text in texts]
    assert min(text.get_fontsize() for text in texts) >= 7
    assert [
        text for text, box in boxes if not (bounds.contains(*box.min) and bounds.contains(*box.max))
    ] == []
    pairs = itertools.combinations([(text, box.padded(-0.004).extents.tolist()) for text, box in boxes], 2)
    assert [
        (text, other_text)
        for (text, (x0, y0, x1, y1)), (other_text, other) in pairs
        if x0 < other[2] and other[0] < x1 and y0 < other[3] and other[1] < y1
    ] == []
    return [" ".join(text.split()) for text, _ in boxes]
