"""Labels, ground truth, measures and runs on the pages, against the library and the shown commands."""

import re

import pytest
from dashboard import (
    check_app,
    click_button,
    find_widget,
    get_parameter,
    open_page,
    read_galleries,
    read_page_text,
    run_shown_command,
    switch_page,
    upload_files,
)
from files import encode_zip

import cbir_core as cbir
from cbir_core import trec
from cbir_core.runtime import disk_cache
from cbir_ui.dashboard.panels import evaluation as evaluation_panel
from cbir_ui.dashboard.widgets.gallery import render_gallery

QUERY = "Lemon/2.jpg"


@pytest.fixture(scope="module")
def index(sample):
    return cbir.build_index(sample)


def test_the_query_page_marks_grades_and_skips_junk(index):
    first, second, third, fourth = index.search(QUERY, 4).path
    qrels = f"{QUERY} 0 {first} -1\n{QUERY} 0 {third} 2\n{QUERY} 0 {fourth} 1\n"
    app = upload_files(open_page("collections"), "Ground truth", {"mine.qrels": qrels.encode()})
    assert "mine.qrels has 1 query" in read_page_text(app)
    app = switch_page(app, "query", k=["2"], measure=["map"])
    assert [(card["path"], card["grade"]) for card in read_galleries(app)[0]] == [
        (first, -1),
        (second, 0),
        (third, 2),
    ]
    assert f"1 of 2 relevant · precision 50% · AP {(1 / 2 + 2 / 3) / 2:.3f}" in read_page_text(app)
    assert [result["path"] for result in run_shown_command(app)["results"]] == [first, second, third]
    app = switch_page(app, "query", image=["Lime/1.jpg"])
    assert "has no such query" in read_page_text(app)
    assert {card["grade"] for card in read_galleries(app)[0]} == {None}


def test_a_faulty_ground_truth_names_its_line_and_leaves_search_usable():
    qrels = f"{QUERY} 0 Lemon/3.jpg 1\n{QUERY} 0 Lemon/999.jpg 1\n"
    app = upload_files(open_page("collections"), "Ground truth", {"bad.qrels": qrels.encode()})
    assert "line 2" in app.error[0].value and read_galleries(app)
    assert len(read_galleries(switch_page(app, "query"))[0]) == 10 and "line 2" in app.error[0].value
    assert "line 2" in switch_page(app, "evaluation").error[0].value and not app.metric


def test_faulty_labels_are_refused_and_change_nothing():
    app = upload_files(open_page("collections"), "Labels", {"bad.csv": b"path,label\nnone.jpg,a\n"})
    assert app.error and get_parameter(app, "labels") is None and read_galleries(app)
    assert not [option for menu in app.selectbox for option in menu.options if "bad" in option]


def test_uploaded_labels_give_the_commands_scores_and_stay_off_the_disk(
    sample, tmp_path, monkeypatch, empty_cache
):
    monkeypatch.chdir(tmp_path)
    rows = (
        f"{path},{label};tag{number % 3}\n"
        for number, (path, label) in enumerate(zip(sample.paths, sample.labels, strict=True))
    )
    (tmp_path / "tags.csv").write_text("".join(["path,label\n", *rows]))
    app = upload_files(open_page("collections"), "Labels", {"tags.csv": (tmp_path / "tags.csv").read_bytes()})
    size = disk_cache.get_size()
    app = switch_page(app, "evaluation", measure=["ndcg@20"], measures=["anmrr", "precision@10"])
    assert disk_cache.get_size() == size
    expected = run_shown_command(app)["measures"]
    shown = {metric.label: metric.value for metric in app.metric}
    assert len(shown) == 6
    assert (shown["nDCG at 20"], shown["ANMRR"]) == (f"{expected['ndcg@20']:.3f}", f"{expected['anmrr']:.3f}")
    for view in ("curves", "confusion", "queries", "feedback"):
        assert not switch_page(app, "evaluation", view=[view], measure=["anmrr"]).error
    for page, changes in (
        ("map", {}),
        ("walkthrough", {"step": ["9"]}),
        ("sweep", {"run": ["yes"], "measure": ["anmrr"]}),
    ):
        assert not switch_page(app, page, **changes).error


