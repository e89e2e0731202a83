"""The images that the steps compare, with their keypoints. All sessions share the cached results."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from PIL import Image

import cbir_core as cbir
from cbir_core.descriptors import Keypoints, load_keypoint_image
from cbir_core.imaging import rotate_and_scale
from cbir_core.matching import CHANCE_INLIERS, GeometricVerifier, Geometry

from ...services.job_progress import get_or_compute
from ...services.searching import run_search
from ...widgets import controls
from ..lesson import StepContext

QUEUE = "keypoints"
"""One detection runs at a time, since each takes tens of megabytes."""
MIN_KEYPOINTS = 10
CANDIDATE_COUNT = 4
MIN_SECOND_VIEW_INLIERS = 4 * CHANCE_INLIERS
COPY_DEGREES, COPY_SCALE = 30, 0.6


class View(NamedTuple):
    """`image` has the size of `keypoints`."""

    image: Image.Image
    keypoints: Keypoints


class SecondView(NamedTuple):
    """Another view of the query's scene: the member `path`, or a transformed copy if `path` is None."""

    view: View
    path: str | None
    geometry: Geometry

    @property
    def name(self) -> str:
        return self.path or "a rotated, reduced copy"

    def format_code(self) -> str:
        """Return the lines that define `other_image` and `other`, given `image`."""
        source = (
            f"photos.read({self.path!r})"
            if self.path
            else f"rotate_and_scale(image, {COPY_DEGREES}, {COPY_SCALE})[0]"
        )
        imports = "" if self.path else "from cbir_core.imaging import rotate_and_scale\n"
        return f"{imports}other_image, other = load_keypoint_image({source})"


def compute_for_query[Value](step: StepContext, name: tuple, compute: Callable[[], Value]) -> Value:
    """Return the cached result of `compute`, which depends only on the query, the collection and `name`."""
    return get_or_compute(step.page.build_cache_key(*step.query.key, *name), QUEUE, lambda _: compute())


def get_query_view(step: StepContext) -> View:
    view = compute_for_query(step, ("view",), lambda: View(*load_keypoint_image(step.query.read())))
    if (keypoint_count := len(view.keypoints.frames)) < MIN_KEYPOINTS:
        raise cbir.CbirError(
            f"This lesson needs at least {MIN_KEYPOINTS} keypoints, and this image has {keypoint_count}: "
            "SIFT finds none on plain or smooth surfaces. Choose an image with more detail."
        )
    return view


def get_transformed_view(step: StepContext, degrees: int, scale: float) -> tuple[View, np.ndarray]:
    """Return the query after `rotate_and_scale`, with keypoints detected anew, and the transform."""
    image = get_query_view(step).image

    def detect_transformed() -> tuple[View, np.ndarray]:
        transformed, transform = rotate_and_scale(image, degrees, scale)
        return View(*load_keypoint_image(transformed)), transform

    return compute_for_query(step, ("transformed-view", degrees, scale), detect_transformed)


def get_second_view(step: StepContext) -> SecondView:
    """Return the first of the nearest members by colour that shows the same scene, or else a copy."""
    query, collection = get_query_view(step), step.page.collection
    results = run_search(step.page, step.get_index(cbir.Method()), step.query, CANDIDATE_COUNT).results

    def find_second_view() -> SecondView:
        verifier = GeometricVerifier(query.keypoints)
        for result in results:
            if result.distance > 1e-6:  # an identical copy has no wrong matches to show
                view = View(*load_keypoint_image(collection.read(result.path)))
                geometry = verifier.verify(view.keypoints)
                is_verified = (
                    geometry.inlier_count >= MIN_SECOND_VIEW_INLIERS and geometry.transform is not None
                )
                if is_verified and not geometry.is_mirrored:
                    return SecondView(view, result.path, geometry)
        view = View(*load_keypoint_image(rotate_and_scale(query.image, COPY_DEGREES, COPY_SCALE)[0]))
        return SecondView(view, None, verifier.verify(view.keypoints))

    return compute_for_query(step, ("second-view",), find_second_view)


def format_read_code(step: StepContext) -> str:
    query = step.query
    return f"photos.read({query.path!r})" if query.path else f"open({query.name!r}, 'rb').read()"


def format_view_code(step: StepContext, *imports: str) -> str:
    """Return the lines that define `image` and `keypoints`, after the import statements `imports`."""
    return "\n".join(
        [
            "from cbir_core.descriptors import load_keypoint_image",
            *imports,
            f"\nimage, keypoints = load_keypoint_image({format_read_code(step)})",
        ]
    )


def render_keypoint_control(keypoints: Keypoints) -> int:
    """Return the selected keypoint's index. The default is the strongest of medium size near the centre."""
    frames, side = keypoints.frames, min(keypoints.size)
    is_central = np.linalg.norm(frames[:, :2] - np.divide(keypoints.size, 2), axis=1) < 0.35 * side
    default = int(np.argmax(is_central & (frames[:, 2] > side / 50) & (frames[:, 2] < side / 20)))
    return controls.render_slider("Keypoint", "sift-keypoint", 1, len(frames), default + 1) - 1


def select_nearest_keypoint(keypoints: Keypoints, x: float, y: float) -> dict[str, int]:
    """Return the URL change for a click at the fractions (`x`, `y`) of the square around the image."""
    point = (np.array([x, y]) - 0.5) * max(keypoints.size) + np.divide(keypoints.size, 2)
    return {"sift-keypoint": int(np.linalg.norm(keypoints.frames[:, :2] - point, axis=1).argmin()) + 1}
