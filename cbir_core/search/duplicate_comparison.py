"""Deciding from pixels whether one image is a copy of another, given the transform that aligns them.

Matching keypoints don't prove a copy: two pages with one letterhead have them, and so do two views of one
scene. So the images are warped onto each other, band-pass filtered and correlated tile by tile.
"""

import math
from enum import StrEnum
from typing import NamedTuple

import numpy as np
lazy import cv2

from ..matching import UNIT_SQUARE, project_points

TILE_SIDE = 16
MIN_COMPARISON_PIXELS = 20_000
BAND_SIGMAS = 1.0, 3.0
MIN_TEXTURE = 1.5
"""The band-passed deviation, in grey levels, above which a tile has structure and not only noise."""
MIN_PRINT_TEXTURE = 5.0
"""The same for text and lines, above the artefacts of JPEG."""
MIN_TEXTURED_TILES = 12
CONFLICT_CORRELATION = 0.5
MIN_MEDIAN_CORRELATION = 0.9
MAX_CONFLICT_AREA = 0.45
"""The share of the overlap that may differ, times the share of the rest that is not background."""
MIN_GRAPHIC_FLATNESS = 0.6
"""The share of the pixels that have the background's grey level, in a document or a screenshot."""
MAX_NOISE_CONFLICT_SHARE = 0.03
MAX_COLOR_DIFFERENCE = 4.0
FULL_COVERAGE = 0.96
MIN_CONTAINED_COVERAGE = 0.9
MIN_ROTATED_COVERAGE = 0.65
MIN_CONTAINER_COVERAGE = 0.08
"""A smaller embedded image, such as a logo, doesn't make its container a copy."""
MIN_SEAM_RATIO = 1.8
MAX_DISTORTION = 0.02
MAX_FRAME_SHIFT = 0.005


class Picture(NamedTuple):
    """`pixels` is uint8 of shape (height, width, 3), and may be smaller than the file's `size`."""

    pixels: np.ndarray
    size: tuple[int, int]


class Relation(StrEnum):
    """How a member of a group differs from the group's first. Of several, the last listed here applies."""

    ORIGINAL = "original"
    IDENTICAL = "identical"
    RESIZED = "resized or recompressed"
    CROPPED = "cropped"
    ROTATED = "rotated or mirrored"
    EDITED = "edited"


class Comparison(NamedTuple):
    """What two copies have in common.

    Attributes
    ----------
    correlation : float
        The mean over the textured tiles of the overlap.
    relation : Relation
    source : {0, 1} or None
        The image from which the other was made, if the other is a crop of it or has it pasted in.
    embedded : {0, 1} or None
        The image that is pasted into the other.
    """

    correlation: float
    relation: Relation
    source: int | None
    embedded: int | None


class _Agreement(NamedTuple):
    """The pixel evidence in an overlap. It is retouched if the colours or some tiles differ."""

    correlation: float
    is_retouched: bool


def compare_pictures(first: Picture, second: Picture, transform: np.ndarray) -> Comparison | None:
    """Return the comparison if the two are copies of one picture, and otherwise None.

    Parameters
    ----------
    first, second : Picture
    transform : ndarray of shape (3, 3)
        The homography from `first` to `second`, in fractions of their sizes.
    """
    cv2.setNumThreads(1)  # pairs are compared in parallel already
    pictures, transforms = (first, second), (transform, np.linalg.inv(transform))
    # Each picture's outline in the other, and the share of each picture that the other shows.
    outlines = [project_points(matrix, UNIT_SQUARE) for matrix in transforms]
    coverages = [_compute_coverage(outline) for outline in reversed(outlines)]
    if max(coverages) < MIN_ROTATED_COVERAGE or min(coverages) < MIN_CONTAINER_COVERAGE:
        return None
    seams = [_measure_seam(pictures[1 - index].pixels, outlines[index]) for index in (0, 1)]
    embedded = int(np.argmax(seams)) if max(seams) > MIN_SEAM_RATIO else None
    inner_index = int(coverages[1] > coverages[0])
    inner, outer, outline = pictures[inner_index], pictures[1 - inner_index], outlines[inner_index]
    is_turned, is_distorted = _classify_outline(outline * outer.size)
    is_contained = max(coverages) >= MIN_CONTAINED_COVERAGE
    if embedded is None and not is_turned and not is_contained:
        return None  # two overlapping views
    pixel_count = min(coverages[index] * pictures[index].pixels.size / 3 for index in (0, 1))
    agreement = _compare_pixels(
        *_align_images(inner.pixels, outer.pixels, transforms[inner_index], pixel_count)
    )
    if agreement is None:
        return None
    is_new_view = embedded is None and (not is_contained or _is_reframed_shot(inner, outer, outline))
    if is_new_view and agreement.is_retouched:
        return None  # a second exposure; without a change of light or motion it can't be told from a crop
    is_cropped = min(coverages) < FULL_COVERAGE
    if agreement.is_retouched or is_distorted or (embedded is not None and not is_turned):
        relation = Relation.EDITED
    else:
        relation = Relation.ROTATED if is_turned else Relation.CROPPED if is_cropped else Relation.RESIZED
    source = embedded if embedded is not None else 1 - inner_index if is_cropped else None
    return Comparison(agreement.correlation, relation, source, embedded)


