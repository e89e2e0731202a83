"""Regions, keypoints and copies on the pages."""

import base64
import io
import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from dashboard import (
    check_app,
    click_button,
    find_widget,
    get_parameter,
    open_page,
    read_download,
    read_galleries,
    read_page_text,
    run_shown_command,
    switch_page,
    upload_files,
)
from files import encode_image, write_files
from PIL import Image, ImageOps

import cbir_core as cbir
from cbir_ui.dashboard.panels import duplicates, keypoints

COLLECTION = "collection=data/own"


@pytest.fixture
def photos(sample, tmp_path, monkeypatch):
    monkeypatch.setenv("CBIR_DATA", str(tmp_path))
    files = {
        f"train/{label}/{n}.jpg": sample.read(f"{label}/{n}.jpg")
        for label in ("Lemon", "Tomato")
        for n in (2, 11, 25)
    }
    lemon, tomato = (Image.open(io.BytesIO(files[f"train/{label}/2.jpg"])) for label in ("Lemon", "Tomato"))
    files["test/Lemon/crop.png"] = encode_image(lemon.crop((40, 60, 280, 300)))
    files["train/Lemon/mirror.png"] = encode_image(ImageOps.mirror(tomato))
    files["train/Lemon/same.jpg"] = files["train/Lemon/11.jpg"]
    return cbir.open_collection(write_files(tmp_path / "own", files))


def count_lines(app):
    encoded = re.search(r'cbir-matches" src="[^,]*,([^"]*)', read_page_text(app))[1]
    paths = ElementTree.fromstring(base64.b64decode(encoded)).findall("{*}path")
    return {path.get("class"): path.get("d").count("M") for path in paths}


def test_the_explanation_shows_the_librarys_inliers_and_outliers_on_request(photos):
    app = open_page(f"?{COLLECTION}&preset=instance&image=test/Lemon/crop.png")
    assert read_galleries(app)[0][0]["path"] == "train/Lemon/2.jpg"
    geometry = (
        cbir.build_index(photos, cbir.preset("instance"))
        .explain("test/Lemon/crop.png", "train/Lemon/2.jpg")
        .geometry
    )
    assert app.metric[0].value == str(geometry.inlier_count) and "The white outline" in read_page_text(app)
    assert count_lines(app) == {"cbir-inliers": keypoints.MAX_LINES}
    check_app(find_widget(app, "toggle", "outliers").set_value(True).run())
    assert count_lines(app)["cbir-outliers"] == min((~geometry.is_inlier).sum(), keypoints.MAX_LINES)
    assert read_download(app, "PDF").startswith(b"%PDF")
    app = open_page(f"?{COLLECTION}&preset=instance&image=train/Lemon/2.jpg")
    assert "The whole result lies within the query" in read_page_text(app)


@pytest.mark.parametrize("method", ["preset=instance", "descriptor=keypoints&rerank=geometric"])
@pytest.mark.slow
def test_every_page_opens_with_keypoints(photos, method):
    steps = [f"walkthrough?step={step}" for step in range(1, 11)]
    for page in [
        "?feedback=yes&right=train/Lemon/25.jpg",
        "evaluation?view=feedback",
        "map?view=pairs",
        *steps,
    ]:
        assert not open_page(f"{page}&{COLLECTION}&{method}").error, page


def test_replacing_the_keypoints_drops_their_verification(photos):
    app = open_page(f"?{COLLECTION}&descriptor=keypoints&rerank=geometric")
    check_app(find_widget(app, "selectbox", "descriptor:0").set_value("lbp").run())
    assert (get_parameter(app, "descriptor"), get_parameter(app, "rerank"), list(app.error)) == (
        "lbp",
        None,
        [],
    )


def test_a_sweep_varies_the_verification_and_its_experiment_file_gives_the_same_scores(
    photos, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").symlink_to(tmp_path)
    grid = "each-descriptor=keypoints&each-descriptor=color&each-rerank=none&each-rerank=geometric"
    app = open_page(f"sweep?{COLLECTION}&{grid}&measure=ndcg@3&k=2&run=yes")
    shown = sorted(app.dataframe[0].value["nDCG at 3"])
    assert len(shown) == 3
    assert sorted(run["measures"]["ndcg@3"] for run in run_shown_command(app)["runs"]) == shown
    (tmp_path / "view.toml").write_bytes(read_download(app, "Experiment"))
    assert (
        sorted(
            run.overall["ndcg@3"] for run in cbir.run_experiment("view.toml").get_evaluations("own").values()
        )
        == shown
    )


def test_groups_are_found_on_request_filtered_and_exported(photos, monkeypatch):
    monkeypatch.setattr(duplicates, "MAX_UNCONFIRMED_IMAGES", 0)
    app = open_page(f"collections?{COLLECTION}&view=duplicates")
    assert len(read_galleries(app)) == 1  # the identical files
    groups = [
        {card["path"]: card["title"] for card in cards}
        for cards in read_galleries(click_button(app, "Find copies"))
    ]
    assert [sorted(group.values()) for group in groups] == [
        ["Cropped", "Likely original"],
        ["Identical", "Likely original"],
        ["Likely original", "Rotated or mirrored"],
    ]
    exported = json.loads(read_download(app, "JSON"))["groups"]
    assert [[member["path"] for member in group["members"]] for group in exported] == list(map(list, groups))
    for span, path in ("splits", "test/Lemon/crop.png"), ("categories", "train/Lemon/mirror.png"):
        (cards,) = read_galleries(open_page(f"collections?{COLLECTION}&view=duplicates&spans={span}"))
        assert path in [card["path"] for card in cards]


def test_the_evaluation_counts_near_copies_but_not_files_that_are_one_image(photos):
    app = click_button(open_page(f"evaluation?{COLLECTION}"), "Count them")
    assert "4 of the 8 queries have a near-copy" in read_page_text(app)


@pytest.mark.parametrize(
    ("region", "problem"), [("5,5,5,90", "is empty"), ("0,0,900,90", "outside"), ("a", "four numbers")]
)
def test_an_invalid_region_is_reported(region, problem):
    app = open_page(f"?region={region}")
    assert problem in app.text[0].value and get_parameter(app, "region") is None


def test_a_region_of_a_large_upload_is_in_the_originals_pixels(sample):
    pixels = np.random.default_rng(0).integers(0, 256, (1500, 2000, 3), np.uint8)
    pixels[900:1400, 1200:1700] = Image.open(io.BytesIO(sample.read("Tomato/3.jpg"))).resize((500, 500))
    data = encode_image(Image.fromarray(pixels), compress_level=1)
    app = upload_files(click_button(open_page(), "Upload"), "An image", {"large.png": data})
    expected = cbir.build_index(sample).search(data)
    assert [card["detail"] for card in read_galleries(app)[0]] == [
        f"{value:.3f}" for value in expected.distance
    ]
    assert "copy of your upload" not in read_page_text(app)
    switch_page(app, "query", image=[get_parameter(app, "image")], region=["1200,900,1700,1400"])
    assert read_galleries(app)[0][0]["path"] == "Tomato/3.jpg"
    assert "copy of your upload" in read_page_text(app)
