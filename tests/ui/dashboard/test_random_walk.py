"""Some hundreds of seeded random actions in Chromium. See random_walk.py and control_crawler.py."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from conftest import ROOT
from control_crawler import MAIN, Crawler
from course import LESSONS, list_step_numbers
from PIL import Image
from random_walk import PAGES, Walk
from text_descriptor import register_channels

import cbir_core as cbir
from benchmarks.browser_tools import CHROMIUM, HOSTED, open_tab, run_server, wait_until_idle
from cbir_core import trec

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH, or in CBIR_CHROMIUM"),
    pytest.mark.xdist_group("random-walk"),
]
ACTION_COUNT = 110
SEED = int(os.environ.get("CBIR_WALK_SEED", 1))
FRUIT = "collection=data/fruit&image=Lemon/2.jpg"
SERVER_SCRIPT = (
    "import streamlit.web.cli, text_descriptor; text_descriptor.register_channels(); streamlit.web.cli.main()"
)
"""`streamlit`, with a descriptor that encodes words without a pretrained model."""

# For each start link: the URL parameters that its controls must change. Earlier links' controls are skipped.
CRAWLED_LINKS = {
    "query": {
        "?region=20,20,150,150": {"region", "pair", "k", "against", "measure", "count-query", "feedback"},
        "?color=red&color=none&color=none&color=blue": {"color"},
        "?descriptor=channels&text=red&text-only=yes": {"text"},
    },
    "evaluation": {
        "evaluation?": {"against", "measure", "measures", "queries", "copies", "view", "category"},
        "evaluation?view=queries&queries=sample": {"per-category", "seed", "category"},
    },
    "others": {
        "map?projector=yes": {"point", "category"},
        "map?view=doubtful&bins=2": {"category"},
        "collections?view=duplicates": {"spans"},
        "sweep?run=yes&view=categories&each-space=hsv&each-space=rgb": {"category"},
    },
}


def copy_images(sample, directory, categories, count):
    for category in categories:
        (directory / category).mkdir(parents=True)
        for number in range(1, count + 1):
            shutil.copy(sample.location / category / f"{number}.jpg", directory / category)
    return directory


@pytest.fixture(scope="module")
def fruit(sample, tmp_path_factory):
    """data/fruit: 56 sample images, and a reduced copy of one in another category."""
    directory = tmp_path_factory.mktemp("walk") / "data" / "fruit"
    copy_images(sample, directory, ["Apple", "Lemon", "Lime", "Orange"], 14)
    with Image.open(directory / "Orange/9.jpg") as image:
        image.resize((image.width * 3 // 4, image.height * 3 // 4)).save(directory / "Apple/copy.jpg")
    return cbir.open_collection(directory)


@pytest.fixture(scope="module")
def server(fruit):
    variables = {"CBIR_DATA": str(fruit.location.parent), "PYTHONPATH": str(ROOT / "tests")}
    with run_server([sys.executable, "-c", SERVER_SCRIPT, *HOSTED[3:]], variables) as started:
        yield started


@pytest.fixture
def open_link(browser, server, fruit, monkeypatch):
    """Opens a link in a new tab. The working directory is the one in which the pages' commands run."""
    monkeypatch.chdir(fruit.location.parent.parent)
    register_channels()

    def open_in_new_tab(link):
        for context in browser.contexts:
            context.close()
        return open_tab(browser, f"{server.url}/{link}", viewport={"width": 1440, "height": 1100})

    return open_in_new_tab


def test_controls_results_and_history_follow_the_url(sample, fruit, open_link, tmp_path):
    uploaded = copy_images(sample, tmp_path / "uploaded", ["Carrot", "Lemon", "Tomato"], 10)
    upload_files = {
        "queries": [sample.location / path for path in ("Banana/3.jpg", "Garlic/4.jpg", "Pepper/5.jpg")],
        "archive": tmp_path / shutil.make_archive(tmp_path / "photos", "zip", uploaded),
    }
    vegetables = copy_images(
        sample, fruit.location.with_name("vegetables"), ["Carrot", "Garlic", "Pepper"], 12
    )
    collections = {"sample": sample, "data/fruit": fruit, "data/vegetables": cbir.open_collection(vegetables)}
    tab = open_link("evaluation?collection=data/fruit&k=20&count-query=yes")
    walk = Walk(tab, SEED, collections, upload_files)
    walk.run(ACTION_COUNT)
    assert walk.checked_pages == set(PAGES)


@pytest.mark.parametrize("lesson", LESSONS)
def test_every_control_of_a_lesson(open_link, lesson):
    is_projector = LESSONS.index(lesson) % 2
    crawler = Crawler(
        open_link(f"walkthrough?lesson={lesson}&{FRUIT}" + "&projector=yes" * is_projector), SEED
    )
    for number in list_step_numbers(lesson):
        if number > 1:
            crawler.tab.locator(".st-key-next-step button").click()
            wait_until_idle(crawler.tab)
        assert crawler.view.get("step", "1") == str(number)
        crawler.visited_keys.clear()
        crawler.changed_parameters.clear()
        crawler.crawl_view(".st-key-step-content", back_probability=0.25)
        assert crawler.changed_parameters, f"a control of step {number} changes the URL"
    crawler.crawl_view(".st-key-step-notes")


@pytest.mark.parametrize("group", CRAWLED_LINKS)
def test_every_control_of_a_page(open_link, group):
    crawler = Crawler(open_link(f"collections?{FRUIT}"), SEED)
    for link, expected_parameters in CRAWLED_LINKS[group].items():
        crawler.open_link(f"{link}&{FRUIT}")
        crawler.crawl_view()
        assert expected_parameters <= crawler.changed_parameters, link


def test_every_control_of_an_approximate_search(open_link):
    crawler = Crawler(open_link(f"?search=approximate&effort=1&{FRUIT}"), SEED)
    crawler.crawl_view("[data-testid=stSidebar] [data-testid=stExpander]")
    assert {"effort", "rerank", "part"} <= crawler.changed_parameters


def test_an_uploaded_ground_truth_and_run_apply_on_every_page(open_link, fruit):
    qrels_file, run_file = Path("judged.qrels"), Path("other.run")
    grades = {"Lemon/3.jpg": 2, "Lemon/4.jpg": 1, "Lemon/5.jpg": -1, "Lime/1.jpg": 1}
    queries = ["Lemon/2.jpg", "Lemon/7.jpg", "Lime/2.jpg"]
    qrels_file.write_text(
        "".join(f"{query} 0 {path} {grades[path]}\n" for query in queries for path in grades)
    )
    other_index = cbir.build_index(fruit, cbir.Method(bins=2))
    run_file.write_text("".join(trec.generate_run_lines(other_index, cbir.Protocol(queries=queries))))

    tab = open_link(f"collections?{FRUIT}")
    crawler = Crawler(tab, SEED)
    crawler.upload_file("Upload either", "ground-truth", qrels_file)
    crawler.open_page("Evaluation")
    crawler.upload_file("Other systems", "runs", run_file)
    assert tab.get_by_text("B: Run other.run").count()
    tab.get_by_role("tab", name="Worst and best").click()
    wait_until_idle(tab)
    crawler.crawl_view(
        f"{MAIN} :is([data-testid=stSelectbox], [data-testid=stElementContainer]:has(.cbir-gallery))"
    )
    crawler.open_page("Query")
    assert tab.get_by_text("judged.qrels").count()
