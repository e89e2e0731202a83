"""Where a heatmap's cell leads. test_browser.py covers the click itself."""

import pytest
import streamlit as st
from dashboard import click_button, get_parameter, open_page

from cbir_ui.dashboard.widgets import display

SWEEP = "sweep?each-bins=2&each-bins=4&run=yes"


@pytest.mark.parametrize(
    ("link", "expected"),
    [
        ("evaluation?view=confusion", {"view": "queries", "category": "Banana"}),
        (f"{SWEEP}&view=categories", {"view": "queries", "category": "Banana", "bins": "2x2x2"}),
        (f"{SWEEP}&view=measures", {"view": None, "measure": "map", "bins": "2x2x2"}),
    ],
)
def test_a_cell_opens_what_its_row_and_column_name(link, expected, monkeypatch):
    def render_cell_button(figure, alt, key, on_select, **kwargs):
        cells = [
            (row, column)
            for row, names in enumerate(figure.data[0].customdata)
            for column, name in enumerate(names)
            if name == "Banana<br>Lemon" or ("2x2x2" in name and name.endswith(("Banana", "mAP")))
        ]
        st.button("Cell", on_click=on_select, args=next(iter(cells), ()))

    monkeypatch.setattr(display, "render_clickable_heatmap", render_cell_button)
    app = click_button(open_page(link), "Cell")
    assert app.session_state["session"].page == "evaluation" and not app.warning
    assert {name: get_parameter(app, name) for name in expected} == expected
