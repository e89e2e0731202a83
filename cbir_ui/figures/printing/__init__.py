"""Plotly figures as PDF, SVG or PNG, drawn by matplotlib, which is imported on first use."""

lazy from .charts import render_figure, render_figures
lazy from .formats import FIGURE_FORMATS

__all__ = ["FIGURE_FORMATS", "render_figure", "render_figures"]
