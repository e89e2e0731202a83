"""The best preset, and the patches, whitening and re-ranking that it uses."""

import pickle

import numpy as np
import pytest
from PIL import Image
from scipy import special, stats
from scipy.spatial.distance import cdist

import cbir_core as cbir
from cbir_core import limits
from cbir_core.descriptors import fisher
from cbir_core.features import whitening
from cbir_core.features.loading import CollectionFeatures, load_features
from cbir_core.features.matrix import FeatureMatrix, Layout, pack_row
from cbir_core.imaging.decoding import load_working_image
from cbir_core.imaging.working_image import WorkingImage
from cbir_core.methods import diffusion
from cbir_core.search import assemble_index, building
from tools import make_vocabulary

BEST = cbir.preset("best")


def build_feature_matrix(values):
    layouts, rows = zip(*map(pack_row, values), strict=True)
    return FeatureMatrix.from_rows(layouts[0], rows)


@pytest.mark.parametrize(
    ("x_slope", "y_slope", "expected"),
    [(3, 0, {0: 6}), (0, -1, {6: 2}), (-1, 1, {3: 8**0.5}), (3, 1, {0: 4, 1: 8**0.5}), (0, 0, {})],
)
def test_a_gradient_is_split_between_its_two_nearest_directions(x_slope, y_slope, expected):
    y, x = np.mgrid[:5, :5].astype(np.float32)
    strengths = fisher.compute_edge_maps(x_slope * x + y_slope * y)[:, 2, 2]
    assert strengths == pytest.approx([expected.get(direction, 0) for direction in range(8)])


def test_cell_means_equal_pillows_bilinear_reduction():
    maps = np.random.default_rng(0).random((3, 64, 64), np.float32)
    expected = [Image.fromarray(plane).resize((16, 16), Image.Resampling.BILINEAR) for plane in maps]
    np.testing.assert_allclose(fisher.compute_cell_means(maps), np.dstack(expected), rtol=1e-5)


def test_patches_of_a_ramp_equal_a_manual_calculation():
    image = WorkingImage(Image.fromarray(np.tile(np.arange(256, dtype=np.uint8), (256, 1))).convert("RGB"))
    shapes, colors = fisher.extract_shape_patches(image), fisher.extract_color_patches(image)
    assert [patches.shape for patches in shapes] == [(31, 31, 128), (29, 29, 128), (13, 13, 128)]
    assert [patches.shape for patches in colors] == [(29, 29, 96), (13, 13, 96)]
    # Each of 16 cells has a gradient of 2 along x.
    x_gradient = (2 / (16 * 2 + fisher.GRADIENT_NORM_EPSILON)) ** 0.5
    assert shapes[0][9, 9] == pytest.approx([x_gradient, 0, 0, 0, 0, 0, 0, 0] * 16)
    # At half size, cell 10 is centered on pixel 83.5, and gray has no chroma.
    assert colors[0][10, 10, :3] == pytest.approx([83.5 / 255, 0, 0], abs=0.003)


@pytest.mark.parametrize(
    ("kind", "extract_patches"),
    [("shape", fisher.extract_shape_patches), ("color", fisher.extract_color_patches)],
)
def test_fisher_vectors_equal_the_textbook_formula(sample, kind, extract_patches):
    image = WorkingImage(load_working_image(sample.read("Apple/1.jpg")))
    center, axes, weights, means, variances = (part.astype(float) for part in fisher.load_vocabulary(kind))
    points = (
        np.vstack([patches.reshape(-1, len(center)) for patches in extract_patches(image)]) - center
    ) @ axes
    scores = (points[:, np.newaxis] - means) / np.sqrt(variances)
    log_densities = stats.norm.logpdf(points[:, np.newaxis], means, np.sqrt(variances)).sum(axis=2) + np.log(
        weights
    )
    shares = special.softmax(log_densities, axis=1)[:, :, np.newaxis] / np.sqrt(weights)[:, np.newaxis]
    expected = np.cbrt(np.hstack([(shares * scores).sum(0), (shares * (scores**2 - 1)).sum(0) / 2**0.5]))
    actual = cbir.Part(f"fisher-{kind}").extractor.apply(image)
    np.testing.assert_allclose(actual[0], expected.ravel() / np.linalg.norm(expected), atol=1e-3)


