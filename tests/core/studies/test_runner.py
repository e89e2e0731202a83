"""A study's scores, marks, costs and reuse of cached results."""

import math
import shutil

import pytest
from study_files import pop_call_count, replace_text

import cbir_core as cbir
from cbir_core.datasets import SAMPLE_DIRECTORY

pytest_plugins = ["study_files"]

QUERY_COUNT = 6
TIMED_CALLS = 19  # a warm-up and each of the 18 images


def write_run(file, ranks):
    """For the query Lemon/N, put the relevant Banana/N at `ranks[N - 1]`, after tomatoes."""
    lines = []
    for number, rank in enumerate(ranks, 1):
        images = [f"Tomato/{index}.jpg" for index in range(1, rank)] + [f"Banana/{number}.jpg"]
        lines += [f"Lemon/{number}.jpg Q0 {image} 0 {-index} tag" for index, image in enumerate(images)]
    file.write_text("\n".join(lines))


@pytest.fixture
def run_study(experiment_file):
    """Run an experiment of TREC runs, whose scores can be worked by hand."""

    def run_study(**ranks_by_name):
        qrels = (f"Lemon/{number}.jpg 0 Banana/{number}.jpg 1" for number in range(1, QUERY_COUNT + 1))
        experiment_file.with_name("a.qrels").write_text("\n".join(qrels))
        lines = ['measures = ["mrr", "anmrr"]', "[collections]", 'A = {path="fruit", ground_truth="a.qrels"}']
        lines.append("[methods]")
        for name, ranks in ranks_by_name.items():
            write_run(experiment_file.with_name(f"{name}.run"), ranks)
            lines.append(f'{name} = {{ run = "{name}.run" }}')
        experiment_file.write_text("\n".join(lines))
        return cbir.run_experiment(experiment_file)

    return run_study


def test_ties_are_all_best_and_a_loss_is_best_when_lowest(run_study):
    study = run_study(Base=[4] * 6, First=[1, 1, 1, 2, 2, 2], Second=[2, 2, 2, 1, 1, 1])
    assert study.table["mrr"].tolist() == [0.25, 0.75, 0.75]
    assert study.table["mrr_best"].tolist() == study.table["anmrr_best"].tolist() == [False, True, True]
    assert study.table["anmrr"][0] > study.table["anmrr"][1]
    assert study.report.to_markdown().count("**0.750**") == 2
    assert study.report.to_latex().count(r"\textbf{0.750}") == 2
    assert study.table["query_ms"].isna().all()


def test_significance_is_corrected_over_the_methods(run_study):
    exact_p = 2 / 2**QUERY_COUNT  # of all sign assignments, only two are as extreme as six wins
    study = run_study(Base=[2] * 6, Better=[1] * 6)
    assert study.table["mrr_p"][1] == pytest.approx(exact_p, abs=0.006)
    assert study.table["mrr_difference"][1] == pytest.approx(0.5)
    assert math.isnan(study.table["mrr_p"][0])
    assert "| Better | **1.000†** |" in study.report.to_markdown()

    study = run_study(Base=[2] * 6, Better=[1] * 6, Worse=[3] * 6)
    assert study.table["mrr_p"][1:].tolist() == pytest.approx([2 * exact_p] * 2, abs=0.012)
    assert "| Better | **1.000** |" in study.report.to_markdown()


def test_scores_equal_separate_evaluations(experiment_file):
    table = cbir.run_experiment(experiment_file).table.set_index(["collection", "name"])
    collection = cbir.open_collection(experiment_file.with_name("fruit"))
    for name, method in ("Default", cbir.Method()), ("Ours", cbir.Method("means", distance="cubic")):
        index = cbir.build_index(collection, method)
        for title, source in ("Fruit", None), ("Judged", experiment_file.with_name("judged.csv")):
            run, row = cbir.evaluate(index, k=3, ground_truth=source), table.loc[title, name]
            assert (row["precision@3"], row["map"]) == pytest.approx((run.precision, run.map))
            assert (row["map_low"], row["map_high"]) == pytest.approx(run.intervals["map"][1:])


