"""The patches that made a query and a result similar under a pretrained model."""

import html

import streamlit as st

from cbir_core.imaging import HEATMAP_LEGEND, encode_data_url, load_preview, overlay_heatmap
from cbir_core.runtime import Progress
from cbir_core.search import Index

from ..services.context import PageContext
from ..services.job_progress import get_or_compute
from ..services.queries import Query
from ..widgets import display

IMAGE_SIDE = 400


def render_heatmaps(context: PageContext, index: Index, query: Query, path: str) -> None:
    collection = context.collection
    image, region = query.get_image_argument(index)

    def build_pictures(_: Progress) -> list[tuple[str, str]]:
        query_map, result_map = index.explain_patches(path, image, region=region, text=query.text) or (
            None,
            None,
        )
        assert result_map is not None
        result = load_preview(collection.read(path), IMAGE_SIDE)
        pictures = [
            (overlay_heatmap(result, result_map), f"Where {path} matches{' the words' * bool(query.text)}")
        ]
        if query_map is None:
            pictures.insert(0, (result, path))
        else:
            preview = load_preview(query.read(), IMAGE_SIDE, query.scale_region())
            pictures.insert(
                0, (overlay_heatmap(preview, query_map), f"Where the query{' region' * bool(region)} matches")
            )
        return [(encode_data_url(picture), caption) for picture, caption in pictures]

    key = context.build_cache_key("patches", *query.cache_key, index.method.key, path)
    figures = "".join(
        f'<figure><img src="{url}" alt="{html.escape(caption)}">'
        f"<figcaption>{html.escape(caption)}</figcaption></figure>"
        for url, caption in get_or_compute(key, "patches", build_pictures)
    )
    st.html(f'<div class="cbir-heatmaps">{figures}</div>')
    display.render_caption(HEATMAP_LEGEND)
