"""The programming assignment, unfinished and with the reference solution."""

import re
import runpy
import shutil

import pytest
from click.testing import CliRunner
from conftest import ROOT

import cbir_core as cbir
from cbir_ui import cli

SOLUTION = (ROOT / "examples/assignment-solution/border_interior.py").read_text("utf-8")


@pytest.fixture
def student_directory(tmp_path, monkeypatch):
    directory = shutil.copytree(ROOT / "examples/assignment", tmp_path / "assignment")
    monkeypatch.chdir(directory)
    return directory


def run_self_check(capsys):
    """Return the exit status and the output of check.py."""
    with pytest.raises(SystemExit) as raised:
        runpy.run_path("check.py", run_name="__main__")
    return raised.value.code, capsys.readouterr().out


def test_the_unfinished_plugin_names_the_next_task(student_directory, capsys):
    status, output = run_self_check(capsys)
    assert (status, output.count("not written yet")) == (4, 4)
    with pytest.raises(cbir.CbirError, match="Task 1: write quantize_colors, then run python check"):
        cbir.run_experiment("experiment.toml")


@pytest.mark.parametrize(
    ("task_number", "correct_code", "faulty_code"),
    [
        (1, "image.astype(int) * levels // 256", "(image * levels).astype(int) // 256"),
        (1, "return (red * levels + green) * levels + blue", "return None"),
        (2, "codes[:-2, 1:-1], ", ""),
        (2, "codes[2:, 1:-1], ", ""),
        (2, "codes[1:-1, :-2], ", ""),
        (2, ", codes[1:-1, 2:]", ""),
        (3, ", minlength=2 * color_count", ""),
        (4, ".sum(axis=2)", ".mean(axis=2)"),
    ],
)
def test_the_self_check_finds_a_fault(student_directory, capsys, task_number, correct_code, faulty_code):
    (student_directory / "border_interior.py").write_text(
        SOLUTION.replace(correct_code, faulty_code), "utf-8"
    )
    status, output = run_self_check(capsys)
    assert status == 1
    assert re.findall(r"Task (\d), \w+: (?!correct)", output) == [str(task_number)]


@pytest.mark.slow
def test_the_solution_gives_the_documented_results(student_directory, capsys):
    (student_directory / "border_interior.py").write_text(SOLUTION, "utf-8")
    assert run_self_check(capsys)[0] == 0
    result = CliRunner().invoke(cli.app, ["run", "experiment.toml", "--output", "results"])
    assert result.exit_code == 0, result.output
    assert (student_directory / "results/results.html").exists()
    report = re.sub(r"[*†]", "", (student_directory / "results/results.md").read_text("utf-8"))
    rows = re.findall(r"(?m)^\| [\w, ]+ \| 0\.\d+ .*", (ROOT / "docs/assignment.md").read_text("utf-8"))
    assert len(rows) == 5
    assert [row for row in rows if row not in report] == []

    experiment = student_directory / "experiment.toml"
    p_values = cbir.run_experiment(experiment).table.set_index("name")["precision@10_p"]
    assert max(p_values["BIC"], p_values["Histogram, log"]) < 0.05
    experiment.write_text(experiment.read_text("utf-8").replace('= "Histogram"', '= "Default"'), "utf-8")
    assert cbir.run_experiment(experiment).table.set_index("name")["precision@10_p"]["BIC, log"] > 0.05
