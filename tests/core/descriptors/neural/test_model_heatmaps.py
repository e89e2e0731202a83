"""The patch maps: their geometry, their relation to the cosine, and whether they find a pasted object."""

import io

import numpy as np
import pytest
from PIL import Image
from tiny_models import VISION_SIZES, import_transformers, require_download, save_model

import cbir_core as cbir
from cbir_core.imaging import WorkingImage


def open_image(collection, path, size):
    return Image.open(io.BytesIO(collection.read(path))).resize(size)


@pytest.fixture(scope="module")
def landscape(sample):
    return WorkingImage.decode(open_image(sample, sample.paths[0], (400, 200)))


@pytest.fixture(scope="module")
def portrait(sample):
    return WorkingImage.decode(open_image(sample, sample.paths[200], (100, 400)))


def compare_patches(model, query, result):
    return cbir.Part("siglip").entry.compare_patches(query, result, model=model)


def test_the_maps_of_an_averaging_model_sum_to_the_cosine(tiny_resnet, landscape, portrait):
    extractor = cbir.Part("resnet", model=tiny_resnet).extractor
    cosine = np.vdot(extractor.apply(landscape), extractor.apply(portrait))
    sums = [patch_map.values.sum() for patch_map in compare_patches(tiny_resnet, landscape, portrait)]
    assert sums == pytest.approx([cosine, cosine], abs=1e-5)


def test_a_siglip_patch_scores_as_if_it_filled_the_image(tiny_siglip, landscape):
    transformers, torch = import_transformers(), pytest.importorskip("torch")
    vision_model = (
        transformers.AutoModel.from_pretrained(tiny_siglip).vision_model.double().requires_grad_(False)
    )
    inputs = transformers.AutoImageProcessor.from_pretrained(tiny_siglip, backend="pil")(
        landscape.get_native(400), return_tensors="pt"
    )
    output = vision_model(inputs.pixel_values.double())
    text = torch.tensor(cbir.Part("siglip").entry.encode_text(["a red bus"], model=tiny_siglip)[0]).double()
    filled_states = output.last_hidden_state[0, :, None].expand(-1, 16, -1)
    cosines = np.pad(torch.cosine_similarity(vision_model.head(filled_states), text).reshape(4, 4), 1, "edge")
    expected = np.array([np.median(cosines[y : y + 3, x : x + 3]) for y, x in np.ndindex(4, 4)])
    expected -= np.median(expected)

    query_map, result_map = compare_patches(tiny_siglip, "a red bus", landscape)
    assert query_map is None and result_map.box == (0, 0, 1, 1)
    np.testing.assert_allclose(result_map.values, expected.reshape(4, 4), atol=1e-5)


def test_the_box_is_the_processors_crop(tiny_dinov2, landscape, portrait):
    query_map, result_map = compare_patches(tiny_dinov2, landscape, portrait)
    assert query_map.box == pytest.approx((0.3, 0.1, 0.7, 0.9), abs=0.005)  # 32 x 32 of 80 x 40
    assert result_map.box == pytest.approx((0.1, 0.4, 0.9, 0.6), abs=0.005)  # 32 x 32 of 40 x 160
    assert query_map.values.shape == (4, 4) and query_map.values.std() > 0


@pytest.mark.parametrize(
    ("options", "expected_shapes"),
    [({"do_center_crop": False}, [(4, 8), (16, 4)]), ({"crop_size": 64}, [(4, 8), (8, 4)])],
    ids=["uncropped", "padded"],
)
def test_the_grid_follows_the_aspect_ratio(options, expected_shapes, landscape, portrait, tmp_path):
    transformers = import_transformers()
    processor = transformers.BitImageProcessorPil(size={"shortest_edge": 32}, **options)
    model = save_model(
        tmp_path, transformers.Dinov2Model, transformers.Dinov2Config(**VISION_SIZES), processor
    )
    maps = compare_patches(model, landscape, portrait)
    assert [patch_map.values.shape for patch_map in maps] == expected_shapes
    assert maps[0].box == (0, 0, 1, 1)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "is_text"), [("dinov2", 0), ("resnet", 0), ("siglip", 0), ("siglip", 1)])
def test_a_pasted_object_is_localised(name, is_text, wang_images):
    part, concentrations = require_download(name), []
    cases = [(300, "a bus", 40, 40), (600, "a flower", 210, 40), (700, "a horse", 40, 210)]
    for index, (number, text, left, top) in enumerate(cases):
        scene = open_image(wang_images, f"{840 + index}.jpg", (400, 400))
        scene.paste(open_image(wang_images, f"{number + 11}.jpg", (150, 150)), (left, top))
        query = text if is_text else WorkingImage.decode(wang_images.read(f"{number + 15}.jpg"))
        values, (x1, y1, x2, y2) = compare_patches(part.values["model"], query, WorkingImage.decode(scene))[1]
        centers = (np.arange(len(values)) + 0.5) / len(values)
        rows, columns = 400 * (y1 + centers * (y2 - y1)) - top, 400 * (x1 + centers * (x2 - x1)) - left
        is_inside = np.outer((rows > 0) & (rows < 150), (columns > 0) & (columns < 150))
        positive = values.clip(0)
        concentrations.append(positive[is_inside].mean() / positive[~is_inside].mean())
    print(name, is_text, concentrations)
    assert min(concentrations) > 1 and np.mean(concentrations) > 2