OXFORD = {
    "a_query.txt": b"oxc1_Lemon/2 20.5 30 200 180\n",
    "a_good.txt": b"Lemon/2\nLemon/3\nPepper/1\n",
    "a_ok.txt": b"Lemon/20\n",
    "a_junk.txt": b"Lemon/26\nLemon/4\n",
    "b_query.txt": b"oxc1_Lime/2 0 0 100 100\n",
    "b_good.txt": b"Lime/5\n",
    "b_ok.txt": b"",
    "b_junk.txt": b"",
}


@pytest.mark.parametrize("measure", ["map-trapezoid", "anmrr", "ndcg@20"])
@pytest.mark.parametrize("kind", ["labels", "oxford", "external"])
def test_a_worst_query_opens_with_the_score_that_the_evaluation_gave_it(sample, monkeypatch, kind, measure):
    app = open_page("collections")
    if kind == "oxford":
        upload_files(app, "Ground truth", OXFORD)
    elif kind == "external":
        qrels = b"q1 0 Lemon/3.jpg 1\nq1 0 Lime/3.jpg 2\nq2 0 Lime/4.jpg 1\nLemon/9.jpg 0 Lemon/1.jpg 1\n"
        assert upload_files(app, "Ground truth", {"outside.qrels": qrels}).error
        images = {"q1.jpg": sample.read(QUERY) + b"\0" * 500_000, "q2.jpg": sample.read("Lime/2.jpg")}
        assert not upload_files(app, "A zip of the ground", {"queries.zip": encode_zip(images)}).error

    def click_card(context, title, cards, click):
        if title == "Worst":
            click.callback(cards[number].id)
        render_gallery(context, title, cards, click)

    cards = read_galleries(switch_page(app, "evaluation", view=["queries"], measure=[measure]))[0]
    assert all(card["url"] for card in cards)
    for number, card in enumerate(cards[:3]):  # noqa: B007
        with monkeypatch.context() as patch:
            patch.setattr(evaluation_panel, "render_gallery", click_card)
            switch_page(app, "evaluation", view=["queries"], measure=[measure])
        check_app(app.switch_page("pages/query.py").run())
        assert app.subheader[1].value.endswith(card["title"])


def test_random_picks_a_query_of_the_ground_truth_with_its_box():
    app = switch_page(upload_files(open_page("collections"), "Ground truth", OXFORD), "query")
    expected = {(QUERY, "20.5,30,200,180"), ("Lime/2.jpg", "0,0,100,100")}
    for _ in range(3):
        assert (get_parameter(app, "image"), get_parameter(app, "region")) in expected
        click_button(app, "Random")
    assert "Marked by the ground truth" in read_page_text(
        find_widget(app, "button_group", "query-kind").set_value("image").run()
    )
    assert get_parameter(click_button(app, "Use its query box"), "region")


@pytest.mark.parametrize("page", ["evaluation?view=difference&measures=mrr", "sweep?run=yes&each-space=rgb"])
def test_an_uploaded_run_stands_beside_the_methods(sample, tmp_path, monkeypatch, page):
    monkeypatch.chdir(tmp_path)
    other, protocol = cbir.build_index(sample, cbir.Method(bins=2)), cbir.Protocol(per_category=1)
    (tmp_path / "other.run").write_text("".join(trec.generate_run_lines(other, protocol)))
    app = open_page(f"{page}&queries=sample&per-category=1")
    assert "line 1" in upload_files(app, "TREC runs", {"bad.run": b"a b c\n"}).error[0].value
    upload_files(app, "TREC runs", {"other.run": (tmp_path / "other.run").read_bytes()})
    expected = cbir.evaluate(other, protocol=protocol).map
    if page.startswith("sweep"):
        table = click_button(app, "Run 1 setting").dataframe[0].value.set_index("Setting")
        assert table["mAP"]["Run other.run"] == pytest.approx(expected)
        assert len(run_shown_command(app)["runs"]) == 2
    else:
        assert re.search(
            rf"B: Run other.run</td>(<td>[^<]*</td>){{2}}<td>{expected:.3f}", read_page_text(app)
        )
        assert "MRR" in app.info[0].value
        assert run_shown_command(app)["map"] == cbir.evaluate(cbir.build_index(sample), protocol=protocol).map
