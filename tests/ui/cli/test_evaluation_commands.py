"""Ground truth, measures and runs on the command line."""

import csv
import os
from pathlib import Path

import pytest
from files import create_png_files, write_files

pytest_plugins = ["cli_fixtures"]


@pytest.fixture(autouse=True)
def inputs(tmp_path):
    files = create_png_files(*(f"photos/{number}.png" for number in range(5)))
    files["tags.csv"] = b"image,a,b\n0,1,1\n1,0,1\n2,1,0\n3,1,1\n4,0,0\n"
    files["truth.qrels"] = b"0 0 1 2\n0 0 2 -1\n3 0 4 1\n"
    files["other.run"] = b"0 Q0 2 1 9 t\n0 Q0 1 2 8 t\n"
    write_files(tmp_path, files)


def test_a_run_is_scored_alone_or_beside_methods(run_json):
    command = "evaluate photos --ground-truth truth.qrels --run other.run --measure ndcg@10 --measure anmrr"
    result = run_json(command)
    assert (result["method"], result["measures"]["ndcg@10"], result["measures"]["anmrr"]) == (
        "run other.run",
        0.5,
        0.5,
    )
    assert "omits 1 of the 2 queries" in result["notes"][0]
    for option, methods in ("--against default", ["color"] * 2), ("--preset default", ["run other.run"] * 2):
        comparisons = run_json(f"{command} {option}")["comparisons"]
        assert [entry["measure"] for entry in comparisons] == ["ndcg@10", "anmrr"]
        assert [entry["against"]["method"] for entry in comparisons] == methods


def test_an_exported_run_scores_as_its_method(run_json, run_command, tmp_path):
    options = "photos --labels tags.csv --measure ndcg --measure map@r"
    expected = run_json(f"evaluate {options} --export own.run --export own.csv")["measures"]
    assert "map@r_low" in (tmp_path / "own.csv").read_text("utf-8")
    assert [run["measures"] for run in run_json(f"sweep {options} --run own.run")["runs"]] == [expected]
    assert "\nMethod " in (text := run_command(f"sweep {options} --run own.run --bins 2").out)
    assert text.index("nDCG") < text.index("Precision at 10")


def test_feedback_takes_ground_truth(run_json):
    assert "truth.qrels" in run_json("feedback photos --ground-truth truth.qrels -k 1")["protocol"]


@pytest.mark.parametrize(
    ("option", "file"), [("--labels", "tags.csv"), ("--ground-truth", "truth.qrels"), ("--run", "other.run")]
)
def test_an_export_never_replaces_an_input(option, file, run_command):
    assert (
        f"the input of {option}" in run_command(f"evaluate photos {option} {file} --export ./{file}", 1).err
    )


def test_an_unknown_measure_lists_the_valid_ones(run_command):
    assert "ndcg[@K]" in run_command("evaluate photos --measure ndgc", 2).err


def read_csv(name):
    return list(csv.DictReader(Path(name).read_text("utf-8-sig").splitlines()))


def test_comparisons_have_their_tests_in_csv_and_intervals_in_tables(run_json):
    result = run_json(
        "evaluate sample --per-category 2 --against paper-color --measure mrr --measure map "
        "--export a.csv --export a.md"
    )
    rows = [row for row in read_csv("a.csv") if row["mrr_p"]]
    assert [row["level"] for row in rows] == ["mean of categories", *["category"] * 12]
    for comparison in result["comparisons"]:
        for row, expected in zip(rows, [comparison, *comparison["per_category"].values()], strict=True):
            suffixes = "difference", "difference_low", "difference_high", "p"
            values = [float(row[f"{comparison['measure']}_{suffix}"]) for suffix in suffixes]
            assert values == [expected["difference"], *expected["interval"], expected["p"]]
    assert "{:.3f} to {:.3f}".format(*comparison["against"]["intervals"]["mrr"]) in Path("a.md").read_text(
        "utf-8"
    )


def test_a_sweep_has_an_interval_and_a_test_for_each_measure(run_json):
    options = "sample --per-category 2 --measure mrr --measure ndcg"
    runs = run_json(f"sweep {options} --bins 8 --bins 2 --export a.csv --export a.md")["runs"]
    text = Path("a.md").read_text("utf-8")
    assert "{:.3f} to {:.3f}".format(*runs[1]["intervals"]["ndcg"]) in text
    for expected in run_json(f"evaluate {options} --against 'color bins=2'")["comparisons"]:
        measure, p = expected["measure"], expected["p"]
        assert runs[1]["against_baseline"][measure]["p"] == float(read_csv("a.csv")[1][f"{measure}_p"]) == p
        assert f"| {p:.4f} |" in text


@pytest.mark.parametrize("command", ["evaluate", "sweep"])
def test_latex_states_what_a_run_omits(command, run_command):
    run_command(f"{command} photos --ground-truth truth.qrels --run other.run --measure anmrr --export a.tex")
    text = Path("a.tex").read_text("utf-8")
    assert text.count("omits 1 of the 2 queries") == text.count("For ANMRR, lower is better") == 1


def test_a_placeholder_writes_one_file_per_figure(run_command, run_json):
    os.mkdir("out")
    result = run_json("evaluate photos --labels tags.csv --measure map --export out/a-{figure}.svg")
    assert len(os.listdir("out")) == 5
    text = Path("out/a-map-per-category.svg").read_text("utf-8")
    assert text.count('id="axes_') == 1
    assert result["fingerprint"] in text
    assert "{figure} needs one of: .pdf" in run_command("evaluate photos --export {figure}.csv", 2).err
    assert "Remove {figure}" in run_command("query photos 0.png --export {figure}.pdf", 2).err


@pytest.mark.parametrize("option", ["", "--count-query"])
def test_a_run_that_omits_only_junk_is_complete(option, run_json):
    command = f"evaluate photos --ground-truth truth.qrels {option}"
    expected = run_json(f"{command} --export own.run")["measures"]
    result = run_json(f"{command} --run own.run")
    assert (result["measures"], result["notes"]) == (expected, [])
    assert "ranks only some" in run_json(f"{command} --run other.run")["notes"][1]
