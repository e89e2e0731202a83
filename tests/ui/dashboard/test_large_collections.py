"""What keeps the dashboard quick on a large collection, with thresholds lowered to suit the sample."""

import json
import threading
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from dashboard import open_page, read_galleries, read_page_text, upload_files
from files import write_files

import cbir_core as cbir
from cbir_core.runtime import disk_cache, ignore_progress
from cbir_core.search import building, distance_sample, partial_indexes
from cbir_ui import cli
from cbir_ui.cli import app_command
from cbir_ui.dashboard.panels import partial_results
from cbir_ui.dashboard.server import access, collection_cache, thumbnails
from cbir_ui.dashboard.server.resources import get_resources
from cbir_ui.dashboard.services import computations


class TopKBackend:
    """Exact, but not an ExhaustiveBackend, so the page treats it as pruned."""

    def __init__(self, scorer):
        self.search = building.ExhaustiveBackend(scorer).search


@pytest.fixture
def directory(sample, tmp_path, monkeypatch, empty_cache):
    directory = write_files(tmp_path / "photos", {path: sample.read(path) for path in sample.paths[:60]})
    monkeypatch.setenv("CBIR_LOCAL", json.dumps({"collection": str(directory)}))
    access.add_recent_path(str(directory))
    return directory


@pytest.fixture
def small_samples(monkeypatch):
    for name, value in {"DELAY_SECONDS": 0, "INITIAL_SIZE": 5, "MIN_REMAINING_FACTOR": 1}.items():
        monkeypatch.setattr(partial_indexes, name, value)


@pytest.mark.parametrize("link", ["?k=7", "?k=7&count-query=yes&measure=map", "?region=9,9,200,200"])
def test_the_top_k_path_shows_the_same_results_and_score_with_a_labelled_sample(link, directory, monkeypatch):
    expected = open_page(link)
    assert "random sample" not in read_page_text(expected)
    index = cbir.build_index(cbir.open_collection(directory))
    index.backend = TopKBackend(index.scorer)
    monkeypatch.setattr(computations, "get_index", lambda *_: index)
    monkeypatch.setattr(distance_sample, "SAMPLE_SIZE", 20)
    if "measure" not in link:
        monkeypatch.setattr(index, "compute_distances", lambda _: pytest.fail("scored every image"))
    app = open_page(link)
    assert read_galleries(app) == read_galleries(expected)
    assert [entry.value for entry in app.subheader] == [entry.value for entry in expected.subheader]
    assert "in a random sample from all 60" in read_page_text(app)


def test_sampled_distances_are_those_of_the_first_positions(sample, monkeypatch):
    monkeypatch.setattr(distance_sample, "SAMPLE_SIZE", 20)
    index = cbir.build_index(sample)
    index.backend, query = TopKBackend(index.scorer), index.encoder.members.take([3])
    results, distances = distance_sample.search_with_distances(index, [query], [], 5)
    expected = index.compute_feedback_distances([query])
    assert results == index.select_results(expected, 5) and distances[3] == np.inf
    np.testing.assert_array_equal(distances, expected[:20])


def test_partial_indexes_grow_and_leave_the_complete_one_unchanged(directory, small_samples):
    collection, partials = cbir.open_collection(directory), []
    index = partial_indexes.build_index_progressively(
        collection, cbir.Method(), partials.append, ignore_progress
    )
    assert [len(partial) for partial in partials] == [5, 20]
    assert partials[0].collection.paths == collection.paths[::12]
    assert all(partial.collection.location is None for partial in partials)
    warm = partial_indexes.build_index_progressively(collection, cbir.Method(), pytest.fail, ignore_progress)
    assert len(index) == 60 and warm.list_results("Apple/1.jpg") == index.list_results("Apple/1.jpg")


def test_partial_results_are_marked_and_then_replaced(directory, small_samples, monkeypatch):
    is_rendered, rendered = threading.Event(), []
    build_index = partial_indexes.build_index

    def build_after_rendering(collection, *args, **kwargs):
        index = build_index(collection, *args, **kwargs)
        assert not collection.location or is_rendered.wait(60)
        return index

    def record_gallery(context, key, cards, action):
        rendered.append((key, cards))
        is_rendered.set()

    monkeypatch.setattr(partial_indexes, "build_index", build_after_rendering)
    monkeypatch.setattr(partial_results, "render_gallery", record_gallery)
    app = open_page("?image=Apple/2.jpg")
    key, (query, *results) = rendered[0]
    assert key in ("partial-5", "partial-20") and query.path == "Apple/2.jpg"
    assert results and all(card.grade is None and card.rank is None for card in results)
    expected = cbir.build_index(cbir.open_collection(directory)).search("Apple/2.jpg").path.tolist()
    assert [card["path"] for card in read_galleries(app)[0]] == expected
    assert "Partial" not in read_page_text(app) and not get_resources().partial_indexes


def test_thumbnails_come_from_disk_until_their_file_or_entry_changes(
    directory, sample, monkeypatch, empty_cache
):
    def get_thumbnail():
        get_resources().thumbnails.invalidate()
        return thumbnails.get_thumbnails("id", cbir.open_collection(directory), ["Apple/1.jpg"])[0]

    expected = get_thumbnail()
    with monkeypatch.context() as patch:
        patch.setattr(thumbnails, "load_preview", lambda *_: pytest.fail("decoded again"))
        assert get_thumbnail() == expected
    (entry,) = empty_cache.glob("cbir-features/*/*/*")
    entry.write_bytes(entry.read_bytes()[:500])
    assert get_thumbnail() == expected
    (directory / "Apple/1.jpg").write_bytes(sample.read("Lemon/1.jpg"))
    assert get_thumbnail() not in (expected, "")
    disk_cache.clear_entries(directory)
    assert disk_cache.get_size() == 0


def test_an_uploads_thumbnails_never_reach_the_disk(sample, empty_cache):
    app = open_page("collections")
    entries = set(empty_cache.rglob("*"))
    upload_files(app, "Upload images", {"mine.jpg": sample.read("Lemon/1.jpg")})
    assert read_galleries(app)[0][0]["url"] and set(empty_cache.rglob("*")) == entries


def test_a_large_directory_is_listed_once_at_start_and_rescanned_in_the_background(directory, monkeypatch):
    listing_threads, open_collection = [], cbir.open_collection

    def record_listing(*args, **kwargs):
        listing_threads.append(threading.current_thread())
        return open_collection(*args, **kwargs)

    monkeypatch.setattr(cbir, "open_collection", record_listing)
    monkeypatch.setattr(collection_cache, "MIN_BACKGROUND_FILES", 10)
    monkeypatch.setattr(collection_cache, "MIN_BACKGROUND_SECONDS", 3600)
    monkeypatch.setattr(app_command, "_run_streamlit", lambda *_: None)
    assert CliRunner().invoke(cli.app, ["app", str(directory)]).exit_code == 0
    assert len(read_galleries(open_page())[0]) == 10 and len(listing_threads) == 1

    cache, key = get_resources().collections, (Path(directory), "auto", False)
    (directory / "Apple/1.jpg").unlink()
    cache._scans[key] = cache._scans[key]._replace(expiry_time=0)
    assert len(cache.open(*key)) == 60
    for thread in threading.enumerate():
        if thread.name == "cbir-scan":
            thread.join(60)
    assert len(cache.open(*key)) == 59 and listing_threads[1].name == "cbir-scan"
