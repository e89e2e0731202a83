"""Figures show the reported numbers, and their text is legible on a phone and on a laptop."""

import numpy as np
import pytest
from files import create_png_files
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageColor

import cbir_core as cbir
from benchmarks.browser_tools import CHROMIUM, launch_chromium
from cbir_core.report.builders import evaluation_report
from cbir_ui import exports
from cbir_ui.figures import distance_matrix, reports, style, sweeps
from cbir_ui.figures import evaluation as evaluation_figures
from cbir_ui.figures.labels import shorten_labels

CATEGORIES = [
    f"Solanum lycopersicum cultivar {name}" for name in ("Roma", "Rosa", "<b>", "Black Krim", "7", "8")
]


@pytest.fixture(scope="module")
def collection():
    paths = [f"{name}/{number}.png" for size, name in enumerate(CATEGORIES, 2) for number in range(size)]
    return cbir.open_uploads(create_png_files(*paths).items())


@pytest.fixture(scope="module")
def runs(collection):
    methods = cbir.method_grid(bins=[2, 3, 4], distance=["intersection", "euclidean"])
    return cbir.sweep(collection, methods, 3, per_category=100, seed=1234567)


def test_labels_keep_the_part_that_differs():
    assert shorten_labels(["Banana", "x" * 30]) == ["Banana", "x" * 25 + "…"]
    for label, name in zip(shorten_labels(CATEGORIES), CATEGORIES, strict=True):
        assert label.endswith(name.split()[-1])


@given(st.lists(st.lists(st.sampled_from(["a", "b", " #1", "x" * 25])).map("".join), unique=True))
def test_labels_are_short_and_distinct(names):
    labels = shorten_labels(names)
    assert len(set(labels)) == len(names)
    assert all(len(label) <= 26 for label in labels)


def test_the_curves_mark_the_crossover_measure_with_unequal_categories(runs):
    figure = evaluation_figures.plot_depth_curves(runs)
    markers = [trace["y"][0] for trace in figure.to_dict()["data"] if trace["mode"] == "markers"]
    assert markers == [run.crossover for run in runs]
    assert f"Crossover {runs[0].crossover:.3f}" in figure.to_dict()["layout"]["annotations"][0]["text"]


def test_eleven_point_and_precision_at_k_show_each_runs_curve(runs):
    *lines, _ = evaluation_figures.plot_eleven_point(runs).to_dict()["data"]
    for line, run in zip(lines, runs, strict=True):
        assert line["x"] == [level / 10 for level in range(11)]
        assert line["y"] == pytest.approx(run.curves["eleven_point"])
    lines = evaluation_figures.plot_precision_at_k(runs).to_dict()["data"]
    assert [line["y"][line["x"].index(3)] for line in lines] == pytest.approx([run.precision for run in runs])


def test_figures_follow_a_measures_direction_and_range(collection):
    runs = cbir.sweep(collection, cbir.method_grid(bins=[2, 4]), 3, measures=["anmrr", "ns-score"])
    loss, count = (
        evaluation_figures.plot_category_heatmap(runs, name).to_dict()["data"][0]
        for name in ("anmrr", "ns-score")
    )
    assert (loss["zmax"], loss["reversescale"], count["zmax"], count["reversescale"]) == (1, True, 4, False)
    cells, column = (
        sweeps.plot_by_measure(runs, "anmrr").to_dict()["data"][0],
        list(runs[0].overall).index("anmrr"),
    )
    assert [row[column] for row in cells["text"]] == sorted(run.overall["anmrr"] for run in runs)
    assert [row[column] for row in cells["z"]] == [1, 0]
    figure = evaluation_figures.plot_query_differences(cbir.compare(runs[0], runs[1:], "anmrr")[0])
    win_count = np.sum(runs[1].scores["anmrr"] < runs[0].scores["anmrr"])
    assert figure.to_dict()["data"][0]["name"] == f"B wins {win_count}"


@pytest.mark.parametrize(("hits", "expected"), [([1, 0, 1, 0, 0, 1], "0.667"), ([0, 0, 0, 1, 1, 0], "0.000")])
def test_single_query_curves_mark_the_crossover(hits, expected):
    curves = np.cumsum(hits) / np.arange(1, 7), np.cumsum(hits) / sum(hits)
    assert (
        evaluation_figures.plot_against_depth([curves]).to_dict()["layout"]["annotations"][0]["text"]
        == f"Crossover {expected}"
    )


