"""The teaching versions of matching and RANSAC, against the verifier, OpenCV and known transforms."""

import cv2
import numpy as np
import pytest

import cbir_core as cbir
from cbir_core.descriptors import Keypoints, load_keypoint_image
from cbir_core.imaging import rotate_and_scale
from cbir_core.matching import (
    GeometricVerifier,
    RansacTrials,
    compute_match_errors,
    find_counterparts,
    find_nearest_keypoints,
    run_ransac_trials,
)

PATHS = "Lemon/2.jpg", "Lemon/20.jpg"


@pytest.fixture(scope="module")
def views(sample):
    return [load_keypoint_image(sample.read(path)) for path in PATHS]


def test_keypoints_and_words_equal_those_of_an_index(sample, views):
    index = cbir.build_index(sample.select_subset(map(sample.positions.get, PATHS)), cbir.Method("keypoints"))
    records, keypoints = index.encoder.members.vectors[0].rows[index.positions[PATHS[0]]], views[0][1]
    expected = Keypoints.from_records(records)
    assert np.array_equal(keypoints.frames, expected.frames)
    assert np.array_equal(keypoints.descriptors, expected.descriptors)
    vocabulary = index.scorer.part_scorers[0].vocabulary
    words = vocabulary.assign_words(keypoints.descriptors).tolist()
    assert list(dict.fromkeys(words)) == vocabulary.encode(keypoints.descriptors).words.tolist()


def test_the_default_ratio_selects_the_matches_of_the_verifier(views):
    (_, query), (_, result) = views
    geometry, neighbors = GeometricVerifier(query).verify(result), find_nearest_keypoints(query, result)
    is_match = neighbors.select_matches()
    assert 0 < neighbors.select_matches(0.8).sum() < is_match.sum() < neighbors.is_mutual.sum()
    assert query.frames[is_match, :2] / query.size == pytest.approx(geometry.query_points)
    assert result.frames[neighbors.indices[is_match], :2] / result.size == pytest.approx(
        geometry.result_points
    )
    errors = compute_match_errors(geometry.transform, query, result, neighbors.indices)[is_match]
    assert np.median(errors[geometry.is_inlier]) < 3.5 < np.median(errors[~geometry.is_inlier])


def test_identical_descriptors_have_ratio_one_and_no_match():
    keypoints = Keypoints((9, 9), np.ones((2, 4), np.float32), np.zeros((2, 128), np.uint8))
    neighbors = find_nearest_keypoints(keypoints, keypoints)
    assert neighbors.ratios.tolist() == [1, 1]
    assert not neighbors.select_matches(1).any()


def test_a_counterpart_agrees_in_position_scale_and_angle():
    def build_keypoints(frames):
        return Keypoints((100, 100), np.array(frames, np.float32).reshape(-1, 4), np.empty(0))

    query = build_keypoints([(10, 0, 4, 0), (20, 0, 4, 0), (30, 0, 4, 0), (40, 0, 4, 6)])
    angle = np.pi / 2
    result = build_keypoints([(0, 80, 8, 1.3), (0, 40, 4, angle), (0, 60, 8, 0), (0, 23, 8, angle)])
    transform = np.array([[0, -2, 0], [2, 0, 0], [0, 0, 1]])
    assert find_counterparts(query, result, transform).tolist() == [-1, -1, -1, 0]
    assert find_counterparts(query, build_keypoints([]), transform).tolist() == [-1] * 4


def test_counterparts_under_rotation_are_the_nearest_descriptors(views):
    image, keypoints = views[0]
    rotated, transform = rotate_and_scale(image, 120, 0.8)
    other = load_keypoint_image(rotated)[1]
    counterparts = find_counterparts(keypoints, other, transform)
    assert np.mean(counterparts >= 0) > 0.5
    assert (
        np.mean((find_nearest_keypoints(keypoints, other).indices == counterparts)[counterparts >= 0]) > 0.9
    )


@pytest.mark.parametrize("seed", range(3))
def test_ransac_finds_the_inliers_that_opencv_finds(seed):
    generator, transform = np.random.default_rng(seed), np.array([[0.8, -0.3, 20], [0.4, 0.9, -5]])
    sources, targets = generator.uniform(0, 300, (2, 80, 2))
    targets[:40] = sources[:40] @ transform[:, :2].T + transform[:, 2]
    trials = run_ransac_trials(sources, targets, 0.5, seed=seed)
    best = trials.inlier_counts.argmax()
    expected = cv2.estimateAffine2D(sources, targets, ransacReprojThreshold=0.5)[1].ravel() > 0
    assert trials.is_inlier[best].tolist() == expected.tolist() == [True] * 40 + [False] * 40
    assert trials.transforms[best, :2] == pytest.approx(transform)
    assert np.take_along_axis(trials.is_inlier, trials.samples, axis=1).all()


@pytest.mark.parametrize(("inlier_count", "expected"), [(0, None), (5, 35), (7, 11), (10, 1)])
def test_required_trials_follow_the_formula(inlier_count, expected):
    trials = RansacTrials(np.empty(0), np.empty(0), np.arange(10)[np.newaxis] < inlier_count)
    assert trials.estimate_required_trials() == expected


def test_collinear_samples_have_no_inliers_and_two_matches_are_rejected():
    points = np.arange(10.0).reshape(5, 2)
    assert not run_ransac_trials(points, points, 1).is_inlier.any()
    with pytest.raises(cbir.CbirError, match="at least 3 matches, got 2"):
        run_ransac_trials(points[:2], points[:2], 1)