def _is_reframed_shot(inner: Picture, outer: Picture, outline: np.ndarray) -> bool:
    """Whether the framing differs but not the format, as after panning or zooming a camera.

    A crop has fewer pixels than its source, unless it was enlarged again.
    """
    (inner_short, inner_long), (outer_short, outer_long) = sorted(inner.size), sorted(outer.size)
    has_same_shape = math.isclose(inner_short / inner_long, outer_short / outer_long, rel_tol=0.01)
    is_reframed = np.abs(np.abs(outline - 0.5) - 0.5).max() > MAX_FRAME_SHIFT
    return has_same_shape and inner_short >= outer_short and is_reframed


def _get_size(image: np.ndarray) -> np.ndarray:
    return np.array(image.shape[1::-1])


def _compute_coverage(outline: np.ndarray) -> float:
    """Return the area of the unit square that `outline` covers, or 0 if it is not convex."""
    corners = outline.astype(np.float32)
    if not np.isfinite(corners).all() or not cv2.isContourConvex(corners):
        return 0.0
    # The offset keeps the edges of two equal frames from coinciding, which OpenCV handles unreliably.
    return cv2.intersectConvexConvex(1000 * corners, (1000.2 * UNIT_SQUARE - 0.1).astype(np.float32))[0] / 1e6


def _measure_seam(image: np.ndarray, outline: np.ndarray) -> float:
    """Return the contrast across `outline` in `image`, relative to the contrast just inside the outline.

    It is near 1 for the outline of a crop, and higher for that of a pasted, framed or padded picture.
    """
    corners, size = outline * _get_size(image) - 0.5, _get_size(image)
    edges = np.roll(corners, -1, axis=0) - corners
    normals = edges[:, ::-1] * [1, -1] / np.linalg.norm(edges, axis=1, keepdims=True)
    normals *= np.sign(((corners - corners.mean(axis=0)) * normals).sum(axis=1, keepdims=True))
    points = corners[:, None] + np.linspace(0, 1, 100)[:, None] * edges[:, None]
    offsets = np.array([1.5, -1.5, -4.5])[:, None, None, None]
    samples = np.rint(points + offsets * normals[:, None]).astype(np.int64).reshape(3, -1, 2)
    samples = samples[:, ((samples >= 0) & (samples < size)).all(axis=(0, 2))]
    if samples.shape[1] < 40:
        return 0.0
    colors = image[samples[..., 1], samples[..., 0]].astype(np.float32)
    across, inside = np.median(np.abs(np.diff(colors, axis=0)).mean(axis=2), axis=1)
    return float(across / (inside + 3))


def _resize_image(image: np.ndarray, scale: float) -> np.ndarray:
    size = np.maximum(np.rint(_get_size(image) * scale), 1).astype(int).tolist()
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


