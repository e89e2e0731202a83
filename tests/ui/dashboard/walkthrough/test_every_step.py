"""What holds for every step of every lesson."""

import io
import itertools
import json
import re
import shutil

import numpy as np
import pytest
from course import LESSONS, answer_question, evaluate_shown_code, list_step_numbers
from dashboard import (
    check_app,
    click_button,
    find_widget,
    get_parameter,
    open_page,
    read_galleries,
    read_page_text,
    upload_files,
)
from PIL import Image

from cbir_core.datasets.loading import SAMPLE_DIRECTORY
from cbir_ui.dashboard.walkthrough import LESSON_TITLES, load_steps

NON_FINITE = r".*\b(?:nan|inf)\b.*"
ODD_IMAGES = {
    "blank": Image.new("RGB", (300, 200), "white"),
    "gray": Image.open(SAMPLE_DIRECTORY / "Apple/1.jpg").convert("L"),
    "tiny": Image.fromarray(np.arange(0, 180, 30, np.uint8).reshape(1, 2, 3)),
}
SMALL_COLLECTIONS = {
    "one-unlabeled": {"x.jpg": "Banana/1.jpg"},
    "three-labeled": {"a/1.jpg": "Banana/1.jpg", "a/2.jpg": "Banana/2.jpg", "b/1.jpg": "Apple/1.jpg"},
}


def read_visible_text(app):
    """Return the text of the page without its code, styles and HTML tags."""
    text = read_page_text(app)
    for block in app.code:
        text = text.replace(block.value, "")
    text = re.sub(r"(?s)<(style|script)>.*?</\1>|</?[a-z]+\b[^<>]*>", " ", text).replace("{,}", ",")
    cards = [[card["title"], card["detail"]] for gallery in read_galleries(app) for card in gallery]
    return "\n".join([text, *(metric.value for metric in app.metric), json.dumps(cards)])


def flatten_value(value):
    value = value.to_numpy() if hasattr(value, "to_numpy") else value
    value = value.tolist() if hasattr(value, "tolist") else value
    value = list(value.values()) if isinstance(value, dict) else value
    if isinstance(value, list | tuple | set):
        return [scalar for item in value for scalar in flatten_value(item)]
    return [value]


def is_printed(value, text):
    """Whether `text` has `value` exactly, or rounded to at least two digits, or as a percentage."""
    if isinstance(value, str):
        return value in text
    for printed, percent in re.findall(r"(\d+(?:,\d{3})*(?:\.\d+)?)(\\?%)?", text):
        number, expected = float(printed.replace(",", "")), abs(value) * (100 if percent else 1)
        tolerance = 0.501 * 10.0 ** -len(printed.partition(".")[2]) if len(printed) > 1 else 1e-9
        if abs(number - expected) <= tolerance:
            return True
    return False


def check_all_steps(app, lesson):
    """Each step renders to its end or shows a message, and prints no NaN or infinity."""
    for number in list_step_numbers(lesson):
        check_app(find_widget(app, "button_group", "step").set_value(str(number)).run())
        if any(group.label == "Your prediction" for group in app.get("button_group")):
            answer_question(app)
        else:
            assert app.info or app.error, number
        assert not re.findall(NON_FINITE, read_visible_text(app)), number


@pytest.mark.parametrize(
    ("lesson", "number"), [(lesson, number) for lesson in LESSONS for number in list_step_numbers(lesson)]
)
@pytest.mark.slow
def test_the_code_evaluates_to_a_value_on_the_page(lesson, number):
    app = open_page(f"walkthrough?lesson={lesson}&step={number}&image=Apple/2.jpg&projector=yes")
    assert not app.error
    answer_question(app)
    text, values = read_visible_text(app), flatten_value(evaluate_shown_code(app))
    assert any(is_printed(value, text) for value in values), (values, text)


@pytest.mark.slow
@pytest.mark.parametrize("image_name", ODD_IMAGES)
@pytest.mark.parametrize("lesson", LESSONS)
def test_every_step_accepts_an_odd_upload(lesson, image_name):
    ODD_IMAGES[image_name].save(buffer := io.BytesIO(), "PNG")
    app = click_button(open_page(f"walkthrough?lesson={lesson}"), "Upload")
    upload_files(app, "An image", {"odd.png": buffer.getvalue()})
    assert get_parameter(app, "image")
    check_all_steps(app, lesson)


@pytest.mark.slow
@pytest.mark.parametrize("collection_name", SMALL_COLLECTIONS)
@pytest.mark.parametrize("lesson", LESSONS)
def test_every_step_accepts_a_small_collection(lesson, collection_name, tmp_path, monkeypatch):
    monkeypatch.setenv("CBIR_DATA", str(tmp_path))
    for path, source in SMALL_COLLECTIONS[collection_name].items():
        (tmp_path / "own" / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(SAMPLE_DIRECTORY / source, tmp_path / "own" / path)
    check_all_steps(open_page(f"walkthrough?lesson={lesson}&collection=data/own"), lesson)


def list_starred_numbers(lesson):
    return [number for number, step in enumerate(load_steps(lesson), 1) if step.is_on_short_path]


@pytest.mark.parametrize("lesson", LESSONS)
def test_a_lesson_has_six_steps_and_a_short_path(lesson):
    assert len(load_steps(lesson)) >= 6
    assert len(list_starred_numbers(lesson)) in (4, 5)


def test_next_skips_the_unstarred_steps_on_the_short_path():
    app = open_page("walkthrough?step=3&short=yes")
    assert [get_parameter(click_button(app, "Next"), "step") for _ in range(4)] == ["4", "7", "8", "9"]


@pytest.mark.parametrize(
    ("lesson", "next_lesson"),
    list(itertools.pairwise(LESSONS)),
)
def test_the_last_step_leads_to_the_next_lesson(lesson, next_lesson):
    app = open_page(f"walkthrough?lesson={lesson}&step={list_starred_numbers(lesson)[-1]}&short=yes")
    click_button(app, f"Next: {LESSON_TITLES[next_lesson]}")
    assert get_parameter(app, "lesson") == next_lesson
    assert app.header[0].value.startswith(f"{list_starred_numbers(next_lesson)[0]}. ")


@pytest.mark.slow
@pytest.mark.parametrize("lesson", LESSONS)
def test_every_slider_accepts_both_of_its_limits(lesson):
    app, change_count = open_page(f"walkthrough?lesson={lesson}"), 0
    for number in list_step_numbers(lesson):
        check_app(find_widget(app, "button_group", "step").set_value(str(number)).run())
        for label, limit_name in itertools.product(
            [slider.label for slider in app.main.slider], ["max", "min"]
        ):
            slider = next(slider for slider in app.main.slider if slider.label == label)
            check_app(slider.set_value(type(slider.value)(getattr(slider, limit_name))).run())
            assert not app.error, (number, label, limit_name)
            assert not re.findall(NON_FINITE, read_visible_text(app)), (number, label, limit_name)
            change_count += 1
    assert change_count
