"""Searching with keypoints, in a seeded subset of the collection: indexing all of it takes too long."""

import dataclasses
import io
import itertools
import math
from typing import NamedTuple

import numpy as np
import streamlit as st
from PIL import Image, ImageOps

import cbir_core as cbir
from cbir_core.descriptors import Keypoints
from cbir_core.features import VisualVocabulary
from cbir_core.imaging import Region, encode_data_url, encode_image, load_preview
from cbir_core.matching import CHANCE_INLIERS, GeometricVerifier, Geometry
from cbir_core.runtime import Progress, format_count

from ....figures import drawing
from ....figures.drawing import Panel
from ...services.job_progress import get_or_compute
from ...state import query_params
from ...widgets import controls, display
from ...widgets.clickable_image import render_clickable_row
from ...widgets.region_picker import read_region, render_region_picker
from ..lesson import StepContent, StepContext, format_latex_integer
from ..questions import Question, build_range_question
from . import pictures, views

SUBSET_SIZE = 36
METHOD = cbir.Method("keypoints")
WORD_COUNTS = 16, 64, 256, 1024
SHEET_COLUMNS, PATCH_SIDE, PATCH_GAP = 4, 62, 2
RESULT_COUNT = 3


@dataclasses.dataclass(frozen=True)
class Subset:
    """`jpeg_images` holds each indexed image at the size of its keypoints."""

    index: cbir.Index
    jpeg_images: list[bytes]

    def get_view(self, position: int) -> views.View:
        keypoints = Keypoints.from_records(self.index.encoder.members.vectors[0].rows[position])
        return views.View(Image.open(io.BytesIO(self.jpeg_images[position])), keypoints)


class RegionResult(NamedTuple):
    name: str
    distance: float
    inlier_count: int
    url: str


class RegionSearch(NamedTuple):
    keypoint_count: int
    second_view_rank: int
    results: list[RegionResult]


def _get_subset(step: StepContext) -> Subset:
    collection = step.page.collection
    positions = np.random.default_rng(0).permutation(len(collection))[:SUBSET_SIZE].tolist()

    def encode_images(_: Progress) -> list[bytes]:
        sizes = [Keypoints.from_records(row).size for row in index.encoder.members.vectors[0].rows]
        return [
            encode_image(load_preview(collection.read(path), max(size)).resize(size), quality=90)
            for path, size in zip(index.paths, sizes, strict=True)
        ]

    index = get_or_compute(
        step.page.build_cache_key("keypoint-subset"),
        views.QUEUE,
        lambda progress: cbir.build_index(collection.select_subset(positions), METHOD, progress=progress),
    )
    return Subset(
        index, get_or_compute(step.page.build_cache_key("keypoint-subset-images"), views.QUEUE, encode_images)
    )


def _format_subset_code(method_arguments: str = "") -> str:
    return (
        f"subset = photos.select_subset(np.random.default_rng(0).permutation(len(photos))[:{SUBSET_SIZE}])\n"
        f"index = cbir.build_index(subset, cbir.Method('keypoints'{method_arguments}))"
    )


def _get_vocabulary(
    step: StepContext, subset: Subset, max_word_count: int
) -> tuple[VisualVocabulary, list[np.ndarray]]:
    """Return the vocabulary that an index of `subset` learns, and the words of each image's keypoints."""

    def learn_vocabulary(_: Progress) -> tuple[VisualVocabulary, list[np.ndarray]]:
        vectors = subset.index.encoder.members.vectors[0]
        vocabulary = VisualVocabulary(vectors[subset.index.catalog.distinct_positions], max_word_count)
        return vocabulary, [
            vocabulary.assign_words(Keypoints.from_records(row).descriptors) for row in vectors.rows
        ]

    return get_or_compute(
        step.page.build_cache_key("keypoint-words", max_word_count), views.QUEUE, learn_vocabulary
    )


def _crop_patches(subset: Subset, occurrences: list[np.ndarray]) -> list[Image.Image]:
    """Return one sheet's windows of `occurrences`, the keypoint indices per image, from many images."""
    ordered = sorted(
        (rank, position, index)
        for position, indices in enumerate(occurrences)
        for rank, index in enumerate(indices.tolist())
    )
    patches = []
    for _, position, index in ordered[: SHEET_COLUMNS**2]:
        image, keypoints = subset.get_view(position)
        patches.append(pictures.crop_window(image, keypoints.frames[index], PATCH_SIDE))
    return patches


