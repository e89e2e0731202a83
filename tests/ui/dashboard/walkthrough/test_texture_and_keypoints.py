"""The texture and keypoints lessons, beyond what test_every_step.py checks for all lessons."""

import re

import numpy as np
import pytest
from course import answer_question, evaluate_shown_code
from dashboard import (
    check_app,
    click_button,
    find_widget,
    get_parameter,
    open_page,
    read_charts,
    read_page_text,
)
from PIL import Image

import cbir_core as cbir
from cbir_core.descriptors import Keypoints, load_keypoint_image
from cbir_ui.dashboard.walkthrough.keypoints.pictures import RAY_DIRECTIONS, crop_window
from cbir_ui.dashboard.walkthrough.keypoints.views import select_nearest_keypoint
from cbir_ui.dashboard.walkthrough.texture.retrieval_steps import build_fusion


@pytest.mark.parametrize(
    ("lesson", "options", "template"),
    [
        ("texture", "step=1&tile-side=2", "& {:.3f} &"),
        ("texture", "step=3&lbp-x=255&lbp-y=0&lbp-radius=4", "= {}$"),
        ("texture", "step=5&glcm-block=7&glcm-direction=south-west", "P_{{ij}} = {:.2f}$"),
        ("keypoints", "step=3&sift-angle=120&sift-scale=150", "found {} of the 600"),
        ("keypoints", "step=4&max-ratio=70", "kept: }} {} "),
        ("keypoints", "step=5&ransac-trial=8", "this trial: }} {},"),
        pytest.param(
            "keypoints",
            "step=6&word-count=64&sift-keypoint=200",
            "It is word {}<",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_the_code_follows_the_controls(lesson, options, template):
    app = open_page(f"walkthrough?lesson={lesson}&{options}")
    assert template.format(evaluate_shown_code(app)) in read_page_text(app)


@pytest.mark.parametrize(("texture", "percent"), [("lbp", 0), ("energies", 30), ("gradients", 100)])
def test_the_fusion_line_separates_the_results_of_a_search(sample, texture, percent):
    app = open_page(
        f"walkthrough?lesson=texture&step=7&texture-descriptor={texture}&texture-weight={percent}"
    )
    *scatters, line = read_charts(app)[0]["data"]
    weights = np.array([100 - percent, percent]) / 100
    threshold = weights @ [line["x"][0], line["y"][0]]
    fused = {
        path: weights @ point
        for trace in scatters
        for path, *point in zip(trace["text"], trace["x"], trace["y"], strict=True)
    }
    results = cbir.build_index(sample, build_fusion(texture, percent)).search("Lemon/2.jpg")
    assert {path for path, distance in fused.items() if distance < threshold} == set(results.path)
    if 0 < percent < 100:
        assert [fused[path] for path in results.path] == pytest.approx(results.distance.tolist(), abs=1e-3)


def test_next_better_visits_trials_with_increasing_inlier_counts():
    app, counts = open_page("walkthrough?lesson=keypoints&step=5"), []
    while not next(button for button in app.button if button.label == "Next better").disabled:
        text = read_page_text(click_button(app, "Next better"))
        counts.append(int(re.search(r"this trial: \} (\d+)", text)[1]))
    assert len(counts) > 2
    assert counts == sorted(set(counts))
    assert f"w = {counts[-1]}/" in answer_question(app)


def test_a_region_is_validated_and_may_have_no_keypoints():
    app = open_page("walkthrough?lesson=keypoints&step=7")
    check_app(find_widget(app, "text_input", "region").set_value("0,0,999,9").run())
    assert "outside the image" in app.error[0].value
    check_app(find_widget(app, "text_input", "region").set_value("347,347,348,348").run())
    assert get_parameter(app, "region") == "347,347,348,348"
    assert "keypoints in the region: } 0$" in read_page_text(app)
    assert "In fact: no" in answer_question(app)


def test_an_image_without_keypoints_gets_a_message(tmp_path, monkeypatch):
    monkeypatch.setenv("CBIR_DATA", str(tmp_path))
    (tmp_path / "blank").mkdir()
    Image.new("RGB", (300, 200), "white").save(tmp_path / "blank/1.png")
    app = open_page("walkthrough?lesson=keypoints&step=4&collection=data/blank")
    assert "this image has 0" in app.error[0].value


def test_a_click_selects_the_nearest_keypoint_of_a_letterboxed_image():
    keypoints = Keypoints((100, 200), np.array([[25, 50, 2, 0], [2, 50, 2, 0]]), np.empty(0))
    assert select_nearest_keypoint(keypoints, 0.26, 0.25) == {"sift-keypoint": 2}


def test_the_drawn_rays_point_along_the_gradients_of_the_drawn_window(sample):
    image, keypoints = load_keypoint_image(sample.read("Lemon/2.jpg"))
    correlations = []
    for frame, descriptor in zip(keypoints.frames[:30], keypoints.descriptors[:30], strict=True):
        dy, dx = np.gradient(np.asarray(crop_window(image, frame, 64), float))
        expected = np.stack([dx, dy], axis=2).reshape(4, 16, 4, 16, 2).mean(axis=(1, 3))
        actual = descriptor.reshape(4, 4, 8).astype(float) ** 2 @ RAY_DIRECTIONS
        correlations.append(np.corrcoef(expected.ravel(), actual.ravel())[0, 1])
    assert np.median(correlations) > 0.7


@pytest.mark.parametrize("lesson", ["texture", "keypoints"])
def test_a_chosen_method_is_said_not_to_apply(lesson):
    assert not open_page(f"walkthrough?lesson={lesson}&step=2").info
    assert (
        "stands in for your method" in open_page(f"walkthrough?lesson={lesson}&step=2&bins=2").info[0].value
    )
