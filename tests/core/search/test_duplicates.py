"""Groups of duplicates, and their relations."""

import numpy as np
import pytest
from files import encode_image
from PIL import Image, ImageDraw, ImageOps

import cbir_core as cbir
from benchmarks import edits
from cbir_core.imaging import load_preview


@pytest.fixture(scope="module")
def photos(sample):
    return [load_preview(sample.read(f"{label}/1.jpg"), 512) for label in sample.categories[:3]]


def find_duplicates(images):
    uploads = (
        (path, image if isinstance(image, bytes) else encode_image(image)) for path, image in images.items()
    )
    return cbir.find_duplicates(cbir.open_uploads(uploads))


def list_groups(images):
    return [{member.path for member in group.members} for group in find_duplicates(images).groups]


def test_each_relation(photos):
    photo, rng = photos[0], np.random.default_rng(0)
    copies = {
        "copy.png": ("identical", photo),
        "small.jpg": ("resized or recompressed", edits.encode_image(photo.reduce(2), quality=50)),
        "crop.png": ("cropped", photo.crop((20, 30, 220, 200))),
        "mirror.jpg": ("rotated or mirrored", edits.encode_image(ImageOps.mirror(photo))),
        "turn.png": ("rotated or mirrored", photo.rotate(20, Image.Resampling.BICUBIC, expand=True)),
        "gray.png": ("edited", photo.convert("L")),
        "screenshot.png": ("edited", edits.take_screenshot(photo, rng, photo)),
    }
    images = {"a.png": photo, "other.png": photos[1]} | {path: image for path, (_, image) in copies.items()}
    (group,) = find_duplicates(images).groups
    expected = {"a.png": "original"} | {path: relation for path, (relation, _) in copies.items()}
    assert {member.path: member.relation for member in group.members} == expected
    assert group.members[0][:5] == ("a.png", "original", *photo.size, len(encode_image(photo)))


def test_a_collage_does_not_join_its_pictures(photos):
    collage = Image.new("RGB", (696, 348))
    collage.paste(photos[0].resize((348, 348)))
    collage.paste(photos[1].resize((348, 348)), (348, 0))
    groups = list_groups({"a.png": photos[0], "b.png": photos[1], "collage.png": collage})
    assert groups in ([{"a.png", "collage.png"}], [{"b.png", "collage.png"}])


def test_overlapping_views_do_not_chain(photos):
    views = {f"{left}.png": photos[0].crop((left, 0, left + 160, 348)) for left in range(0, 181, 45)}
    assert list_groups(views) == []


def test_lookalikes_are_not_duplicates_but_their_copies_are():
    images = dict(edits.generate_lookalikes(3, 0))
    images["copy.jpg"] = edits.encode_image(load_preview(images["form-1.png"], 700))
    assert list_groups(images) == [{"form-1.png", "copy.jpg"}]


def test_a_resized_icon_with_few_keypoints():
    icons = {name: Image.new("RGB", (200, 200), "white") for name in ("bar.png", "band.png")}
    ImageDraw.Draw(icons["bar.png"]).rectangle((80, 0, 120, 200), "navy")
    ImageDraw.Draw(icons["band.png"]).rectangle((0, 80, 200, 120), "navy")
    assert list_groups(icons | {"small.png": icons["bar.png"].reduce(2)}) == [{"bar.png", "small.png"}]


def test_groups_that_span_categories_and_splits(photos):
    first, second, third = (photo.reduce(3) for photo in photos)
    images = {
        "train/a/1.png": first,
        "Test/a/1.png": first,
        "train/a/2.png": second,
        "training/b/2.png": second,
    }
    duplicates = find_duplicates(images | {"val/b/3.png": third, "val/b/4.png": b"damaged"})
    flags = {
        group.members[0].path[-5:]: (group.spans_categories, group.spans_splits)
        for group in duplicates.groups
    }
    assert flags == {"1.png": (False, True), "2.png": (True, False)}
    assert (duplicates.file_count, len(duplicates.skipped), duplicates.paths) == (5, 1, set(images))


def test_one_image_has_no_duplicates():
    assert list_groups({"1.png": Image.new("RGB", (1, 1))}) == []
