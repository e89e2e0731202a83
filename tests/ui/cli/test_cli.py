import csv
import itertools
import json
import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import ROOT
from files import create_image, create_png_files, encode_image, encode_zip, read_directory, write_files

import cbir_core as cbir
from cbir_core.evaluation import MEASURES, Measure
from cbir_core.experiments.cost_estimation import Cost
from cbir_core.features import extraction
from cbir_core.report.builders import build_ladder_report
from cbir_core.report.model import Table
from cbir_core.runtime import progress_tracker as progress_module
from cbir_ui import cli, command_builder
from cbir_ui.cli import destinations, evaluation_commands, output

pytest_plugins = ["cli_fixtures"]


@pytest.fixture(autouse=True)
def photos(tmp_path):
    files = create_png_files("a/1.png", "a/2.png", "b/3.png", "b/4.png", "5.png")
    # The same pixels as b/4.png, in other bytes.
    files |= {"b/copy.png": encode_image(create_image(3), compress_level=0), "a/cut.png": files["5.png"][:99]}
    write_files(tmp_path / "photos", files)


def test_query_equals_the_library_search(run_command, run_json, sample):
    expected = cbir.build_index(sample, cbir.Method(space="yiq", bins=(8, 4, 4))).search("Banana/1.jpg", 3)
    line = "query sample Banana/1.jpg --space YIQ --bins 8x4x4 -k 3"
    assert run_json(line)["results"] == expected.to_dict("records")
    assert [row.split()[1] for row in run_command(line).out.splitlines()[2:]] == expected.path.tolist()


def test_a_member_is_excluded_under_any_path(run_json, tmp_path):
    for image in ("a/1.png", "photos/a/1.png", "1.PNG"):
        assert len(run_json(f"query photos {image}")["results"]) == 5
    write_files(tmp_path, {"mine.png": (tmp_path / "photos/a/1.png").read_bytes()})
    assert run_json("query photos mine.png")["results"][0] == {
        "path": "a/1.png",
        "label": "a",
        "distance": 0,
    }


def test_index_reports_every_file_and_leaves_the_collection_unchanged(run_command, tmp_path):
    write_files(tmp_path, {"photos/labels.csv": b"1.png,x\ngone.png,x"})
    write_files(tmp_path, {"photos/b/copy.png": (tmp_path / "photos/b/4.png").read_bytes()})
    before, captured = read_directory(tmp_path), run_command("index photos --json --rebuild")
    summary = json.loads(captured.out)
    assert (summary["images"], summary["categories"]) == (6, ["x"])
    assert summary["duplicates"] == [["b/4.png", "b/copy.png"]]
    assert [summary["skipped"][0]["path"], summary["unmatched_rows"][0]["row"]] == [
        "a/cut.png",
        "labels.csv, line 2",
    ]
    assert "Skipped a/cut.png: The image is truncated" in captured.err
    assert "1 category, 1 skipped, 1 set of exact duplicates" in run_command("index photos").out
    assert read_directory(tmp_path) == before


def test_evaluate_equals_the_library_evaluation(run_command, run_json):
    expected = cbir.evaluate(cbir.build_index(cbir.open_collection("photos")), 2, count_query=True)
    result = run_json("evaluate photos -k 2 --count-query")
    assert {name: result[name] for name in expected.overall} == expected.overall
    assert (result["images"], result["queries"], len(result["skipped"])) == (6, 5, 1)
    assert result["per_category"]["b"]["precision"] == expected.per_category.precision["b"]
    text = run_command("evaluate photos --against 'color bins=2' --measure map").out
    assert all(fragment in text for fragment in ("all queries, query left out", "1 unlabelled", "mAP: B"))


def test_protocol_options(run_json, tmp_path):
    write_files(
        tmp_path, {"list.txt": b"a/1.png\nb/3.png\nb/4.png", "new/a/x.png": create_png_files(*"1234567")["7"]}
    )
    lines = ["--queries list.txt", "--queries list.txt --per-category 1 --seed 4", "--queries new"]
    assert [run_json(f"evaluate photos {line}")["queries"] for line in lines] == [3, 2, 1]


