"""The keypoints that a query and a result share."""

import base64

import streamlit as st

from cbir_core.imaging import load_preview
from cbir_core.matching import Geometry
from cbir_core.notebook import ImagePair, render_keypoints
from cbir_core.runtime import format_count

from ..services.context import PageContext
from ..services.queries import Query
from ..widgets import controls, display

IMAGE_SIDE = 480
MAX_LINES = 50


def render_matches(context: PageContext, query: Query, path: str, geometry: Geometry) -> None:
    image_column, text_column = st.columns([2.4, 1], gap="medium")
    with text_column:
        st.metric("Inliers", f"{geometry.inlier_count:,}")
        matches = format_count(len(geometry.is_inlier), "match", "matches")
        display.render_caption(
            f"Of {matches} of keypoints, these agree on one transformation. {geometry.describe_outline()}"
        )
        has_outliers = controls.render_toggle(
            "Show the outliers", "outliers", help="The matches that disagree."
        )
        outlier_count = (len(geometry.is_inlier) - geometry.inlier_count) * has_outliers
        display.render_caption(
            "Orange lines join inliers"
            + ", and dashed blue ones outliers" * has_outliers
            + f" (at most {MAX_LINES}{' of each' * has_outliers})"
            * (max(geometry.inlier_count, outlier_count) > MAX_LINES)
            + "."
        )
    with image_column:
        images = [
            load_preview(query.read(), IMAGE_SIDE, query.scale_region()),
            load_preview(context.collection.read(path), IMAGE_SIDE),
        ]
        svg = render_keypoints(ImagePair(images, IMAGE_SIDE), geometry, MAX_LINES, has_outliers)
        # st.html removes inline SVG.
        url = f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
        st.html(f'<img class="cbir-matches" src="{url}" alt="The matched keypoints">')
        display.render_caption(f"Left: the query{' region' * bool(query.region)}. Right: {path}.")
