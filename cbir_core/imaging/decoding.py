"""From a file's bytes to the working image: one frame, upright, 8-bit sRGB, 256 x 256."""

import contextlib
import functools
import importlib
import io
import math
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageChops, ImageFile, ImageOps, TiffImagePlugin, UnidentifiedImageError
lazy import pillow_heif

from .. import limits
from ..errors import CbirError, ImageError, LimitError
from ..limits import Limits
from . import bit_depth, heif, jpeg, tiff
from .color_profiles import ColorTransform, find_transform
from .pillow_internals import matches_signature
from .regions import RegionLike, parse_region

type Source = bytes | Image.Image | np.ndarray
type Size = tuple[int, int]

SIDE = 256
MAX_SIDE = 500_000
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF", "HEIF")
ORIENTATION_TAG = 0x0112

# In TIFF, MPO and HEIF, further frames are pages or alternative views.
_ANIMATION_FORMATS = ("GIF", "PNG", "WEBP", "AVIF")
_NEAR_WHITE_LEVEL = 224
_NEAR_WHITE_FRACTION = 0.95
# Below this size a colour transform is cheap enough to run before the resize, where it is exact.
_EXACT_TRANSFORM_PIXELS = 1_000_000
# Above this much decoding memory, images are decoded one at a time.
_LARGE_IMAGE_BYTES = 60 * limits.MB
_large_image_lock = threading.Lock()
_open_lock = threading.Lock()

warnings.filterwarnings("ignore", module=r"PIL\.(TiffImagePlugin|JpegImagePlugin|Image)$")


class _Resize(NamedTuple):
    """`get_size` maps the upright size to the output size; `min_side` bounds decoding at reduced size.

    If `min_side` is 0, or there is a region, the bound follows from the output size.
    """

    min_side: int
    get_size: Callable[[Size], Size]
    resample: Image.Resampling
    reducing_gap: float | None = None


_WORKING_RESIZE = _Resize(SIDE, lambda size: (SIDE, SIDE), Image.Resampling.BILINEAR)


def load_working_image(
    source: Source, size_limits: Limits | None = None, region: RegionLike | None = None
) -> Image.Image:
    """Decode the image that descriptors receive, for queries and collections alike.

    Parameters
    ----------
    source : bytes, PIL.Image.Image or ndarray of shape (height, width[, bands])
    size_limits : Limits, optional
        By default `limits.current`.
    region : (x1, y1, x2, y2), optional
        The part to decode, in pixels of the upright, full-size image.

    Returns
    -------
    PIL.Image.Image
        Upright, 8-bit sRGB, SIDE x SIDE.

    Raises
    ------
    ImageError, LimitError
        If `source` is damaged or unsupported, or exceeds `size_limits`.
    SettingError
        If `region` is empty, reversed or outside the image.
    """
    return _render_images(source, [_WORKING_RESIZE], size_limits or limits.current, region)[0]


def load_preview(source: Source, side: int, region: RegionLike | None = None) -> Image.Image:
    """Decode like `load_working_image`, but keep the aspect ratio and fit within `side` x `side` pixels."""
    return _render_images(source, [_fit_within(side, side)], limits.current, region)[0]


def load_renditions(
    source: Source, sides: Sequence[int], size_limits: Limits, region: RegionLike | None
) -> list[Image.Image]:
    """Return the working image for each side of 0, and otherwise the image fitted within that side."""
    resizes = [_fit_within(side, 0) if side else _WORKING_RESIZE for side in sides]
    return _render_images(source, resizes, size_limits, region)


def get_image_size(source: Source, size_limits: Limits | None = None) -> Size:
    """Return the (width, height) of the upright, full-size image, which is the space of a region."""
    size_limits = size_limits or limits.current
    with _translate_decoder_errors(size_limits):
        if isinstance(source, np.ndarray):
            return source.shape[1], source.shape[0]
        image = _read_header(source, size_limits) if isinstance(source, bytes) else source
        if isinstance(image, TiffImagePlugin.TiffImageFile):  # Pillow reports a TIFF's upright size
            return image.size
        return image.size[::-1] if _get_orientation(image) in (5, 6, 7, 8) else image.size


def has_image_signature(prefix: bytes) -> bool:
    """Return whether `prefix`, a file's first 16 bytes, starts an image in one of FORMATS."""
    _load_decoders()
    return matches_signature(prefix, FORMATS)


