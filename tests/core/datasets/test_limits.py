import dataclasses
import gzip
import json
import struct
import subprocess
import sys
import tarfile
import threading
import time
import zipfile
import zlib

import numpy as np
import pytest
from conftest import ROOT
from files import create_image, create_png_files, encode_image, encode_tar, encode_zip, write_files
from PIL import Image

import cbir_core as cbir
from cbir_core import limits
from cbir_core.imaging import decoding
from cbir_core.limits import MB


@pytest.fixture(autouse=True)
def restore_pillow_limit(monkeypatch):
    """The loader sets it from the limits in force."""
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", Image.MAX_IMAGE_PIXELS)


def set_limits(**changes):
    limits.use(dataclasses.replace(limits.LOCAL, **changes))


def test_hosted_limits_are_all_lower():
    assert all(value < getattr(limits.LOCAL, name) for name, value in vars(limits.HOSTED).items())


@pytest.mark.parametrize("limit", ["file_bytes", "decoding_bytes"])
def test_an_image_above_a_limit_is_skipped_until_the_limit_rises(limit, tmp_path):
    write_files(
        tmp_path,
        create_png_files("small.png") | {"large.bmp": encode_image(create_image(size=(400, 400)), "BMP")},
    )
    set_limits(**{limit: 200_000})
    assert (
        "the limit is 0.2 MB" in dict(cbir.build_index(cbir.open_collection(tmp_path)).skipped)["large.bmp"]
    )
    set_limits()
    assert len(cbir.build_index(cbir.open_collection(tmp_path))) == 2


@pytest.mark.parametrize(
    ("name", "limit", "message"),
    [
        *((name, {"files": 3}, "more than 3 files") for name in ("directory", "a.zip", "a.tgz")),
        *((name, {"expanded_bytes": 2000}, "expands to") for name in ("a.zip", "a.tgz")),
        ("directory", {"table_bytes": 5}, "labels.csv takes"),
        ("directory", {"index_bytes": 2000}, "Indexing 3 images"),
    ],
)
def test_a_collection_above_a_limit_is_rejected(name, limit, message, tmp_path):
    files = create_png_files("1.png", "2.png", "3.png") | {"labels.csv": b"1.png,Cat"}
    write_files(tmp_path / "directory", files)
    write_files(tmp_path, {"a.zip": encode_zip(files), "a.tgz": encode_tar(files, "gz")})
    set_limits(**limit)
    with pytest.raises(cbir.LimitError, match=message):
        cbir.build_index(cbir.open_collection(tmp_path / name))


def test_uploads_are_limited_together():
    set_limits(upload_bytes=100_000)
    with pytest.raises(cbir.LimitError, match="The upload takes"):
        cbir.open_uploads([(f"{number}.png", bytes(60_000)) for number in range(2)])
    with pytest.raises(cbir.LimitError, match="expands to"):
        cbir.open_uploads(
            [(f"{number}.tgz", encode_tar({"1.png": bytes(80_000)}, "gz")) for number in range(3)]
        )


def test_an_oversized_upload_is_skipped_and_the_others_are_kept():
    set_limits(file_bytes=100_000, upload_bytes=200_000)
    index = cbir.build_index(
        cbir.open_uploads([*create_png_files("1.png").items(), ("big.jpg", bytes(300_000))])
    )
    assert index.paths == ["1.png"]
    assert index.skipped == [("big.jpg", "The file takes 0.3 MB; the limit is 0.1 MB.")]


def test_a_long_animation_is_rejected_before_decoding():
    frames = [create_image(seed % 2) for seed in range(200)]
    set_limits(decoding_bytes=30_000)
    with pytest.raises(cbir.LimitError, match="middle frame"):
        decoding.load_working_image(encode_image(frames[0], "GIF", save_all=True, append_images=frames[1:]))


def encode_heic(size, **options):
    return encode_image(
        create_image(size=size), "HEIF", tile_size=512, enc_params={"preset": "ultrafast"}, **options
    )


@pytest.mark.slow
def test_a_24_megapixel_heic_decodes_within_the_hosted_limits():
    image = decoding.load_working_image(encode_heic((5712, 4284)), limits.HOSTED)
    assert (
        np.abs(np.asarray(image, int) - decoding.load_working_image(create_image(size=(571, 428)))).mean() < 3
    )


def test_decoding_a_heic_in_strips_changes_no_pixel(monkeypatch):
    exif = Image.Exif()
    exif[decoding.ORIENTATION_TAG] = 6
    data = encode_heic((700, 530), exif=exif.tobytes())
    expected = decoding.load_working_image(data)
    monkeypatch.setattr(decoding, "_LARGE_IMAGE_BYTES", 1000)
    assert decoding.load_working_image(data).tobytes() == expected.tobytes()
    assert decoding.load_preview(data, 70).size == (53, 70)


def test_a_heic_above_the_limit_is_read_from_a_large_enough_thumbnail():
    set_limits(decoding_bytes=3 * MB)
    image = decoding.load_working_image(encode_heic((1024, 768), thumbnails=[416]))
    assert (
        np.abs(np.asarray(image, int) - decoding.load_working_image(create_image(size=(1024, 768)))).mean()
        < 3
    )
    with pytest.raises(cbir.LimitError, match="1,024 x 768"):
        decoding.load_working_image(encode_heic((1024, 768), thumbnails=[160]))


