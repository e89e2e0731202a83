import logging

import numpy as np
import pytest
from files import create_image, encode_image, encode_tiff
from PIL import ExifTags, Image, ImageCms, ImageDraw

import cbir_core as cbir
from cbir_core.imaging.decoding import FORMATS, ORIENTATION_TAG, load_preview, load_working_image


def load_pixels(source):
    return np.asarray(load_working_image(source), float)


def measure_difference(first, second):
    return np.abs(load_pixels(first) - load_pixels(second)).mean()


def test_the_working_image_is_a_bilinear_256_square():
    expected = create_image().resize((256, 256), Image.Resampling.BILINEAR)
    for source in (encode_image(create_image()), create_image(), np.asarray(create_image())):
        assert np.array_equal(load_pixels(source), expected)


@pytest.mark.parametrize("format", FORMATS)
def test_an_image_matches_its_copy_in_another_format_with_a_wrong_suffix(format):
    others = [(f"{seed}.png", encode_image(create_image(seed))) for seed in range(6)]
    for name in ("copy.JPG", "copy.txt", "copy"):
        index = cbir.build_index(cbir.open_uploads([*others, (name, encode_image(create_image(3), format))]))
        assert index.list_results("3.png", k=1)[0].path == name


# How a camera stores an upright image, by the EXIF standard's table.
STORED_LAYOUTS = {
    1: lambda a: a,
    2: lambda a: a[:, ::-1],
    3: lambda a: a[::-1, ::-1],
    4: lambda a: a[::-1],
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a, 1),
    7: lambda a: a[::-1, ::-1].swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_all_eight_orientations_are_applied(format):
    for orientation, store in STORED_LAYOUTS.items():
        exif = Image.Exif()
        exif[ORIENTATION_TAG] = orientation
        data = encode_image(Image.fromarray(store(np.asarray(create_image()))), format, exif=exif.tobytes())
        assert measure_difference(data, create_image()) < 8, orientation
        assert load_preview(data, 100).size == (48, 32)


def test_invalid_exif_is_ignored():
    assert (
        measure_difference(encode_image(create_image(), "JPEG", exif=b"Exif\0\0nonsense"), create_image()) < 8
    )


def test_a_large_jpeg_decoded_at_reduced_size_matches_the_original():
    exif = Image.Exif()
    exif[ORIENTATION_TAG] = 6
    stored = create_image(size=(2400, 2100)).rotate(90, expand=True)
    assert measure_difference(encode_image(stored, "JPEG", exif=exif), create_image(size=(2400, 2100))) < 2


@pytest.mark.parametrize("format", ["PNG", "TIFF", "PPM"])
@pytest.mark.parametrize(
    ("sample_value", "expected"),
    [(0, 0), (200, 200), (1023, 255), (2048, 128), (16383, 255), (16384, 64), (25700, 100), (65535, 255)],
)
def test_16_bit_containers_scale_by_the_depth_of_their_data(format, sample_value, expected):
    assert (load_pixels(encode_image(Image.new("I;16", (4, 4), sample_value), format)) == expected).all()


@pytest.mark.parametrize(
    ("mode", "color", "format", "options", "expected"),
    [
        ("1", 1, "TIFF", {}, (255, 255, 255)),
        ("L", 77, "JPEG", {}, (77, 77, 77)),
        ("F", 0.2, "PPM", {}, (51, 51, 51)),
        ("P", (10, 200, 30), "GIF", {}, (10, 200, 30)),
        ("CMYK", (0, 255, 255, 0), "JPEG", {}, (255, 0, 0)),
        ("RGBA", (0, 0, 0, 0), "PNG", {}, (255, 255, 255)),
        ("RGBA", (255, 0, 0, 102), "TIFF", {}, (255, 153, 153)),
        ("LA", (0, 51), "PNG", {}, (204, 204, 204)),
        ("P", (10, 200, 30), "GIF", {"transparency": 0}, (255, 255, 255)),
        ("RGB", (1, 2, 3), "PNG", {"transparency": (1, 2, 3)}, (255, 255, 255)),
        ("I;16", 300, "PNG", {"transparency": 300}, (255, 255, 255)),
    ],
)
def test_every_mode_becomes_rgb_on_white(mode, color, format, options, expected):
    assert (
        np.abs(load_pixels(encode_image(Image.new(mode, (8, 8), color), format, **options)) - expected).max()
        <= 1
    )


