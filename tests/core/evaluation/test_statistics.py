import dataclasses

import numpy as np
import pytest
from files import build_1d_index, create_png_files
from scipy import stats

import cbir_core as cbir
from cbir_core.evaluation import significance
from cbir_core.evaluation.statistics import correct_holm, estimate_category_mean, run_randomization_test
from cbir_core.report.builders import evaluation_report, sweep_report


def test_one_category_has_students_interval():
    scores = np.random.default_rng(0).uniform(0.3, 0.7, 12)
    interval = stats.ttest_1samp(scores, 0).confidence_interval()
    assert estimate_category_mean(scores, np.zeros(12, int)) == pytest.approx((scores.mean(), *interval))


def test_two_categories_have_welchs_interval():
    rng = np.random.default_rng(1)
    small_sample, large_sample = rng.uniform(0.1, 0.9, 5), rng.uniform(0.4, 0.5, 30)
    low, high = stats.ttest_ind(
        small_sample, -large_sample, equal_var=False
    ).confidence_interval()  # of the means' sum
    estimate = estimate_category_mean(np.r_[small_sample, large_sample], np.repeat([0, 1], [5, 30]))
    assert estimate == pytest.approx(((small_sample.mean() + large_sample.mean()) / 2, low / 2, high / 2))


@pytest.mark.parametrize(("sizes", "max_coverage"), [([4, 10, 40], 0.975), ([1] * 10, 1)])
def test_intervals_have_95_percent_coverage(sizes, max_coverage):
    rng, probabilities = np.random.default_rng(2), np.linspace(0.3, 0.8, len(sizes))
    categories = np.repeat(range(len(sizes)), sizes)
    samples = rng.binomial(10, probabilities[categories], (1000, len(categories))) / 10
    estimates = [estimate_category_mean(scores, categories) for scores in samples]
    assert (
        0.93 <= np.mean([low <= probabilities.mean() <= high for _, low, high in estimates]) <= max_coverage
    )


def test_intervals_stay_within_the_score_range():
    assert estimate_category_mean(np.array([0.4]), np.zeros(1, int)) == (0.4, 0, 1)
    assert estimate_category_mean(np.array([1, 1, 0.1]), np.zeros(3, int))[1:] == (0, 1)


def test_zero_variance_gives_the_exact_binomial_interval():
    exact = stats.binomtest(4, 4).proportion_ci()
    assert estimate_category_mean(np.ones(4), np.array([0, 0, 1, 1])) == pytest.approx((1, *exact))


@pytest.mark.parametrize("seed", range(5))
def test_the_randomization_test_agrees_with_scipys_exact_one(seed):
    categories = np.repeat([0, 1], [3, 8])
    differences = np.random.default_rng(seed).integers(-3, 6, 11) / 10  # with ties and zeros

    def compute_statistic(values, axis):
        return (values[..., :3].mean(axis) + values[..., 3:].mean(axis)) / 2

    exact = stats.permutation_test(
        [differences], compute_statistic, permutation_type="samples", n_resamples=np.inf
    )
    assert run_randomization_test(differences, categories)[1] == pytest.approx(exact.pvalue, abs=0.015)


@pytest.mark.parametrize("seed", range(8))
def test_a_differences_interval_ends_where_its_test_starts_to_reject(seed):
    categories = np.repeat([0, 1, 2], [4, 9, 20])
    differences = np.random.default_rng(seed).integers(-3, 4, 33) / 10 + 0.2 * (categories == seed % 3)
    (value, low, high), p = run_randomization_test(differences, categories)
    assert low < value < high
    assert (p < 0.05) == (not low <= 0 <= high)
    shifts = low - 1e-6, low + 1e-6, high - 1e-6, high + 1e-6
    rejected = [run_randomization_test(differences - shift, categories)[1] < 0.05 for shift in shifts]
    assert rejected == [True, False, False, True]


def test_holm_correction_equals_known_values():
    assert correct_holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])
    assert correct_holm([0.6, 0.7]).tolist() == [1, 1]


@pytest.fixture(scope="module")
def runs(sample):
    return cbir.sweep(sample, [cbir.Method(), cbir.Method(bins=1), cbir.Method(bins=(8, 8, 7))])


