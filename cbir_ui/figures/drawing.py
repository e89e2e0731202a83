"""Images with vector annotations, as SVG data URLs. Streamlit removes inline SVG."""

import base64
from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image

from cbir_core.notebook import format_path, render_svg, render_svg_image

AMBER, CYAN, MAGENTA, WHITE = "#ffb000", "#38c6ff", "#ff3fa4", "#ffffff"
SIDE = 256
"""The side of a square drawing. Stroke widths are in the same unit."""

type Points = np.ndarray | Sequence[Sequence[float]]


def encode_drawing(body: str, width: float = SIDE, height: float = SIDE) -> str:
    svg = render_svg(width, height, "", f'<g font-family="sans-serif" stroke-linecap="round">{body}</g>')
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"


def draw_path(path: str, color: str, width: float = 1.5, has_halo: bool = True) -> str:
    """The black halo keeps `color` visible on any image."""
    strokes = [("#00000080", width + 1)] * has_halo + [(color, width)]
    return "".join(
        f'<path d="{path}" fill="none" stroke="{stroke}" stroke-width="{size:g}"/>'
        for stroke, size in strokes
    )


def draw_lines(lines: Iterable[Points], color: str, width: float = 1.5, has_halo: bool = True) -> str:
    return draw_path("".join(map(format_path, lines)), color, width, has_halo)


def draw_square(x: float, y: float, side: float, color: str = MAGENTA, width: float = 3.5) -> str:
    return draw_path(f"M{x:.1f},{y:.1f}h{side:.1f}v{side:.1f}h{-side:.1f}z", color, width)


def draw_circles(centers: Points, radii: Iterable[float], color: str, width: float = 1.2) -> str:
    path = "".join(
        f"M{x - radius:.1f},{y:.1f}a{radius:.1f},{radius:.1f} 0 1 0 0,-.1"
        for (x, y), radius in zip(centers, radii, strict=True)
    )
    return draw_path(path, color, width)


def draw_cell(x: float, y: float, side: float, fill: str, text: str = "", color: str = "#000") -> str:
    box = f'x="{x:.1f}" y="{y:.1f}" width="{side:.1f}" height="{side:.1f}"'
    anchor = f'x="{x + side / 2:.1f}" y="{y + 0.63 * side:.1f}" font-size="{0.38 * side:.0f}"'
    return f'<rect {box} fill="{fill}" stroke="#8a94a0"/><text {anchor} fill="{color}">{text}</text>'


class Panel:
    """An image centred in a square of SIDE units, whose left edge is at `left`."""

    def __init__(self, image: Image.Image | np.ndarray, left: float = 0, is_pixelated: bool = False) -> None:
        image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
        self.scale = SIDE / max(image.size)
        self.size = np.array(image.size) * self.scale
        self.origin = (SIDE - self.size) / 2 + (left, 0)
        self.markup = render_svg_image(image, (*self.origin, *self.size), is_pixelated)

    def locate_points(self, pixels: Points) -> np.ndarray:
        """Convert pixel coordinates of the image to the drawing's units."""
        return self.origin + self.scale * np.asarray(pixels)

    def draw_polygon(self, pixels: np.ndarray, color: str = WHITE) -> str:
        """Outline a polygon. A nested viewport clips it to the image."""
        (x, y), (width, height) = self.origin, self.size
        outline = draw_path(format_path(pixels * self.scale) + "Z", color, 3)
        return f'<svg x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}">{outline}</svg>'

    def encode(self, *annotations: str) -> str:
        return encode_drawing(self.markup + "".join(annotations))
