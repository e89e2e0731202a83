"""Image transformations that test a method's invariance."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter, ImageOps


def shift_hue(image: Image.Image, degrees: int) -> Image.Image:
    hue, saturation, value = image.convert("HSV").split()
    shifted_hue = hue.point(lambda level: (level + round(degrees * 256 / 360)) % 256)
    return Image.merge("HSV", (shifted_hue, saturation, value)).convert("RGB")


def shuffle_tiles(image: Image.Image, tile_side: int) -> Image.Image:
    """Permute the square tiles of an RGB `image` with a fixed seed. `tile_side` must divide both sides."""
    grid_shape = image.height // tile_side, image.width // tile_side
    tiles = np.asarray(image).reshape(grid_shape[0], tile_side, grid_shape[1], tile_side, 3).swapaxes(1, 2)
    order = np.random.default_rng(0).permutation(math.prod(grid_shape)).reshape(grid_shape)
    shuffled = tiles[np.divmod(order, grid_shape[1])].swapaxes(1, 2)
    return Image.fromarray(shuffled.reshape(image.height, image.width, 3))


def rotate_and_scale(image: Image.Image, degrees: float, scale: float) -> tuple[Image.Image, np.ndarray]:
    """Rotate `image` clockwise and scale it about its centre, on a grey canvas of the same size.

    Returns
    -------
    image : PIL.Image.Image
    transform : ndarray of shape (3, 3)
        Maps pixel coordinates of the input to those of the output.
    """
    cosine, sine = scale * math.cos(math.radians(degrees)), scale * math.sin(math.radians(degrees))
    transform, center = np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]]), np.array(image.size) / 2
    transform[:2, 2] = center - transform[:2, :2] @ center
    # `Image.transform` has no anti-aliasing filter, so `resize` does the scaling.
    resized = image.resize((max(round(image.width * scale), 1), max(round(image.height * scale), 1)))
    inverse = np.diag([resized.width / image.width, resized.height / image.height, 1]) @ np.linalg.inv(
        transform
    )
    coefficients, resampling = inverse[:2].ravel().tolist(), Image.Resampling.BICUBIC
    output = resized.transform(image.size, Image.Transform.AFFINE, coefficients, resampling, fillcolor="gray")
    return output, transform


@dataclass(frozen=True)
class Distortion:
    label: str
    apply: Callable[[Image.Image], Image.Image]


DISTORTIONS = {
    "turn": Distortion("Turn 90°", lambda image: image.transpose(Image.Transpose.ROTATE_90)),
    "flip": Distortion("Flip", ImageOps.mirror),
    "crop": Distortion("Crop to a half", lambda image: ImageOps.crop(image, round(image.width * 0.146))),
    "darken": Distortion("Darken by 40%", lambda image: ImageEnhance.Brightness(image).enhance(0.6)),
    "hue": Distortion("Shift hue 60°", lambda image: shift_hue(image, 60)),
    "blur": Distortion("Blur", lambda image: image.filter(ImageFilter.GaussianBlur(8))),
}