def _fit_within(side: int, min_side: int) -> _Resize:
    def fit_size(size: Size) -> Size:
        scale = min(1, side / max(size))
        return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))

    return _Resize(min_side, fit_size, Image.Resampling.BICUBIC, 2)


class _Crop:
    """A validated region of a source, or all of it."""

    def __init__(self, source: Source, region: RegionLike | None, size_limits: Limits) -> None:
        self._get_full_size = functools.cache(lambda: get_image_size(source, size_limits))
        self._region = None if region is None else parse_region(region).clip_to(self._get_full_size())

    def get_box(self, size: Size) -> tuple[int, int, int, int]:
        """Return the box in the upright image when it is decoded at `size`."""
        return self._region.scale_to_box(self._get_full_size(), size) if self._region else (0, 0, *size)

    def get_size(self, size: Size) -> Size:
        x1, y1, x2, y2 = self.get_box(size)
        return x2 - x1, y2 - y1

    def apply(self, image: Image.Image) -> Image.Image:
        return image.crop(self.get_box(image.size)) if self._region else image

    def get_min_side(self, resize: _Resize) -> int:
        """Return the shorter side that the decoded image needs, so that the box is not enlarged."""
        if resize.min_side and not self._region:
            return resize.min_side
        size = self.get_size(self._get_full_size())
        scale = max(new / old for new, old in zip(resize.get_size(size), size, strict=True))
        return math.ceil(min(self._get_full_size()) * min(scale, 1))


def _render_images(
    source: Source, resizes: Sequence[_Resize], size_limits: Limits, region: RegionLike | None
) -> list[Image.Image]:
    """Return one image per resize. Each is independent of the others, since its features are cached."""
    if isinstance(source, np.ndarray) and source.ndim == 3 and source.dtype != np.uint8:
        raise ImageError(f"A colour array must have dtype uint8 (0 to 255), got {source.dtype}.")
    with _translate_decoder_errors(size_limits):
        crop = _Crop(source, region, size_limits)
        if not isinstance(source, bytes):
            image = Image.fromarray(source) if isinstance(source, np.ndarray) else source.copy()
            transform = find_transform(image, b"")
            image = crop.apply(bit_depth.convert_gray_to_8_bits(_apply_orientation(image), b"", None))
            return _resize_all(image, transform, resizes)
        # Only JPEG is decoded at reduced scales. The resizes that need the same scale share one decode.
        groups: dict[Size, tuple[_OpenedImage, list[_Resize]]] = {}
        for resize in resizes:
            min_side = crop.get_min_side(resize) if source.startswith(jpeg.SIGNATURE) else SIDE
            opened = _open_within_limit(source, min_side, size_limits)
            groups.setdefault(opened.file.size, (opened, []))[1].append(resize)
        results: dict[_Resize, Image.Image] = {}
        for opened, group in groups.values():
            results.update(zip(group, _render_file(opened, source, group, crop, size_limits), strict=True))
        return [results[resize] for resize in resizes]


class _OpenedImage(NamedTuple):
    file: ImageFile.ImageFile
    memory_bytes: int
    min_side: int