def test_sweep_evaluates_every_combination(run_command, run_json):
    runs = run_json("sweep photos --bins 2 --bins 4 --distance euclidean --distance intersection")["runs"]
    settings = itertools.product(["2x2x2", "4x4x4"], ["euclidean", "intersection"])
    assert [(entry["bins"], entry["distance"]) for entry in runs] == list(settings)
    assert runs[3]["map"] == run_json("evaluate photos --bins 4")["map"]
    assert {"descriptor": "color", "space": "hsv", "grid": 2}.items() <= runs[0].items()
    assert "flattering" in run_command("sweep photos --preset paper-color --method 'color bins=2'").out


def test_reproduce_and_sweep_paper_evaluate_the_published_settings(run_command, run_json, tmp_path):
    captured = run_command("reproduce photos --export papers.csv --export papers.html")
    assert "not WANG" in captured.out
    assert "Table 7" in captured.out
    assert len(run_json("reproduce photos")["conclusions"]) == 7
    assert len(run_json("sweep photos --paper")["runs"]) == 36
    assert "Table 1.3" in (tmp_path / "papers.html").read_text("utf-8")


def test_pairs_feedback_and_cache(run_command, run_json, empty_cache):
    (pair,) = run_json("pairs photos -k 1")["pairs"]
    assert ({pair["first"], pair["second"]}, pair["distance"]) == ({"b/4.png", "b/copy.png"}, 0)
    rounds = run_json("feedback photos --rounds 1 -k 1")["rounds"]
    assert rounds[0]["with"]["value"] == pytest.approx(run_json("evaluate photos -k 1")["precision"])
    assert run_json("cache")["bytes"] > 0 == run_json("cache --clear")["bytes"]
    assert f"{empty_cache}: " in (text := run_command("cache").out) and " of at most " in text


def test_fetch_verifies_a_local_copy(run_command, run_json, shared, empty_cache):
    assert run_json(f"fetch wang --from '{shared / 'data' / 'wang'}'")["images"] == 1000
    assert "1,000 verified images" in run_command("fetch wang").out


def test_every_export_format_is_written(run_command, run_json, tmp_path):
    names = [f"out.{suffix}" for suffix in ("CSV", "json", "tex", "md", "html", "run", "qrels")]
    result = run_json("evaluate photos " + " ".join(f"--export {name}" for name in names))
    texts = [(tmp_path / name).read_text("utf-8-sig") for name in names]
    assert all(result["fingerprint"] in text for text in texts)
    assert float(next(csv.DictReader(texts[0].splitlines()))["map"]) == result["map"]
    assert "Plotly.newPlot" in texts[4]
    assert "<script src" not in texts[4]
    run_command("sweep photos --bins 2 --bins 4 --export sweep.html")
    assert "Leaderboard" in (tmp_path / "sweep.html").read_text("utf-8")


def test_the_html_report_follows_the_measure(run_command, tmp_path):
    run_command("evaluate photos --measure MAP --export out.html")
    page = (tmp_path / "out.html").read_text("utf-8")
    assert "mAP per category" in page and "Precision at 10 per category" not in page


def test_feedback_exports(run_json, tmp_path):
    result = run_json("feedback photos -k 200 --export out.csv --export out.html")
    assert [entry["recall_with"]["value"] for entry in result["rounds"]] == [1] * 4
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert float(rows[0]["value"]) == result["rounds"][0]["with"]["value"]
    assert {(row["measure"], row["k"]) for row in rows} == {("precision", "200"), ("recall", "200")}
    assert "Simulated feedback: recall" in (tmp_path / "out.html").read_text("utf-8")


def test_ladder_without_other_methods_gives_the_ablation_report(run_command, run_json, tmp_path):
    result, methods_by_step = (
        run_json("sweep photos --ladder --export out.md --export out.html"),
        cbir.list_ablation_methods(),
    )
    assert [entry["rung"] for entry in result["runs"]] == list(methods_by_step)
    runs = cbir.sweep(cbir.open_collection("photos"), methods_by_step.values())
    expected = build_ladder_report(dict(zip(methods_by_step, runs, strict=True)))
    assert (tmp_path / "out.md").read_text("utf-8") == expected.to_markdown()
    assert "Leaderboard" in run_command("sweep photos --ladder --preset default").out


