"""`cbir run`: its files, its protection of inputs, and resuming after a kill."""

import csv
import hashlib
import json
import os
import shutil
import subprocess
import sys

import pytest
from conftest import ROOT
from study_files import pop_call_count, replace_text

import cbir_core as cbir
from cbir_core.experiments import Cost
from cbir_ui.cli import evaluation_commands

pytest_plugins = ["cli_fixtures", "study_files"]

COMMAND = "run study/paper.toml --output out"
SUBJECTS = ("eleven-point", "precision-against-k", "scores-precision-at-3", "scores-map")
OTHER_FILES = {"manifest.json", "results.tex", "results.csv", "results.md", "results.html"}


def list_expected_files(*prefixes):
    return OTHER_FILES | {f"{prefix}_{subject}.pdf" for prefix in prefixes for subject in SUBJECTS}


def hash_file(file):
    return hashlib.sha256(file.read_bytes()).hexdigest()[:32]


def test_files_json_and_manifest_agree(experiment_file, run_json, tmp_path):
    runs = run_json(COMMAND)["runs"]
    assert set(os.listdir("out")) == list_expected_files("fruit", "judged")
    assert [(run["collection"], run["name"], *run["measures"]) for run in runs] == [
        (collection, name, "precision@3", "map")
        for collection in ("Fruit", "Judged")
        for name in ("Default", "Ours")
    ]
    rows = csv.DictReader((tmp_path / "out/results.csv").read_text("utf-8-sig").splitlines())
    assert [float(row["map"]) for row in rows] == [run["measures"]["map"] for run in runs]
    best_score = max(run["measures"]["map"] for run in runs[:2])
    assert f"<strong>{best_score:.3f}" in (tmp_path / "out/results.html").read_text("utf-8")

    manifest = json.loads((tmp_path / "out/manifest.json").read_bytes())
    assert manifest["experiment_fingerprint"] == hash_file(experiment_file)
    assert manifest["plugins"] == [{"path": "mine.py", "fingerprint": hash_file(tmp_path / "study/mine.py")}]
    assert manifest["files"]["results.tex"] == hash_file(tmp_path / "out/results.tex")
    assert manifest["versions"]["cbir-lab"] == cbir.__version__
    collection, judged = cbir.open_collection("study/fruit"), manifest["collections"]["Judged"]
    assert judged["fingerprint"] == cbir.build_index(collection).fingerprint
    assert judged["ground_truth_fingerprint"] == cbir.load_ground_truth("study/judged.csv", collection).key
    assert str(tmp_path) not in json.dumps(manifest)


def test_the_manifest_identifies_external_queries_by_content(experiment_file, run_command, tmp_path):
    def get_fingerprint():
        run_command(COMMAND)
        manifest = json.loads((tmp_path / "out/manifest.json").read_bytes())
        return manifest["collections"]["A"]["query_fingerprint"]

    experiment_file.write_text(
        '[collections]\nA = {path="sample", queries="fruit"}\n[methods]\nB = "default"'
    )
    fingerprint = get_fingerprint()
    os.utime("study/fruit/Lemon/1.jpg", (0, 0))
    assert get_fingerprint() == fingerprint
    shutil.copy(cbir.datasets.SAMPLE_DIRECTORY / "Lemon/9.jpg", "study/fruit/Lemon/1.jpg")
    assert get_fingerprint() != fingerprint


def test_names_stay_text_in_every_format(experiment_file, run_command, tmp_path):
    name = r"=[a]*b* <i>_& $x$ 5% \input{y} | χ²"
    replace_text(experiment_file, "Ours =", f"'{name}' =")
    replace_text(experiment_file, "Fruit =", '"../A/b" =')
    replace_text(experiment_file, "Judged =", '"a B" =')
    assert name in run_command(COMMAND).out
    output = tmp_path / "out"
    assert set(os.listdir(output)) == list_expected_files("a-b", "a-b-2")
    assert f"'{name}" in (output / "results.csv").read_text("utf-8")
    assert r"=\[a\]\*b\* \<i\>\_\& \$x\$ 5% \\input{y} \|" in (output / "results.md").read_text("utf-8")
    assert "*b* <i>" not in (output / "results.html").read_text("utf-8")
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")
    for preamble in "", r"\usepackage{graphicx}":
        source = (
            rf"\documentclass{{article}}{preamble}\begin{{document}}\input{{out/results}}\end{{document}}"
        )
        (tmp_path / "paper.tex").write_text(source)
        result = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], capture_output=True, input=b"")
        assert result.returncode == 0, result.stdout[-800:]
    assert b"Overfull" not in result.stdout


