"""The per-pixel and per-scale values that the lessons draw, against references and the descriptors."""

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage
from skimage.feature import graycomatrix

from cbir_core import descriptors
from cbir_core.imaging import WorkingImage, load_working_image, rotate_and_scale, shuffle_tiles


@pytest.fixture(scope="module")
def picture(sample):
    return WorkingImage(load_working_image(sample.read("Lemon/2.jpg")))


def test_a_pattern_code_sets_bits_clockwise_from_the_top_left():
    gray = np.array([[118, 130, 143], [119, 133, 151], [132, 153, 133]], np.uint8)
    codes = descriptors.compute_pattern_codes(WorkingImage(Image.fromarray(gray).convert("RGB")))
    assert codes[0][1, 1] == 4 + 8 + 16 + 32


def test_the_binned_pattern_codes_equal_the_descriptor(picture):
    layers = descriptors.compute_pattern_codes(picture)
    counts = [np.bincount(descriptors.PATTERN_BINS[codes].ravel(), minlength=59) for codes in layers]
    assert np.array_equal(np.concatenate(counts), descriptors.compute_local_binary_patterns(picture, 1)[0])


def test_gradient_codes_follow_the_arctangent(picture):
    dy, dx = (2 * gradient[1:-1, 1:-1] for gradient in np.gradient(picture.gray.astype(float)))
    strengths = np.digitize(np.hypot(dx, dy), descriptors.STRENGTH_THRESHOLDS)
    orientations = np.rint(np.degrees(np.arctan2(dy, dx)) / 22.5) % 8
    expected = np.where(strengths, 1 + 8 * (strengths - 1) + orientations, 0)
    assert np.array_equal(descriptors.compute_gradient_codes(picture)[1:-1, 1:-1], expected)


def test_cooccurrence_counts_equal_scikit_image(picture):
    levels = picture.gray[64:128, 128:192] // 16
    expected = graycomatrix(levels, [1], np.arange(4) * np.pi / 4, 16, symmetric=True)[:, :, 0]
    assert np.array_equal(descriptors.count_cooccurrences(picture, 4)[6], np.moveaxis(expected, 2, 0))


@pytest.mark.parametrize("level", [1, 2, 3, 4])
def test_wavelet_details_average_to_the_descriptor(picture, level):
    details, half_side = descriptors.compute_wavelet_details(picture, level), 2 ** (level - 1)
    energies = descriptors.compute_wavelet_energies(picture, 1).reshape(3, 4, 6)[0, level - 1, :3]
    assert np.sqrt(np.abs(details).mean(axis=(1, 2)) / 255) == pytest.approx(energies, rel=1e-4)
    cell = picture.get_levels("ycbcr")[0, : 2 * half_side, : 2 * half_side]
    assert details[0, 0, 0] == pytest.approx((cell[:half_side].mean() - cell[half_side:].mean()) / 2)


def test_shuffled_tiles_are_a_permutation_of_the_tiles(picture):
    def list_tiles(image):
        boxes = [(x, y, x + 64, y + 64) for y in range(0, 256, 64) for x in range(0, 256, 64)]
        return [image.crop(box).tobytes() for box in boxes]

    original, shuffled = list_tiles(picture.image), list_tiles(shuffle_tiles(picture.image, 64))
    assert original != shuffled
    assert sorted(original) == sorted(shuffled)


def test_rotate_and_scale_moves_a_spot_as_its_transform_does():
    image = Image.new("L", (300, 200))
    ImageDraw.Draw(image).rectangle((200, 90, 219, 109), 255)
    rotated, transform = rotate_and_scale(image, 90, 0.5)
    assert transform @ [210, 100, 1] == pytest.approx([150, 130, 1])
    assert ndimage.center_of_mass(np.asarray(rotated) > 200) == pytest.approx((129.5, 149.5), abs=0.1)


def test_a_scale_slice_equals_scipy_and_the_responses(picture):
    gray = np.asarray(picture.image.convert("L"), float)
    lower, upper = (
        ndimage.gaussian_filter(gray, np.sqrt(sigma**2 - 0.25), mode="mirror")
        for sigma in (3.2, 3.2 * 2 ** (1 / 3))
    )
    blurred, difference = descriptors.compute_scale_slice(picture.image, 6)
    assert np.abs(blurred - lower).max() < 0.05
    assert np.abs(difference - (upper - lower)).max() < 0.05
    responses = descriptors.compute_scale_responses(picture.image, 3.5, 100.5, 8)
    assert responses[6] == pytest.approx(difference[100, 3], abs=1e-3)


def test_opencv_keypoints_are_extrema_over_the_recomputed_scales(sample):
    image, keypoints = descriptors.load_keypoint_image(sample.read("Lemon/2.jpg"))
    frames = keypoints.frames[::10]
    offsets = []
    for (x, y, _, _), level in zip(frames, descriptors.compute_scale_level(frames[:, 2]), strict=True):
        responses = descriptors.compute_scale_responses(image, x, y, level + 2)
        offsets.append(np.abs(responses[level - 1 :]).argmax() - 1)
    assert np.mean(np.equal(offsets, 0)) > 0.85