FAILING_PLUGIN = b"""import cbir_core
@cbir_core.register
def mine(image):
    if image[0, 0].tolist() in %r:
        raise ValueError("bad corner")
    return [image.mean()]
"""


@pytest.mark.parametrize(
    "command", ["evaluate photos --against mine", "sweep photos --preset default --method mine"]
)
def test_a_failing_plugin_is_reported_as_the_cause(command, run_command, tmp_path):
    corners = [list(create_image(seed).getpixel((0, 0))) for seed in (0, 1)]
    write_files(tmp_path, {"idea.py": FAILING_PLUGIN % corners})
    for _ in "computed", "partly cached":
        message = run_command(f"{command} --plugin idea.py --export out.csv", 1).err
        assert '"mine" skipped 2 images' in message and "ValueError: bad corner" in message
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize(("rows", "count"), [(b"1.png,0\n2.png,1\n3.png,5", 3), (b"1.png,0\n3.png,5", 5)])
def test_partial_vectors_are_not_ranked_beside_a_complete_method(rows, count, run_command, tmp_path):
    write_files(tmp_path, {"v.csv": rows})
    message = run_command("sweep photos --vectors v.csv --preset default", 1).err
    assert f"skipped {count} images" in message and "no precomputed vector" in message


@pytest.mark.parametrize(
    "line",
    [
        "evaluate photos --export photos/labels.csv",
        "evaluate photos --labels folders --export photos/a/../labels.csv",
        "sweep photos --export symbolic.csv",
        "reproduce photos --export hard.csv",
        "feedback photos --export alias/labels.csv",
        "evaluate photos --export photos/a/LABELS.CSV",
        "evaluate photos --export new/labels.csv",
        "evaluate photos --export image.json",
        "evaluate photos --export photos/b/image.md",
        "evaluate photos --queries new --export future.csv",
        "evaluate photos --queries list.md --export ./list.md",
        "evaluate photos --vectors v.csv --export v.csv",
        "evaluate photos --vectors v.npy --export paths.run",
        "evaluate photos --plugin idea.py --export idea.md",
        "evaluate photos.zip --export archive.html",
        "evaluate photos --export directory.csv",
    ],
)
def test_no_export_replaces_or_becomes_an_input(line, run_command, tmp_path, monkeypatch):
    files = create_png_files("photos/b/image.md", "new/a/x.png") | {
        "photos/labels.csv": b"1.png,a\n2.png,a",
        "photos.zip": encode_zip(create_png_files("a/1.png", "a/2.png", "b/3.png")),
        "list.md": b"a/1.png",
        "v.csv": b"1.png,0\n2.png,1",
        "v.txt": b"1.png\n2.png",
        "idea.py": FAILING_PLUGIN % [],
        "directory.csv/notes.txt": b"",
    }
    write_files(tmp_path, files)
    np.save("v.npy", np.eye(2))
    hard_links = {
        "hard.csv": "photos/labels.csv",
        "paths.run": "v.txt",
        "idea.md": "idea.py",
        "archive.html": "photos.zip",
    }
    for name, target in hard_links.items():
        os.link(target, name)
    symbolic_links = {
        "symbolic.csv": "photos/labels.csv",
        "alias": "photos",
        "image.json": "photos/a/1.png",
        "new/labels.csv": "../future.csv",
    }
    for name, target in symbolic_links.items():
        os.symlink(target, name)
    monkeypatch.setattr(extraction, "load_working_image", lambda *_: pytest.fail("The work started."))
    before = read_directory(tmp_path)
    assert "Can't export to" in run_command(line, 1).err
    assert read_directory(tmp_path) == before


def test_non_input_exports_are_written_and_replaced(run_command, tmp_path):
    write_files(tmp_path, {"results/labels.csv": b"old", "results/kept.md": b"old"})
    os.symlink("results/kept.md", "latest.md")
    os.chmod("results/kept.md", 0o600)
    before = read_directory(tmp_path)
    run_command("evaluate photos --export photos/scores.csv --export results/labels.csv --export latest.md")
    changed = {name for name, content in read_directory(tmp_path).items() if content != before.get(name)}
    assert changed == {"photos/scores.csv", "results/labels.csv", "results/kept.md", "latest.md"}
    assert os.path.islink("latest.md") and os.stat("latest.md").st_mode & 0o777 == 0o600