def test_only_unedited_stale_figures_are_removed(experiment_file, run_command, tmp_path):
    run_command(COMMAND)
    for name in "thesis.pdf", "judged_scores-map.pdf":
        (tmp_path / "out" / name).write_text("the user's")
    replace_text(experiment_file, "Judged =", "# Judged =")
    messages = run_command(COMMAND).err
    assert set(os.listdir("out")) == list_expected_files("fruit") | {"thesis.pdf", "judged_scores-map.pdf"}
    assert "Reused 2 of 2 results." in messages
    assert "judged_scores-map.pdf, which was edited" in messages


@pytest.mark.parametrize(
    ("directory", "message"),
    [
        ("study/fruit", "inside the images of Fruit"),
        ("study/fruit/new/out", "inside the images of Fruit"),
        ("link/out", "inside the images of Fruit"),
        ("study", "it is an input of the experiment"),
        ("study/mine.py", "Can't create the directory"),
        ("website", "cbir run did not create it"),
    ],
)
def test_an_unsafe_directory_fails_before_any_work(
    experiment_file, run_command, tmp_path, directory, message
):
    (tmp_path / "link").symlink_to(tmp_path / "study/fruit/Lemon")
    (tmp_path / "website").mkdir()
    (tmp_path / "website/manifest.json").write_text('{"name": "mine"}')
    os.rename("study/judged.csv", "study/results.csv")
    replace_text(experiment_file, "judged.csv", "results.csv")
    paths = set(tmp_path.rglob("*"))
    assert message in run_command(f"run study/paper.toml --output {directory}", exit_code=1).err
    assert pop_call_count(experiment_file) < 18
    assert set(tmp_path.rglob("*")) == paths


@pytest.mark.parametrize("name", ["results.tex", "fruit_eleven-point.pdf", "manifest.json"])
def test_a_file_that_no_run_wrote_is_not_replaced(experiment_file, run_command, tmp_path, name):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text("the user's")
    assert f"{name}: cbir run did not create it" in run_command(COMMAND, exit_code=1).err
    assert (tmp_path / "out" / name).read_text() == "the user's"


def test_a_long_study_requires_confirmation(experiment_file, run_command, monkeypatch):
    monkeypatch.setattr(evaluation_commands, "MIN_PAIRS_TO_ESTIMATE", 0)
    monkeypatch.setattr(cbir, "estimate", lambda *_, **options: Cost(0, 1200, 0))
    message = run_command(COMMAND, exit_code=1).err
    assert "collections.Fruit: 18 queries would take about 20 min. Add per_category = 2" in message
    assert not os.path.exists("out")
    assert "Computed 4 results" in run_command("run study/paper.toml --yes").err


def test_the_latex_table_states_what_a_run_omits(experiment_file):
    experiment_file.with_name("a.run").write_text("Lemon/1.jpg Q0 Lemon/2.jpg 1 1 t")
    replace_text(experiment_file, '"means distance=cubic"', '{ run = "a.run" }')
    assert "Judged: The run a.run omits 1 of the 2" in cbir.run_experiment(experiment_file).report.to_latex()


@pytest.mark.slow
def test_a_killed_run_resumes(experiment_file, run_command, tmp_path):
    shutil.copytree("study/fruit", "study/copy")
    replace_text(experiment_file, '{ path = "fruit"', '{ path = "copy"')
    # The process kills itself as it starts on the second collection.
    script = (
        "import os, signal, cbir_core\n"
        "def kill_process(stage, done, total):\n"
        "    if stage.startswith('Judged'):\n"
        "        os.kill(os.getpid(), getattr(signal, 'SIGKILL', signal.SIGTERM))\n"
        "cbir_core.run_experiment('study/paper.toml', progress=kill_process)"
    )
    result = subprocess.run([sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": str(ROOT)})
    assert result.returncode not in (0, 1)
    resumed = run_command(f"{COMMAND} --json")
    assert "Reused 2 of 4 results. Computed: Default on Judged; Ours on Judged." in resumed.err
    run_command("cache --clear")
    fresh = run_command("run study/paper.toml --json")
    assert "Computed 4 results." in fresh.err
    resumed_scores, fresh_scores = (
        [run["measures"] for run in json.loads(output.out)["runs"]] for output in (resumed, fresh)
    )
    assert resumed_scores == fresh_scores