def _draw_patches(patches: list[Image.Image]) -> tuple[str, str]:
    """Return the data URLs of a sheet of `patches`, and of their mean at full contrast."""
    pitch = PATCH_SIDE + PATCH_GAP
    sheet = Image.new("L", (SHEET_COLUMNS * pitch - PATCH_GAP,) * 2, "white")
    for cell, patch in enumerate(patches):
        row, column = divmod(cell, SHEET_COLUMNS)
        sheet.paste(patch, (column * pitch, row * pitch))
    mean = np.mean([np.asarray(patch) for patch in patches or [sheet]], axis=0)
    return encode_data_url(sheet), encode_data_url(
        ImageOps.autocontrast(Image.fromarray(mean.astype(np.uint8)))
    )


def render_visual_words(step: StepContext) -> StepContent:
    (image, keypoints), subset = views.get_query_view(step), _get_subset(step)
    keypoint_column, size_column = st.columns(2, gap="medium")
    with keypoint_column:
        index = views.render_keypoint_control(keypoints)
    with size_column:
        options = {str(count): f"{count:,}" for count in WORD_COUNTS}
        max_word_count = int(
            controls.render_choice("Words in the vocabulary", "word-count", options, "1024", as_buttons=True)
        )
    vocabulary, subset_words = _get_vocabulary(step, subset, max_word_count)
    words, frame, panel = (
        vocabulary.assign_words(keypoints.descriptors),
        keypoints.frames[index],
        pictures.build_gray_panel(image),
    )
    word = int(words[index])
    occurrences = [np.flatnonzero(image_words == word) for image_words in subset_words]
    sheet_url, mean_url = _draw_patches(_crop_patches(subset, occurrences))
    annotations = (
        pictures.draw_blobs(panel, keypoints.frames[words == word], drawing.CYAN, 2),
        pictures.draw_window(panel, frame),
    )
    render_clickable_row(
        [
            (panel.encode(*annotations), "Click a keypoint"),
            (encode_data_url(pictures.crop_window(image, frame, 128)), f"It is word {word}"),
            (sheet_url, "That word elsewhere"),
            (mean_url, "Their mean"),
        ],
        "word-image",
        lambda x, y: views.select_nearest_keypoint(keypoints, x, y),
    )
    photo_count, containing_count = len(subset_words), sum(len(indices) > 0 for indices in occurrences)
    display.render_caption(
        "Blue circles have the same word. The vocabulary is learned on "
        f"{format_count(photo_count, 'random photo')} of the collection; a full index uses more."
    )
    distinct_count = len(np.unique(words))
    return StepContent(
        [
            rf"\text{{word}}(x) \approx \arg\min_k \lVert x - c_k \rVert = {word}",
            rf"{format_latex_integer(sum(map(len, subset_words)))} \text{{ descriptors}} \to "
            rf"{format_latex_integer(vocabulary.word_count)} \text{{ words}}",
            rf"\text{{this word: }} {format_latex_integer(sum(map(len, occurrences)))} \text{{ patches,}}",
            rf"\text{{in }} {containing_count} \text{{ of }} {photo_count} \text{{ photos}}",
        ],
        views.format_view_code(step, "import numpy as np")
        + f"\n{_format_subset_code(f', words={max_word_count}')}\n"
        f"index.scorer.part_scorers[0].vocabulary.assign_words(keypoints.descriptors)[{index}]",
        build_range_question(
            f"How many of the {vocabulary.word_count:,} words do this image's {len(words)} keypoints use?",
            {"under half": 0.5, "most": 1, "all": math.inf},
            distinct_count / vocabulary.word_count,
            f"They use {distinct_count:,}. An index lists the photo under each of them.",
        ),
    )


def _draw_result(view: views.View, geometry: Geometry) -> str:
    panel, size = Panel(view.image), view.keypoints.size
    points = panel.locate_points(geometry.result_points[geometry.is_inlier] * size)
    outline = "" if geometry.outline is None else panel.draw_polygon(geometry.outline * size, drawing.MAGENTA)
    return panel.encode(drawing.draw_lines(np.stack([points, points], axis=1), drawing.CYAN, 6), outline)


