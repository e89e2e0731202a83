"""Conversion to sRGB from the colour space that a file declares: ICC, CICP (nclx), or PNG gAMA and cHRM."""

import contextlib
import functools
import io
import itertools
import struct
from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np
from PIL import Image, ImageCms
lazy import pillow_heif

type Chromaticities = tuple[float, ...]
"""CIE x and y of white, red, green and blue, in the order of PNG's cHRM chunk."""

_D65 = (0.3127, 0.3290)
_BT709 = (*_D65, 0.64, 0.33, 0.30, 0.60, 0.15, 0.06)
_SMPTE170 = (*_D65, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070)
_P3_PRIMARIES = (0.680, 0.320, 0.265, 0.690, 0.150, 0.060)
# Keys are the code points of ITU-T H.273.
_CICP_CHROMATICITIES: dict[int, Chromaticities] = {
    4: (0.310, 0.316, 0.67, 0.33, 0.21, 0.71, 0.14, 0.08),
    5: (*_D65, 0.64, 0.33, 0.29, 0.60, 0.15, 0.06),
    6: _SMPTE170,
    7: _SMPTE170,
    9: (*_D65, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, *_P3_PRIMARIES),
    12: (*_D65, *_P3_PRIMARIES),
    22: (*_D65, 0.630, 0.340, 0.295, 0.605, 0.155, 0.077),
}
_CICP_GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0, 17: 2.6}
_CICP_PQ, _CICP_HLG = 16, 18
_HDR_WHITE_NITS = 203  # ITU-R BT.2408

_D50_XYZ = np.array([0.9642, 1.0, 0.8249])
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])
_LEVELS = np.linspace(0, 1, 256)
_SRGB_CURVE = np.where(_LEVELS <= 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4)


class ColorTransform(NamedTuple):
    """`apply` converts an image of `input_mode` to sRGB."""

    input_mode: str
    apply: Callable[[Image.Image], Image.Image]
    commutes_with_resize: bool = False


def find_transform(image: Image.Image, data: bytes) -> ColorTransform | None:
    """The transform for `image`, opened from `data`. None for sRGB or an unusable profile."""
    profile = _find_profile(image, data)
    if not profile or not isinstance(profile, bytes) or image.mode == "LAB":
        return None
    mode = "CMYK" if image.mode == "CMYK" else "RGB"
    # Pillow opens a 16-bit grey PNG with alpha as RGBA, so the mode can't tell whether the image is grey.
    if profile[16:20] == b"GRAY":
        is_gray = Image.getmodebase(image.mode) == "L" and image.mode != "P"
        if not (is_gray or (image.format == "PNG" and data[25:26] == b"\x04")):
            return None
        mode = "L"
    return _build_transform(profile, mode)


@functools.lru_cache(16)
def _build_transform(profile: bytes, mode: str) -> ColorTransform | None:
    # LittleCMS's optimised grey pipeline is several levels off in the shadows.
    flags = ImageCms.Flags.NOOPTIMIZE if mode == "L" else ImageCms.Flags.NONE
    try:
        transform = ImageCms.buildTransform(
            io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB", flags=flags
        )
    except ImageCms.PyCMSError:
        return None
    if mode == "CMYK":
        return ColorTransform(mode, transform.apply)
    if mode == "L":
        ramp = transform.apply(Image.frombytes("L", (256, 1), bytes(range(256))))
        table = list(ramp.getchannel("G").tobytes())
        return ColorTransform(mode, lambda image: image.point(table))
    probe = np.array([list(itertools.product(range(0, 256, 17), repeat=3))], np.uint8)
    if np.abs(np.asarray(transform.apply(Image.fromarray(probe)), int) - probe).max() <= 1:
        return None  # one of the many sRGB profiles: applying it would only cost time and add rounding
    # Averaging gives nearly the same colours in any space whose tone curve resembles sRGB's.
    mid_gray = np.asarray(transform.apply(Image.new("RGB", (1, 1), (128, 128, 128)))).mean()
    return ColorTransform(mode, transform.apply, bool(abs(mid_gray - 128) <= 20))


def _find_profile(image: Image.Image, data: bytes) -> bytes | None:
    """The embedded ICC profile, or one built from the format's other colour metadata."""
    if image.format == "PNG" and (cicp := find_png_chunk(data, b"cICP"))[1:]:
        return _build_cicp_profile(cicp[0], cicp[1])
    if profile := image.info.get("icc_profile"):
        return cast(bytes, profile)
    if nclx := _read_avif_nclx(data) if image.format == "AVIF" else image.info.get("nclx_profile"):
        return _build_cicp_profile(nclx["color_primaries"], nclx["transfer_characteristics"])
    if image.format == "BMP" and data[14] == 124 and data[70:74] == b"DEBM":  # BITMAPV5HEADER, embedded
        offset, size = struct.unpack_from("<II", data, 126)
        return data[14 + offset : 14 + offset + size]
    if image.format == "GIF":
        return _read_gif_profile(data)
    if image.info.get("gamma") and "srgb" not in image.info:
        return _build_png_profile(image.info["gamma"], image.info.get("chromaticity", _BT709))
    return None