def test_lab_is_converted_and_not_read_as_rgb():
    profiles = ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB")
    lab = ImageCms.buildTransform(*profiles, "RGB", "LAB").apply(create_image())
    assert measure_difference(encode_image(lab, "TIFF"), create_image()) < 2


def test_black_drawings_on_transparency_differ():
    drawings = []
    for name, side in [("dot.png", 4), ("spot.png", 6), ("blot.png", 30)]:
        drawing = Image.new("RGBA", (32, 32))
        ImageDraw.Draw(drawing).rectangle((0, 0, side, side), "black")
        drawings.append((name, encode_image(drawing)))
    near, far = cbir.build_index(cbir.open_uploads(drawings)).list_results("dot.png")
    assert near.path == "spot.png"
    assert 0 < near.distance < far.distance


@pytest.mark.parametrize(
    ("format", "mode"), [("PNG", "RGBA"), ("PNG", "LA"), ("WEBP", "RGBA"), ("GIF", "RGBA")]
)
def test_white_drawings_on_transparency_are_composited_on_black(format, mode):
    drawing, expected = Image.new(mode, (32, 32)), Image.new("RGB", (32, 32))
    for image in (drawing, expected):
        ImageDraw.Draw(image).ellipse((4, 4, 20, 20), "white")
    assert measure_difference(encode_image(drawing, format, lossless=True), expected) < 1


def test_a_white_shape_with_a_dark_outline_stays_on_white():
    drawing = Image.new("RGBA", (32, 32))
    ImageDraw.Draw(drawing).rectangle((4, 4, 20, 20), "white", "black")
    assert load_working_image(drawing).getpixel((255, 255)) == (255, 255, 255)


@pytest.mark.parametrize(
    ("format", "expected_frame"),
    [("GIF", 2), ("PNG", 2), ("WEBP", 2), ("AVIF", 2), ("TIFF", 0), ("MPO", 0), ("HEIF", 0)],
)
def test_animations_give_the_middle_frame_and_documents_the_first_page(format, expected_frame):
    frames = [create_image(seed) for seed in range(5)]
    data = encode_image(frames[0], format, save_all=True, append_images=frames[1:])
    assert measure_difference(data, frames[expected_frame]) < 8


