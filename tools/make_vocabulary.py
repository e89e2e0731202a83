"""Learn the fixed vocabularies from the public-domain and CC0 photographs in scikit-image's wheel.

python -m tools.make_vocabulary
"""

from collections.abc import Iterator

import numpy as np
import skimage.data
from PIL import Image

from cbir_core.descriptors.fisher import (
    VOCABULARY_FILE,
    Vocabulary,
    extract_color_patches,
    extract_shape_patches,
)
from cbir_core.descriptors.keypoints import detect_keypoints
from cbir_core.features.vocabulary import run_kmeans
from cbir_core.imaging.decoding import load_working_image
from cbir_core.imaging.working_image import WorkingImage

PATCH_KINDS = {"shape": (extract_shape_patches, 48), "color": (extract_color_patches, 32)}
"""Each kind's patch extractor, and its number of principal axes."""
CROP_COUNTS = {"astronaut": 24, "chelsea": 24, "coffee": 24, "rocket": 24} | dict.fromkeys(
    ["immunohistochemistry", "camera", "grass", "gravel", "brick"], 12
)
WORDS = 32
PATCHES_PER_CROP = 400
KEYPOINTS_PER_CROP = 300
ITERATION_COUNT = 30


def generate_crops(rng: np.random.Generator) -> Iterator[WorkingImage]:
    """Yield augmented crops: mirrored, transposed and recoloured."""
    for name, count in CROP_COUNTS.items():
        photo = np.asarray(Image.fromarray(getattr(skimage.data, name)()).convert("RGB"))
        for index in range(count):
            side = int(min(photo.shape[:2]) * rng.uniform(0.5, 1))
            top, left = rng.integers(np.array(photo.shape[:2]) - side + 1)
            crop = photo[top : top + side, left : left + side]
            crop = crop[:, ::-1] if index % 2 else crop
            crop = crop.swapaxes(0, 1) if index % 4 == 3 else crop
            crop = crop[..., rng.permutation(3)] if index % 3 else crop
            adjusted = (crop / 255) ** rng.uniform(0.6, 1.4) * rng.uniform(0.85, 1.15, 3)
            yield WorkingImage(load_working_image((255 * adjusted.clip(0, 1)).astype(np.uint8)))


def fit_vocabulary(patches: np.ndarray, axis_count: int, rng: np.random.Generator) -> Vocabulary:
    """Fit PCA, then a Gaussian mixture by EM. The variances stay fixed until the means have separated."""
    centre = patches.mean(axis=0)
    eigenvalues, axes = (part[..., -axis_count:] for part in np.linalg.eigh(np.cov(patches.T)))
    axes, eigenvalues = axes / np.sqrt(eigenvalues.sum()), eigenvalues / eigenvalues.sum()
    means = (rng.choice(patches, WORDS, replace=False) - centre) @ axes
    vocabulary = Vocabulary(centre, axes, np.full(WORDS, 1 / WORDS), means, np.full_like(means, 0.002))
    for iteration in range(ITERATION_COUNT):
        moments = vocabulary.compute_moments(patches[np.newaxis])
        means, squares = np.hsplit(moments[:, 1:] / moments[:, :1], 2)
        is_warming_up = iteration < ITERATION_COUNT // 3
        variances = vocabulary.variances if is_warming_up else squares - means**2 + eigenvalues / 50
        vocabulary = Vocabulary(centre, axes, moments[:, 0] / len(patches), means, variances)
    return vocabulary


def fit_vlad_centroids(images: list[WorkingImage]) -> np.ndarray:
    descriptors = [detect_keypoints(image.image, KEYPOINTS_PER_CROP).descriptors for image in images]
    return run_kmeans(np.vstack(descriptors, dtype=np.float32), WORDS)


def main() -> None:
    rng, arrays = np.random.default_rng(0), {}
    images = list(generate_crops(rng))
    for kind, (extract_patches, axis_count) in PATCH_KINDS.items():
        patches_by_image = (
            np.vstack([row for scale in extract_patches(image) for row in scale]) for image in images
        )
        patches = np.vstack(
            [rng.choice(image_patches, PATCHES_PER_CROP, replace=False) for image_patches in patches_by_image]
        )
        for field, values in fit_vocabulary(patches, axis_count, rng)._asdict().items():
            arrays[f"{kind}_{field}"] = np.ascontiguousarray(values, np.float32)
    arrays["vlad_centroids"] = fit_vlad_centroids(images)
    np.savez(VOCABULARY_FILE, allow_pickle=False, **arrays)


if __name__ == "__main__":
    main()
