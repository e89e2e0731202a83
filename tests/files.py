"""Small images, directories and archives for tests."""

import io
import tarfile
import zipfile
import zlib

import numpy as np
import tifffile
from PIL import Image

import cbir_core as cbir
from cbir_core.imaging import decoding


def create_image(seed=0, size=(48, 32)):
    """Smooth and lopsided, so that it survives lossy formats and shows a wrong turn."""
    corners = np.random.default_rng(seed).integers(256, size=(3, 3, 3), dtype=np.uint8)
    return Image.fromarray(corners).resize(size, Image.Resampling.BILINEAR)


def encode_image(image, format="PNG", **options):
    decoding._load_decoders()
    stream = io.BytesIO()
    image.save(stream, format, **options)
    return stream.getvalue()


def encode_tiff(samples, **options):
    stream = io.BytesIO()
    options.setdefault("photometric", "rgb" if samples.ndim == 3 else "minisblack")
    tifffile.imwrite(stream, samples, **options)
    return stream.getvalue()


def build_png_chunk(chunk_type, content):
    return len(content).to_bytes(4) + chunk_type + content + zlib.crc32(chunk_type + content).to_bytes(4)


def insert_png_chunks(data, **chunks):
    """`data` with the chunks after its IHDR."""
    inserted = b"".join(build_png_chunk(name.encode(), content) for name, content in chunks.items())
    return data[:33] + inserted + data[33:]


def create_png_files(*names):
    """A different PNG for each name."""
    return {name: encode_image(create_image(seed)) for seed, name in enumerate(names)}


def write_files(directory, files):
    for name, data in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(data)
    return directory


def read_directory(directory):
    return {
        str(path.relative_to(directory)): path.is_file() and path.read_bytes()
        for path in directory.rglob("*")
    }


def encode_zip(files, compression=zipfile.ZIP_DEFLATED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name) if isinstance(name, str) else name, data, compression)
    return stream.getvalue()


def encode_tar(files, compression="", links=()):
    """`links` are (name, target, tar's type) triples."""
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode=f"w:{compression}") as archive:
        for name, data in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
        for name, target, kind in links:
            info = tarfile.TarInfo(name)
            info.linkname, info.type = target, kind
            archive.addfile(info)
    return stream.getvalue()


def build_1d_index(coordinates):
    """An index whose images stand at the given numbers, so that rankings can be worked by hand."""
    collection = cbir.open_uploads(create_png_files(*coordinates).items())
    name = cbir.register_vectors(
        collection, list(coordinates), [[coordinate] for coordinate in coordinates.values()]
    )
    return cbir.build_index(collection, cbir.Method(name))
