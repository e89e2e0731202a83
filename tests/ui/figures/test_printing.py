"""Printed figures hold the Plotly figures' data, legibly and in files that are always the same."""

import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from files import create_png_files
from PIL import Image

import cbir_core as cbir
from cbir_core.papers import SingleQueryDistribution
from cbir_ui.figures import evaluation, reports, style, sweeps
from cbir_ui.figures.printing import FIGURE_FORMATS, render_figure, render_figures

pytest_plugins = ["printing_fixtures"]
pytestmark = pytest.mark.filterwarnings("error")

CATEGORIES = ["$x^2$ \\bad{$", "<b>&amp", "番茄 🍅", "طماطم", "Solanum lycopersicum cultivar Black Krim"]


@pytest.fixture(scope="module")
def collection():
    paths = [f"c{size}/{number}.png" for size in range(2, 7) for number in range(size)]
    rows = "".join(f"{path},{CATEGORIES[int(path[1]) - 2]}\n" for path in paths)
    return cbir.open_uploads(
        [*create_png_files(*paths).items(), ("labels.csv", f"path,label\n{rows}".encode())]
    )


@pytest.fixture(scope="module")
def runs(collection):
    return list(
        cbir.sweep(collection, cbir.method_grid(bins=[2, 3], distance=["intersection", "euclidean"]), 3)
    )


def test_every_figure_is_legible_and_states_its_protocol(collection, runs, sheets, caplog):
    figures = [
        *reports.plot_evaluation(runs[:2]),
        *reports.plot_sweep(runs),
        *reports.plot_feedback(cbir.simulate_feedback(cbir.build_index(collection), 2, 3)),
        *reports.plot_ladder_report(dict(zip(cbir.list_ablation_methods(), runs, strict=False))),
    ]
    content = render_figures(figures, ".pdf")
    assert len(sheets) == len(figures)
    for sheet in sheets:
        assert sheet.get_bounds().width == pytest.approx(3.4)
        assert any(text.startswith("Protocol: all queries, query left out") for text in sheet.texts)
    assert set(CATEGORIES[:4]) <= set(sheets[0].texts)
    assert b"/FontFile2" in content
    assert b"/Type3" not in content
    (warning,) = [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]
    assert "appear as boxes: 番茄🍅." in warning


def test_figures_without_categories_show_the_overall_score(collection, sheets):
    rows = "".join(f"{path},all;{path[:2]}\n" for path in collection.paths)
    labeled = collection.with_labels("labels.csv", f"path,label\n{rows}".encode())
    runs = list(cbir.sweep(labeled, cbir.method_grid(bins=[2, 3]), 3, measures=["ndcg"]))
    figures = reports.plot_evaluation(runs, "ndcg")
    assert "confusion" not in map(style.get_file_stem, figures)
    render_figures([figures[0], figures[-2]], ".pdf")
    cells = [text.get_text() for text in sheets[0].figure.axes[0].texts]
    assert cells == [f"{run.overall['ndcg']:.2f}" for run in runs]
    assert all("All queries" in sheet.texts for sheet in sheets)


def test_curves_have_the_figures_points_and_differ_without_color(runs, sheets):
    figure = evaluation.plot_eleven_point(runs)
    render_figure(figure, ".svg")
    lines = sheets[0].figure.axes[0].lines
    for line, trace in zip(lines, figure.to_dict()["data"], strict=True):
        assert line.get_xydata().T.tolist() == [trace["x"], trace["y"]]
    assert len({line.get_marker() for line in lines}) == len(runs) + 1
    assert len({str(line._unscaled_dash_pattern) for line in lines}) == len(runs) + 1
    expected = [f"{letter}: {run.method.label}" for letter, run in zip("ABCD", runs, strict=True)]
    assert set(expected) <= set(sheets[0].texts)


def test_heatmap_cells_and_intervals_are_the_runs(runs, sheets):
    render_figures(
        [evaluation.plot_category_heatmap(runs, "map"), sweeps.plot_intervals(runs, "map")], ".pdf"
    )
    heatmap, leaderboard = (sheet.figure.axes[0] for sheet in sheets)
    expected = np.array([[*run.compute_category_scores("map"), run.map] for run in runs]).T
    assert np.allclose(heatmap.collections[0].get_array(), expected, atol=1e-5)
    assert [float(text.get_text()) for text in heatmap.texts] == pytest.approx(expected.ravel(), abs=0.0051)
    intervals = sorted((run.intervals["map"] for run in runs), key=lambda interval: -interval.value)
    assert leaderboard.lines[0].get_xdata().tolist() == [interval.value for interval in intervals]
    ends = [segment[:, 0] for segment in leaderboard.collections[0].get_segments()]
    assert np.allclose(ends, [interval[1:] for interval in intervals])


