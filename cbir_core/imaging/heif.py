"""Decoding large HEIF photos without a second full-size copy of their pixels."""

from PIL import Image
lazy import pillow_heif

_STRIP_ROWS = 64


def estimate_decoding_bytes(image: Image.Image) -> int:
    """libheif holds the YCbCr planes and the RGB result at once. The factors are measured, rounded up."""
    if (image.mode, image.info.get("chroma")) != ("RGB", 420):
        return image.width * image.height * 16
    return image.width * image.height * (5 if image.info["bit_depth"] == 8 else 9)


def select_thumbnail(image: Image.Image, data: bytes, side: int, max_pixels: int) -> bool:
    """Switch `image` to an embedded scaled copy with at least `side` pixels a side, if it has one."""
    container = pillow_heif.open_heif(data)
    primary = container[container.primary_index]
    sizes = [primary.get_thumbnail(index).size for index in range(len(primary.info["thumbnails"]))]
    # `draft` decodes at once, so the limit is checked first.
    return all(width * height <= max_pixels for width, height in sizes) and bool(
        image.draft(None, (side, side))
    )


def load_at_width(
    data: bytes, width: int, resample: Image.Resampling, box: tuple[int, int, int, int]
) -> Image.Image:
    """`box` of an RGB HEIF after the horizontal pass of `Image.resize`, read from libheif strip by strip."""
    source = pillow_heif.open_heif(data, remove_stride=False)
    pixels, stride = memoryview(source.data), source.stride
    left, first_row, right, end_row = box
    result = Image.new("RGB", (width, end_row - first_row))
    for top in range(first_row, end_row, _STRIP_ROWS):
        row_count = min(_STRIP_ROWS, end_row - top)
        rows = bytes(pixels[top * stride : (top + row_count) * stride])
        strip = Image.frombytes("RGB", (source.size[0], row_count), rows, "raw", "RGB", stride)
        strip = strip.crop((left, 0, right, row_count))
        result.paste(strip.resize((width, row_count), resample), (0, top - first_row))
    return result
