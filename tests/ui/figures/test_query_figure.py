"""The printed query shows the results and the explanation that the index returns."""

import sys

import numpy as np
import pytest
from files import create_png_files, write_files

import cbir_core as cbir
from cbir_core.datasets import parse_ground_truth
from cbir_core.imaging import get_image_size
from cbir_core.methods import parse_method
from cbir_ui import cli
from cbir_ui.figures.query_figure import render_query_figure

pytest_plugins = ["printing_fixtures", "text_descriptor"]
QUERY = "Tomato/1.jpg"


@pytest.fixture(scope="module")
def index(sample):
    return cbir.build_index(sample)


def list_rank_captions(sheet):
    return [text for text in sheet.texts if text.startswith("#")]


def test_a_regions_results_and_explanation_are_the_indexs(index, sheets):
    region = (20, 30, 120, 110)
    results = index.list_results(QUERY, 5, region=region)
    assert {result.label == "Tomato" for result in results} == {True, False}
    render_query_figure(index, QUERY, 5, ".pdf", results[1].path, region)
    assert list_rank_captions(sheets[0]) == [
        f"#{rank} {'✓' if label == 'Tomato' else '✗'} {distance:.3f} {label}"
        for rank, (_, label, distance) in enumerate(results, 1)
    ]
    outline = sheets[0].figure.axes[0].patches[0].get_bbox().get_points()
    assert (outline * get_image_size(index.collection.read(QUERY))).ravel() == pytest.approx(region)

    part = index.explain(QUERY, results[1].path, region=region).parts[0]
    assert f"Why result 2 is at distance {results[1].distance:.3f}" in sheets[1].texts
    *images, matrix, query_bins, result_bins = sheets[1].figure.axes
    assert np.allclose(matrix.collections[0].get_array(), part.matrix, atol=1e-5)
    for side, axes in enumerate(images):
        blocks = [2 * int(2 * y) + int(2 * x) for x, y in (text.get_position() for text in axes.texts[4:])]
        assert blocks == [pair[side] for pair in part.pairs]
    assert max(bar.get_height() for bar in query_bins.patches) == part.query_blocks[part.pairs[0][0]].max()
    assert max(bar.get_height() for bar in result_bins.patches) == part.result_blocks[part.pairs[0][1]].max()


def test_ground_truth_marks_the_results_and_leaves_junk_unmarked(index, sheets):
    junk, relevant, _ = (result.path for result in index.list_results(QUERY, 3))
    qrels = f"{QUERY} 0 {junk} -1\n{QUERY} 0 {relevant} 2\n".encode()
    ground_truth = parse_ground_truth([("truth.qrels", qrels)], index.collection)
    render_query_figure(index, QUERY, 3, ".svg", ground_truth=ground_truth, section="results")
    assert [set(caption) & {"✓", "✗"} for caption in list_rank_captions(sheets[0])] == [set(), {"✓"}, {"✗"}]


def test_a_fusion_shows_each_parts_share(sample, sheets):
    index = cbir.build_index(sample, parse_method("color grid=4 + color bins=2 grid=1 > diffusion"))
    render_query_figure(index, QUERY, 1, ".svg", "Lime/1.jpg", section="explanation")
    explanation = index.explain(QUERY, "Lime/1.jpg")
    shares = [bar.get_width() for bar in sheets[0].figure.axes[0].patches]
    assert shares == pytest.approx([part.contribution / explanation.fused for part in explanation.parts])
    assert f"Why this image is at distance {explanation.total:.3f}" in sheets[0].texts


def test_an_external_query_with_feedback_has_no_relevance_marks(index, sheets):
    image, wrong = index.collection.read(QUERY), ["Apple/1.jpg"]
    render_query_figure(index, image, 2, ".png", wrong=wrong, width="page", section="results")
    assert "Wrong example Apple" in sheets[0].texts
    assert list_rank_captions(sheets[0]) == [
        f"#{rank} {distance:.3f} {label}"
        for rank, (_, label, distance) in enumerate(index.list_results(image, 2, wrong=wrong), 1)
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"result": "missing.jpg"}, "missing.jpg is not in the collection"),
        ({"region": (0, 0, 9999, 10)}, "outside the image"),
        ({"section": "all"}, "results, explanation"),
    ],
)
def test_invalid_arguments_are_errors(options, message, index):
    with pytest.raises(cbir.CbirError, match=message):
        render_query_figure(index, QUERY, 1, ".pdf", **options)


@pytest.fixture
def run_query(tmp_path, monkeypatch):
    """Run `cbir query photos ARGUMENTS` beside a small collection, and return the exit code."""
    write_files(tmp_path, create_png_files("photos/a/1.png", "photos/a/2.png", "photos/b/3.png", "query.png"))
    monkeypatch.chdir(tmp_path)

    def run_arguments(arguments):
        monkeypatch.setattr(sys, "argv", ["cbir", "query", "photos", *arguments.split()])
        with pytest.raises(SystemExit) as raised:
            cli.main()
        return raised.value.code

    return run_arguments


def test_the_command_draws_the_results_that_it_prints(run_query, sheets, tmp_path, capsys):
    assert run_query("query.png --region 0,0,4,4 --right a/1.png --export out.PDF") == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()[2:]]
    captions = [caption.split() for caption in list_rank_captions(sheets[0])]
    assert [label for *_, label in captions] == [row[2] for row in rows]
    assert [float(caption[1]) for caption in captions] == pytest.approx(
        [float(row[3]) for row in rows], abs=6e-4
    )
    assert "The query is the outlined region, 0,0,4,4." in sheets[0].texts
    assert (tmp_path / "out.PDF").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("query.png --export ./query.png", "is a query image"),
        ("a/1.png --wrong query.png --export query.png", "is a query image"),
        ("query.png --export photos/b/3.png", "an input of the collection"),
        ("query.png --export out.csv", ".pdf, .svg, .png"),
        ("query.png --export missing/out.pdf", "no directory missing"),
    ],
)
def test_the_command_rejects_a_destination_and_changes_no_file(
    arguments, message, run_query, tmp_path, capsys
):
    contents = {file: file.read_bytes() for file in tmp_path.rglob("*.*")}
    assert run_query(arguments) != 0
    assert message in capsys.readouterr().err
    assert {file: file.read_bytes() for file in tmp_path.rglob("*.*")} == contents


def test_a_painted_query_is_drawn_without_its_unpainted_blocks(index, sheets):
    colors = ["red", None, None, "green"]
    render_query_figure(index, None, 3, ".pdf", color=colors)
    best = index.list_results(color=colors)[0]
    assert list_rank_captions(sheets[0])[0] == f"#1 {best.distance:.3f} {best.label}"
    text = " ".join(sheets[1].texts)
    assert "Unpainted blocks are ignored" in text and "nan" not in text


@pytest.mark.parametrize(("image", "image_count"), [(None, 1), ("DeepBlue/pure.png", 2)])
def test_a_text_query_is_drawn_with_heatmaps(text_index, sheets, image, image_count):
    render_query_figure(text_index, image, 3, ".pdf", text="a red $bus$")
    assert "“a red $bus$”" in sheets[0].texts
    assert any("Yellow patches" in text for text in sheets[1].texts)
    assert sum(len(axes.images) for axes in sheets[1].figure.axes) == image_count
