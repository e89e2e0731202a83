import dataclasses
import io

import numpy as np
import pytest
from PIL import Image, ImageOps

import cbir_core as cbir
from cbir_core import limits
from cbir_core.imaging import WorkingImage, decoding, get_image_size, load_preview, load_working_image

MEMBER, BOX = "Lemon/2.jpg", (10, 20, 70, 60)


def encode_noise(size, format_name, orientation=1):
    pixels = np.random.default_rng(0).integers(256, size=(size[1] // 4, size[0] // 4, 3), dtype=np.uint8)
    exif, file = Image.Exif(), io.BytesIO()
    exif[decoding.ORIENTATION_TAG] = orientation
    Image.fromarray(pixels).resize(size).save(file, format_name, exif=exif)
    return file.getvalue()


def decode_upright(data):
    return ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB")


@pytest.mark.parametrize("format_name", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_a_region_is_in_pixels_of_the_upright_full_size_image(format_name):
    data, box = encode_noise((1200, 600), format_name, orientation=6), (100, 900, 300, 1150)
    assert get_image_size(data) == (600, 1200)
    expected = decode_upright(data).crop(box)
    assert load_working_image(data, region=box) == load_working_image(expected)
    assert load_preview(data, 400, box).tobytes() == expected.tobytes()
    assert WorkingImage.decode(data, region=box).get_native(400).tobytes() == expected.tobytes()


def test_a_region_of_a_large_heif_equals_the_crop(monkeypatch):
    decoding._load_decoders()
    data = encode_noise((320, 200), "HEIF")
    monkeypatch.setattr(decoding, "_LARGE_IMAGE_BYTES", 0)
    assert load_working_image(data, region=BOX) == load_working_image(decode_upright(data).crop(BOX))


def test_a_region_is_decoded_at_the_largest_scale_that_fits_in_memory():
    data = encode_noise((2400, 1200), "JPEG")
    limits.use(dataclasses.replace(limits.LOCAL, decoding_bytes=6 * limits.MB))
    assert load_preview(data, 256, (0, 0, 200, 100)).size == (100, 50)


@pytest.mark.parametrize(("format_name", "decode_count"), [("JPEG", 2), ("PNG", 1)])
def test_a_native_image_leaves_the_working_image_unchanged(format_name, decode_count, monkeypatch):
    data, calls, decode_image = encode_noise((1200, 600), format_name), [], decoding._decode_image
    expected = load_working_image(data)
    monkeypatch.setattr(decoding, "_decode_image", lambda *args: calls.append(1) or decode_image(*args))
    image = WorkingImage.decode(data, native_sides=[1000])
    assert (image.image, image.get_native(1000).size, len(calls)) == (expected, (1000, 500), decode_count)
    assert image.get_native(5000).size == (1200, 600)


@pytest.mark.parametrize("text", ["default", "color + lbp whiten=yes > diffusion"])
def test_a_member_region_ranks_like_its_crop_without_the_member(sample, text):
    index, crop = (
        cbir.build_index(sample, cbir.parse_method(text)),
        decode_upright(sample.read(MEMBER)).crop(BOX),
    )
    for examples in ({}, {"right": "Lemon/1.jpg", "wrong": "Banana/1.jpg"}):
        expected = [result for result in index.list_results(crop, 6, **examples) if result.path != MEMBER]
        assert index.list_results(MEMBER, 5, region=BOX, **examples) == expected[:5]
    nearest = index.search(MEMBER, region=BOX).iloc[0]
    assert index.explain(MEMBER, nearest.path, region=BOX).total == pytest.approx(nearest.distance)


@pytest.mark.parametrize(
    ("region", "message"),
    [
        ((5, 5, 5, 9), "is empty.*80 x 40"),
        ((9, 5, 5, 9), "is reversed.*80 x 40"),
        ((0, 0, 90, 9), "outside.*80 x 40"),
        ("1,2,3", "four numbers"),
        ("0,0,nan,5", "four numbers"),
        (7, "four numbers"),
    ],
)
def test_an_invalid_region_is_an_error(region, message):
    with pytest.raises(cbir.SettingError, match=message):
        load_working_image(encode_noise((80, 40), "PNG"), region=region)


def test_a_slight_overshoot_is_clipped():
    data = encode_noise((80, 40), "PNG")
    assert load_working_image(data, region=(-0.6, 0, 81.2, 41)) == load_working_image(data)


def test_a_region_needs_one_image_and_its_pixels(sample):
    with pytest.raises(cbir.SettingError, match="one query image"):
        cbir.build_index(sample).search([MEMBER, "Lemon/1.jpg"], region=BOX)
    method = cbir.Method(cbir.register_vectors(sample, sample.paths, np.eye(len(sample))))
    with pytest.raises(cbir.SettingError, match="Precomputed vectors"):
        cbir.build_index(sample, method).search(MEMBER, region=BOX)