def test_a_failed_write_keeps_the_previous_file(tmp_path):
    def generate_chunks():
        yield b"new"
        raise OSError(28, "No space left on device")

    directory = write_files(tmp_path / "results", {"out.csv": b"old"})
    with pytest.raises(cbir.CbirError, match="No space left"):
        destinations.write_atomically(directory / "out.csv", generate_chunks())
    assert read_directory(directory) == {"out.csv": b"old"}


def test_plugins_and_vectors(run_command, run_json, tmp_path):
    plugin = b"import cbir_core\n@cbir_core.register\ndef mine(image):\n print('hi')\n return [image.mean()]"
    write_files(tmp_path, {"idea.py": plugin, "v.csv": b"1.png,0\n2.png,1\n3.png,5\n4.png,7"})
    assert run_json("query photos a/1.png --plugin idea.py --descriptor mine")["method"] == "mine"
    assert "--descriptor mine" in run_command("evaluate photos --plugin idea.py").err
    assert run_json("evaluate photos --vectors v.csv -k 1")["precision"] == 1
    assert run_json("sweep photos --vectors v.csv --distance manhattan")["runs"][0]["map"] == 1


@pytest.mark.parametrize(
    "method", [cbir.Method("wavelet", bins=(4, 2, 2), grid=1), cbir.Method(whiten=True)], ids=str
)
def test_a_generated_command_reproduces_its_method_and_protocol(method, run_json):
    protocol = cbir.Protocol(True, 1, 5)
    options = command_builder.get_method_options(method) | command_builder.get_protocol_options(protocol, 3)
    result = run_json(command_builder.format_command("evaluate", "photos", **options).removeprefix("cbir "))
    assert (result["method"], result["protocol"], result["k"]) == (str(method), str(protocol), 3)


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("index missing --space lab", 2, "Choose from: hsv"),
        ("index photos --bins 0", 2, "from 1 to 32"),
        ("query photos a/1.png -k 0", 2, "Invalid k"),
        ("query photos", 2, "Missing argument"),
        ("evaluate missing --measure luck", 2, "Choose from: precision"),
        ("evaluate photos --export out.xlsx", 2, ".csv, .json"),
        ("sweep photos --export out.run", 2, ".csv, .json"),
        ("fetch mnist", 2, "Choose from: wang"),
        ("index missing", 1, "or archive"),
        ("index photos --plugin missing.py", 1, "no plug-in file"),
        ("index photos --vectors missing.csv", 1, "Can't read missing.csv"),
        ("query photos missing.png", 1, "neither a file nor"),
        ("query photos a/cut.png", 1, "truncated"),
        ("evaluate photos --labels none", 1, "To label a collection"),
        ("evaluate photos --queries missing", 1, "no directory or list"),
        ("evaluate photos --export missing/out.csv", 1, "no directory missing"),
        ("fetch wang --from photos", 1, "not WANG"),
    ],
)
def test_errors_are_printed_to_standard_error(line, code, message, run_command):
    captured = run_command(f"{line} --json", code)
    assert (captured.out, message in captured.err) == ("", True), captured.err


def test_a_long_evaluation_requires_confirmation(run_command, monkeypatch):
    monkeypatch.setattr(evaluation_commands, "MIN_PAIRS_TO_ESTIMATE", 0)
    monkeypatch.setattr(cbir, "estimate", lambda *_, **options: Cost(0, 1200, 0))
    assert "20 min. Add --per-category" in run_command("evaluate photos", 1).err
    assert "will take about 20 min" in run_command("evaluate photos --yes").err


def test_progress_goes_to_standard_error(run_command, monkeypatch):
    clock = SimpleNamespace(monotonic=itertools.count(step=10).__next__)
    monkeypatch.setattr(output, "time", clock)
    captured = run_command("index photos --json")
    assert "Indexing: 7 of 7" in captured.err
    assert json.loads(captured.out)["images"] == 6


def test_the_progress_rate_excludes_the_first_step(monkeypatch):
    progress = progress_module.ProgressTracker()
    for now, done in [(0, 0), (30, 10), (32, 110)]:
        monkeypatch.setattr(progress_module, "time", SimpleNamespace(monotonic=lambda now=now: now))
        progress.update("Indexing", done, 1110)
    assert progress.text == "Indexing: 110 of 1,110, 50 a second, 20 s left"