def test_costs_count_the_values_and_include_the_descriptor(experiment_file):
    experiment_file.with_name("mine.py").write_text(
        "import time\nimport cbir_core as cbir\n"
        "@cbir.register\ndef means(image):\n    time.sleep(0.03)\n    return image.mean(axis=(0, 1))\n"
        "@cbir.register\ndef counts(image):\n    return [[1, 2, 3], [4, 5, 6]]\n"
    )
    replace_text(experiment_file, '"means distance=cubic"', '"means"\nCounts = "counts"')
    table = cbir.run_experiment(experiment_file).table
    assert table["feature_values"][:3].tolist() == [4 * 8**3, 3, 6]
    assert table["feature_bytes"][1] == 3 * 4
    assert table["query_ms"][1] >= 30


def test_each_collection_uses_its_own_vectors_and_a_run_may_skip_one(experiment_file):
    paths = cbir.open_collection(experiment_file.with_name("fruit")).paths
    for name, get_value in {"good": lambda index: index // 6, "bad": lambda index: index % 6}.items():
        rows = (f"{path},{get_value(index)},1" for index, path in enumerate(paths))
        experiment_file.with_name(f"{name}.csv").write_text("\n".join(rows))
    write_run(experiment_file.with_name("their.run"), [1])
    experiment_file.write_text(
        'k = 2\n[collections]\nGood = {path="fruit", vectors="good.csv"}\n'
        'Bad = {path="fruit", vectors="bad.csv"}\n'
        '[methods]\nMine = "vectors distance=euclidean"\nTheirs = {run = {Bad = "their.run"}}'
    )
    study = cbir.run_experiment(experiment_file)
    assert study.table[["collection", "name", "precision"]].values.tolist() == [
        ["Good", "Mine", 1],
        ["Bad", "Mine", 0],
        ["Bad", "Theirs", 0],
    ]
    assert study.report.tables[0].rows[1][:3] == ["Theirs", "–", "–"]


def test_a_second_run_computes_only_what_changed(experiment_file):
    directory = experiment_file.parent

    def list_computed():
        runs = cbir.run_experiment(experiment_file).runs
        return [f"{run.collection} {run.name}" for run in runs if not run.is_reused]

    everything = ["Fruit Default", "Fruit Ours", "Judged Default", "Judged Ours"]
    assert list_computed() == everything
    assert pop_call_count(experiment_file) >= 18 + TIMED_CALLS
    assert list_computed() == []
    load_calls = pop_call_count(experiment_file)  # registration probes the function
    assert load_calls < 18

    def check_change(expected_runs, expected_calls):
        assert list_computed() == expected_runs
        assert pop_call_count(experiment_file) - load_calls == expected_calls

    replace_text(experiment_file, 'baseline = "Default"', 'baseline = "Ours"')
    check_change([], 0)
    replace_text(directory / "judged.csv", "Banana/3", "Banana/4")
    check_change(everything[2:], 0)
    replace_text(experiment_file, '"map"', '"map", "mrr"')
    check_change(everything, 0)
    paths = cbir.open_collection(directory / "fruit").paths
    (directory / "sizes.csv").write_text("path,label\n" + "\n".join(f"{path},{path[-5]}" for path in paths))
    replace_text(experiment_file, 'Fruit = "fruit"', 'Fruit = { path = "fruit", labels = "sizes.csv" }')
    check_change(everything[:2], 0)
    shutil.copy(SAMPLE_DIRECTORY / "Lemon" / "9.jpg", directory / "fruit" / "Lemon" / "6.jpg")
    check_change(everything, 1 + TIMED_CALLS)
    replace_text(experiment_file, 'Default = "default"', 'Default = "color bins=4"')
    check_change(everything[::2], 0)
    replace_text(directory / "mine.py", "/ 255", "/ 128")
    check_change(everything[1::2], 18 + TIMED_CALLS)