def _align_images(
    inner: np.ndarray, outer: np.ndarray, transform: np.ndarray, pixel_count: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return `inner` with about `pixel_count` pixels, `outer` warped onto it, and the mask of the overlap."""
    pixel_count = max(pixel_count, MIN_COMPARISON_PIXELS)
    outline_area = cv2.contourArea(
        (project_points(transform, UNIT_SQUARE) * _get_size(outer)).astype(np.float32)
    )
    inner = _resize_image(inner, math.sqrt(3 * pixel_count / inner.size))
    outer = _resize_image(outer, min(math.sqrt(pixel_count / outline_area), 1))  # warping alone would alias
    inner_matrix, outer_matrix = (
        np.array([[width, 0, -0.5], [0, height, -0.5], [0, 0, 1]])
        for width, height in map(_get_size, (inner, outer))
    )
    arguments = outer_matrix @ transform @ np.linalg.inv(inner_matrix), _get_size(inner).tolist()
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    warped = cv2.warpPerspective(outer, *arguments, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    mask = cv2.warpPerspective(np.ones(outer.shape[:2], np.uint8), *arguments, flags=flags)
    # The filters would otherwise reach the surroundings of a pasted picture.
    return inner, warped, cv2.erode(mask, np.ones((11, 11), np.uint8), borderValue=0)


def _average_tiles(values: np.ndarray) -> np.ndarray:
    """Return the means of tiles that overlap by half, so that no change is split among four of them."""
    step = TILE_SIDE // 2
    return cv2.blur(values, (TILE_SIDE, TILE_SIDE))[::step, ::step]


def _filter_band(gray: np.ndarray) -> np.ndarray:
    fine, coarse = (cv2.GaussianBlur(gray.astype(np.float32), (0, 0), sigma) for sigma in BAND_SIGMAS)
    return fine - coarse


def _compare_pixels(first: np.ndarray, second: np.ndarray, mask: np.ndarray) -> _Agreement | None:
    """Return None unless the aligned images have the same detail where `mask` is 1."""
    grays = [cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in (first, second)]
    first_band, second_band = (_filter_band(gray) * mask for gray in grays)
    energies = np.maximum([_average_tiles(first_band**2), _average_tiles(second_band**2)], 1e-3)
    correlations = _average_tiles(first_band * second_band) / np.sqrt(energies.prod(axis=0))
    is_inside = _average_tiles(mask.astype(np.float32)) > 0.5
    textures = np.sqrt(energies.max(axis=0)) * is_inside
    is_textured = textures > MIN_TEXTURE
    is_conflict = is_textured & (correlations < CONFLICT_CORRELATION)
    matches, conflict_count = correlations[is_textured & ~is_conflict], int(is_conflict.sum())
    if (
        len(matches) < max(MIN_TEXTURED_TILES, conflict_count / 2)
        or np.median(matches) < MIN_MEDIAN_CORRELATION
    ):
        return None
    is_shared = mask > cv2.resize(
        is_conflict.astype(np.uint8), mask.shape[::-1], interpolation=cv2.INTER_NEAREST
    )
    flatness = min(_measure_flatness(gray[is_shared]) for gray in grays)
    if conflict_count > MAX_CONFLICT_AREA * (1 - flatness) * is_inside.sum():
        return None
    # A caption leaves a photograph the same picture, but one changed word makes another document.
    if flatness > MIN_GRAPHIC_FLATNESS and _has_changed_print(correlations[textures > MIN_PRINT_TEXTURE]):
        return None
    local_colors = (cv2.blur(image, (11, 11)) for image in (first, second))
    is_recolored = max(cv2.mean(cv2.absdiff(*local_colors), mask)) > MAX_COLOR_DIFFERENCE
    is_overdrawn = conflict_count > MAX_NOISE_CONFLICT_SHARE * len(matches)
    return _Agreement(float(correlations[is_textured].mean()), is_recolored or is_overdrawn)


def _has_changed_print(correlations: np.ndarray) -> bool:
    """Whether a tile correlates worse than resampling and compression explain, judging by the median tile."""
    losses = 1 - correlations
    return len(losses) > 0 and losses.max() > min(0.08 + 10 * np.median(losses), 0.3)


def _measure_flatness(levels: np.ndarray) -> float:
    """Return the share of the grey `levels` in one noisy background, as of paper, or in a few exact ones."""
    counts = np.bincount(levels, minlength=256)
    return max(np.convolve(counts, np.ones(13)).max(), np.sort(counts)[-8:].sum()) / max(len(levels), 1)


def _classify_outline(outline: np.ndarray) -> tuple[bool, bool]:
    """Return whether the rectangle with this `outline` is rotated or mirrored, and whether it is skewed."""
    top_left, top_right, bottom_right, bottom_left = outline @ [1, 1j]
    right, down = top_right - top_left, bottom_left - top_left
    is_turned = abs(np.angle(right)) > MAX_DISTORTION or (down / right).imag < 0
    perspective = abs(top_left + right + down - bottom_right) / abs(right + down)
    return bool(is_turned), max(perspective, abs((down / right).real) * abs(right / down)) > MAX_DISTORTION
