"""Embeddings, against Transformers' own processor and model on the original file."""

import io
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageOps
from tiny_models import CONTEXT_LENGTH, import_transformers, require_download

import cbir_core as cbir
from cbir_core.descriptors.neural import checkpoints, loading
from cbir_core.features import FeatureLoader, load_features
from cbir_core.imaging import WorkingImage

VIT = "google/vit-base-patch16-224"


def encode_image(image, image_format="JPEG", orientation=1):
    exif, stream = Image.Exif(), io.BytesIO()
    exif[0x0112] = orientation
    image.save(stream, image_format, exif=exif, quality=92)
    return stream.getvalue()


def embed_files(part, files):
    collection = cbir.open_uploads((f"{index:02}.jpg", data) for index, data in enumerate(files))
    return load_features(collection, [part.extractor]).vectors[0].to_dense()[:, 0]


def compute_reference(model_name, files):
    transformers, torch = import_transformers(), pytest.importorskip("torch")
    processor = transformers.AutoImageProcessor.from_pretrained(model_name, local_files_only=True)
    model, rows = transformers.AutoModel.from_pretrained(model_name, local_files_only=True), []
    if model.config.model_type == "vit":  # the reference is the input of the classifier's head
        model = transformers.AutoModelForImageClassification.from_pretrained(
            model_name, local_files_only=True
        )
        model.classifier = torch.nn.Identity()
    for data in files:
        inputs = processor(ImageOps.exif_transpose(Image.open(io.BytesIO(data))), return_tensors="pt")
        with torch.no_grad():
            output = getattr(model, "get_image_features", model)(**inputs)
        rows.append((output.logits if "logits" in output else output.pooler_output).flatten().numpy())
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.fixture(scope="module")
def photos(sample):
    """A square, a landscape, and a portrait that is stored on its side."""
    images = [Image.open(io.BytesIO(sample.read(path))) for path in sample.paths[::120]]
    return [
        encode_image(images[0]),
        encode_image(images[1].resize((300, 120))),
        encode_image(images[2].resize((300, 200)), orientation=6),
    ]


@pytest.mark.parametrize("fixture", ["tiny_dinov2", "tiny_resnet", "tiny_vit", "tiny_siglip", "tiny_clip"])
def test_embeddings_equal_those_of_transformers(fixture, photos, request):
    model = request.getfixturevalue(fixture)
    actual = embed_files(cbir.Part("dinov2", model=model), photos)
    np.testing.assert_allclose(actual, compute_reference(model, photos), atol=2e-3)


@pytest.mark.parametrize("size", [(1800, 1200), (1203, 1805), (2047, 1170), (3000, 500)])
def test_a_reduced_photo_gets_the_crop_of_the_original(tiny_dinov2, size):
    checkers = Image.fromarray(np.random.default_rng(0).integers(0, 256, (30, 30, 3), np.uint8))
    data = encode_image(checkers.resize(size, Image.Resampling.NEAREST))
    processor = import_transformers().AutoImageProcessor.from_pretrained(tiny_dinov2)
    expected = processor(Image.open(io.BytesIO(data)), return_tensors="pt").pixel_values
    actual = cbir.Part("dinov2", model=tiny_dinov2).extractor.preprocess(WorkingImage.decode(data))
    np.testing.assert_allclose(actual["pixel_values"], expected, atol=0.1)  # a shifted crop differs by over 1


def test_an_embedding_is_independent_of_its_batch(tiny_dinov2, sample):
    part, files = cbir.Part("dinov2", model=tiny_dinov2), [sample.read(path) for path in sample.paths[:21]]
    expected = [part.extractor.apply(WorkingImage.decode(data))[0] for data in files]
    np.testing.assert_allclose(embed_files(part, files), expected, atol=1e-5)
    np.testing.assert_allclose(embed_files(part, [b"corrupt", *files[::-1]]), expected[::-1], atol=1e-5)


def test_inference_restores_the_thread_count(tiny_dinov2, photos):
    torch = pytest.importorskip("torch")
    expected = torch.get_num_threads()
    embed_files(cbir.Part("dinov2", model=tiny_dinov2), photos)
    assert torch.get_num_threads() == expected


@pytest.mark.parametrize("size", [(1, 1), (3, 3), (40, 3), (1, 20_000)])
def test_degenerate_sizes_are_embedded(tiny_dinov2, size):
    files = [encode_image(Image.new("RGB", shape, "teal"), "PNG") for shape in (size, (64, 64))]
    actual, expected = embed_files(cbir.Part("dinov2", model=tiny_dinov2), files)
    np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_interrupted_indexing_resumes(tiny_resnet, sample, empty_cache):
    method, counts = cbir.Method("resnet", model=tiny_resnet), []

    def interrupt(stage, done, total):
        if done >= 32:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cbir.build_index(sample, method, progress=interrupt)
    assert FeatureLoader(sample, [method.parts[0].extractor]).count_missing() == len(sample) - 32
    assert cbir.estimate(sample, [method]).extraction_seconds > 0
    cbir.build_index(sample, method, progress=lambda stage, done, total: counts.append(done))
    assert (counts[0], counts[-1]) == (32, len(sample))