def find_png_chunk(data: bytes, chunk_type: bytes) -> bytes:
    """The content of a chunk that precedes the pixel data, or b"". Pillow doesn't expose cICP or sBIT."""
    offset = 8
    while (found_type := data[offset + 4 : offset + 8]) not in (b"IDAT", b""):
        end = offset + 8 + int.from_bytes(data[offset : offset + 4])
        if found_type == chunk_type:
            return data[offset + 8 : end]
        offset = end + 4
    return b""


def _read_avif_nclx(data: bytes) -> dict[str, int] | None:
    """Pillow doesn't expose AVIF's nclx box, but libheif parses the same container."""
    with contextlib.suppress(ValueError, EOFError, SyntaxError, RuntimeError):
        return pillow_heif.open_heif(data).info.get("nclx_profile")
    return None


def _read_gif_profile(data: bytes) -> bytes:
    stream = io.BytesIO(data.partition(b"!\xff\x0bICCRGBG1012")[2])
    return b"".join(iter(lambda: stream.read(int.from_bytes(stream.read(1))), b""))


@functools.lru_cache(16)
def _build_png_profile(gamma: float, chromaticities: Chromaticities) -> bytes | None:
    # Encoders write gAMA 1/2.2 as the nearest description of sRGB.
    curve = _SRGB_CURVE if abs(gamma * 2.2 - 1) < 0.01 else _LEVELS ** (1 / gamma)
    return _build_matrix_profile(chromaticities, curve)


@functools.lru_cache(16)
def _build_cicp_profile(primaries: int, transfer: int) -> bytes | None:
    if transfer in _CICP_GAMMAS:
        curve = _LEVELS ** _CICP_GAMMAS[transfer]
    elif transfer in (_CICP_PQ, _CICP_HLG):
        curve = _tone_map(_decode_pq(_LEVELS) if transfer == _CICP_PQ else _decode_hlg(_LEVELS))
    else:
        curve = _SRGB_CURVE  # browsers show the BT.709 family of curves as sRGB too
    return _build_matrix_profile(_CICP_CHROMATICITIES.get(primaries, _BT709), curve)


def _decode_pq(signal: np.ndarray) -> np.ndarray:
    """SMPTE ST 2084, in nits."""
    power = signal ** (1 / 78.84375)
    return 10_000 * (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (16384 / 2610)


def _decode_hlg(signal: np.ndarray) -> np.ndarray:
    """ITU-R BT.2100, in nits on a 1,000-nit display."""
    highlights = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return 1000 * np.where(signal <= 0.5, signal**2 / 3, highlights) ** 1.2


def _tone_map(nits: np.ndarray) -> np.ndarray:
    """Linear up to half of reference white, then an exponential shoulder in place of clipping."""
    linear = nits / _HDR_WHITE_NITS
    return np.where(linear <= 0.5, linear, 1 - 0.5 * np.exp(1 - 2 * linear))


def _build_matrix_profile(chromaticities: Chromaticities, curve: np.ndarray) -> bytes | None:
    """An ICC v2 matrix/TRC profile, or None if `chromaticities` are degenerate."""
    x, y = np.reshape(chromaticities, (4, 2)).T
    xyz = np.array([x, y, 1 - x - y])
    try:
        with np.errstate(all="raise"):
            white = xyz[:, 0] / y[0]
            to_xyz = xyz[:, 1:] * np.linalg.solve(xyz[:, 1:], white)
            cone_gains = np.diag((_BRADFORD @ _D50_XYZ) / (_BRADFORD @ white))
            colorants = np.linalg.solve(_BRADFORD, cone_gains @ _BRADFORD @ to_xyz)
            red, green, blue, d50 = (
                np.rint(vector * 65536).astype(">i4").tobytes() for vector in (*colorants.T, _D50_XYZ)
            )
    except FloatingPointError, np.linalg.LinAlgError:
        return None
    xyz_type = b"XYZ " + bytes(4)
    trc = struct.pack(">4s4xI", b"curv", len(curve)) + np.rint(curve * 65535).astype(">u2").tobytes()
    tags = {b"wtpt": xyz_type + d50, b"rXYZ": xyz_type + red, b"gXYZ": xyz_type + green}
    tags |= {b"bXYZ": xyz_type + blue, b"rTRC": trc, b"gTRC": trc, b"bTRC": trc}
    offset, directory = 132 + 12 * len(tags), b""
    for signature, content in tags.items():
        directory += struct.pack(">4sII", signature, offset, len(content))
        offset += len(content)
    header = struct.pack(">I4xI12s12x4s28x12s48x", offset, 0x02100000, b"mntrRGB XYZ ", b"acsp", d50)
    return header + len(tags).to_bytes(4) + directory + b"".join(tags.values())