@pytest.mark.parametrize("color", ["black", "white", "red"])
def test_a_blank_image_has_unit_length_fisher_vectors(color):
    image = WorkingImage(Image.new("RGB", (256, 256), color))
    assert np.linalg.norm([fisher.compute_fisher_shape(image)]) == pytest.approx(1)
    assert np.linalg.norm([fisher.compute_fisher_color(image)]) == pytest.approx(1)


def test_learning_a_vocabulary_finds_synthetic_clusters(monkeypatch):
    monkeypatch.setattr(make_vocabulary, "WORDS", 2)
    rng = np.random.default_rng(0)
    points = rng.normal(0, 0.1, (2000, 3)) + np.repeat([[0, 0, 0], [4, 0, 0]], [1500, 500], axis=0)
    vocabulary = make_vocabulary.fit_vocabulary(points, 2, rng)
    assert sorted(vocabulary.weights) == pytest.approx([0.25, 0.75])
    assert np.linalg.norm(vocabulary.means[0] - vocabulary.means[1]) == pytest.approx(4 / 3**0.5, rel=0.02)


@pytest.mark.parametrize(
    ("image_count", "width", "axis_count"),
    [(40, 6, 6), (10, 50, 9), (40, 50, 16), (210, 50, 30), (950, 150, 128)],
)
def test_whitening_equals_a_singular_value_decomposition(image_count, width, axis_count):
    rng = np.random.default_rng(0)
    values = (rng.normal(3, 1, (image_count + 5, 1, width)) * np.linspace(1, 9, width)).astype(np.float32)
    centered = values[:, 0] - values[:image_count, 0].mean(axis=0, dtype=float)
    _, singular, axes = np.linalg.svd(centered[:image_count], full_matrices=False)
    expected = centered @ axes[:axis_count].T / np.sqrt(singular[:axis_count] / image_count**0.5)
    learned = pickle.loads(pickle.dumps(whitening.Whitening(build_feature_matrix(values[:image_count]))))
    actual = learned.apply(build_feature_matrix(values))
    assert actual.layout == Layout(1, axis_count, 0)
    np.testing.assert_allclose(np.abs(actual.to_dense()[:, 0]), np.abs(expected), atol=1e-4)


def test_a_wide_histogram_is_whitened_as_the_roots_of_the_bins_in_use():
    rng = np.random.default_rng(0)
    counts = rng.multinomial(100, [0.1] * 10, (12, 2))
    wide = np.zeros((12, 2, 30_000), np.int32)
    wide[:, :, rng.choice(30_000, 10, replace=False)] = counts
    actual, expected = (
        whitening.Whitening(vectors).apply(vectors).to_dense()
        for vectors in (build_feature_matrix(wide), build_feature_matrix(np.sqrt(counts / 100)))
    )
    np.testing.assert_allclose(np.abs(actual), np.abs(expected), atol=1e-4)


@pytest.fixture(scope="module")
def two_lines():
    """Points 1 apart along two lines that are 12 apart, so most of a line is further than the other line."""
    points = np.column_stack([np.tile(np.arange(40), 2), np.repeat([0, 12], 40)])
    points = points + np.random.default_rng(0).normal(0, 0.05, points.shape)
    distances = cdist(points, points)
    return distances, distances.argsort(axis=1)[:, 1:9]


def test_diffusion_equals_dense_arithmetic(two_lines, monkeypatch):
    monkeypatch.setattr(diffusion, "MIN_TRANSITION_PROBABILITY", 0)
    distances, neighbors = two_lines
    ranks = distances.argsort(axis=1).argsort(axis=1) + 1
    edges, seeds = (ranks <= 9) / np.sqrt(ranks), (ranks <= 9) / ranks
    transitions = np.sqrt(edges * edges.T) + diffusion.ONE_WAY_EDGE_WEIGHT * (edges + edges.T)
    roots = np.sqrt(
        np.linalg.matrix_power(transitions / transitions.sum(axis=1, keepdims=True), diffusion.STEP_COUNT)
    )
    seeds, overlaps = seeds / seeds.sum(axis=1, keepdims=True), roots @ roots.T
    graph = pickle.loads(pickle.dumps(diffusion.Diffusion(neighbors, np.arange(80))))
    np.testing.assert_allclose(graph.rerank(distances), distances * np.exp(-3 * seeds @ overlaps), rtol=1e-4)
    contributors, shares = zip(*graph.list_contributors(distances[20], 28), strict=True)
    assert shares == pytest.approx(
        (seeds[20] * overlaps[28])[list(contributors)] / (seeds[20] @ overlaps[28])
    )
    assert sum(shares) == pytest.approx(1) and list(shares) == sorted(shares, reverse=True)


