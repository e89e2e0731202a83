"""The SVG diagrams of an explanation: matched blocks, matched keypoints and the distance matrix."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image

from ..matching import Geometry
from ..search import PartExplanation
from .images import format_path, render_outline, render_svg, render_svg_image

IMAGE_SIDE = 260
GAP = 16
MAX_INLIER_LINES = 40
MAX_LABELED_BLOCKS = 16
"""With more blocks, the matrix has no room for its values."""
_NEAR_COLOR, _FAR_COLOR = np.array([23, 78, 150]), np.array([236, 242, 250])
_HIGHLIGHT, _OUTLIER_COLOR = "#ffb000", "#38c6ff"


class ImagePair:
    """The query and the result side by side, or one image. Points are fractions of an image's sides."""

    def __init__(self, images: Sequence[Image.Image], side: int = IMAGE_SIDE) -> None:
        sizes = np.array([image.size for image in images], float)
        self.sizes = sizes * side / sizes.max(axis=1, keepdims=True)
        self.origins = np.array([[0, 0], [self.sizes[0, 0] + GAP, 0]])[: len(images)]
        boxes = np.hstack([self.origins, self.sizes])
        self._images = "".join(map(render_svg_image, images, boxes, strict=True))

    def locate_points(self, side: int, points: np.ndarray | Sequence[Sequence[float]]) -> np.ndarray:
        """Convert `points` of the query (`side` 0) or the result (1) to the diagram's coordinates."""
        return self.origins[side] + self.sizes[side] * points

    def render_overlay(self, description: str, overlay: str = "") -> str:
        width, height = (self.origins + self.sizes).max(axis=0)
        return render_svg(width, height, description, self._images + overlay)


def render_blocks(images: ImagePair, part: PartExplanation) -> str:
    """Number each block, and give matched blocks the same pick number."""
    block_count, elements = len(part.matrix), []
    grid = math.isqrt(block_count)
    if grid == 1 or grid**2 != block_count:  # a plug-in's blocks need not form a grid
        return images.render_overlay("The query and the result")
    for side in (0, 1):
        edges = np.arange(1, grid) / grid
        lines = [line for edge in edges for line in ([(edge, 0), (edge, 1)], [(0, edge), (1, edge)])]
        elements.append(
            render_outline("".join(format_path(images.locate_points(side, line)) for line in lines))
        )
        corners = [(block % grid / grid, block // grid / grid) for block in range(block_count)]
        positions, block_size = images.locate_points(side, corners), images.sizes[side] / grid
        if block_count <= MAX_LABELED_BLOCKS:
            elements += [
                _render_badge(position + 10, block, "#fff") for block, position in enumerate(positions, 1)
            ]
        elements += [
            _render_badge(positions[pair[side]] + block_size - 10, order, _HIGHLIGHT)
            for order, pair in enumerate(part.pairs, 1)
        ]
    return images.render_overlay("The matched blocks of the query and the result", "".join(elements))


def render_keypoints(
    images: ImagePair, geometry: Geometry, max_lines: int = MAX_INLIER_LINES, has_outliers: bool = False
) -> str:
    """Join up to `max_lines` inliers, optionally as many outliers, and outline the query in the result."""

    def format_lines(is_inlier: bool) -> str:
        query_points, result_points = geometry.sample_matches(max_lines, is_inlier)
        ends = images.locate_points(0, query_points), images.locate_points(1, result_points)
        return "".join(map(format_path, np.stack(ends, axis=1)))

    overlay = f'<path class="cbir-inliers" d="{format_lines(True)}" fill="none" stroke="{_HIGHLIGHT}"/>'
    if has_outliers:
        style = f'fill="none" stroke="{_OUTLIER_COLOR}" stroke-dasharray="5 3"'
        overlay = f'<path class="cbir-outliers" d="{format_lines(False)}" {style}/>{overlay}'
    if (corners := geometry.outline) is not None:
        # A nested viewport clips the outline to the result.
        (x, y), (width, height) = images.origins[1], images.sizes[1]
        outline = render_outline(format_path(corners * images.sizes[1]) + "Z")
        overlay += f'<svg x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}">{outline}</svg>'
    return images.render_overlay("The matched keypoints of the query and the result", overlay)


def render_matrix(part: PartExplanation) -> str:
    """A heatmap with the matched cells outlined. Its cells are one image, which bounds the size."""
    matrix, block_count = part.matrix, len(part.matrix)
    is_labeled = block_count <= MAX_LABELED_BLOCKS
    cell_size = max(240 / block_count, 34 * is_labeled)
    margin, side = 20, cell_size * block_count
    offsets = matrix - np.nanmin(matrix)
    shades = np.nan_to_num(offsets / (np.nanmax(offsets) or 1), nan=1)  # an unpainted block's row is NaN
    pixels = (_NEAR_COLOR + shades[..., np.newaxis] * (_FAR_COLOR - _NEAR_COLOR)).astype(np.uint8)
    elements = [render_svg_image(Image.fromarray(pixels), (margin, margin, side, side), lossless=True)]
    centers = margin + cell_size * (np.arange(block_count) + 0.5)
    for block in range(0, block_count, 1 if is_labeled else block_count // 8):
        for position in (centers[block], margin / 2), (margin / 2, centers[block]):
            elements.append(_render_text(position, str(block + 1), "currentColor"))
    if is_labeled:
        for (row, column), distance in np.ndenumerate(matrix):
            if np.isnan(distance):
                continue
            text = f"{distance:.3f}" if cell_size > 40 and distance < 100 else f"{distance:.2g}"
            color = "#fff" if shades[row, column] < 0.3 else "#000"
            elements.append(_render_text((centers[column], centers[row]), text, color))
    square = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (cell_size / 2 - 1)
    cells = (format_path(square + centers[[column, row]]) + "Z" for row, column in part.pairs)
    elements.append(render_outline("".join(cells), _HIGHLIGHT))
    return render_svg(margin + side + 1, margin + side + 1, "The distances between blocks", "".join(elements))


def _render_text(position: Sequence[float] | np.ndarray, text: str, color: str) -> str:
    return f'<text x="{position[0]:.0f}" y="{position[1] + 4:.0f}" fill="{color}">{text}</text>'


def _render_badge(position: np.ndarray, number: int, color: str) -> str:
    circle = f'<circle cx="{position[0]:.0f}" cy="{position[1]:.0f}" r="8" fill="{color}" stroke="#000"/>'
    return circle + _render_text(position, str(number), "#000")