def _open_within_limit(data: bytes, min_side: int, size_limits: Limits) -> _OpenedImage:
    """Open at `min_side`, or at the largest scale down to the working image's that fits in memory."""
    try:
        return _OpenedImage(*_open_image(data, min_side, size_limits), min_side)
    except LimitError:
        if min_side <= SIDE:
            raise
        return _open_within_limit(data, max(min_side // 2, SIDE), size_limits)


def _render_file(
    opened: _OpenedImage, data: bytes, resizes: Sequence[_Resize], crop: _Crop, size_limits: Limits
) -> list[Image.Image]:
    file, is_large = opened.file, opened.memory_bytes > _LARGE_IMAGE_BYTES
    transform = find_transform(file, data)
    with _large_image_lock if is_large else contextlib.nullcontext(), contextlib.closing(file):
        if not (file.format == "HEIF" and file.mode == "RGB" and is_large):
            image = crop.apply(_decode_image(file, data, opened.min_side, size_limits))
            return _resize_all(image, transform, resizes)
        results = []
        for resize in resizes:
            size = resize.get_size(crop.get_size(file.size))  # libheif applies the orientation
            image = heif.load_at_width(data, size[0], resize.resample, crop.get_box(file.size))
            results.append(_convert_and_resize(image, transform, size, resize))
        return results


def _resize_all(
    image: Image.Image, transform: ColorTransform | None, resizes: Sequence[_Resize]
) -> list[Image.Image]:
    return [_convert_and_resize(image, transform, resize.get_size(image.size), resize) for resize in resizes]


@contextlib.contextmanager
def _translate_decoder_errors(size_limits: Limits) -> Iterator[None]:
    try:
        yield
    except CbirError:
        raise
    except UnidentifiedImageError as error:
        raise ImageError("Not an image in a supported format, or its header is damaged.") from error
    except (Image.DecompressionBombError, MemoryError) as error:
        limit = limits.format_size(size_limits.decoding_bytes)
        raise LimitError(f"The image is too large to decode; the limit is {limit} of memory.") from error
    except Exception as error:  # the decoders report damage with a dozen exception types
        raise ImageError(f"The image is truncated or damaged ({str(error).strip()}).") from error


@functools.cache
def _load_decoders() -> None:
    Image.preinit()
    for name in ("Avif", "Tiff", "WebP"):  # a plug-in registers its decoder on import
        importlib.import_module(f"PIL.{name}ImagePlugin")
    pillow_heif.register_heif_opener()


def _open_image(data: bytes, side: int, size_limits: Limits) -> tuple[ImageFile.ImageFile, int]:
    """Read the header only. Returns the image and the memory that decoding it will take."""
    if not data:
        raise ImageError("The file is empty.")
    limits.check_size_limit("The file takes", len(data), size_limits.file_bytes)
    image = _read_header(data, size_limits)
    width, height = image.size
    if max(width, height) > MAX_SIDE:
        raise LimitError(f"The image is {width:,} x {height:,}; the limit is {MAX_SIDE:,} on a side.")
    # An interrupted copy may be padded with zeros, which the decoder would read as pixel data.
    if image.format == "PNG" and data.endswith(bytes(32)) and b"IEND" not in data:
        raise ImageError("The image is truncated: it ends in padding.")
    if data.startswith(jpeg.SIGNATURE):
        image.draft(None, (side, side))
        coefficient_bytes = width * height * 2 * len(image.getbands()) if image.info.get("progressive") else 0
        memory_bytes = coefficient_bytes + 8 * image.width * image.height
    elif image.format == "HEIF":
        memory_bytes = heif.estimate_decoding_bytes(image)
        if memory_bytes > size_limits.decoding_bytes and heif.select_thumbnail(
            image, data, SIDE, _LARGE_IMAGE_BYTES // 16
        ):
            memory_bytes = heif.estimate_decoding_bytes(image)
    elif isinstance(image, tiff.ArrayTiffFile):
        memory_bytes = image.decoding_bytes
    elif bit_depth.has_16_bit_color(image) or tiff.is_planar_16_bit_color(image):
        memory_bytes = width * height * 32
    else:
        bytes_per_pixel = 8 if image.mode in ("RGB", "L", "1") and not _is_animation(image) else 16
        memory_bytes = width * height * bytes_per_pixel
    subject = f"Decoding {width:,} x {height:,} pixels takes"
    limits.check_size_limit(subject, memory_bytes, size_limits.decoding_bytes)
    return image, memory_bytes


def _read_header(data: bytes, size_limits: Limits) -> ImageFile.ImageFile:
    _load_decoders()
    # Opening a GIF or a TIFF can already take memory, so Pillow is told the limit (it refuses at twice
    # the count). JPEG, HEIF and AVIF allocate nothing on opening, and `_open_image` estimates their memory.
    is_exempt = data.startswith(jpeg.SIGNATURE) or data[4:8] == b"ftyp"
    with _open_lock:
        Image.MAX_IMAGE_PIXELS = 2**31 if is_exempt else size_limits.decoding_bytes // 16
        try:
            image = Image.open(io.BytesIO(data), formats=FORMATS)
        except UnidentifiedImageError:
            if not data.startswith(tiff.SIGNATURES):
                raise
            return tiff.ArrayTiffFile(io.BytesIO(data))
        finally:
            Image.MAX_IMAGE_PIXELS = size_limits.decoding_bytes // 16
    if image.format == "TIFF":
        tiff.reject_camera_raw(image, data)
    return image


def _decode_image(file: ImageFile.ImageFile, data: bytes, side: int, size_limits: Limits) -> Image.Image:
    """The frame that represents the file, upright and with 8-bit samples."""

    def reopen(content: bytes = data) -> ImageFile.ImageFile:
        return _open_image(content, side, size_limits)[0]

    if data.startswith(jpeg.SIGNATURE):
        return _apply_orientation(jpeg.load_complete(file, data, reopen))
    if _is_animation(file):
        _seek_middle_frame(file, size_limits)
    elif tiff.is_planar_16_bit_color(file):
        return _apply_orientation(tiff.load_planar(file, data))
    elif bit_depth.has_16_bit_color(file):
        return _apply_orientation(bit_depth.load_16_bit_color(file, data, reopen))
    depth = bit_depth.find_declared_depth(file)
    file.load()
    return bit_depth.convert_gray_to_8_bits(_apply_orientation(file), data, depth)


def _is_animation(image: Image.Image) -> bool:
    return image.format in _ANIMATION_FORMATS and getattr(image, "is_animated", False)


def _seek_middle_frame(image: Any, size_limits: Limits) -> None:
    first_frame = int(image.info.get("default_image", False))  # an APNG's fallback image is not a frame
    middle_frame = (first_frame + image.n_frames) // 2
    # Frames are deltas, so all earlier ones are decoded too: this bounds the time.
    pixel_count, max_pixels = middle_frame * image.width * image.height, 4 * size_limits.decoding_bytes
    if pixel_count > max_pixels:
        raise LimitError(
            f"The animation has {pixel_count:,} pixels before its middle frame; the limit is {max_pixels:,}."
        )
    image.seek(middle_frame)


def _get_orientation(image: Image.Image) -> int:
    with contextlib.suppress(Exception):  # viewers show an image with broken EXIF as it is stored
        return image.getexif().get(ORIENTATION_TAG, 1)
    return 1


def _apply_orientation(image: Image.Image) -> Image.Image:
    if _get_orientation(image) != 1:
        with contextlib.suppress(Exception):  # rewriting broken EXIF can fail after the transposition
            ImageOps.exif_transpose(image, in_place=True)
    return image


def _convert_and_resize(
    image: Image.Image, transform: ColorTransform | None, size: Size, resize: _Resize
) -> Image.Image:
    is_large = image.width * image.height > _EXACT_TRANSFORM_PIXELS
    if transform and transform.commutes_with_resize and is_large and not image.has_transparency_data:
        result = transform.apply(_convert_and_resize(image, None, size, resize))
    else:
        result = _convert_to_srgb(image, transform).resize(size, resize.resample, None, resize.reducing_gap)
    # Rendering the result again must not apply the source's profile or orientation a second time.
    result.info = {}
    return result


def _convert_to_srgb(image: Image.Image, transform: ColorTransform | None) -> Image.Image:
    alpha = None
    if image.has_transparency_data:
        image = _convert_mode(image, "RGBA")
        alpha = image.getchannel("A")
    if transform:
        image = transform.apply(_convert_mode(image, transform.input_mode))
    image = _convert_mode(image, "RGB")
    if alpha is not None:
        image.paste(_choose_background(image, alpha), mask=ImageChops.invert(alpha))
    return image


def _convert_mode(image: Image.Image, mode: str) -> Image.Image:
    """Unlike `Image.convert`, makes no copy of an image that has the mode."""
    if image.mode == "La":
        image = image.convert("LA")  # Pillow's only conversion from premultiplied grey
    return image if image.mode == mode else image.convert(mode)


def _choose_background(colors: Image.Image, alpha: Image.Image) -> str:
    """White, unless the foreground would be invisible on it."""
    darkest = functools.reduce(ImageChops.darker, map(colors.getchannel, "RGB"))
    is_near_white = darkest.point(lambda level: 255 * (level >= _NEAR_WHITE_LEVEL))
    near_white_weight, total_weight = (
        np.dot(alpha.histogram(mask), range(256)) for mask in (is_near_white, None)
    )
    return "black" if near_white_weight > _NEAR_WHITE_FRACTION * total_weight else "white"
