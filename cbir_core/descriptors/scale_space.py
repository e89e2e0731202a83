"""One image's keypoints, and the difference-of-Gaussians scale space whose extrema they are.

OpenCV doesn't expose its pyramid. These functions use the same sigmas, but never subsample the image.
"""

import numpy as np
from PIL import Image
lazy import cv2

from ..imaging import WorkingImage
from .keypoints import MAX_SIDE, PARAMETERS, Keypoints, compute_keypoints

SCALE_LEVELS = range(1, 16)
_LEVELS_PER_OCTAVE = 3
_BASE_SIGMA = 0.8
"""The detector's sigma of 1.6 applies to the image at twice its size."""
_CAMERA_SIGMA = 0.5
"""The blur that SIFT assumes the input to have."""


def load_keypoint_image(source: bytes | Image.Image) -> tuple[Image.Image, Keypoints]:
    """Return the image at the size at which an index detects keypoints, and its default keypoints."""
    working_image = WorkingImage.decode(source, native_sides=[MAX_SIDE])
    keypoints = Keypoints.from_records(compute_keypoints(working_image, PARAMETERS[0].default))
    return working_image.get_native(MAX_SIDE).resize(keypoints.size), keypoints


def get_level_sigma(level: float) -> float:
    """Return the standard deviation in pixels of the Gaussian at `level`."""
    return _BASE_SIGMA * 2 ** (level / _LEVELS_PER_OCTAVE)


def compute_scale_level(diameters: np.ndarray) -> np.ndarray:
    """Return the nearest level for each keypoint diameter, which is twice its sigma."""
    return np.rint(_LEVELS_PER_OCTAVE * np.log2(diameters / 2 / _BASE_SIGMA)).astype(int)


def _build_kernel(level: int, offset: float = 0) -> np.ndarray:
    """Return a Gaussian of odd length, whose peak lies `offset` pixels after the middle element."""
    sigma = (get_level_sigma(level) ** 2 - _CAMERA_SIGMA**2) ** 0.5
    radius = round(4 * sigma) + 1
    weights = np.exp(-0.5 * ((np.arange(-radius, radius + 1) - offset) / sigma) ** 2)
    return weights / weights.sum()


def compute_scale_slice(image: Image.Image, level: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the grey image blurred to `level`, and its difference D to `level` + 1, in grey levels.

    Returns
    -------
    blurred, difference : ndarray of float32, shape (height, width)
        `difference` is negative on bright blobs and positive on dark ones.
    """
    gray = np.asarray(image.convert("L"), np.float32)
    kernels = _build_kernel(level), _build_kernel(level + 1)
    blurred, next_blurred = (cv2.sepFilter2D(gray, -1, kernel, kernel) for kernel in kernels)
    return blurred, next_blurred - blurred


def compute_scale_responses(image: Image.Image, x: float, y: float, level_count: int) -> np.ndarray:
    """Return the `difference` of `compute_scale_slice` at (`x`, `y`), for levels 0 to `level_count` - 1."""
    margin, values = len(_build_kernel(level_count)) // 2, []
    padded = np.pad(np.asarray(image.convert("L")), margin, "reflect")
    for level in range(level_count + 1):
        row_weights, column_weights = (_build_kernel(level, coordinate % 1 - 0.5) for coordinate in (y, x))
        side = len(row_weights)
        top, left = (int(coordinate) + margin - side // 2 for coordinate in (y, x))
        window = padded[top : top + side, left : left + side]
        values.append(np.einsum("i,ij,j", row_weights, window, column_weights))
    return np.diff(values)
