"""Results as self-contained HTML, for Jupyter. Nothing here loads until a result is displayed."""

lazy from .diagrams import ImagePair, render_keypoints
lazy from .images import format_path, render_svg, render_svg_image
lazy from .renderers import render_value

__all__ = ["ImagePair", "format_path", "render_html", "render_keypoints", "render_svg", "render_svg_image"]


def render_html(value: object) -> str | None:
    """Return the HTML of a `Displayable`, or None if it has none and Jupyter should show its text."""
    return render_value(value)
