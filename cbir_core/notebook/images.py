"""Decoding the images of a display, and embedding them as thumbnails."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from .. import limits
from ..datasets import Collection, read_file
from ..errors import CbirError
from ..imaging import Region, encode_data_url, get_image_size, load_preview, paint_blocks
from ..runtime import map_in_threads
from ..search import Description, ExampleImage, MemberPath
from .markup import escape_text, render_row

THUMBNAIL_SIDE = 128
MAX_THUMBNAILS = 50
MAX_CAPTION_LENGTH = 60


class Tile(NamedTuple):
    """A thumbnail with lines of text. The role of `image` is the first line, and `region` is outlined."""

    image: ExampleImage
    captions: Sequence[str]
    region: Region | None = None
    css_class: str = ""


def get_image_name(image: ExampleImage) -> str:
    if isinstance(image.source, Description):
        return str(image.source)
    if isinstance(image.source, Path):
        return image.source.name
    return image.source if isinstance(image.source, str) else "an image in memory"


def load_image(
    collection: Collection, image: ExampleImage, side: int, region: Region | None = None, crop: bool = False
) -> tuple[Image.Image, Region | None] | None:
    """Return a preview, cropped to `region` if `crop` is set, and `region` in pixels of an uncropped preview.

    Return None for a text, or if the image was not retained, or its file has since become unreadable.
    """
    if image.source is None:
        return None
    if isinstance(image.source, Description):
        return (paint_blocks(image.source.colors, side), None) if image.source.colors else None
    try:
        if isinstance(image.source, MemberPath):
            source: bytes | Image.Image = collection.read(image.source)
        elif isinstance(image.source, Path):
            source = read_file(image.source, limits.current.file_bytes)
        else:
            source = image.source
        if region is None:
            return load_preview(source, side), None
        source_size = get_image_size(source)
        full_size = image.full_size or source_size
        region = region.clip_to(full_size)
        if crop:
            return load_preview(source, side, region.scale_to_box(full_size, source_size)), None
        preview = load_preview(source, side)
        return preview, Region(*region.scale_to_box(full_size, preview.size))
    except CbirError:
        return None


def render_svg(width: float, height: float, description: str, body: str) -> str:
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" '
        f'width="{width:.0f}" height="{height:.0f}" viewBox="0 0 {width:.0f} {height:.0f}" role="img" '
        f'aria-label="{escape_text(description)}" font-size="11" text-anchor="middle">{body}</svg>'
    )


def render_svg_image(image: Image.Image, box: Sequence[float], lossless: bool = False) -> str:
    """Stretch `image` to `box`, which is (x, y, width, height)."""
    x, y, width, height = box
    style = ' style="image-rendering: pixelated"' * lossless
    return (
        f'<image x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" '
        f'preserveAspectRatio="none"{style} href="{encode_data_url(image, lossless)}"/>'
    )


def format_path(points: Sequence[Sequence[float]] | np.ndarray) -> str:
    """Return SVG path data for the polyline through `points`."""
    return "M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def render_outline(path: str, color: str = "#fff") -> str:
    """Stroke SVG path data in `color` on black, which is visible on any image."""
    return "".join(
        f'<path d="{path}" fill="none" stroke="{stroke}" stroke-width="{width}"/>'
        for stroke, width in (("#000", 3), (color, 1.5))
    )


def render_tiles(collection: Collection, tiles: Sequence[Tile]) -> str:
    def render_tile(tile: Tile) -> str:
        name = get_image_name(tile.image)
        match load_image(collection, tile.image, THUMBNAIL_SIDE, tile.region):
            case (preview, (x1, y1, x2, y2)):
                outline = render_outline(format_path([(x1, y1), (x2, y1), (x2, y2), (x1, y2)]) + "Z")
                body = render_svg(
                    *preview.size, name, render_svg_image(preview, (0, 0, *preview.size)) + outline
                )
            case (preview, None):
                body = f'<img alt="{escape_text(name)}" src="{encode_data_url(preview)}">'
            case _ if isinstance(tile.image.source, Description):
                body = escape_text(name, MAX_CAPTION_LENGTH)
            case _:
                body = "No preview"
        role, *captions = (
            escape_text(text, MAX_CAPTION_LENGTH) for text in (tile.image.role, *tile.captions)
        )
        return (
            f'<figure title="{escape_text(name)}"><div class="cbir-frame {tile.css_class}">{body}</div>'
            f"<figcaption>{'<br>'.join([f'<b>{role}</b>', *filter(None, captions)])}</figcaption></figure>"
        )

    return render_row(map_in_threads(render_tile, tiles))
