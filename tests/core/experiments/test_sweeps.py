"""Sweeps: the same scores as single evaluations, with less computation."""

import contextlib
import shutil

import joblib
import numpy as np
import pytest

import cbir_core as cbir
from cbir_core.descriptors import DESCRIPTORS
from cbir_core.experiments import sweeps
from cbir_core.features import extraction, load_features
from cbir_core.report.builders import sweep_report
from cbir_core.runtime import disk_cache

METHODS = cbir.method_grid(
    bins=[4, 8], descriptor=["color", "wavelet"], distance=["intersection", "euclidean"]
)


@pytest.fixture(scope="module")
def sample(sample, tmp_path_factory):
    """Four of the sample's categories."""
    directory = tmp_path_factory.mktemp("photos")
    for category in sample.categories[:4]:
        shutil.copytree(sample.location / category, directory / category)
    return cbir.open_collection(directory)


class CancellationError(Exception):
    pass


def create_cancelling_progress(stage, count):
    def progress(current_stage, done, total):
        if current_stage == stage and done >= count:
            raise CancellationError

    return progress


@pytest.fixture
def calls(monkeypatch, empty_cache):
    """Record the first argument of each decoding and evaluation."""
    recorded_calls = {"load_working_image": [], "evaluate": []}

    def spy_on(module, name):
        original = getattr(module, name)

        def record_call(*arguments, **kwargs):
            recorded_calls[name].append(arguments[0])
            return original(*arguments, **kwargs)

        monkeypatch.setattr(module, name, record_call)

    spy_on(extraction, "load_working_image")
    spy_on(sweeps, "evaluate")
    return recorded_calls


def assert_equal_runs(runs, expected_runs):
    assert [run.method for run in runs] == [run.method for run in expected_runs]
    for run, expected in zip(runs, expected_runs, strict=True):
        np.testing.assert_equal(run.scores, expected.scores)


def evaluate_separately(collection, methods, **kwargs):
    return [cbir.evaluate(cbir.build_index(collection, method), **kwargs) for method in methods]


def test_a_sweep_decodes_once_and_equals_single_evaluations(sample, calls):
    methods = [*METHODS, cbir.Method(distance="bray-curtis"), cbir.Method(parts=["color", "lbp"]), METHODS[0]]
    runs = cbir.sweep(sample, methods, k=5, count_query=True)
    assert len(calls["load_working_image"]) == len(sample)
    assert len(calls["evaluate"]) == len(METHODS) + 1
    assert_equal_runs(
        runs, evaluate_separately(sample.select_subset(range(len(sample))), methods, k=5, count_query=True)
    )
    assert runs.table.precision.tolist() == [run.precision for run in runs]


def test_repeated_sweep_is_cached_and_another_k_decodes_nothing(sample, calls):
    assert cbir.estimate(sample, METHODS).seconds > 0
    first = cbir.sweep(sample, METHODS)
    assert cbir.estimate(sample, METHODS).seconds == 0
    assert_equal_runs(cbir.sweep(sample, METHODS), first)
    assert len(calls["evaluate"]) == len(METHODS)
    assert cbir.sweep(sample, METHODS[:1], k=3)[0].precision != first[0].precision
    assert len(calls["load_working_image"]) == len(sample)


def test_cancelled_sweep_keeps_completed_results(sample, calls):
    completed = []
    with pytest.raises(CancellationError):
        cbir.sweep(
            sample,
            METHODS,
            progress=create_cancelling_progress("Evaluating settings", 4),
            on_result=completed.append,
        )
    assert len(completed) == 4
    runs = cbir.sweep(sample, METHODS)
    evaluated = [index.method for index in calls["evaluate"]]
    assert [evaluated.count(run.method) for run in completed] == [1] * 4
    assert_equal_runs(runs, evaluate_separately(sample, METHODS))


def test_sweep_cancelled_during_indexing_keeps_features(sample, calls):
    with pytest.raises(CancellationError):
        cbir.sweep(sample, METHODS, progress=create_cancelling_progress("Indexing", 16))
    updates = []
    cbir.sweep(sample, METHODS, progress=lambda *update: updates.append(update))
    assert updates[0][0] == "Indexing" and 16 <= updates[0][1] < len(sample)


def test_sweep_completes_when_the_cache_is_cleared(sample, empty_cache):
    runs = cbir.sweep(sample, METHODS, on_result=lambda run: disk_cache.clear_entries())
    assert_equal_runs(runs, evaluate_separately(sample, METHODS))


def test_changed_directory_invalidates_results(sample, calls, tmp_path):
    shutil.copytree(sample.location, tmp_path / "photos")
    cbir.sweep(cbir.open_collection(tmp_path / "photos"), METHODS)
    shutil.copy(tmp_path / "photos" / sample.paths[-1], tmp_path / "photos" / sample.paths[0])
    changed = cbir.open_collection(tmp_path / "photos")
    runs = cbir.sweep(changed, METHODS)
    assert len(calls["load_working_image"]) == len(sample) + 1
    assert_equal_runs(runs, evaluate_separately(changed.select_subset(range(len(changed))), METHODS))


def test_effects_are_the_means_of_the_factors_that_vary(sample):
    runs = cbir.sweep(sample, METHODS)
    effects = runs.effects("map")
    assert set(effects) == {"descriptor", "bins", "distance"}
    assert effects["bins"] == pytest.approx(runs.table.groupby("bins")["map"].mean().to_dict())


@contextlib.contextmanager
def use_dask_cluster():
    distributed = pytest.importorskip("distributed")
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        distributed.LocalCluster(processes=True, **settings) as cluster,
        distributed.Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        yield


@pytest.mark.slow
def test_a_dask_cluster_extracts_every_descriptor(sample, monkeypatch, tiny_dinov2, tiny_resnet, tiny_siglip):
    models = {"dinov2": tiny_dinov2, "resnet": tiny_resnet, "siglip": tiny_siglip}
    extractors = [
        cbir.Part(descriptor=name, **({"model": str(models[name])} if entry.weights else {})).extractor
        for name, entry in DESCRIPTORS.items()
    ]
    subset = sample.select_subset(range(0, len(sample), 6))
    with use_dask_cluster(), monkeypatch.context() as patch:
        patch.setattr(extraction, "_extract_file", lambda *args: pytest.fail("decoded in this process"))
        features = load_features(subset, extractors)
    assert not features.skipped
    for matrix, expected in zip(features.vectors, load_features(subset, extractors).vectors, strict=True):
        assert matrix.layout == expected.layout
        assert np.allclose(np.concatenate(matrix.rows), np.concatenate(expected.rows), atol=1e-5)


@pytest.mark.slow
def test_a_dask_cluster_gives_identical_results(sample, calls):
    with use_dask_cluster():
        index = cbir.build_index(sample, cbir.Method(space="yiq"))
        runs = cbir.sweep(sample, METHODS)
    assert calls == {"load_working_image": [], "evaluate": []}, "work was done in this process"
    disk_cache.clear_entries()
    local_index = cbir.build_index(sample, cbir.Method(space="yiq"))
    assert index.fingerprint == local_index.fingerprint
    assert np.array_equal(index.compute_all_distances(), local_index.compute_all_distances())
    assert_equal_runs(runs, cbir.sweep(sample, METHODS))


def test_the_report_ranks_by_the_selected_measure(sample):
    runs = cbir.sweep(sample, cbir.method_grid(space=["hsv", "rgb", "yiq"], bins=[2, 8]))
    table = sweep_report(runs, "map").tables[0]
    assert table.columns[1] == "mAP"
    assert [row[1] for row in table.rows] == sorted((run.map for run in runs), reverse=True)
