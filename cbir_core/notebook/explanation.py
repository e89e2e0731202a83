"""An explanation: each part's share, both images with their matched blocks, and the distance matrix."""

from PIL import ImageOps

from ..errors import CbirError
from ..imaging import HEATMAP_LEGEND, WorkingImage, overlay_heatmap
from ..matching import MATCHINGS, Geometry
from ..report import Table
from ..runtime import format_count
from ..search import (
    ExampleImage,
    Explanation,
    MemberPath,
    PartExplanation,
    SearchContext,
    compare_patches,
    find_patch_part,
)
from .diagrams import IMAGE_SIDE, MAX_INLIER_LINES, ImagePair, render_blocks, render_keypoints, render_matrix
from .images import Tile, get_image_name, load_image, render_tiles
from .markup import render_details, render_note, render_omission, render_paragraph, render_row, render_title
from .reports import render_table
from .results import list_example_tiles

MAX_DIAGRAMS = 4
MAX_CONTRIBUTORS = 8
MODEL_INPUT_SIDE = 1024


def render_explanation(explanation: Explanation) -> str:
    context, images, heatmaps = explanation.context, None, ""
    sections = [render_title(f"Why the distance is {explanation.total:.3f}")]
    if context:
        images, heatmaps = _load_image_pair(context), _render_heatmaps(context)
        query_name = " and ".join(map(get_image_name, context.examples))
        sections.append(render_paragraph(f"From {query_name} (left) to {context.result_paths[0]} (right)."))
        if context.region or not images:
            tiles = [*list_example_tiles(context), Tile(_get_result_image(context), context.result_paths)]
            sections.append(render_tiles(context.collection, tiles))
    sections.append(heatmaps)
    block_parts = [part for part in explanation.parts if len(part.matrix) > 1]
    block_parts.sort(key=lambda part: -part.contribution)
    if explanation.geometry:
        sections.append(_render_geometry(explanation.geometry, images))
    elif images and not (block_parts or heatmaps):
        sections.append(render_row([images.render_overlay("The query and the result")]))
    for index, part in enumerate(block_parts[:MAX_DIAGRAMS]):
        sections.append(render_details(part.part.label, _render_part(part, images), is_open=not index))
    sections.append(render_omission(MAX_DIAGRAMS, len(block_parts), "parts with blocks"))
    sections.append(render_table(_build_share_table(explanation)))
    if explanation.total != explanation.fused:
        change = f"Re-ranking changed the distance from {explanation.fused:.3f} to {explanation.total:.3f}"
        sections.append(
            render_paragraph(change + (", through:" if context and explanation.lifted_by else "."))
        )
        if context:
            tiles = [
                Tile(ExampleImage(f"{share:.0%}", MemberPath(path)), [path])
                for path, share in explanation.lifted_by[:MAX_CONTRIBUTORS]
            ]
            sections.append(render_tiles(context.collection, tiles))
    return "".join(sections)


def _get_result_image(context: SearchContext) -> ExampleImage:
    return ExampleImage("Result", MemberPath(context.result_paths[0]))


def _load_image_pair(context: SearchContext) -> ImagePair | None:
    query = load_image(context.collection, context.examples[0], IMAGE_SIDE, context.region, crop=True)
    result = load_image(context.collection, _get_result_image(context), IMAGE_SIDE)
    return ImagePair([query[0], result[0]]) if query and result else None


def _render_heatmaps(context: SearchContext) -> str:
    """The model runs here, so that an explanation that is never displayed doesn't pay for it."""
    if find_patch_part(context.method) is None:
        return ""
    query = load_image(context.collection, context.examples[0], MODEL_INPUT_SIDE, context.region, crop=True)
    if not (result := load_image(context.collection, _get_result_image(context), MODEL_INPUT_SIDE)):
        return ""
    text = context.description.text if context.description else None
    query_image = WorkingImage.decode(query[0]) if query else None
    try:
        patch_maps = compare_patches(context.method, WorkingImage.decode(result[0]), query_image, text)
    except CbirError as error:
        return render_note(f"No heatmap: {error}")
    if patch_maps is None:
        return ""
    overlays = [
        overlay_heatmap(ImageOps.contain(loaded[0], (IMAGE_SIDE, IMAGE_SIDE)), patch_map)
        for loaded, patch_map in zip((query, result), patch_maps, strict=True)
        if loaded and patch_map
    ]
    diagram = ImagePair(overlays).render_overlay("The patches that add most to the similarity")
    return render_row([diagram]) + render_note(HEATMAP_LEGEND)


def _render_geometry(geometry: Geometry, images: ImagePair | None) -> str:
    matches = format_count(len(geometry.is_inlier), "keypoint match", "keypoint matches")
    summary = f"Inliers, which agree on one transformation: {geometry.inlier_count:,} of {matches}."
    if geometry.outline is not None and geometry.is_mirrored:
        summary += " The result is mirrored."
    if not images:
        return render_paragraph(summary)
    legend = f"Lines join up to {MAX_INLIER_LINES} inliers. {geometry.describe_outline()}"
    return render_row([render_keypoints(images, geometry)]) + render_paragraph(summary) + render_note(legend)


def _render_part(part: PartExplanation, images: ImagePair | None) -> str:
    diagrams = [render_blocks(images, part)] if images else []
    return render_row([*diagrams, render_matrix(part)]) + render_note(
        f"Blocks with the same orange number are matched ({MATCHINGS[part.part.matching].label}). "
        "The matrix has a row per query block and a column per result block, and darker is closer. "
        f"Its outlined cells add up to {part.total:.3f}."
        + " Unpainted blocks are ignored."
        * (len(part.pairs) < len(part.matrix))
    )


def _build_share_table(explanation: Explanation) -> Table:
    rows = [
        (
            part.part.label,
            part.total,
            part.contribution,
            f"{part.contribution / (explanation.fused or 1):.0%}",
        )
        for part in explanation.parts
    ]
    return Table("Each part's share", ["Part", "Distance", "Weighted", "Share"], rows)