def test_the_fallback_image_of_an_apng_is_not_a_frame():
    frames = [create_image(seed) for seed in range(4)]
    data = encode_image(create_image(9), save_all=True, append_images=frames, default_image=True)
    assert measure_difference(data, frames[2]) == 0


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize(
    "trailer",
    [b"", bytes(5000), b"\0\0\x01\x0aImage_UTC_Data\xff\x5aSEFT", encode_image(create_image(1), "JPEG")],
    ids=["none", "zeros", "metadata", "second JPEG"],
)
def test_a_jpeg_without_an_end_marker_loads_only_if_it_has_every_row(options, trailer):
    data = encode_image(create_image(size=(300, 300)), "JPEG", **options)
    assert measure_difference(data[:-2] + trailer, data) == 0
    with pytest.raises(cbir.ImageError, match="truncated"):
        load_working_image(data[: len(data) // 2] + trailer)


def test_a_jpeg_truncated_at_a_restart_marker_is_rejected():
    data = encode_image(create_image(size=(300, 300)), "JPEG", restart_marker_rows=1)
    with pytest.raises(cbir.ImageError, match="truncated"):
        load_working_image(data[: data.rindex(b"\xff\xd5")] + b"\xff\xd9")


def test_a_renamed_raw_file_is_not_indexed_from_its_thumbnail():
    with pytest.raises(cbir.ImageError, match="Camera raw"):
        load_working_image(
            encode_image(create_image(), "TIFF", tiffinfo={ExifTags.Base.DNGVersion: b"\1\4\0\0"})
        )


@pytest.mark.parametrize("size", [(1, 1), (1, 5000), (30_000, 2)])
@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_extreme_aspect_ratios(size, format):
    data = encode_image(Image.new("L", size, 90), format)
    assert (load_pixels(data) == 90).all()
    assert min(load_preview(data, 64).size) == 1


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@pytest.mark.parametrize("format", FORMATS)
def test_a_truncated_file_is_rejected(format):
    noise = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
    data = encode_image(Image.fromarray(noise), format)
    for fraction in (0.01, 0.3, 0.6, 0.9):
        with pytest.raises(cbir.ImageError, match="damaged"):
            load_working_image(data[: int(fraction * len(data))])


@pytest.mark.parametrize("progressive", [False, True])
def test_a_zero_padded_jpeg_loads_only_if_complete(progressive):
    thumbnail = b"Exif\0\0" + encode_image(create_image(1), "JPEG")
    data = encode_image(create_image(size=(300, 300)), "JPEG", progressive=progressive, exif=thumbnail)
    assert measure_difference(data + bytes(5000), data) == 0
    with pytest.raises(cbir.ImageError, match="truncated"):
        load_working_image(data[:-1000] + bytes(5000))


def test_a_zero_padded_png_loads_only_if_complete():
    data = encode_image(create_image(size=(300, 300)), compress_level=0)
    assert measure_difference(data + bytes(5000), data) == 0
    with pytest.raises(cbir.ImageError, match="truncated"):
        load_working_image(data[:-5000] + bytes(5000))


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize("options", [{}, {"restart_marker_rows": 1}])
def test_a_truncated_jpeg_with_an_end_marker_differs_from_a_half_gray_image(mode, options):
    image = create_image(size=(600, 600)).convert(mode)
    data = encode_image(image, "JPEG", **options)
    with pytest.raises(cbir.ImageError, match="truncated"):
        load_working_image(data[: len(data) // 2] + b"\xff\xd9")
    image.paste((128,) * len(mode), (0, 300, 600, 600))
    assert measure_difference(encode_image(image, "JPEG", **options), image) < 2


@pytest.mark.parametrize(
    ("source", "reason"),
    [(b"", "empty"), (b"<html>404</html>", "Not an image"), (np.zeros((4, 4, 3)), "uint8")],
)
def test_non_image_input_is_rejected_with_a_reason(source, reason):
    with pytest.raises(cbir.ImageError, match=reason):
        load_working_image(source)


def test_a_damaged_tiff_logs_nothing(capfd, monkeypatch):
    monkeypatch.setattr(logging.getLogger(), "handlers", [logging.StreamHandler()])
    data = encode_tiff(np.asarray(create_image(), np.float32), description="x" * 50)
    tag_offset = data.index(b"\x0e\x01\x02\0")  # ImageDescription, whose value offset becomes invalid
    load_working_image(data[: tag_offset + 8] + b"\xff" * 4 + data[tag_offset + 12 :])
    assert capfd.readouterr().err == ""


def test_postscript_is_never_interpreted():
    with pytest.raises(cbir.ImageError, match="supported format"):
        load_working_image(encode_image(create_image(), "EPS"))


@pytest.fixture(scope="module")
def formats_collection(shared):
    return cbir.open_collection(shared / "data" / "formats")


def test_every_real_file_loads(formats_collection):
    files = [file for file in formats_collection.location.rglob("*.*") if "LICENSE" not in file.name]
    index = cbir.build_index(formats_collection)
    assert (len(index.positions), index.skipped) == (len(files), [])


@pytest.mark.parametrize(
    ("original", "copies", "tolerance"),
    [
        ("Landscape_1.jpg", [f"Landscape_{n}.jpg" for n in range(9)], 3),
        ("Portrait_1.jpg", [f"Portrait_{n}.jpg" for n in range(9)], 3),
        (
            "hopper.png",
            [f"hopper.{suffix}" for suffix in ("avif", "bmp", "gif", "jpg", "Lab.tif", "webp")],
            8,
        ),
        ("hopper.png", ["hopper_bigtiff.tif", "hopper_jpg.tif", "hopper_orientation_6.webp"], 8),
        ("pil_sample_rgb.jpg", ["pil_sample_cmyk.jpg", "tiff_strip_cmyk_jpeg.tif"], 8),
        ("tp1n3p08.png", ["tbbn2c16.png", "tbbn3p08.png", "tbgn2c16.png", "tbrn2c08.png"], 3),
        ("tbbn0g04.png", ["tbwn0g16.png"], 6),
    ],
)
def test_real_encodings_of_one_image_agree(formats_collection, original, copies, tolerance):
    def read_image(name):
        return formats_collection.read(
            formats_collection.paths[formats_collection.path_finder.find_unique(name, "")]
        )

    assert max(measure_difference(read_image(copy), read_image(original)) for copy in copies) < tolerance