def _search_region(step: StepContext, region: Region) -> RegionSearch:
    """Rank the subset and the second view by their distance from `region`, and verify the first results."""
    second, subset = views.get_second_view(step), _get_subset(step)
    index, query = subset.index, dataclasses.replace(step.query, region=region)
    encoded_second = views.compute_for_query(
        step, ("encoded-second-view",), lambda: index.encoder.encode_image(second.view.image)
    )

    def rank_and_verify() -> RegionSearch:
        encoded = index.encoder.encode_image(query.read(), query.scale_region())
        keypoints = Keypoints.from_records(encoded.vectors[0].rows[0])
        distances: dict[str | None, float] = dict(
            zip(index.paths, index.compute_distances(encoded)[0].tolist(), strict=True)
        )
        distances.pop(query.path, None)
        distances[second.path] = index.scorer.compute_pair_distance(encoded, encoded_second)
        # The second view loses a tie, such as when the region has no keypoints.
        ranking = sorted(distances, key=lambda path: (distances[path], path == second.path))
        verifier, results = GeometricVerifier(keypoints), []
        for path in ranking[:RESULT_COUNT]:
            view = subset.get_view(index.positions[path]) if path and path != second.path else second.view
            geometry = verifier.verify(view.keypoints)
            url = _draw_result(view, geometry)
            results.append(RegionResult(path or "The copy", distances[path], geometry.inlier_count, url))
        return RegionSearch(len(keypoints.frames), ranking.index(second.path) + 1, results)

    return views.compute_for_query(step, ("region-search", region), rank_and_verify)


def _select_default_region(geometry: Geometry, size: tuple[int, int]) -> Region:
    """Of nine boxes with half the image's sides, return the one with the most inliers in the second view."""
    points = geometry.query_points[geometry.is_inlier]
    centers = itertools.product((0.5, 0.25, 0.75), repeat=2)
    x, y = max(centers, key=lambda center: np.sum(np.abs(points - center).max(axis=1) < 0.25))
    return Region(*Region(x - 0.25, y - 0.25, x + 0.25, y + 0.25).scale_to_box((1, 1), size))


def _build_region_question(step: StepContext, region: Region) -> Question:
    corners = np.reshape(region, (2, 2))
    center, half_size = corners.mean(axis=0), np.maximum((corners[1] - corners[0]) / 8, 1)
    box = np.clip([center - half_size, center + half_size], 0, step.query.get_size())
    search = _search_region(step, Region(*box.ravel().tolist()))
    return build_range_question(
        "Shrink the box to a quarter of its width and height. Is the other view first?",
        {"yes": 2, "no": math.inf},
        search.second_view_rank,
        f"That box has {format_count(search.keypoint_count, 'keypoint')}, "
        f"and the other view has rank {search.second_view_rank}.",
    )


def render_region_query(step: StepContext) -> StepContent:
    second, (width, height) = views.get_second_view(step), step.query.get_size()
    region = read_region(step.query).region or _select_default_region(second.geometry, (width, height))
    controls.render_bound_widget(
        st.text_input,
        f"Drag a box on your image, or type X1,Y1,X2,Y2 within {width:,} × {height:,}",
        key="region",
        value=str(region),
        write=lambda text: query_params.update_view(
            {"region": text.strip() and str(step.query.parse_region(text))}
        ),
    )
    keypoint_count, _, results = _search_region(step, region)
    query_column, result_column = st.columns([1, 3])
    with query_column, st.container(key="lesson-region"):
        st.html("<style>.st-key-lesson-region .cbir-region img { max-height: 12rem }</style>")
        render_region_picker(dataclasses.replace(step.query, region=region), 400, "lesson-region-picker")
    with result_column:
        images = [
            (result.url, f"{result.name}: {format_count(result.inlier_count, 'inlier')}")
            for result in results
        ]
        display.render_image_row(images, min_rem=5, column_count=RESULT_COUNT)
    display.render_caption(
        f"The nearest by words, among {format_count(len(_get_subset(step).index), 'random photo')} and "
        f"{second.name}. Dots are inliers, of which unrelated photos rarely have more than {CHANCE_INLIERS}."
    )
    return StepContent(
        [
            rf"\text{{keypoints in the region: }} {keypoint_count}",
            r"s = \sum_{\text{shared words}} (1 - \tfrac{h}{64})_+^3 \, / \sqrt{n_1 n_2}",
            r"d = 1 - \ln(1 + 1000 s) / \ln 1001",
            "d = " + r", \; ".join(f"{result.distance:.3f}" for result in results),
        ],
        views.format_view_code(step, "import numpy as np")
        + f"\n{second.format_code()}\n{_format_subset_code()}\n"
        f"query = index.encoder.encode_image({views.format_read_code(step)}, region={str(region)!r})\n"
        "# In a whole collection: build_index(photos, cbir.preset('instance')).search(path, region=...)\n"
        "index.scorer.compute_pair_distance(query, index.encoder.encode_image(other_image))",
        _build_region_question(step, region),
    )
