"""Pixels as JPEG or PNG bytes, and as data URLs."""

import base64
import io

import numpy as np
from PIL import Image


def encode_image(image: Image.Image | np.ndarray, lossless: bool = False, quality: int = 78) -> bytes:
    stream = io.BytesIO()
    pillow_image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    # The pixels are sRGB and upright already, so the source's metadata must not be written.
    pillow_image.save(
        stream, "PNG" if lossless else "JPEG", quality=quality, compress_level=1, icc_profile=None
    )
    return stream.getvalue()


def encode_data_url(image: Image.Image | np.ndarray, lossless: bool = False) -> str:
    encoded = base64.b64encode(encode_image(image, lossless)).decode()
    return f"data:image/{'png' if lossless else 'jpeg'};base64,{encoded}"
