"""A query with its results, and the explanation of one result, as PDF, SVG or PNG."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.patches import Rectangle
from PIL import Image

from cbir_core import limits
from cbir_core.datasets import GroundTruth, read_file
from cbir_core.errors import CbirError
from cbir_core.evaluation import judge_member
from cbir_core.imaging import (
    ColorsLike,
    RegionLike,
    get_image_size,
    load_preview,
    load_working_image,
    overlay_heatmap,
    paint_blocks,
    parse_region,
)
from cbir_core.runtime import get_choice
from cbir_core.search import Description, Index, QueryBatch, SearchResult, find_member

from .printing.explanation import draw_explanation
from .printing.files import Drawing, render_drawings
from .printing.formats import WIDTHS
from .printing.sheet import Sheet
from .printing.tiles import Tile, draw_tiles
from .printing.traces import INK
from .style import GREEN

type Source = bytes | Image.Image | np.ndarray
type ImageLike = str | Path | Source

MAX_RESULTS = 50
TILE_WIDTH = 0.85
PREVIEW_SIDE = 320
"""Over 300 dots per inch of a tile."""
MATCH_SIDE = 640
RELEVANCE_STYLES = {True: ("✓", GREEN, "solid"), False: ("✗", "#d94141", "dashed"), None: ("", None, "solid")}
"""The mark, and the frame's colour and dash."""


class Example(NamedTuple):
    """`region` is in pixels of `source`. `region_name` states it in the original's, if `source` is a copy."""

    role: str
    source: Source
    name: str
    label: str = ""
    region: RegionLike | None = None
    region_name: str = ""


@dataclass(frozen=True)
class SearchFigure:
    """A finished search. `grades` has one entry per result: None if unknown, and negative for junk.

    `query` is the query image, or None without one. The words or colours are those of `encoded_query`.
    """

    index: Index
    query: Example | None
    encoded_query: QueryBatch
    judged: list[Example]
    results: list[SearchResult]
    grades: Sequence[int | None]
    explained: str

    @property
    def query_name(self) -> str:
        names = self.query and self.query.name, self.encoded_query.description
        return " and ".join(str(name) for name in names if name)

    def render(self, suffix: str, width: str = "column", section: str | None = None) -> bytes:
        """See `render_query_figure`."""
        index, inches = self.index, get_choice("width", width, WIDTHS)
        builders = {"results": _prepare_results, "explanation": _prepare_explanation}
        names = builders if section is None else [section]
        drawings = [get_choice("section", name, builders)(self, inches) for name in names]
        description = (
            f"method: {index.method}; collection: {index.collection.name}; fingerprint: {index.fingerprint}"
        )
        return render_drawings(drawings, suffix, description)


def render_query_figure(
    index: Index,
    image: ImageLike | None,
    k: int,
    suffix: str,
    result: str | None = None,
    region: RegionLike | None = None,
    *,
    right: Sequence[ImageLike] = (),
    wrong: Sequence[ImageLike] = (),
    text: str | None = None,
    color: ColorsLike | None = None,
    ground_truth: GroundTruth | None = None,
    width: str = "column",
    section: str | None = None,
) -> bytes:
    """Return the results and the explanation: two pages of a PDF, or stacked in an SVG or a PNG.

    Parameters
    ----------
    index : Index
    image, k, region, right, wrong, text, color
        As in `Index.search`, with at most one `image`. At most MAX_RESULTS results are drawn.
    suffix : {".pdf", ".svg", ".png"}
    result : str, optional
        The path of the image to explain, by default the first result.
    ground_truth : GroundTruth, optional
        What marks a result as relevant, by default a shared label.
    width : {"column", "page"}
    section : {"results", "explanation"}, optional
        Draw only this one.
    """
    encoded_query = index.encoder.encode_query(image, region=region, text=text, color=color)
    colors = encoded_query.description.colors if encoded_query.description else None
    results = index.list_results(image, k, right=right, wrong=wrong, region=region, text=text, color=colors)
    if not results:
        raise CbirError(
            f"There are no results to draw: every image of {index.collection.name} is an example."
        )
    query = None if image is None else _load_example(index, image, "Query")._replace(region=region)
    judged = [_load_example(index, example, "Right example") for example in right]
    judged += [_load_example(index, example, "Wrong example") for example in wrong]
    is_member = encoded_query.member_indices[0] >= 0
    judgments = judge_member(index, query.name, ground_truth) if query and is_member else None
    result_grades = [
        int(judgments.grades[index.positions[item.path]]) if judgments else None for item in results
    ]
    explained = results[0].path if result is None else result
    return SearchFigure(index, query, encoded_query, judged, results, result_grades, explained).render(
        suffix, width, section
    )


