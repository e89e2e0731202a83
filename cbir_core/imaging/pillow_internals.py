"""Every use of Pillow's undocumented decoder state: the `Image.OPEN` table and an image's tiles."""

from collections.abc import Iterable

from PIL import Image, ImageFile


def matches_signature(prefix: bytes, formats: Iterable[str]) -> bool:
    """Return whether a registered decoder of one of `formats` accepts a file that starts with `prefix`."""
    return any(accept and accept(prefix) for _, accept in map(Image.OPEN.__getitem__, formats))


def get_ppm_max_value(image: ImageFile.ImageFile) -> int | None:
    """Return the header's maximum sample value if Pillow rescales the samples by it, otherwise None."""
    arguments = image.tile[0].args if image.tile else None
    return arguments[-1] if isinstance(arguments, tuple) else None


def get_raw_mode(image: ImageFile.ImageFile) -> str:
    """Return the layout of the stored samples, such as "RGB;16B". `image.load` discards it."""
    if not image.tile:
        return ""
    codec, _, _, arguments = image.tile[0]
    if codec == "ppm" and arguments == ("RGB", 65535):
        return "RGB;16B"
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def set_raw_mode(image: ImageFile.ImageFile, raw_mode: str) -> None:
    """Make `image.load` unpack the stored samples as `raw_mode`."""
    if image.format == "PPM":
        image.tile = [image.tile[0]._replace(codec_name="raw", args=raw_mode)]
    else:
        image.tile = [
            tile._replace(args=(raw_mode, *tile.args[1:]) if isinstance(tile.args, tuple) else raw_mode)
            for tile in image.tile
        ]