def test_verdicts_state_the_direction_and_significance(runs):
    worse, similar, same = cbir.compare(runs[0], [runs[1], runs[2], runs[0]])
    assert worse.verdict().startswith("B is worse than A")
    assert worse.overall.estimate.value == pytest.approx(runs[1].precision - runs[0].precision)
    assert similar.verdict().startswith("These queries can't tell B from A")
    assert same.verdict() == "A and B score the same on every query."
    assert cbir.compare(runs[1], [runs[0]], "map")[0].verdict().startswith("B is better than A: mAP")


def test_p_values_are_corrected_for_multiple_comparisons(runs):
    single, among_three = (cbir.compare(runs[0], [runs[1]] * count)[0] for count in (1, 3))
    assert (single.overall.p, among_three.overall.p) == pytest.approx((0.0001, 0.0003))
    rows = np.array(runs[0].per_query.label == "Banana")
    assert (
        single.per_category["Banana"].p > run_randomization_test(single.per_query[rows], np.zeros(30, int))[1]
    )
    assert single.per_category["Banana"].estimate.value == pytest.approx(single.per_query[rows].mean())


@pytest.mark.parametrize("change", [{"k": 5}, {"protocol": "other"}, {"queries": []}])
def test_runs_with_different_protocols_are_rejected(change, runs):
    with pytest.raises(cbir.CbirError, match="same queries"):
        cbir.compare(runs[0], [dataclasses.replace(runs[1], **change)])


def evaluate_uploads(files, **options):
    return cbir.evaluate(cbir.build_index(cbir.open_uploads(files.items())), **options)


def test_other_images_or_labels_under_the_same_paths_are_rejected(runs):
    files = create_png_files("1.png", "2.png", "3.png", "4.png")
    labels = {"labels.csv": b"1.png,a\n2.png,a\n3.png,b\n4.png,b"}
    relabeled = files | {"labels.csv": b"1.png,a\n2.png,b\n3.png,a\n4.png,b"}
    replaced = create_png_files("0.png", *files) | labels
    del replaced["0.png"]
    first = evaluate_uploads(files | labels)
    for other in map(evaluate_uploads, (relabeled, replaced)):
        with pytest.raises(cbir.CbirError, match="same images and labels"):
            cbir.compare(first, [other])
        with pytest.raises(cbir.CbirError, match="same images and labels"):
            sweep_report([first, other])
    with pytest.raises(cbir.CbirError, match="not uploads and sample"):
        cbir.compare(first, runs[:1])
    assert cbir.compare(first, [dataclasses.replace(first, collection="copy.zip")])[0].overall.p == 1


def test_other_external_queries_under_the_same_paths_are_rejected():
    files = create_png_files("a/1.png", "b/2.png", "x", "y", "z")
    members = {path: files[path] for path in ("a/1.png", "b/2.png")}
    first, other = (
        evaluate_uploads(
            members, queries=cbir.open_uploads([("a/q.png", files[name]), ("b/q.png", files["z"])])
        )
        for name in "xy"
    )
    with pytest.raises(cbir.CbirError, match="query images or their labels differ"):
        cbir.compare(first, [other])


def test_a_differences_interval_stays_within_the_possible_range():
    paths = ["a/1.png", "a/2.png", "b/1.png", "b/2.png", "1.png", "2.png", "3.png", "4.png"]
    first, other = (
        cbir.evaluate(build_1d_index(dict(zip(paths, coordinates, strict=True))), k=4)
        for coordinates in ([0, 1, 20, 22, 40, 50, 61, 73], [0, 99, 2, 97, 40, 50, 61, 73])
    )
    (comparison,) = cbir.compare(first, [other])
    for difference in comparison.overall, *comparison.per_category.values():
        assert difference.estimate == (-0.25, -0.25, 0.25)


def test_omitted_per_category_tests_are_reported(runs, monkeypatch):
    assert cbir.compare(runs[0], runs[1:2])[0].note == ""
    monkeypatch.setattr(significance, "MAX_CATEGORY_TESTS", 20)
    comparisons = cbir.compare(runs[0], runs[1:])
    assert not comparisons[0].per_category and "there would be 24" in comparisons[0].note
    report = evaluation_report(runs[0], comparisons)
    assert report.notes.count(comparisons[0].note) == 1
    assert report.data["comparisons"][0]["note"] == comparisons[0].note
    assert "without per-category tests" in report.to_latex()