def _prepare_results(search: SearchFigure, width: float) -> Drawing:
    """Images are decoded here, because a drawing runs under a lock that all threads share."""
    index, query, results = search.index, search.query, search.results
    relevance = [None if grade is None or grade < 0 else grade > 0 for grade in search.grades]
    tiles = [
        Tile(load_preview(example.source, PREVIEW_SIDE), [example.role, example.label], INK)
        for example in filter(None, (query, *search.judged))
    ]
    if description := search.encoded_query.description:
        tiles.insert(bool(query), Tile(_draw_description(description), ["Query"], INK))
    for rank, (result, is_relevant) in enumerate(zip(results[:MAX_RESULTS], relevance, strict=False), 1):
        mark, color, dash = RELEVANCE_STYLES[is_relevant]
        captions = [f"#{rank} {mark} {result.distance:.3f}", result.label or Path(result.path).name]
        tiles.append(
            Tile(load_preview(index.collection.read(result.path), PREVIEW_SIDE), captions, color, dash)
        )
    notes = ["Below each result: rank, distance and label."]
    if len(results) > MAX_RESULTS:
        notes.append(f"The first {MAX_RESULTS} of {len(results):,} results are shown.")
    if set(relevance) != {None}:
        notes.append(f"✓ relevant ({relevance.count(True):,} of {len(results):,}), ✗ not relevant.")

    def draw_results(sheet: Sheet) -> None:
        sheet.set_width(width)
        sheet.add_title(f"Results for {search.query_name}")
        query_axes = draw_tiles(sheet, tiles, TILE_WIDTH)[0]
        if query and query.region is not None:
            size = get_image_size(query.source)
            region = parse_region(query.region).clip_to(size)
            corner, far_corner = np.reshape(region, (2, 2)) / size
            for color, linewidth in (INK, 1.8), ("white", 0.8):  # visible on any photo
                outline = Rectangle(
                    corner, *far_corner - corner, fill=False, color=color, linewidth=linewidth
                )
                query_axes.add_patch(outline)
            sheet.add_note(f"The query is the outlined region, {query.region_name or region}.")
        for note in (*notes, index.method.label, f"Collection: {index.collection.name}"):
            sheet.add_note(note)

    return draw_results


def _prepare_explanation(search: SearchFigure, width: float) -> Drawing:
    index, query, path = search.index, search.query, search.explained
    explanation = index.explain(search.encoded_query, path)
    member = find_member(index.collection, str(path)) or path
    ranks = {index.positions[result.path]: rank for rank, result in enumerate(search.results, 1)}
    rank = ranks.get(index.positions[member])
    description = search.encoded_query.description
    text = description.text if description else None
    source, region = (query.source, query.region) if query else (None, None)
    patch_maps = index.explain_patches(member, source, region=region, text=text)
    load_large_preview = functools.partial(load_preview, side=MATCH_SIDE)
    load_image = load_large_preview if explanation.geometry else load_working_image
    if source is None:
        assert description is not None  # a search has an image or a description
        query_image = _draw_description(description)
    else:
        query_image = load_image(source, region=region)
    result_source = index.collection.read(member)
    tiles = [
        Tile(query_image, [f"Query: {search.query_name}"]),
        Tile(load_image(result_source), [f"Result: {member}"]),
    ]
    heatmaps = [
        tile._replace(image=overlay_heatmap(load_large_preview(image, region=box), patch_map))
        if image is not None and patch_map
        else tile
        for tile, image, box, patch_map in zip(
            tiles, (source, result_source), (region, None), patch_maps or (), strict=False
        )
    ]

    def draw_result(sheet: Sheet) -> None:
        sheet.set_width(width)
        sheet.add_title(
            f"Why {f'result {rank}' if rank else 'this image'} is at distance {explanation.total:.3f}"
        )
        if search.judged:
            sheet.add_text(
                "This is its distance to the query alone. The ranking is learned from all the examples."
            )
        draw_explanation(sheet, explanation, tiles, width, heatmaps)
        sheet.add_note(index.method.label)

    return draw_result


def _draw_description(description: Description) -> Image.Image | str:
    return paint_blocks(description.colors, PREVIEW_SIDE) if description.colors else str(description)


def _load_example(index: Index, image: ImageLike, role: str) -> Example:
    if not isinstance(image, str | Path):
        return Example(role, image, "an external image")
    target = index.catalog.path_resolver.resolve_path(image)
    assert target is not None  # the search has resolved it
    if isinstance(target, Path):
        return Example(role, read_file(target, limits.current.file_bytes), target.name)
    label = index.labels[index.positions[target]] or ""
    return Example(role, index.collection.read(target), target, label)
