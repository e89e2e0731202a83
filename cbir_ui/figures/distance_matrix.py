"""The block-distance matrix that explains a result."""

from collections.abc import Sequence

import numpy as np
from plotly.graph_objects import Figure

from .labels import estimate_width
from .style import CELL_TEXT_COLOR, ORANGE, build_figure, build_heatmap, build_named_axis


def plot_block_matrix(
    matrix: np.ndarray,
    pairs: Sequence[tuple[int, int]],
    selected_cell: tuple[int, int] | None = None,
    strike: bool = False,
    digits: int = 3,
    height: int = 300,
) -> Figure:
    """Plot block distances and number the matched `pairs`. `strike` crosses out their rows and columns."""
    size = len(matrix)
    numbers = [str(block + 1) for block in range(size)]
    rows = [f"Query block {number}" for number in numbers]
    columns = [f"Result block {number}" for number in numbers]
    has_cell_text = size <= 6
    cells = build_heatmap(matrix, rows, columns, digits, reversescale=True, showscale=False)
    cells |= {"hoverinfo": "skip", "hovertemplate": None, "textfont": {"size": 14, "color": CELL_TEXT_COLOR}}
    cells |= {} if has_cell_text else {"texttemplate": ""}
    # A heatmap sends no clicks, so an invisible point lies on each cell.
    click_targets = {
        "type": "scatter",
        "mode": "markers",
        "ids": [f"{row}-{column}" for row in numbers for column in numbers],
        "x": list(range(size)) * size,
        "y": np.repeat(range(size), size).tolist(),
        "text": [f"{row}<br>{column}" for row in rows for column in columns],
        "customdata": matrix.ravel().tolist(),
        "hovertemplate": "%{text}<br><b>%{customdata:.4f}</b><extra></extra>",
        "marker": {"size": 220 / size, "symbol": "square", "color": "rgba(0,0,0,0)"},
    }
    shapes, annotations = [], []
    for order, (row, column) in enumerate(pairs, 1):
        shapes += _build_strike_lines(row, column, size) if strike else []
        shapes.append(_build_outline(row, column, ORANGE) | ({} if has_cell_text else {"fillcolor": ORANGE}))
        corner = {"x": column - 0.47, "y": row - 0.47, "xanchor": "left", "yanchor": "top"}
        annotations.append(
            (corner if has_cell_text else {"x": column, "y": row, "borderpad": 0})
            | {"text": f"<b>{order}</b>", "showarrow": False, "bgcolor": ORANGE}
            | {"font": {"color": "black", "size": 13 if has_cell_text else 11}}
        )
    if selected_cell:
        shapes.append(_build_outline(*selected_cell, "#e0218a"))
    cell_width = estimate_width(f"{np.nanmax(matrix):.{digits}f}", 14) + 4 if has_cell_text else 15
    return build_figure(
        [cells, click_targets],
        height if has_cell_text else 400,
        min_width=64 + size * cell_width,
        stem="block-distances",
        margins=(52, 52),
        xaxis=build_named_axis(
            numbers,
            "Result's block",
            range=[-0.5, size - 0.5],
            tickangle=0,
            tickfont={"size": 13 if has_cell_text else 10},
        ),
        yaxis=build_named_axis(numbers, "Query's block", range=[size - 0.5, -0.5]),
        shapes=shapes,
        annotations=annotations,
    )


def _build_strike_lines(row: int, column: int, size: int) -> list[dict]:
    """Lines through the rest of a cell's row and column."""
    stroke = {"type": "line", "line": {"color": ORANGE, "width": 2}, "opacity": 0.8}
    horizontal_spans = [(-0.5, column - 0.5), (column + 0.5, size - 0.5)]
    vertical_spans = [(-0.5, row - 0.5), (row + 0.5, size - 0.5)]
    return [
        *(stroke | {"x0": start, "x1": end, "y0": row, "y1": row} for start, end in horizontal_spans),
        *(stroke | {"y0": start, "y1": end, "x0": column, "x1": column} for start, end in vertical_spans),
    ]


def _build_outline(row: int, column: int, color: str) -> dict:
    box = {"x0": column - 0.47, "x1": column + 0.47, "y0": row - 0.47, "y1": row + 0.47}
    return {"type": "rect", **box, "line": {"color": color, "width": 3}}