def test_very_large_images_decode_one_at_a_time(monkeypatch):
    def record_concurrency(image):
        active_images.append(image)
        time.sleep(0.02)
        concurrency.append(len(active_images))
        return active_images.pop()

    active_images, concurrency = [], []
    monkeypatch.setattr(decoding, "_LARGE_IMAGE_BYTES", 1000)
    monkeypatch.setattr(decoding, "_apply_orientation", record_concurrency)
    threads = [
        threading.Thread(target=decoding.load_working_image, args=[encode_image(create_image())])
        for _ in range(4)
    ]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert concurrency == [1] * 4


def build_png_with_declared_size(width, height):
    data = bytearray(encode_image(create_image()))
    data[16:24] = struct.pack(">II", width, height)
    data[29:33] = zlib.crc32(data[12:29]).to_bytes(4)
    return bytes(data)


def build_gif_with_declared_size(side):
    """Its frame's disposal method makes Pillow allocate a canvas on opening."""
    size = struct.pack("<HH", side, side)
    return b"GIF89a" + size + b"\0\0\0!\xf9\x04\x08\0\0\0\0,\0\0\0\0" + size + b"\0\x02\x02\x44\x01\0;"


def build_uniform_jpeg(width, height):
    """A complete grey RGB JPEG, built without allocating its pixels by repeating one block's code."""
    data = encode_image(Image.new("RGB", (16, 16), (128, 128, 128)), "JPEG")
    size, scan = data.index(b"\xff\xc0") + 5, data.index(b"\xff\xda") + 14
    header = data[:size] + struct.pack(">HH", height, width) + data[size + 4 : scan]
    return header + data[scan:-2] * (width // 16 * (height // 16)) + data[-2:]


def build_tar_bomb(kind):
    header = tarfile.TarInfo("1.png")
    header.type, header.size = kind, 1000 * MB
    return gzip.compress(header.tobuf()) + gzip.compress(bytes(MB)) * 1000


def build_zip_with_entries(count):
    data = encode_zip({"1.png": b""})
    start, end = data.index(b"PK\1\2"), data.index(b"PK\5\6")
    size = struct.pack("<I", (end - start) * count)
    return data[:start] + data[start:end] * count + data[end : end + 12] + size + data[end + 16 :]


# Opens each file as an upload, with 250 MB of address space to spare and 20 s of processor time.
RESOURCE_LIMITED_SCRIPT = """
import json, pathlib, resource, sys
import cbir_core as cbir
from cbir_core import imaging, limits

limits.use(getattr(limits, sys.argv[1]))
imaging.has_image_signature(b"")
used = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 250 * limits.MB,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
outcomes = {}
for file in pathlib.Path(sys.argv[2]).iterdir():
    try:
        collection = cbir.open_uploads([(file.name, file.read_bytes())])
        image = imaging.load_working_image(collection.read(collection.paths[0]))
        outcomes[file.name] = str(image.getpixel((9, 250)))
    except cbir.CbirError as error:
        outcomes[file.name] = "out of memory" if isinstance(error.__cause__, MemoryError) else str(error)
print(json.dumps(outcomes))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory in Linux's way")
@pytest.mark.parametrize("mode", ["LOCAL", "HOSTED"])
@pytest.mark.slow
def test_oversized_input_is_rejected_before_allocation(mode, tmp_path):
    cases = {
        "200-megapixels.jpg": (build_uniform_jpeg(16320, 12240), "(128, 128, 128)"),
        "tall.png": (encode_image(Image.new("L", (1, 400_000), 7)), "(7, 7, 7)"),
        "huge.png": (build_png_with_declared_size(30_000, 30_000), "the limit is"),
        "vast.png": (build_png_with_declared_size(400_000, 400_000), "too large"),
        "long.png": (build_png_with_declared_size(1_000_000, 1), "on a side"),
        "huge.gif": (build_gif_with_declared_size(40_000), "the limit is"),
        "name.tgz": (build_tar_bomb(tarfile.GNUTYPE_LONGNAME), "the limit"),
        "bzip2.zip": (encode_zip({"1.png": bytes(MB)}, zipfile.ZIP_BZIP2), "Deflate"),
    }
    if mode == "HOSTED":
        cases |= {
            "content.tgz": (build_tar_bomb(tarfile.REGTYPE), "the limit is"),
            "entries.zip": (build_zip_with_entries(900_000), "more than 20,000 files"),
            "file.zip": (encode_zip({"1.png": bytes(60 * MB)}), "the limit is 50.0 MB"),
        }
    write_files(tmp_path, {name: data for name, (data, _) in cases.items()})
    process = subprocess.run(
        [sys.executable, "-c", RESOURCE_LIMITED_SCRIPT, mode, tmp_path], cwd=ROOT, capture_output=True
    )
    assert process.returncode == 0, process.stderr
    assert {
        name: outcome for name, outcome in json.loads(process.stdout).items() if cases[name][1] not in outcome
    } == {}
