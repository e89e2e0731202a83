"""The file formats and the widths of printed figures."""

FIGURE_FORMATS = {".pdf": "PDF figures", ".svg": "SVG figures", ".png": "PNG figures"}
WIDTHS = {"column": 3.4, "page": 7.0}
"""In inches: one column, and both columns, of a two-column paper."""
