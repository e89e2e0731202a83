"""A canvas of thumbnails at their projected positions, which the browser pans, zooms and thins."""

import json
import math
import struct
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import streamlit as st

import cbir_core as cbir
from cbir_core.runtime import hash_content

from ...figures.style import GRAY, SERIES_COLORS
from ..services.context import PageContext
from ..services.job_progress import get_or_compute
from .browser import HIDDEN_KEY, read_asset

MAP_KEY, CHANNEL_KEY = "picture-map", "picture-map-channel"
MODULES = ("thinning", "viewport", "thumbnail_cache", "gestures", "legend", "dots", "painter")
THUMBNAIL_SIDE = 128
BATCH_SIZE = 32
EXTRA_COLORS = ["#8fd14f", "#2f54eb", "#c026d3", "#f5cd19", "#0b7373", "#ffab91", "#b01e63"]
GOLDEN_ANGLE = 137.508

type Box = tuple[float, float, float, float]
"""Left, bottom, right and top, in the coordinates of the projection."""


class MapSelection(NamedTuple):
    """`point` is a position in the index. `category` restricts `box`, or by itself selects its images."""

    box: Box | None = None
    point: int | None = None
    category: str | None = None


class MapLayout(NamedTuple):
    """`arrays` holds every x and every y as float32, then each image's index into header["labelSets"]."""

    id: str
    header: dict[str, Any]
    arrays: bytes


def list_category_colors(count: int) -> list[str]:
    """Grey is reserved for unlabelled images. Beyond the palette, consecutive hues lie far apart."""
    palette = [color for color in SERIES_COLORS if color != GRAY] + EXTRA_COLORS
    if count <= len(palette):
        return palette[:count]
    lightness = (0.62, 0.76, 0.52)
    return [f"oklch({lightness[rank % 3]} 0.16 {rank * GOLDEN_ANGLE % 360:.1f})" for rank in range(count)]


def build_layout(index: cbir.Index, points: np.ndarray) -> MapLayout:
    names = index.collection.categories
    label_sets = [index.collection.get_labels(path) or (None,) for path in index.paths]
    counts = Counter(name for labels in label_sets for name in labels)
    colors: dict[str | None, str] = dict(zip(names, list_category_colors(len(names)), strict=True))
    if counts[None]:
        colors[None] = GRAY
    category_ids = {name: rank for rank, name in enumerate(colors)}
    set_ids = {labels: rank for rank, labels in enumerate(dict.fromkeys(label_sets))}
    id_type = np.min_scalar_type(len(set_ids)).newbyteorder("<")
    arrays = points.T.astype("<f4").tobytes() + np.array([*map(set_ids.get, label_sets)], id_type).tobytes()
    header = {
        "imageCount": len(points),
        # The margin gives a single image an extent.
        "bounds": [*(points.min(axis=0) - 0.01).tolist(), *(points.max(axis=0) + 0.01).tolist()],
        "categories": [{"name": name, "count": counts[name], "color": colors[name]} for name in colors],
        "labelSets": [[category_ids[name] for name in labels] for labels in set_ids],
        "labelSetIdBytes": id_type.itemsize,
        "batchSize": BATCH_SIZE,
    }
    return MapLayout(hash_content(index.fingerprint.encode() + arrays), header, arrays)


def render_picture_map(
    context: PageContext,
    index: cbir.Index,
    points: np.ndarray,
    selection: MapSelection,
    on_select: Callable[[MapSelection], None],
) -> None:
    layout_key = context.build_cache_key("map-layout", context.method.key)
    layout = get_or_compute(layout_key, "instant", lambda _: build_layout(index, points))
    names = [category["name"] for category in layout.header["categories"]]

    def dispatch_selection() -> None:
        event = st.session_state[MAP_KEY].get("selection")
        if not _is_for_layout(event, layout.id):
            return
        if _is_box(box := event.get("box")):
            on_select(selection._replace(box=tuple(box), point=None))
        elif _is_index(point := event.get("point"), len(index)):
            on_select(selection._replace(box=None, point=point))
        elif _is_index(category := event.get("category"), len(names)):
            on_select(selection._replace(point=None, category=names[category]))
        else:
            on_select(selection._replace(category=None) if "category" in event else MapSelection())

    category_id = names.index(selection.category) if selection.category else None
    state = {"layoutId": layout.id, "selection": selection._asdict() | {"category": category_id}}
    header = json.dumps(layout.header | state, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 4)  # aligns the arrays
    mount = st.components.v2.component(
        "cbir_picture_map",
        html=read_asset("map.html"),
        css=read_asset("map.css"),
        # An inline module can't import another.
        js="\n".join(map(read_asset, [*(f"map_{name}.js" for name in MODULES), "map.js"])),
    )
    payload = struct.pack("<I", len(header)) + header + layout.arrays
    mount(key=MAP_KEY, data=payload, on_selection_change=dispatch_selection)
    with st.container(key=f"{HIDDEN_KEY}-{CHANNEL_KEY}"):
        _serve_thumbnails(context, index.paths, layout.id)


@st.fragment
def _serve_thumbnails(context: PageContext, paths: Sequence[str], layout_id: str) -> None:
    """Answer the browser's last request. The session retains a fragment's arguments, so none is an index."""
    request = st.session_state.get(CHANNEL_KEY, {}).get("request")
    response = build_thumbnail_response(context, paths, layout_id, request)
    mount = st.components.v2.component("cbir_map_channel", js=read_asset("map_channel.js"))
    mount(key=CHANNEL_KEY, data=json.dumps(response).encode(), on_request_change=lambda: None)


def build_thumbnail_response(
    context: PageContext, paths: Sequence[str], layout_id: str, request: Any
) -> dict[str, Any]:
    if not _is_for_layout(request, layout_id) or not isinstance(request.get("positions"), list):
        return {}
    positions = [value for value in request["positions"][:BATCH_SIZE] if _is_index(value, len(paths))]
    urls = context.get_thumbnails([paths[position] for position in positions], THUMBNAIL_SIDE)
    thumbnails = [
        {"position": position, "path": paths[position], "url": url}
        for position, url in zip(positions, urls, strict=True)
    ]
    return {"layoutId": layout_id, "requestId": request.get("requestId"), "thumbnails": thumbnails}


def _is_for_layout(message: Any, layout_id: str) -> bool:
    """A message may have been sent before the method or the collection changed."""
    return isinstance(message, dict) and message.get("layoutId") == layout_id


def _is_index(value: Any, length: int) -> bool:
    return type(value) is int and 0 <= value < length


def _is_box(value: Any) -> bool:
    is_quadruple = isinstance(value, list) and len(value) == 4
    return is_quadruple and all(isinstance(edge, int | float) and math.isfinite(edge) for edge in value)
