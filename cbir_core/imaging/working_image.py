"""The input of a descriptor: an RGB image and the derived arrays that descriptors share."""

from collections.abc import Iterable

import numpy as np
from PIL import Image

from .. import limits
from .color_spaces import compute_channel_levels, split_byte_planes
from .decoding import Source, get_image_size, load_renditions
from .regions import RegionLike, parse_region


class WorkingImage:
    """An RGB image that computes each derived array once, for all descriptors.

    Attributes
    ----------
    image : PIL.Image.Image
    path : str
        The path within its collection, or "" for an external image.
    planes : ndarray of uint8, shape (3, height, width)
    views : dict of str to ndarray
        The cache of derived arrays.
    """

    def __init__(self, image: Image.Image, path: str = "") -> None:
        self.image = image
        self.path = path
        words = np.frombuffer(image.tobytes("raw", "RGBX"), "<u4").reshape(image.height, image.width)
        self.planes = split_byte_planes(words, range(3))
        self.views: dict[str, np.ndarray] = {}
        self._native_images: dict[int, Image.Image] = {}
        self._origin: tuple[Source, limits.Limits, RegionLike | None] = image, limits.current, None

    @classmethod
    def decode(
        cls,
        source: Source,
        path: str = "",
        *,
        native_sides: Iterable[int] = (),
        region: RegionLike | None = None,
        size_limits: limits.Limits | None = None,
    ) -> WorkingImage:
        """Decode `source` as `load_working_image` does, and keep it for `get_native`.

        Parameters
        ----------
        source : bytes, PIL.Image.Image or ndarray of shape (height, width[, bands])
        path : str
        native_sides : iterable of int
            The arguments that `get_native` will get, so that it needn't decode again. Zeros are ignored.
        region : (x1, y1, x2, y2), optional
        size_limits : Limits, optional
        """
        sides, size_limits = sorted(set(native_sides) - {0}), size_limits or limits.current
        region = None if region is None else parse_region(region)
        image, *native_images = load_renditions(source, [0, *sides], size_limits, region)
        result = cls(image, path)
        result._native_images = dict(zip(sides, native_images, strict=True))
        result._origin = source, size_limits, region
        return result

    def get_native(self, max_side: int) -> Image.Image:
        """Return the upright sRGB image or region at its own aspect ratio, within `max_side`, never enlarged.

        Descriptors share the result, so they must not modify it. Without `decode`, the source is `image`.
        """
        if max_side not in self._native_images:
            source, size_limits, region = self._origin
            self._native_images[max_side] = load_renditions(source, [max_side], size_limits, region)[0]
        return self._native_images[max_side]

    def get_full_size(self) -> tuple[int, int]:
        """Return the (width, height) of the upright image or region before any reduction."""
        source, size_limits, region = self._origin
        size = get_image_size(source, size_limits)
        if region is None:
            return size
        x1, y1, x2, y2 = parse_region(region).clip_to(size).scale_to_box(size, size)
        return x2 - x1, y2 - y1

    @property
    def pixels(self) -> np.ndarray:
        """A new uint8 array of shape (height, width, 3)."""
        return np.array(self.image)

    def get_levels(self, space: str) -> np.ndarray:
        """Return the channels of `space` as a uint8 array of shape (channel_count, height, width)."""
        if space not in self.views:
            self.views[space] = compute_channel_levels(self.planes, space)
        return self.views[space]

    @property
    def gray(self) -> np.ndarray:
        """The luma, as a uint8 array of shape (height, width)."""
        return self.get_levels("gray")[0]
