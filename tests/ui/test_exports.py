import csv
import io
import json
import os
import re
import shlex
import shutil
import subprocess
from html.parser import HTMLParser

import pytest
from files import create_png_files
from markdown_it import MarkdownIt
from PIL import Image

import cbir_core as cbir
from cbir_core import trec
from cbir_core.papers import reproduction
from cbir_core.report.builders import (
    build_feedback_report,
    build_ladder_report,
    evaluation_report,
    get_method_letter,
    sweep_report,
)
from cbir_core.report.writers import escape_latex
from cbir_ui import command_builder, exports
from cbir_ui.figures import reports as report_figures

NAMES = ["=1+1", "-2", "@SUM(A1)", "a_b & c", "<b>", "[x](y)", "*50% {#1} ~^$|", 'say "é", `x`', "www.a.org"]


@pytest.fixture(scope="module")
def index():
    paths = [f"{name}/{name}{number}.png" for name in NAMES for number in (1, 2)]
    return cbir.build_index(cbir.open_uploads(create_png_files(*paths).items()))


@pytest.fixture(scope="module")
def runs(index):
    return cbir.sweep(index.collection, [cbir.Method(), cbir.Method(bins=2)], k=3)


@pytest.fixture(scope="module")
def report(runs):
    return evaluation_report(runs[0], cbir.compare(runs[0], runs[1:]))


@pytest.fixture(scope="module")
def reports(report, runs, index):
    return {
        "evaluate": report,
        "sweep": sweep_report(runs),
        "ladder": build_ladder_report(dict(zip(NAMES[3:5], runs, strict=True))),
        "feedback": build_feedback_report(cbir.simulate_feedback(index, 2, 3)),
    }


def render_text(report, suffix):
    return exports.render(report, suffix).decode("utf-8-sig")


class PageParser(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), set()
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.add(data)


@pytest.mark.parametrize(
    "suffix", [suffix for suffix in exports.FORMATS if suffix not in exports.FIGURE_FORMATS]
)
def test_every_export_records_its_provenance(suffix, reports, index):
    for text in (render_text(report, suffix) for report in reports.values()):
        for expected in (
            "Colour histogram",
            "all queries, query left out",
            index.fingerprint,
            cbir.__version__,
        ):
            assert expected in text


def test_figure_files_hold_every_figure_and_the_provenance(report, runs):
    figures = report_figures.plot_evaluation(runs)[2:4]
    pdf, svg, png = (exports.render(report, suffix, lambda: figures) for suffix in exports.FIGURE_FORMATS)
    assert pdf.count(b"/Type /Page ") == svg.count(b'id="axes_') == 2
    assert runs[0].fingerprint.encode() in pdf
    assert report.format_provenance() in svg.decode()
    assert Image.open(io.BytesIO(png)).info["Description"] == report.format_provenance()


def test_each_figure_is_a_file_with_its_own_stem(runs):
    figures = report_figures.plot_evaluation(runs, "map")
    files = exports.render_figure_files([*figures, figures[4]], ".svg")
    assert list(files) == [
        *("map-per-category", "precision-and-recall-by-depth", "precision-recall"),
        *("eleven-point-precision-recall", "precision-at-k", "confusion"),
        *("map-b-minus-a-per-category", "map-b-minus-a-per-query", "precision-at-k-2"),
    ]
    assert files["precision-at-k"] == files["precision-at-k-2"]
    assert b"Precision against k" in files["precision-at-k"]


@pytest.mark.parametrize(("suffix", "message"), [(".pdf", "no figures"), (".eps", "must be one of .csv")])
def test_an_impossible_export_is_an_error(suffix, message, report):
    with pytest.raises(cbir.CbirError, match=message):
        exports.render(report, suffix)


def test_csv_holds_every_level_and_no_formula(report, runs):
    rows = [
        row for row in csv.DictReader(io.StringIO(render_text(report, ".csv"))) if row["method"] == "color"
    ]
    assert [row["level"] for row in rows] == [
        *("mean of categories", "mean of queries"),
        *["category"] * len(NAMES),
        *["query"] * 2 * len(NAMES),
    ]
    assert float(rows[0]["map"]) == runs[0].map
    assert {row["label"].removeprefix("'") for row in rows[2:]} == set(NAMES)
    assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row.values())