def test_bars_have_the_scores_and_a_hatch_per_measure(runs, sheets):
    render_figure(evaluation.plot_ladder(dict(zip("wxyz", runs, strict=True))), ".svg")
    bars = sheets[0].figure.axes[0].patches
    assert [bar.get_width() for bar in bars] == [
        run.overall[name] for name in ("precision", "map") for run in runs
    ]
    assert bars[0].get_hatch() != bars[-1].get_hatch()


def test_the_papers_distribution_marks_the_published_figure(sheets):
    distribution = SingleQueryDistribution(
        samples=np.array([0.5, 0.5, 0.5, 0.7]), minimum=0.1, maximum=0.99, published=0.91
    )
    render_figure(evaluation.plot_single_query_distribution(distribution, "all queries"), ".svg")
    axes = sheets[0].figure.axes[0]
    assert {index: bar.get_height() for index, bar in enumerate(axes.patches) if bar.get_height()} == {
        50: 0.75,
        70: 0.25,
    }
    assert [line.get_xdata()[0] for line in axes.lines] == pytest.approx([10, 99, 91])
    assert "Published 91%" in sheets[0].texts


def test_a_wide_heatmap_takes_the_page_and_a_color_bar(sheets):
    names = [f"{number} {'long name ' * 3}\x1b\udc80" for number in range(40)]
    cells = style.build_heatmap(np.eye(40), names, names)
    axis = style.build_named_axis([name[::-1] for name in names])
    ElementTree.fromstring(
        render_figure(style.build_heatmap_chart(cells, "Title", "all", axis, axis), ".svg")
    )
    assert sheets[0].get_bounds().width == pytest.approx(7)
    assert len(sheets[0].figure.axes) == 2


def test_a_figure_taller_than_a_page_continues_on_one_scale(sheets):
    paths = [f"c{category}/{number}.png" for category in range(55) for number in (1, 2)]
    runs = cbir.sweep(cbir.open_uploads(create_png_files(*paths).items()), cbir.method_grid(bins=[2, 3]))
    comparison = cbir.compare(runs[0], runs[1:], "map")[0]
    render_figures(
        [evaluation.plot_category_heatmap(runs, "map"), evaluation.plot_category_differences(comparison)],
        ".pdf",
    )
    assert [sheet.get_bounds().height < 9 for sheet in sheets] == [True] * 4
    assert "mAP per category (part 2 of 2)" in sheets[1].texts
    axes = [sheet.figure.axes[0] for sheet in sheets]
    names = [label.get_text() for entry in axes[:2] for label in entry.get_yticklabels()]
    assert names == [*runs[0].categories, "Mean of categories"]
    cells = np.vstack([entry.collections[0].get_array() for entry in axes[:2]])
    assert np.allclose(cells[:-1, 1], runs[1].compute_category_scores("map"), atol=1e-5)
    points = [x for entry in axes[2:] for x in entry.lines[0].get_xdata()]
    assert points[:-1] == [entry.estimate.value for entry in comparison.per_category.values()]
    assert axes[2].get_xlim() == axes[3].get_xlim()


@pytest.mark.parametrize(("width", "expected"), [("column", 1020), ("page", 2100)])
def test_png_has_300_dots_per_inch(width, expected, runs):
    image = Image.open(io.BytesIO(render_figure(evaluation.plot_precision_at_k(runs), ".png", width)))
    assert image.width == pytest.approx(expected, abs=1)
    assert round(image.info["dpi"][0]) == 300


def test_files_are_equal_across_threads_dates_and_user_settings(runs, monkeypatch):
    figure = evaluation.plot_precision_at_k(runs[:1])
    expected = [render_figure(figure, suffix) for suffix in FIGURE_FORMATS]
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1")
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True}), ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda suffix: render_figure(figure, suffix), FIGURE_FORMATS)) == expected
        assert matplotlib.rcParams["font.size"] == 30


@pytest.mark.parametrize(
    ("arguments", "message"), [([".eps"], ".pdf, .svg, .png"), ([".pdf", 3], "column, page")]
)
def test_invalid_arguments_list_the_choices(arguments, message, runs):
    with pytest.raises(cbir.SettingError, match=message):
        render_figure(evaluation.plot_precision_at_k(runs), *arguments)


def test_the_command_line_starts_without_matplotlib():
    code = "import sys, cbir_ui.cli; assert 'matplotlib' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
