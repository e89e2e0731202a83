import io
import re
from unittest import mock

import numpy as np
import pytest
from course import evaluate_shown_code, list_step_numbers
from dashboard import (
    check_app,
    click_button,
    get_parameter,
    open_page,
    read_charts,
    read_page_text,
    upload_files,
)
from PIL import Image

import cbir_core as cbir
from cbir_ui.dashboard.walkthrough import corpus
from cbir_ui.dashboard.walkthrough.evaluation import comparison_steps, marking_steps


def open_step(lesson, number, options=""):
    return open_page(f"walkthrough?lesson={lesson}&step={number}&{options}")


def click_result(app, rank):
    """AppTest can't click a component, so the callback is invoked during a run."""

    def invoke_callback(context, key, cards, click):
        click.callback(cards[rank - 1].path)

    with mock.patch.object(marking_steps, "render_gallery", invoke_callback):
        check_app(app.run())
    return check_app(app.run())


def test_a_click_toggles_the_displayed_result_and_keeps_other_grades():
    app = click_result(open_step("evaluation", 2, "mark-order=reversed&result-grades=2000000000"), 1)
    assert get_parameter(app, "result-grades") == "2000000001"
    assert evaluate_shown_code(app) == pytest.approx((1 / 1 + 2 / 10) / 2)


def test_a_click_cycles_through_three_grades():
    app = open_step("evaluation", 3)
    assert [get_parameter(click_result(app, 4), "result-grades")[3] for _ in range(3)] == ["1", "2", "0"]


@pytest.mark.parametrize("number", [1, 2, 3])
def test_an_unlabeled_collection_starts_unmarked(number):
    app = open_step("evaluation", number, "labels=none")
    assert "Nothing is marked" in read_page_text(app)
    assert evaluate_shown_code(app) == 0


def test_invalid_grades_are_reported_and_ignored():
    app = open_step("evaluation", 1, "result-grades=123")
    assert "10 digits from 0 to 2" in read_page_text(app)
    assert evaluate_shown_code(app) == 0.7


def test_the_sample_replaces_an_unlabeled_collection():
    app = open_step("evaluation", 6, "labels=none&copy-count=0")
    assert "too few labels, so this step uses the sample" in read_page_text(app)
    assert "Lemon counts as relevant" in read_page_text(app)
    assert f"{evaluate_shown_code(app):.3f}" == "0.706"


@pytest.mark.parametrize("variant", ["counted", "seed", "picked"])
def test_each_protocols_code_gives_its_score(variant):
    app = open_step("evaluation", 5, f"protocol-variant={variant}")
    assert f"queries}} = {evaluate_shown_code(app):.3f}" in read_page_text(app)


def test_the_feedback_row_equals_the_simulation_of_that_query(sample):
    recall = cbir.simulate_feedback(cbir.build_index(sample), queries=["Lemon/2.jpg"]).recall
    text = read_page_text(open_step("evaluation", 10, "feedback-round=3"))
    expected = [f"{series[3].value:.3f}" for series in (recall.with_feedback, recall.without_feedback)]
    assert re.findall(r"\{29\} = ([\d.]+)", text) == expected


def test_a_link_cannot_select_an_unavailable_model(monkeypatch):
    monkeypatch.setattr(comparison_steps, "is_model_available", lambda: False)
    text = read_page_text(open_step("evaluation", 11, "feature-set=dinov2"))
    assert "No neural network is shown" in text
    assert "offered once it is downloaded" in text


def test_the_plotted_bounds_satisfy_the_formula(sample):
    index, app = cbir.build_index(sample), open_step("indexing", 4)
    matched, skipped, bounds, threshold = (trace["y"] for trace in read_charts(app)[0]["data"])
    histograms = index.encoder.members.vectors[0].to_dense().mean(axis=1)
    overlaps = np.minimum(histograms, histograms[index.positions["Lemon/2.jpg"]]).sum(axis=1)
    assert (np.array(bounds) <= np.sort(4 * (1 - overlaps))[1:] + 1e-3).all()
    assert (np.array(bounds) <= matched + skipped).all()
    assert min(skipped) > round(threshold[0], 3) == sorted(matched)[9]
    assert evaluate_shown_code(app) == len(matched)


def test_an_image_without_words_gets_a_message():
    levels = (np.indices((8, 8, 8)).reshape(3, -1).T * 32 + 16).astype(np.uint8)
    image = Image.frombytes("HSV", (256, 256), np.tile(levels, (128, 1)).tobytes()).convert("RGB")
    image.save(buffer := io.BytesIO(), "PNG")
    app = upload_files(
        click_button(open_step("indexing", 2), "Upload"), "An image", {"a.png": buffer.getvalue()}
    )
    assert "has no words" in app.error[0].value


@pytest.mark.parametrize(
    ("lesson", "number"),
    [
        pytest.param(lesson, number, marks=() if number == 6 else pytest.mark.slow)
        for lesson, first_number in (("indexing", 1), ("evaluation", 4))
        for number in list_step_numbers(lesson)
        if number >= first_number and (lesson, number) != ("indexing", 7)
    ],
)
def test_a_large_collection_is_reduced_to_the_stated_subset(lesson, number, monkeypatch):
    monkeypatch.setattr(corpus, "MAX_IMAGES", 100)
    monkeypatch.setattr(corpus, "SUBSET_IMAGES", 60)
    app = open_step(lesson, number)
    assert "seeded subset: 60 of 360" in read_page_text(app)
    value = np.ravel(evaluate_shown_code(app))[0]
    assert f"{value:.3f}".rstrip("0").rstrip(".") in read_page_text(app) or f"{value:.4f}" in read_page_text(
        app
    )