@pytest.mark.parametrize("fixture", ["tiny_siglip", "tiny_clip"])
def test_text_embeddings_equal_those_of_transformers(fixture, request):
    model, transformers = request.getfixturevalue(fixture), import_transformers()
    texts = ["a red bus", "lemon", "a photo of the horse", "blue", "an apple"]
    tokens = transformers.AutoTokenizer.from_pretrained(model)(
        texts, padding="max_length", max_length=CONTEXT_LENGTH, return_tensors="pt"
    )
    expected = transformers.AutoModel.from_pretrained(model).get_text_features(**tokens).pooler_output
    expected = (expected / expected.norm(dim=1, keepdim=True)).detach()
    np.testing.assert_allclose(cbir.Part("siglip").entry.encode_text(texts, model=model), expected, atol=1e-5)


def test_case_and_excess_tokens_are_ignored(tiny_siglip):
    texts = ["red bus", " RED Bus\n", "red " * CONTEXT_LENGTH, "red " * 100_000, "\udcff", "unknown"]
    rows = cbir.Part("siglip").entry.encode_text(texts, model=tiny_siglip)
    np.testing.assert_allclose(rows[::2], rows[1::2], atol=1e-6)
    assert not np.allclose(rows[0], rows[2], atol=1e-3)


@pytest.mark.parametrize("texts", [[], [""], [" \n"], [None], "a red bus"])
def test_invalid_texts_are_rejected(texts):
    with pytest.raises(cbir.SettingError, match="must be a"):
        cbir.Part("siglip").entry.encode_text(texts, model="unused")


def test_an_image_model_rejects_text(tiny_dinov2):
    with pytest.raises(cbir.CbirError, match="has no text encoder"):
        cbir.Part("siglip").entry.encode_text(["a bus"], model=tiny_dinov2)


def test_each_tower_is_loaded_without_the_other(tiny_siglip):
    checkpoint = checkpoints.ensure_checkpoint(tiny_siglip)
    for modality, expected in ("text", (2, 0)), ("image", (0, 2)):
        network = loading.load_tower(checkpoint, modality).network
        assert (len(network.text_model.encoder.layers), len(network.vision_model.encoder.layers)) == expected


@pytest.mark.parametrize(
    "code",
    [
        "import cbir_core; method = cbir_core.Method('siglip'); method.label, method.version",
        "from cbir_ui import cli; import contextlib; sys.argv[1:] = ['evaluate', '--help']\n"
        "with contextlib.suppress(SystemExit): cli.main()",
    ],
    ids=["library", "help"],
)
def test_torch_is_imported_only_for_inference(code):
    code = f"import sys; {code}\nprint(sys.modules.keys() & {{'torch', 'transformers'}})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()[-1] == "set()"


@pytest.mark.slow
@pytest.mark.parametrize("text", ["dinov2", "resnet", "siglip", f"dinov2 model={VIT}"])
def test_real_embeddings_equal_those_of_transformers(text, photos, wang_images):
    part = require_download(text)
    mosaic = Image.new("RGB", (4032, 3024))
    for index, path in enumerate(wang_images.paths[::10][:99]):  # detail down to the pixel
        tile = Image.open(io.BytesIO(wang_images.read(path))).resize((384, 336))
        mosaic.paste(tile, (index % 11 * 384, index // 11 * 336))
    enlarged = Image.open(io.BytesIO(wang_images.read("700.jpg"))).resize((4032, 3024))
    grain = np.random.default_rng(0).normal(0, 6, (3024, 4032, 1)).astype(np.float32)
    large_images = (
        mosaic,
        mosaic.crop((0, 0, 4032, 700)),
        mosaic.crop((0, 0, 2000, 3000)),
        mosaic.crop((0, 0, 4030, 2260)),
        Image.fromarray(np.uint8((enlarged + grain).clip(0, 255))),
    )
    files = [photos[2], wang_images.read("300.jpg"), *map(encode_image, large_images)]
    cosines = np.sum(embed_files(part, files) * compute_reference(part.values["model"], files), axis=1)
    print(text, cosines)
    assert cosines.min() >= 0.999


@pytest.mark.slow
def test_real_text_embeddings_equal_those_of_transformers():
    part, transformers = require_download("siglip"), import_transformers()
    model, texts = part.values["model"], ["A red BUS!", "café " * 200]
    processor = transformers.AutoProcessor.from_pretrained(model, local_files_only=True)
    tokens = processor(text=texts, padding="max_length", truncation=True, return_tensors="pt")
    reference = transformers.AutoModel.from_pretrained(model, local_files_only=True)
    expected = reference.get_text_features(**tokens).pooler_output.detach()
    expected = expected / expected.norm(dim=1, keepdim=True)
    np.testing.assert_allclose(part.entry.encode_text(texts, model=model), expected, atol=1e-4)
