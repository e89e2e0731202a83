"""Scaling integer and float samples of any depth to 8 bits, without clipping or contrast stretching."""

import sys
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageFile
from PIL.TiffImagePlugin import BITSPERSAMPLE, PHOTOMETRIC_INTERPRETATION, SAMPLEFORMAT

from ..errors import ImageError
from .color_profiles import find_png_chunk
from .pillow_internals import get_ppm_max_value, get_raw_mode, set_raw_mode

_DEPTHS = (8, 10, 12, 14, 16, 32)
_OPPOSITE_BYTE_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
# Pillow decodes 16-bit colour to each sample's high byte. These raw modes give the low byte.
_LOW_BYTE_RAW_MODES = {"LA;16B": "RGBA"} | {
    f"{bands};16{order}": f"{bands};16{opposite}"
    for bands in ("RGB", "RGBA", "RGBX")
    for order, opposite in _OPPOSITE_BYTE_ORDER.items()
}


def has_16_bit_color(image: ImageFile.ImageFile) -> bool:
    """Call before `image.load`, which discards the tiles."""
    return get_raw_mode(image) in _LOW_BYTE_RAW_MODES


def load_16_bit_color(
    image: ImageFile.ImageFile, data: bytes, reopen: Callable[[], ImageFile.ImageFile]
) -> Image.Image:
    """Decode an image for which `has_16_bit_color`, a second time if its data may have under 16 bits."""
    raw_mode = get_raw_mode(image)
    set_raw_mode(image, raw_mode)
    if fills_16_bits(image):
        return image
    low_image = reopen()
    set_raw_mode(low_image, _LOW_BYTE_RAW_MODES[raw_mode])
    low_bytes = np.asarray(low_image)
    samples = np.left_shift(np.asarray(image), 8, dtype=np.uint16)
    samples |= low_bytes[..., [1, 1, 1, 3]] if raw_mode == "LA;16B" else low_bytes
    return _scale_image(image, samples, data)


def fills_16_bits(high_bytes: Image.Image) -> bool:
    """Whether a colour sample needs more than 14 bits, judging by Pillow's decoding of it."""
    return bool(np.max(high_bytes.getextrema()[:3]) >= 2 ** (14 - 8))


def find_declared_depth(image: ImageFile.ImageFile) -> int | None:
    """Return the bit depth of the decoded samples, or None if it must be inferred from their values."""
    if image.format == "HEIF":
        return 16  # libheif scales to the container
    if image.format == "PPM" and image.mode == "I":
        return None if get_ppm_max_value(image) in (None, 65535) else 16  # Pillow scales too
    return 12 if getattr(image, "tag_v2", {}).get(BITSPERSAMPLE) == (12,) else None


def convert_gray_to_8_bits(image: Image.Image, data: bytes, depth: int | None) -> Image.Image:
    """Scale a single band of 16-bit, 32-bit, signed or float samples. Return other images unchanged."""
    sample_format = getattr(image, "tag_v2", {}).get(SAMPLEFORMAT, (1,))[0]
    is_signed_byte = image.mode == "L" and sample_format == 2
    if not (image.mode.startswith(("I", "F")) or is_signed_byte):
        return image
    samples = np.asarray(image)
    # Pillow's modes have a fixed signedness, whatever the TIFF's SampleFormat.
    if is_signed_byte:
        samples = samples.view(np.int8)
    elif image.format == "TIFF" and image.mode == "I" and sample_format == 1:
        samples = samples.view(np.uint32)
    return _scale_image(image, samples, data, depth)


def _scale_image(
    image: Image.Image, samples: np.ndarray, data: bytes, depth: int | None = None
) -> Image.Image:
    if image.format == "PNG" and (significant_bits := max(find_png_chunk(data, b"sBIT")[:3], default=0)):
        # The PNG standard scales such samples to 16 bits, but some cameras store them unscaled.
        depth = min(significant_bits, 16) if int(samples.max()) < 2**significant_bits else 16
    min_is_white = getattr(image, "tag_v2", {}).get(PHOTOMETRIC_INTERPRETATION) == 0
    result = scale_to_8_bits(samples, depth, min_is_white)
    result.info["exif"] = image.info.get("exif", b"")
    if "transparency" in image.info:
        is_opaque = np.atleast_3d(samples != image.info["transparency"]).any(axis=2)
        result.putalpha(Image.fromarray(is_opaque))
    return result


def scale_to_8_bits(samples: np.ndarray, depth: int | None = None, min_is_white: bool = False) -> Image.Image:
    """Convert (height, width[, bands]) samples to L, LA, RGB or RGBA. `depth=None` infers the range."""
    bands = list(np.moveaxis(np.atleast_3d(samples), 2, 0))
    color_count = 1 if len(bands) < 3 else 3
    low, high = (0, 2**depth - 1) if depth else _infer_range(np.atleast_3d(samples)[..., :color_count])
    black, white = (high, low) if min_is_white else (low, high)
    scaled = [_scale_band(band, black, white) for band in bands[:color_count]]
    # Alpha often fills the container although the colours don't.
    scaled += [_scale_band(alpha, 0, max(high, _infer_range(alpha)[1])) for alpha in bands[color_count:]]
    return Image.merge(("L", "LA", "RGB", "RGBA")[len(scaled) - 1], scaled)


def _infer_range(samples: np.ndarray) -> tuple[float, float]:
    """The smallest standard range that holds the finite samples, to within half an 8-bit level."""
    is_float = samples.dtype.kind == "f"
    is_finite = np.isfinite(samples) if is_float else True
    minimum, maximum = (float(extreme(samples, where=is_finite, initial=0)) for extreme in (np.min, np.max))
    ranges = [(0, 1), (-1, 1)] if is_float else []
    for depth in _DEPTHS:
        ranges += [(0, 2**depth - 1), (-(2 ** (depth - 1)), 2 ** (depth - 1) - 1)]
    for low, high in ranges:
        tolerance = (high - low) / 510 if is_float else 0
        if low - tolerance <= minimum and maximum <= high + tolerance:
            return low, high
    raise ImageError(f"The samples range from {minimum:g} to {maximum:g}, which exceeds 32 bits.")


def _scale_band(band: np.ndarray, black: float, white: float) -> Image.Image:
    levels = np.subtract(band, black, dtype=np.float32, casting="unsafe")
    levels *= 255 / (white - black)
    np.clip(np.rint(levels, out=levels), 0, 255, out=levels)
    levels[np.isnan(levels)] = 0
    return Image.fromarray(levels.astype(np.uint8))
