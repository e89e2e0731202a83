"""Names, layout, order and copies of a collection's files change no score."""

import numpy as np
import pytest
from files import create_png_files, encode_tar, encode_zip, write_files

import cbir_core as cbir
from cbir_core import trec
from cbir_core.evaluation.query_selection import select_queries
from cbir_core.methods.parsing import parse_method
from cbir_core.runtime.hashing import hash_content
from cbir_core.search import building
from cbir_core.search.projection import compute_projection

LEARNED_METHOD = "color whiten=yes + lbp > diffusion"
METHODS = ["default", "color bins=1", LEARNED_METHOD]


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    """Samples smaller than the collection, so that their selection is tested too."""
    monkeypatch.setattr(building, "SAMPLE_SIZE", 20)
    monkeypatch.setattr(building, "FUSION_SAMPLE_SIZE", 12)


@pytest.fixture(scope="module")
def categories(sample):
    """Unequal categories of real photos. The last two share an image with the first."""
    sizes = {"Apple": 11, "Orange": 9, "Lemon": 8, "Lime": 6}
    contents = [[sample.read(f"{name}/{n + 1}.jpg") for n in range(size)] for name, size in sizes.items()]
    return [*contents[:2], *([*images, contents[0][0]] for images in contents[2:])]


def name_files(categories):
    return {f"c{c}/{n}.jpg": data for c, images in enumerate(categories) for n, data in enumerate(images)}


def rearrange_files(categories, seed, directory):
    """The same labelled images, renamed, reordered, duplicated, re-nested and perhaps archived."""
    rng, files = np.random.default_rng(seed), {}
    for images in categories:
        category = f"category{rng.integers(10**9)}"
        for data in images:
            for _ in range(rng.choice([1, 1, 2, 3])):
                parent = rng.choice(["train", "val", "2024/extra"])
                files[f"{parent}/{category}/{rng.integers(10**9)}.jpg"] = data
    files = {str(path): files[path] for path in rng.permutation(list(files))}
    if seed % 3 == 0:
        return cbir.open_collection(write_files(directory, files))
    name, archive = ("files.zip", encode_zip(files)) if seed % 3 == 1 else ("files.tar", encode_tar(files))
    return cbir.open_collection(write_files(directory, {name: archive}) / name)


def assert_equal_scores(actual, expected):
    assert actual.image_count == expected.image_count
    assert actual.overall == pytest.approx(expected.overall, abs=1e-12)
    assert actual.chance == pytest.approx(expected.chance, abs=1e-12)
    for measure, scores in expected.scores.items():
        assert sorted(actual.scores[measure]) == pytest.approx(sorted(scores), abs=1e-12)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("method_string", METHODS)
def test_rearranging_files_leaves_every_score_unchanged(categories, method_string, seed, tmp_path):
    collections = (
        rearrange_files(categories, seed, tmp_path),
        cbir.open_uploads(name_files(categories).items()),
    )
    indexes = [cbir.build_index(collection, parse_method(method_string)) for collection in collections]
    for options in ({}, {"count_query": True}, {"per_category": 3, "seed": seed}):
        assert_equal_scores(*(cbir.evaluate(index, 5, **options) for index in indexes))
    assert_equal_scores(*(cbir.sweep(entry, [parse_method(method_string)])[0] for entry in collections))
    actual, expected = (cbir.simulate_feedback(index, 2, 3).precision.with_feedback for index in indexes)
    np.testing.assert_allclose(actual, expected, atol=1e-12)
    assert np.array_equal(*(compute_projection(index).points for index in indexes))


def test_a_constant_descriptor_scores_at_chance(sample):
    run = cbir.evaluate(cbir.build_index(sample, cbir.Method(bins=1)))
    assert run.map == pytest.approx(run.chance["map"], abs=0.005)


def test_search_and_trec_runs_break_ties_by_content_hash(categories):
    index = cbir.build_index(cbir.open_uploads(name_files(categories[:2]).items()), cbir.Method(bins=1))
    by_hash = sorted(index.paths, key=lambda path: hash_content(index.collection.read(path)))
    expected = [path for path in by_hash if path != "c0/0.jpg"]
    assert index.search("c0/0.jpg", 100).path.tolist() == expected
    assert [
        line.split()[2] for line in next(trec.generate_run_lines(index, cbir.Protocol())).splitlines()
    ] == expected


def test_copies_of_one_label_are_one_image_with_several_paths():
    files = create_png_files("a/1.png", "a/2.png", "b/3.png")
    files |= dict.fromkeys(["a/9.png", "b/9.png", "8.png", "9.png"], files["a/1.png"])
    index = cbir.build_index(cbir.open_uploads(files.items()))
    paths = [index.paths[position] for position in index.collection_order]
    assert paths == ["8.png", "9.png", "a/1.png", "a/2.png", "b/3.png", "b/9.png"]
    assert index.positions["a/9.png"] == index.positions["a/1.png"]
    assert index.catalog.list_duplicates() == [["8.png", "9.png", "a/1.png", "a/9.png", "b/9.png"]]
    assert index.list_results("a/9.png") == index.list_results("a/1.png")
    assert cbir.evaluate(index).queries == paths[2:]
    assert cbir.evaluate(index, queries=["a/9.png", "a/1.png"]).queries == ["a/1.png"]


def test_unlabeled_copies_leave_whitening_fusion_and_the_graph_unchanged(categories):
    files = {
        f"{number}.jpg": data
        for number, data in enumerate(categories[0] + categories[1] + categories[2][:-1])
    }
    copies = {f"copy{number}-{path}": files[path] for path in list(files)[::2] for number in range(2)}
    matrices = []
    for uploads in (files, files | copies):
        index = cbir.build_index(cbir.open_uploads(uploads.items()), parse_method(LEARNED_METHOD))
        assert len(index) == len(uploads)
        positions = [index.positions[path] for path in files]
        matrices.append(index.compute_all_distances()[np.ix_(positions, positions)])
    np.testing.assert_allclose(*matrices, atol=1e-6)


def test_duplicated_external_queries_count_once(categories):
    index = cbir.build_index(cbir.open_uploads(name_files(images[3:] for images in categories).items()))
    files = name_files(images[:3] for images in categories)
    renamed = {
        path.replace("/", f"/{99 - number}-"): data for number, (path, data) in enumerate(files.items())
    }
    copies = {f"c0/copy{number}.jpg": files["c0/1.jpg"] for number in range(4)}
    collections = [cbir.open_uploads(uploads.items()) for uploads in (renamed | copies, files)]
    for per_category in (None, 1):
        assert_equal_scores(
            *(cbir.evaluate(index, queries=queries, per_category=per_category) for queries in collections)
        )
    assert select_queries(index, cbir.Protocol(queries=collections[1])).paths == list(files)


def test_names_do_not_choose_between_the_precomputed_vectors_of_copies():
    files = create_png_files("a/1.png", "a/3.png")
    collection = cbir.open_uploads((files | {"a/2.png": files["a/1.png"]}).items())
    distances = []
    for vectors in ([[1], [2], [0]], [[2], [1], [0]]):
        name = cbir.register_vectors(collection, collection.paths, vectors)
        distances.append(cbir.build_index(collection, cbir.Method(name)).search("a/3.png").distance.tolist())
    assert distances[0] == distances[1]
