import io
import json
import shutil
import zipfile
from urllib.parse import quote

import pytest
from dashboard import (
    check_app,
    click_button,
    find_widget,
    get_parameter,
    open_page,
    read_charts,
    read_galleries,
    read_map,
    read_page_text,
    run_shown_command,
)
from hypothesis import given, settings
from hypothesis import strategies as st

import cbir_core as cbir
from cbir_core.datasets.loading import SAMPLE_DIRECTORY
from cbir_ui.dashboard.services import admission
from cbir_ui.dashboard.state.parameters import list_parameters
from cbir_ui.dashboard.widgets import confirmation, downloads

HOSTILE = "<b>=1 *a* ![x](y) $z$"


@pytest.fixture
def published(tmp_path, monkeypatch):
    """Makes a collection in the owner's data directory from {path: sample image}."""
    monkeypatch.setenv("CBIR_DATA", str(tmp_path))

    def publish_files(files):
        for path, source in files.items():
            (tmp_path / "own" / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(SAMPLE_DIRECTORY / source, tmp_path / "own" / path)
        return "collection=data/own"

    return publish_files


def test_the_first_screen_shows_ten_results_and_explains_the_first(sample):
    app = open_page()
    expected = cbir.build_index(sample).search("Lemon/2.jpg")
    cards = read_galleries(app)[0]
    assert [card["path"] for card in cards] == expected.path.tolist()
    assert [card["grade"] for card in cards] == (expected.label == "Lemon").tolist()
    assert f"{(expected.label == 'Lemon').sum()} of 10 relevant" in read_page_text(app)
    assert set(expected.label) == {"Lemon", "Banana"}, "hits, and misses of the same colour"
    heatmap = read_charts(app)[0]
    picks = heatmap["layout"]["annotations"]
    assert [pick["text"] for pick in picks] == [f"<b>{order}</b>" for order in (1, 2, 3, 4)]
    total = sum(heatmap["data"][0]["z"][round(pick["y"])][round(pick["x"])] for pick in picks)
    assert total == pytest.approx(expected.distance[0], abs=1e-4)


@pytest.mark.parametrize(
    "link",
    [
        "?image=Banana/2.jpg&descriptor=wavelet&space=yiq&bins=4x6x2&grid=4&reading=weighted&k=3",
        "?preset=paper-bin-sums&space=gray",
        "?part=color&part=lbp+weight%3D0.5&rerank=diffusion",
        "?descriptor=moments&whiten=yes",
        "?right=Banana/1.jpg&wrong=Orange/1.jpg&wrong=Orange/2.jpg",
    ],
)
def test_a_link_restores_the_view_and_its_command_gives_the_same_results(link):
    app = open_page(link)
    assert not app.warning
    assert [card["path"] for card in read_galleries(app)[0]] == [
        item["path"] for item in run_shown_command(app)["results"]
    ]


def test_controls_write_the_link_and_keep_the_method_valid():
    app = open_page("?bins=8x4x2")
    check_app(find_widget(app, "selectbox", "space:0").select("gray").run())
    assert (get_parameter(app, "space"), find_widget(app, "selectbox", "bins:0").value) == ("gray", "8")
    check_app(find_widget(app, "selectbox", "descriptor:0").select("moments").run())
    assert "Histogram intersection" not in find_widget(app, "selectbox", "distance:0").options
    check_app(find_widget(app, "selectbox", "fuse").select("lbp").run())
    check_app(find_widget(app, "select_slider", "weight:1").set_value(2.0).run())
    assert get_parameter(app, "part") == ["moments space=gray", "lbp weight=2"]
    assert "share of the fused distance" in read_page_text(app)
    check_app(find_widget(app, "selectbox", "preset").select("paper-wavelet").run())
    assert list(app.session_state["session"].parameters) == ["collection", "preset"]


def test_two_methods_stand_side_by_side(sample):
    app = open_page("?against=paper-wavelet&side=b")
    other = cbir.build_index(sample, cbir.preset("paper-wavelet")).search("Lemon/2.jpg")
    assert [card["path"] for card in read_galleries(app)[1]] == other.path.tolist()
    assert [cards[0]["is_selected"] for cards in read_galleries(app)] == [False, True]


def test_a_bad_link_opens_on_defaults_and_says_what_it_ignored():
    app = open_page("?space=yiq&bins=99&k=-4&image=gone.jpg&colour=red&collection=sample")
    assert all(part in app.text[0].value for part in ("bins=99", "k=-4", "image=gone.jpg", "colour=red"))
    assert (list(app.session_state["session"].parameters), len(read_galleries(app)[0])) == (
        ["space", "collection"],
        10,
    )
    assert not click_button(app, "More results").warning


@settings(max_examples=25)
@given(st.data())
def test_no_link_gives_a_traceback(data):
    page = data.draw(st.sampled_from(["query", "walkthrough", "evaluation", "sweep", "map", "collections"]))
    names = st.sampled_from([parameter.name for parameter in list_parameters(page)])
    values = st.sampled_from(
        [
            "0",
            "2",
            "8",
            "-1",
            "nan",
            "no",
            "1-1",
            "Banana",
            "Banana/3.jpg",
            "typed",
            "%00",
            "٣",
            "9" * 30,
            "+",
            ">",
        ]
    )
    options = data.draw(st.lists(st.tuples(names, values), max_size=6))
    assert (
        open_page(page + "?" + "&".join(map("=".join, options))).sidebar.selectbox("collection").value
        == "sample"
    )


@pytest.mark.parametrize("view", ["categories", "curves", "confusion", "queries", "difference"])
def test_evaluation_shows_what_its_command_prints(view):
    app = open_page(
        f"evaluation?view={view}&against=paper-color&k=5&queries=sample&per-category=3&seed=7&count-query=yes"
    )
    printed = run_shown_command(app)
    assert printed["protocol"] == "3 per category (seed 7), query counted"
    assert printed["protocol"] in read_page_text(app)
    assert f"{printed['precision']:.3f} (" in read_page_text(app)
    assert all("seed 7" in chart["layout"]["title"]["subtitle"]["text"] for chart in read_charts(app))
    assert read_charts(app) or len(read_galleries(app)) == 2
    assert (printed["comparisons"][0]["verdict"] in read_page_text(app)) == (view == "difference")


def test_evaluation_takes_a_list_of_queries():
    app = open_page("evaluation?queries=list")
    check_app(find_widget(app, "text_area", "list").input("banana\\1.JPG\nTomato/2.jpg").run())
    assert "a list of 2 queries" in read_page_text(app)
    assert "a list of 2 queries" in read_page_text(
        open_page(f"evaluation?queries=list&list={quote(get_parameter(app, 'list'))}")
    )


def test_a_long_evaluation_offers_a_sample_first(monkeypatch, empty_cache):
    monkeypatch.setattr(admission, "QUEUE_LIMITS", {})
    monkeypatch.setattr(confirmation, "SAMPLE_SECONDS", 0)
    monkeypatch.setattr(confirmation, "LONG_SECONDS", 0)
    app = open_page("evaluation?bins=3")
    assert "About **" in read_page_text(app)
    assert not app.metric
    click_button(app, "Use 2 queries")
    assert "2 per category (seed 0)" in read_page_text(click_button(app, "Run"))
    assert "from 360 queries" in read_page_text(
        click_button(open_page("evaluation?bins=3"), "Run the evaluation")
    )


def test_the_trec_download_holds_both_files(sample):
    archive = zipfile.ZipFile(io.BytesIO(downloads.build_trec_zip(sample, cbir.Method(), cbir.Protocol())))
    assert [archive.read(name).count(b"\n") for name in archive.namelist()] == [360 * 359, 360 * 29]


def test_a_sweep_says_how_long_before_it_starts_and_its_rows_open(empty_cache):
    app = open_page("sweep?each-bins=3&each-bins=5&each-matching=aligned&each-matching=optimal")
    assert "About **" in read_page_text(app)
    assert not app.dataframe
    click_button(app, "Run 4 settings")
    runs = sorted(run_shown_command(app)["runs"], key=lambda run: -run["precision"])
    assert app.dataframe[0].value["Precision at 10"].tolist() == [run["precision"] for run in runs]
    assert "flattering" in read_page_text(app)
    for view in ("measures", "categories", "cost", "effects"):
        assert read_charts(open_page(f"sweep?each-bins=3&each-bins=5&view={view}&run=yes"))
    click_button(app, "Open it on Evaluation")
    assert app.metric[0].value == f"{runs[0]['precision']:.3f}"


@pytest.mark.slow
def test_the_papers_page_computes_its_verdicts():
    app = open_page("papers")
    for conclusion in run_shown_command(app)["conclusions"]:
        verdict = "Holds" if conclusion["holds"] else "Does not hold"
        assert f"{verdict}] **{conclusion['claim']}" in read_page_text(app)
    assert "Table 7" in read_page_text(open_page("papers?view=tables&table=7"))
    assert "Table 1.3" in read_page_text(open_page("papers?view=bin-sums"))
    assert "Published 91%" in json.dumps(read_charts(open_page("papers?view=spread")))


def test_the_map_page_lists_the_closest_pairs():
    app = open_page("map?view=pairs")
    closest = run_shown_command(app)["pairs"][0]
    assert {card["path"] for card in read_galleries(app)[0]} == {closest["first"], closest["second"]}


def test_collections_accounts_for_every_file(published, tmp_path):
    collection = published(
        {"a/1.jpg": "Banana/1.jpg", "a/copy.jpg": "Banana/1.jpg", "b/Été.jpg": "Lime/1.jpg"}
    )
    (tmp_path / "own/b/empty.png").touch()
    app = open_page(f"collections?{collection}&view=skipped")
    assert [metric.value for metric in app.metric] == ["2", "2", "0", "1", "1"]
    assert app.dataframe[0].value.values.tolist() == [["b/empty.png", "The file is empty."]]
    assert len(read_galleries(open_page(f"collections?{collection}&view=duplicates"))[0]) == 2
    assert [card["path"] for card in read_galleries(open_page(f"collections?{collection}&find=ETE"))[0]] == [
        "b/Été.jpg"
    ]
    assert len(read_galleries(open_page("collections?category=Banana&page=2"))[0]) == 6
    assert read_galleries(open_page("collections?page=15"))[0][-1]["path"] == "Watermelon/30.jpg"


@pytest.mark.parametrize("page", ["evaluation?", "sweep?", "papers?", "walkthrough?step=9&"])
def test_an_unlabelled_collection_is_told_how_to_get_labels(page):
    app = open_page(f"{page}labels=none")
    assert "labels.csv" in app.info[-1].value
    assert not app.error


@pytest.mark.parametrize("count", [1, 2])
def test_tiny_collections_open_on_every_page(published, count):
    collection = published(
        {f"a/{number}.jpg": f"Banana/{number + 1}.jpg" for number in range(count)}
        | {"top.jpg": "Banana/9.jpg"}
        if count > 1
        else {"x.jpg": "Banana/1.jpg"}
    )
    for page in [
        "query?",
        "evaluation?",
        "map?",
        "map?view=doubtful&",
        "collections?",
        *(f"walkthrough?step={n}&" for n in (7, 9, 10)),
    ]:
        assert not open_page(page + collection).error


@pytest.mark.parametrize(
    "page",
    ["query?", "evaluation?view=confusion&", "evaluation?view=queries&", "map?", "walkthrough?step=9&"],
)
def test_names_stay_text(published, page):
    names = [HOSTILE, "2020"]
    app = open_page(
        page
        + published(
            {
                f"{name}/{n}{HOSTILE}.jpg": f"Banana/{n + 2 * names.index(name)}.jpg"
                for name in names
                for n in (1, 2)
            }
        )
    )
    marked_up = [
        item.value for kind in ("markdown", "caption", "info", "error", "subheader") for item in app.get(kind)
    ]
    assert HOSTILE not in "".join(
        [*marked_up, *(item.proto.body for item in app.get("html")), json.dumps(read_charts(app))]
    )
    assert read_charts(app) or read_galleries(app) or read_map(app)


def test_the_feedback_tab_and_the_ladder_show_what_their_commands_print(published):
    collection = published(
        {f"{name}/{n}.jpg": f"{name}/{n}.jpg" for name in ("Apple", "Lime") for n in range(1, 7)}
    )
    app = open_page("evaluation?view=feedback&k=200&queries=sample&per-category=1&against=lbp")
    rounds = run_shown_command(app)["rounds"]
    assert read_charts(app)[0]["data"][0]["y"] == pytest.approx([item["with"]["value"] for item in rounds])
    assert "method A alone" in read_page_text(app)
    app = open_page(f"papers?view=ladder&{collection}")
    assert app.code[-1].value == "cbir sweep data/own --ladder"


def test_the_worst_queries_follow_the_measure(sample):
    run = cbir.evaluate(cbir.build_index(sample))
    for measure in ("precision", "map"):
        app = open_page(f"evaluation?view=queries&measure={measure}")
        weakest = run.per_category[measure].idxmin()
        assert find_widget(app, "selectbox", "category").value == weakest
        scores = run.per_query.set_index("path").query("label == @weakest")[measure]
        assert scores[read_galleries(app)[0][0]["path"]] == scores.min()


@pytest.mark.parametrize("options", ["count-query=yes", "measure=map", "measure=recall&count-query=yes&k=20"])
def test_a_querys_card_and_its_explanation_agree(options):
    card = read_galleries(open_page(f"evaluation?view=queries&{options}"))[0][0]
    assert card["title"].lower() in read_page_text(open_page(f"?image={card['path']}&{options}")).lower()


def test_undo_takes_back_one_round():
    app = open_page(
        "?right=Lemon/1.jpg&right=Lemon/3.jpg&wrong=Banana/1.jpg&wrong=Banana/2.jpg&rounds=1-0.0-2"
    )
    states = [
        [get_parameter(click_button(app, "Undo"), "right"), get_parameter(app, "wrong")] for _ in range(3)
    ]
    assert states == [["Lemon/1.jpg", ["Banana/1.jpg", "Banana/2.jpg"]], ["Lemon/1.jpg", None], [None, None]]


def test_changing_k_does_not_restart_a_sweep(empty_cache):
    app = open_page("sweep?each-bins=2&each-bins=3&run=yes&k=6")
    check_app(find_widget(app, "number_input", "k").set_value(4).run())
    assert not app.dataframe
    assert "About **" in read_page_text(app)


def test_a_long_list_of_queries_stays_out_of_the_url(sample):
    app = open_page("evaluation?queries=list")
    check_app(find_widget(app, "text_area", "list").input("\n".join(sample.paths * 10)).run())
    assert len(get_parameter(app, "list")) < 100
    assert "a list of 360 queries" in read_page_text(app)


def test_a_deleted_query_is_reported(published, tmp_path, monkeypatch):
    monkeypatch.setattr("cbir_ui.dashboard.server.collection_cache.RESCAN_FACTOR", 0)
    app = open_page("?" + published({f"{n}.jpg": f"Lime/{n}.jpg" for n in (1, 2, 3)}))
    click_button(app, "Random")
    (tmp_path / "own" / (deleted := get_parameter(app, "image"))).unlink()
    assert f"image={deleted}: The collection has no such image now" in read_page_text(check_app(app.run()))