def compute_luminance(rgb):
    channels = np.asarray(rgb) / 255
    linear = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
    return linear @ [0.2126, 0.7152, 0.0722]


def test_cell_text_has_enough_contrast_over_the_whole_scale(runs):
    figures = [
        evaluation_figures.plot_category_heatmap(runs),
        evaluation_figures.plot_confusion(runs[0]),
        distance_matrix.plot_block_matrix(np.eye(4), []),
    ]
    for figure in *figures, sweeps.plot_by_measure(runs, "map"), sweeps.plot_by_category(runs, "map"):
        cells = figure.to_dict()["data"][0]
        stops, colors = zip(*cells["colorscale"], strict=True)
        channels = np.array([ImageColor.getrgb(color) for color in colors]).T
        scale = np.column_stack([np.interp(np.linspace(0, 1, 1001), stops, channel) for channel in channels])
        foreground = compute_luminance(ImageColor.getrgb(cells["textfont"]["color"]))
        assert ((compute_luminance(scale) + 0.05) / (foreground + 0.05)).min() >= 4.5


def test_building_a_figure_skips_validation():
    figure = style.build_figure([{"type": "scatter", "mode": "invalid"}], 100)
    assert figure.to_dict()["data"][0]["mode"] == "invalid"


def test_any_number_of_factors_can_be_plotted(runs, monkeypatch):
    effects = {f"factor{index}": {"a": 0.1, "b": 0.2} for index in range(12)}
    monkeypatch.setattr(sweeps.Sweep, "effects", lambda self, measure: effects)
    assert len(sweeps.plot_effects(runs, "map").to_dict()["data"]) == 12


def test_only_figures_with_named_rows_have_a_minimum_width(runs):
    assert style.get_min_width(evaluation_figures.plot_depth_curves(runs)) == 0
    widths = [style.get_min_width(evaluation_figures.plot_category_heatmap(runs[:count])) for count in (1, 6)]
    assert widths[0] <= 350 < widths[1]


FIND_ILLEGIBLE_TEXT = """() => [...document.querySelectorAll(".js-plotly-plot")].flatMap((plot, number) => {
    const selector = `.gtitle, .gtitle-subtitle, .legendtext, .heatmap-label text,
        .xtick text, .ytick text, .xtitle, .ytitle, .annotation-text`;
    const frame = plot.getBoundingClientRect();
    const items = [...plot.querySelectorAll(selector)]
        .map(node => [node.textContent, node.getBoundingClientRect()]);
    const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 2;
    return items.flatMap(([text, box], index) => [
        ...(box.left < frame.left - 1 || box.right > frame.right + 1 || box.top < frame.top - 1
            || box.bottom > frame.bottom + 1 ? [`${number}: ${text} is clipped`] : []),
        ...items.slice(0, index).filter(([, other]) => overlap(box, other))
            .map(([other]) => `${number}: ${text} overlaps ${other}`),
    ]);
})"""


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
@pytest.mark.slow
def test_no_text_is_clipped_or_overprinted(collection, runs, tmp_path):
    comparison = cbir.compare(runs[0], runs[1:2])[0]
    figures = [
        *reports.plot_evaluation(runs),
        *reports.plot_sweep(runs)[:4],
        *reports.plot_feedback(cbir.simulate_feedback(cbir.build_index(collection), 3, 3)),
        *reports.plot_ladder_report(dict(zip(cbir.list_ablation_methods(), runs, strict=False))),
        *reports._validate_figures(
            evaluation_figures.plot_category_differences(comparison),
            evaluation_figures.plot_query_differences(comparison),
        ),
    ]
    file = tmp_path / "report.html"
    file.write_bytes(exports.render(evaluation_report(runs[0]), ".html", lambda: figures))
    with launch_chromium() as browser:
        for width in 350, 1100:
            page = browser.new_page(viewport={"width": width, "height": 800})
            page.goto(file.as_uri())
            page.wait_for_function(f"document.querySelectorAll('.gtitle').length == {len(figures)}")
            problems = page.evaluate(FIND_ILLEGIBLE_TEXT)
            assert not problems, "; ".join(problems)
            assert page.evaluate("document.documentElement.scrollWidth") == width
