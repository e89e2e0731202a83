"""An image's pixels as points in their colour space."""

import itertools
from collections.abc import Sequence

import numpy as np
from plotly.graph_objects import Figure

from .style import GRAY, build_axis, build_figure, build_line, format_css_colors


def plot_pixel_cloud(
    channels: np.ndarray, colors: np.ndarray, names: Sequence[str], degrees: float
) -> Figure:
    """Pixels x channels in [0, 1], in their cube seen from above one corner. It needs no WebGL."""
    azimuth, elevation = np.radians(degrees), np.radians(22)
    projection = np.array(
        [
            [np.cos(azimuth), np.sin(azimuth) * np.sin(elevation)],
            [-np.sin(azimuth), np.cos(azimuth) * np.sin(elevation)],
            [0, np.cos(elevation)],
        ]
    )[: len(names)]
    corners = np.array(list(itertools.product([0, 1], repeat=len(names))))
    edges = [(a, b, a * np.nan) for a, b in itertools.combinations(corners, 2) if np.abs(a - b).sum() == 1]
    x, y = (np.concatenate(edges) @ projection).T.tolist()
    frame = build_line(x, y, "", GRAY, showlegend=False, hoverinfo="skip")
    frame["line"]["width"] = 1
    x, y = (channels @ projection).round(3).T.tolist()
    markers = {"type": "scatter", "mode": "markers", "x": x, "y": y, "hoverinfo": "skip"}
    markers["marker"] = {"size": 6, "color": format_css_colors(colors), "line": {"color": GRAY, "width": 0.3}}
    axis_labels = [
        {"x": end[0], "y": end[1], "text": f"<b>{name}</b>", "showarrow": False, "font": {"size": 16}}
        for name, end in zip([*names, "0"], [*(1.1 * projection).tolist(), [0, -0.07]], strict=True)
    ]
    xaxis, yaxis = build_axis(visible=False), build_axis(visible=False, scaleanchor="x")
    return build_figure(
        [frame, markers], 360, margins=(12, 12), annotations=axis_labels, xaxis=xaxis, yaxis=yaxis
    )