@pytest.mark.parametrize("command", ["sweep", "ladder"])
def test_csv_has_every_measures_interval_chance_and_ceiling(command, reports, runs):
    for row, run in zip(
        csv.DictReader(io.StringIO(render_text(reports[command], ".csv"))), runs, strict=True
    ):
        for name, interval in run.intervals.items():
            values = [float(row[name + suffix]) for suffix in ("", "_low", "_high", "_chance", "_ceiling")]
            assert values == [*interval, run.chance[name], run.ceiling[name]]
    assert "| Ceiling (perfect) | 0.333 | 1.000 |" in render_text(reports[command], ".md")


def test_json_keeps_names_and_figures_exactly(report, runs):
    data = json.loads(render_text(report, ".json"))
    assert set(data["per_category"]) == set(NAMES)
    assert [row["map"] for row in data["per_query"]] == runs[0].scores["map"].tolist()
    assert data["comparisons"][0]["difference"] == pytest.approx(runs[1].precision - runs[0].precision)


@pytest.mark.parametrize("suffix", [".md", ".html"])
def test_names_are_not_rendered_as_markup(suffix, report):
    text = render_text(report, suffix)
    page = PageParser(
        MarkdownIt().enable(["table", "strikethrough"]).render(text) if suffix == ".md" else text
    )
    assert {*NAMES, *report.notes} <= page.texts
    assert report.notes[-1] == report.data["comparisons"][0]["verdict"]
    assert not page.tags & {"a", "b", "em", "code", "s", "script"}


def test_method_letters_continue_after_z():
    assert list(map(get_method_letter, [0, 25, 26, 52])) == ["A", "Z", "AA", "BA"]


def test_escape_latex_gives_known_values():
    assert escape_latex("a_b & 5% <b> \\x") == r"a\_b \& 5\% \textless{}b\textgreater{} \textbackslash{}x"
    assert escape_latex("a--b\x1b") == "a-{}-b?"


@pytest.mark.skipif(not shutil.which("pdflatex") and os.environ.get("CI") != "true", reason="needs pdflatex")
@pytest.mark.parametrize("command", ["evaluate", "sweep", "reproduce", "feedback", "ladder"])
def test_latex_compiles_and_fits_the_page(command, reports, index, tmp_path):
    report = (
        reproduction.reproduce(index.collection).build_report()
        if command == "reproduce"
        else reports[command]
    )
    (tmp_path / "tables.tex").write_bytes(exports.render(report, ".tex"))
    body = r"\input{tables}"
    document = rf"\documentclass{{article}}\usepackage{{graphicx}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "report.tex").write_text(document, "utf-8")
    arguments = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "report.tex"]
    run = subprocess.run(arguments, cwd=tmp_path, capture_output=True)
    assert run.returncode == 0, run.stdout[-500:]
    assert not re.search(rb"Overfull.*\n\[\]", run.stdout)
    assert b"Float too large" not in run.stdout


def test_trec_columns_are_intact_with_spaces_in_paths(index):
    for generate_lines, column_count in [(trec.generate_run_lines, 6), (trec.generate_qrels_lines, 4)]:
        text = "".join(generate_lines(index, cbir.Protocol()))
        assert {len(line.split()) for line in text.splitlines()} == {column_count}
        assert all(expected in text for expected in ("a_b%20%26%20c/", "query_left_out", index.fingerprint))


@pytest.mark.parametrize("name", [*NAMES[2:], "it's; $(x)"])
def test_format_command_quotes_names(name, monkeypatch):
    monkeypatch.setattr(command_builder, "IS_WINDOWS", False)
    assert shlex.split(command_builder.format_command("query", name, k=5)) == [
        "cbir",
        "query",
        name,
        "-k",
        "5",
    ]


def test_format_command_quotes_for_windows(monkeypatch):
    monkeypatch.setattr(command_builder, "IS_WINDOWS", True)
    assert (
        command_builder.format_command("query", "C:\\Photos", "it's.jpg")
        == "cbir query C:\\Photos 'it''s.jpg'"
    )
