"""The course's links open as written, and each exercise's answer stands on the page that it links to."""

import json
import re

import pytest
from conftest import ROOT
from course import LESSONS
from dashboard import open_page, read_charts, read_page_text

from cbir_core.datasets import wang
from cbir_ui.dashboard.walkthrough import load_steps

LINK = r"\(http://localhost:8501/([^)]*)\)"
LESSON_PAGES = {path.stem: path.read_text("utf-8") for path in sorted(ROOT.glob("docs/lessons/*.md"))}
COURSE_TEXT = "\n".join([(ROOT / "docs/teaching.md").read_text("utf-8"), *LESSON_PAGES.values()])


def find_numbered_items(heading, pattern):
    """Map "LESSON-NUMBER" to the second group of each match of `pattern` below `heading`."""
    return {
        f"{lesson}-{number}": item
        for lesson, text in LESSON_PAGES.items()
        for number, item in re.findall(pattern, text.partition(heading)[2])
    }


EXERCISES = find_numbered_items("### Exercises", rf"(?m)^\| (\d+) \|.*{LINK} \|$")
ANSWERS = find_numbered_items("### Answers", r"(?m)^(\d+)\. (.*)")

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("teaching")]


@pytest.fixture(scope="module", autouse=True)
def module_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CBIR_CACHE", str(tmp_path_factory.mktemp("teaching")))
        yield


def open_link(address, request):
    if "collection=wang" in address and not wang.is_fetched():
        wang.fetch_archive(request.getfixturevalue("shared") / "data/wang")
    app = open_page(address)
    assert not app.warning and not app.error
    return app


@pytest.mark.parametrize(
    "address",
    [link for link in dict.fromkeys(re.findall(LINK, COURSE_TEXT)) if link not in EXERCISES.values()],
)
def test_the_lessons_links_open(address, request):
    assert open_link(address, request).header


@pytest.mark.parametrize("lesson", LESSONS)
def test_each_lesson_has_a_plan_and_an_answer_to_each_exercise(lesson):
    plan = LESSON_PAGES[lesson].partition("## A 20-minute lesson")[2].partition("## Lab")[0]
    rows = re.findall(r"(?m)^\| (\d+) \|.*?\bstep=(\d+)", plan)
    assert sum(int(minutes) for minutes, _ in rows) == 20
    assert [int(number) for _, number in rows] == [
        number for number, step in enumerate(load_steps(lesson), 1) if step.is_on_short_path
    ]
    assert f"{lesson}-1" in EXERCISES
    assert EXERCISES.keys() == ANSWERS.keys()


@pytest.mark.parametrize("exercise", EXERCISES)
def test_the_answers_are_true(exercise, request):
    app = open_link(EXERCISES[exercise], request)
    heatmaps = [trace.get("z") for chart in read_charts(app) for trace in chart["data"]]
    cells = re.findall(r"\d\.\d+", json.dumps(heatmaps))
    shown = " ".join(
        [read_page_text(app), *(item.value for item in app.metric), *(f"{float(v):.3f}" for v in cells)]
    )
    figures = re.findall(r"\*\*(.+?)\*\*", ANSWERS[exercise])
    assert figures
    assert [figure for figure in figures if figure not in shown] == []
