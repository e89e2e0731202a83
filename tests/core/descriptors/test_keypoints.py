"""Keypoint detection, storage and mirroring."""

import subprocess
import sys

import cv2
import numpy as np
import pytest
from conftest import ROOT
from PIL import Image, ImageOps
from scipy import stats
from scipy.spatial.distance import cdist

from cbir_core.descriptors import keypoints, vlad
from cbir_core.descriptors.keypoints import Keypoints, detect_keypoints
from cbir_core.imaging import WorkingImage, load_preview


@pytest.fixture(scope="module")
def photo(sample):
    return load_preview(sample.read("Banana/1.jpg"), 512)


def test_a_blob_is_detected_at_its_centre():
    y, x = np.mgrid[:200, :300] + 0.5
    blob = 255 * np.exp(-((x - 100.5) ** 2 + (y - 60.5) ** 2) / (2 * 6**2))
    detected = detect_keypoints(Image.fromarray(blob.astype(np.uint8)), 10)
    assert detected.size == (300, 200)
    assert detected.frames[0, :2] == pytest.approx([100.5, 60.5], abs=0.2)


def test_descriptors_are_the_roots_of_opencvs(photo):
    detected = detect_keypoints(photo, 50)
    sift = cv2.SIFT_create(contrastThreshold=0.012, enable_precise_upscale=True)
    histograms = sift.detectAndCompute(np.asarray(photo.convert("L")), None)[1]
    roots = np.sqrt(histograms / histograms.sum(axis=1, keepdims=True)).clip(max=0.25)
    assert len(detected.frames) == 50
    assert cdist(detected.descriptors / 60, roots, "chebyshev").min(axis=1).max() <= 0.5 / 60 + 1e-6


def test_records_round_trip(photo):
    detected = detect_keypoints(photo, 100)
    restored = Keypoints.from_records(detected.to_records().view(np.uint8))
    assert restored.size == photo.size
    assert np.array_equal(restored.descriptors, detected.descriptors)
    np.testing.assert_allclose(restored.frames, detected.frames, atol=1 / 64)


def test_mirroring_equals_detection_in_the_mirror_image(photo):
    actual, expected = detect_keypoints(photo, 300).mirror(), detect_keypoints(ImageOps.mirror(photo), 300)
    distances = cdist(actual.descriptors, expected.descriptors)
    is_repeated = distances.min(axis=1) < 10  # of a norm of 60
    differences = (actual.frames - expected.frames[distances.argmin(axis=1)])[is_repeated]
    assert is_repeated.mean() > 0.5
    assert np.median(np.abs(differences[:, :2])) < 0.1
    assert np.median(np.cos(differences[:, 3])) > 0.999


def test_selection_prefers_an_empty_cell_to_a_second_keypoint():
    positions = np.array([[0.01, 0.01], [0.02, 0.02], [0.9, 0.9]])
    # The priorities are 8 / 2 ** 2, 10 and 3.
    assert keypoints._select_keypoints(positions, np.array([8.0, 10, 3]), 2).tolist() == [1, 2]


@pytest.mark.parametrize("size", [(1, 1), (512, 1), (2, 300), (64, 64)])
def test_a_plain_image_has_no_keypoints(size):
    restored = Keypoints.from_records(detect_keypoints(Image.new("RGB", size), 600).to_records())
    assert restored.mirror().descriptors.shape == (0, 128)


def test_the_default_method_imports_neither_opencv_nor_faiss():
    code = (
        "import sys, cbir_core as cbir, cbir_ui.cli; cbir.preset('instance').key;"
        "index = cbir.build_index(cbir.open_collection('sample').select_subset(range(3)));"
        "index.explain(index.paths[0], index.paths[1]); assert not {'cv2', 'faiss'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


def test_vlad_equals_its_definition(photo):
    image, centroids = WorkingImage.decode(photo), vlad.load_centroids()
    detected, expected = detect_keypoints(image.get_native(256), 200), np.zeros((32, 128))
    weights = stats.multivariate_normal([0.5, 0.5], 0.4**2).pdf(detected.frames[:, :2] / detected.size)
    for view in detected, detected.mirror():
        words = cdist(view.descriptors, centroids).argmin(axis=1)
        np.add.at(expected, words, weights[:, np.newaxis] * (view.descriptors - centroids[words]))
    np.testing.assert_allclose(
        vlad.compute_vlad(image, 0.4)[0], expected.ravel() / np.linalg.norm(expected), atol=1e-6
    )


def test_vlad_tolerates_rotation_and_mirroring(photo, sample):
    images = (
        photo,
        photo.transpose(Image.Transpose.TRANSVERSE),
        sample.read("Banana/2.jpg"),
        Image.new("L", (9, 9)),
    )
    original, turned, other, plain = (
        vlad.compute_vlad(WorkingImage.decode(image), 0.2)[0] for image in images
    )
    assert original @ turned > 0.85 > original @ other
    assert not plain.any()