def test_diffusion_follows_a_chain_of_neighbors(two_lines):
    distances, neighbors = two_lines
    graph = diffusion.Diffusion(neighbors, np.arange(80))
    assert (distances[0].argsort()[:20] >= 40).any()
    assert (graph.rerank(distances)[0].argsort()[:20] < 40).all()
    assert graph.list_contributors(distances[0], 40) == []


def test_labels_names_and_order_change_nothing(sample, monkeypatch):
    # Smaller samples than the collection, so that choosing them is tested too.
    monkeypatch.setattr(building, "SAMPLE_SIZE", 30)
    monkeypatch.setattr(building, "FUSION_SAMPLE_SIZE", 20)
    contents, rng = [sample.read(path) for path in sample.paths[::6]], np.random.default_rng(0)
    rankings = []
    for _ in range(2):
        names = [f"{rng.integers(5)}/{number}.jpg" for number in rng.permutation(len(contents))]
        index = cbir.build_index(cbir.open_uploads(zip(names, contents, strict=True)), BEST)
        queries = [*names, sample.read("Banana/2.jpg")]
        rankings.append(
            [[names.index(result.path) for result in index.list_results(query, 60)] for query in queries]
        )
    assert rankings[0] == rankings[1]


@pytest.mark.slow
def test_external_queries_find_their_category(sample):
    uploads = [(path, sample.read(path)) for path in sample.paths if not path.endswith("/1.jpg")]
    index = cbir.build_index(cbir.open_uploads(uploads), BEST)
    hits = [index.search(sample.read(f"{label}/1.jpg"), 3).label == label for label in sample.categories]
    assert np.mean(hits) > 0.8


@pytest.mark.slow
def test_ablation_steps_reach_the_target_on_wang_within_the_hosted_limits(wang_images):
    limits.use(limits.HOSTED)
    evaluations = [
        cbir.evaluate(cbir.build_index(wang_images, method))
        for method in reversed(cbir.list_ablation_methods().values())
    ]
    precisions = [evaluation.precision for evaluation in evaluations]
    assert precisions == sorted(precisions, reverse=True)
    assert evaluations[0].precision >= 0.93 and evaluations[0].map >= 0.86


@pytest.mark.slow
def test_external_queries_score_like_members_on_wang(wang_images):
    """Each fold gives external queries while it is held out, and member queries while the next is."""
    features = load_features(wang_images, [part.extractor for part in BEST.parts])
    labels = np.array(wang_images.labels)
    folds = np.array([int(path.removesuffix(".jpg")) % 10 for path in wang_images.paths])
    hits = {"external": [], "members": []}
    for fold in range(10):
        indexed, held_out = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        vectors = [part.take(indexed) for part in features.vectors]
        index = assemble_index(
            wang_images,
            BEST,
            CollectionFeatures(
                list(indexed), [features.digests[position] for position in indexed], vectors, []
            ),
        )
        external_distances = index.compute_distances(
            index.encoder.encode_features([part.take(held_out) for part in features.vectors])
        )
        ranked_labels = np.array(index.labels)
        hits["external"].append(
            ranked_labels[external_distances.argsort()[:, :10]] == labels[held_out, np.newaxis]
        )
        members = [
            index.positions[wang_images.paths[position]]
            for position in np.flatnonzero(folds == (fold - 1) % 10)
        ]
        member_distances = index.compute_distances(index.encoder.members.take(members))
        hits["members"].append(
            ranked_labels[member_distances.argsort()[:, 1:11]] == ranked_labels[members, np.newaxis]
        )
    external_precision, member_precision = np.mean(hits["external"]), np.mean(hits["members"])
    print(f"P@10 of external queries {external_precision:.3f}, of members {member_precision:.3f}")
    assert external_precision >= max(0.91, member_precision - 0.02)
