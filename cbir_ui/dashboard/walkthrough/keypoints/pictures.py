"""Drawings of keypoints, their patches, descriptors and matches."""

import html
import math

import numpy as np
import streamlit as st
from PIL import Image, ImageOps

from cbir_core.matching import UNIT_SQUARE

from ....figures import drawing
from ....figures.drawing import Panel

WINDOW_DIAMETERS = 6
"""The side of a descriptor's window in keypoint diameters: four cells of three sigmas."""
BLOB_RADIUS = math.sqrt(2) / 2
"""The radius of the disc that responds most, in keypoint diameters."""
RAY_DIRECTIONS = np.array([(math.cos(angle), -math.sin(angle)) for angle in np.arange(8) * np.pi / 4])
"""The (x, y) of each orientation bin. OpenCV's bins run anticlockwise."""
PAIR_GAP = 8


def build_gray_panel(image: Image.Image, left: float = 0) -> Panel:
    """SIFT reads only grey levels. They are dimmed, so that annotations stand out."""
    return Panel(image.convert("L").point(lambda level: 3 * level // 4), left)


def draw_blobs(panel: Panel, frames: np.ndarray, color: str = drawing.AMBER, width: float = 1) -> str:
    radii = frames[:, 2] * BLOB_RADIUS * panel.scale
    return drawing.draw_circles(panel.locate_points(frames[:, :2]), radii, color, width)


def _get_window_axes(frame: np.ndarray) -> np.ndarray:
    """Return the window's x and y sides as rows, in pixels."""
    cosine, sine = math.cos(frame[3]), math.sin(frame[3])
    return WINDOW_DIAMETERS * frame[2] * np.array([[cosine, sine], [-sine, cosine]])


def draw_window(panel: Panel, frame: np.ndarray) -> str:
    """Outline the descriptor's window, with a line from its centre along the keypoint's angle."""
    axes = _get_window_axes(frame)
    pointer = panel.locate_points(frame[:2] + np.outer([0, 0.5], axes[0]))
    outline = panel.draw_polygon(frame[:2] + (UNIT_SQUARE - 0.5) @ axes, drawing.MAGENTA)
    return outline + drawing.draw_lines([pointer], drawing.MAGENTA, 3)


def crop_window(image: Image.Image, frame: np.ndarray, side: int) -> Image.Image:
    """Return the descriptor's window in `side` x `side` pixels, with the keypoint's angle pointing right.

    It is grey and at full contrast, since the descriptor is normalised.
    """
    axes = _get_window_axes(frame)
    coefficients = np.column_stack([axes.T / side, frame[:2] - axes.sum(axis=0) / 2]).ravel().tolist()
    gray = image.convert("L")
    fill_level = int(np.asarray(gray).mean())
    window = gray.transform(
        (side, side), Image.Transform.AFFINE, coefficients, Image.Resampling.BICUBIC, fillcolor=fill_level
    )
    return ImageOps.autocontrast(window)


def draw_descriptor(image: Image.Image, frame: np.ndarray, descriptor: np.ndarray) -> str:
    """Return the window under its 4 x 4 histograms, each as 8 rays towards the brighter side."""
    cell_side, rays = drawing.SIDE / 4, []
    for (row, column, orientation), value in np.ndenumerate(descriptor.reshape(4, 4, 8)):
        center = (np.array([column, row]) + 0.5) * cell_side
        rays.append([center, center + RAY_DIRECTIONS[orientation] * int(value) / 15 * cell_side / 2])
    edges = np.arange(1, 4) * cell_side
    grid = [
        line
        for edge in edges
        for line in ([(edge, 0), (edge, drawing.SIDE)], [(0, edge), (drawing.SIDE, edge)])
    ]
    return build_gray_panel(crop_window(image, frame, 128)).encode(
        drawing.draw_lines(grid, drawing.WHITE, 1, has_halo=False), drawing.draw_lines(rays, drawing.AMBER, 3)
    )


class PanelPair:
    """Two images side by side, with matches from `sources` to `targets`, both in pixels."""

    def __init__(
        self, query: Image.Image, result: Image.Image, sources: np.ndarray, targets: np.ndarray
    ) -> None:
        self.left, self.right = build_gray_panel(query), build_gray_panel(result, drawing.SIDE + PAIR_GAP)
        self._lines = np.stack([self.left.locate_points(sources), self.right.locate_points(targets)], axis=1)

    def draw_matches(self, selection: np.ndarray, color: str, width: float = 1) -> str:
        """Join the matches that the mask or the indices `selection` select."""
        lines = self._lines[selection]
        ends = lines.reshape(-1, 2)
        return drawing.draw_lines(lines, color, width, has_halo=width > 1) + drawing.draw_lines(
            np.stack([ends, ends], axis=1), color, 3 * width, has_halo=False
        )

    def render(self, description: str, *annotations: str) -> None:
        body = self.left.markup + self.right.markup + "".join(annotations)
        url = drawing.encode_drawing(body, 2 * drawing.SIDE + PAIR_GAP)
        st.html(f'<img src="{url}" alt="{html.escape(description)}" style="display: block; width: 100%">')
