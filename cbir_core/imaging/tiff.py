"""TIFF files that Pillow misreads: camera raw containers, and float, 32-bit or planar 16-bit colour."""

import io
import logging
import math

import numpy as np
from PIL import Image, ImageFile
from PIL.ExifTags import Base as Tag
lazy import tifffile

from ..errors import ImageError
from .bit_depth import fills_16_bits, scale_to_8_bits

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
CAMERA_RAW_REASON = "Camera raw files are not supported; export it as JPEG or PNG."

# tifffile logs each damaged tag. An ImageError reports the damage, so no handler should print it.
logging.getLogger("tifffile").addHandler(logging.NullHandler())
logging.getLogger("tifffile").propagate = False


def reject_camera_raw(image: Image.Image, data: bytes) -> None:
    """Most raw formats are TIFFs whose first page is a thumbnail, so a renamed one would decode."""
    tags = getattr(image, "tag_v2", {})
    is_thumbnail = tags.get(Tag.NewSubfileType) == 1 and Tag.SubIFDs in tags
    if Tag.DNGVersion in tags or data[8:11] == b"CR\x02" or (is_thumbnail and Tag.Make in tags):
        raise ImageError(CAMERA_RAW_REASON)


def is_planar_16_bit_color(image: Image.Image) -> bool:
    tags = getattr(image, "tag_v2", {})
    return (
        tags.get(Tag.PlanarConfiguration) == 2 and image.mode[:3] == "RGB" and 16 in tags[Tag.BitsPerSample]
    )


def load_planar(image: Image.Image, data: bytes) -> Image.Image:
    """Pillow has more codecs than tifffile, but can't return the low bytes of separate planes."""
    if not fills_16_bits(image):
        image = ArrayTiffFile(io.BytesIO(data))
        image.load()
    return image


class ArrayTiffFile(ImageFile.ImageFile):
    """The first page of a grey or RGB TIFF, decoded by tifffile and scaled to 8 bits on `load`."""

    format = "ArrayTIFF"
    _is_loaded = False

    def _open(self) -> None:
        assert isinstance(self.fp, io.BytesIO)
        self.fp.seek(0)
        page = self._page = tifffile.TiffFile(self.fp).pages.first
        if page.photometric not in (0, 1, 2) or page.dtype is None or page.dtype.kind not in "iuf":
            raise ImageError(
                f"The TIFF's sample format ({page.dtype}, photometric {page.photometric}) is not supported; "
                "export it as 8- or 16-bit RGB."
            )
        self._size = page.imagewidth, page.imagelength
        self._color_count = 3 if page.photometric == 2 else 1
        self._alpha_type = page.extrasamples[0] if page.extrasamples else 0
        self._mode = ("RGB" if self._color_count == 3 else "L") + ("A" if self._alpha_type else "")
        # The array, one decompressed segment, and the conversion's temporaries.
        self.decoding_bytes = page.nbytes + math.prod(page.chunks) * page.dtype.itemsize
        self.decoding_bytes += 14 * self.width * self.height
        self.info["icc_profile"] = page.iccprofile
        self.getexif()[Tag.Orientation] = int(page.tags.valueof(Tag.Orientation, 1))

    def load(self) -> Image.core.PixelAccess | None:
        if not self._is_loaded:
            page = self._page
            try:
                planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
            except (ValueError, ImportError, NotImplementedError) as error:
                if "imagecodecs" not in str(error):
                    raise
                raise ImageError(
                    f"This compression of {page.bitspersample}-bit TIFF samples is not supported; "
                    "save the file uncompressed or as 16-bit RGB."
                ) from error
            samples = np.moveaxis(planes[..., 0], 0, 2) if len(planes) > 1 else planes[0]
            if samples.shape[2] < len(self.mode):
                raise ImageError(
                    f"The TIFF is damaged: it is {self.mode}, with {samples.shape[2]} samples per pixel."
                )
            depth = page.bitspersample if page.bitspersample % 8 else None
            image = scale_to_8_bits(samples[..., : len(self.mode)], depth, page.photometric == 0)
            if self._alpha_type == 1:  # premultiplied
                image = Image.merge(self.mode[:-1] + "a", image.split()).convert(self.mode)
            self.im, self._is_loaded = image.im, True
        return Image.Image.load(self)