def test_control_characters_are_escaped():
    assert output.escape_control_characters("a\x1b[2Jb") == "a\\x1b[2Jb"


def test_startup_imports_no_large_library():
    command = [sys.executable, "-X", "importtime", "-m", "cbir_ui", "--version"]
    process = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert process.stdout == f"CBIR Lab {cbir.__version__}\n"
    assert not imported & {"numba", "pandas", "scipy", "streamlit", "plotly", "rich"}


def test_an_interrupt_exits_with_130(run_command, monkeypatch):
    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    monkeypatch.setattr(cbir, "build_index", interrupt)
    run_command("index photos", 130)


@pytest.mark.parametrize("command", ["", *cli.app.commands])
def test_every_command_has_help(command, run_command):
    assert run_command(f"{command} -h").out.startswith(f"Usage: cbir {command}")


def test_table_cells_are_not_interpreted_wrapped_or_truncated(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    monkeypatch.setenv("FORCE_COLOR", "1")
    path = "[bold]:smile: " + "long name/" * 50 + "x.png"
    output.print_table(Table("[red]", ["Path", "N"], [(path, 1), ("猫\u2028\x1b", 22)]))
    assert capsys.readouterr().out.splitlines() == [
        "[red]",
        "Path".ljust(len(path)) + "   N",
        path + "   1",
        "猫\\u2028\\x1b".ljust(len(path) - 1) + "  22",
    ]


PARAMETER_PLUGIN = b"""import numpy as np
from cbir_core.descriptors import DESCRIPTORS, Descriptor, Parameter
print("loaded")
def describe(image, edge_gain, seed):
    return np.array([[image.pixels.mean() * edge_gain]])
parameters = Parameter("edge_gain", "Gain", "A factor.", 1), Parameter("seed", "Seed", "", 0)
DESCRIPTORS.register(Descriptor("scaled", "Scaled", "", describe, parameters=parameters), replace=True)
"""


def test_a_plugins_parameter_is_an_option(run_command, run_json, tmp_path):
    write_files(tmp_path, {"idea.py": PARAMETER_PLUGIN})
    captured = run_command("index photos --edge-gain 2 --descriptor scaled --plugin=idea.py --json")
    assert json.loads(captured.out)["method"] == "scaled edge_gain=2"
    assert captured.err.count("loaded") == 1
    assert "--edge-gain N" in run_command("query --plugin idea.py --help").out
    # --seed remains the protocol's option.
    options = "--descriptor scaled --edge-gain 2 --edge-gain 3 --per-category 1 --seed 7"
    runs = run_json(f"sweep photos --plugin idea.py {options}")["runs"]
    assert [run["method"] for run in runs] == ["scaled edge_gain=2", "scaled edge_gain=3"]
    assert "seed 7" in runs[0]["protocol"]


def test_a_registered_measure_is_an_option_value(run_command, run_json, request):
    request.addfinalizer(lambda: MEASURES.unregister("mrr"))
    MEASURES.register(Measure("mrr", "MRR", "", lambda ranks, k: 1 / ranks[:, 0]))
    assert " mrr," in run_command("evaluate --help").out
    result = run_json("evaluate photos --against 'color bins=2' --measure MRR --export out.html")
    assert (result["comparisons"][0]["measure"], result["chance"]["mrr"]) == ("mrr", None)
    output_text = run_command("sweep photos --bins 2 --bins 4 --measure mrr --export out.html").out
    assert "MRR" in output_text and "–" in output_text


@pytest.mark.parametrize("command", ["evaluate photos", "query photos a/1.png"])
def test_a_png_figure_never_becomes_or_replaces_a_photo(run_command, tmp_path, command):
    write_files(tmp_path, {"holiday.png": b"a photo"})
    (tmp_path / "link.png").symlink_to("holiday.png")
    before = read_directory(tmp_path)
    for destination in ("photos/a/figure.png", "photos/a/2.png", "link.png"):
        assert "Can't export to" in run_command(f"{command} --export {destination}", 1).err
    assert read_directory(tmp_path) == before
