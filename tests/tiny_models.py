"""Tiny, randomly initialised models on disk. Each fixture is a directory, and skips without the extra.

Use one as `cbir.Method("siglip", model=tiny_siglip)`.
"""

import pytest

from cbir_core.descriptors import DESCRIPTORS
from cbir_core.methods import Part
from cbir_core.runtime import ignore_progress

WORDS = "a an the of photo red green blue yellow orange bus horse apple banana lemon carrot flower"
TRANSFORMER_SIZES = frozendict(
    hidden_size=16, num_hidden_layers=2, num_attention_heads=2, intermediate_size=32
)
VISION_SIZES = TRANSFORMER_SIZES | {"image_size": 32, "patch_size": 8}
CONTEXT_LENGTH = 8


def import_transformers():
    if message := DESCRIPTORS["dinov2"].check_dependencies():
        pytest.skip(message)
    return pytest.importorskip("transformers")


def require_download(text):
    """Return the Part of a real model, downloading it. For slow tests."""
    import_transformers()
    part = Part.parse(text)
    part.extractor.download_weights(ignore_progress)
    return part


def save_model(directory, model_class, config, *processors, seed=0, **options):
    pytest.importorskip("torch").manual_seed(seed)
    model_class(config).save_pretrained(directory, **options)
    for processor in processors:
        processor.save_pretrained(directory)
    return str(directory)


def save_dinov2(directory, **options):
    """Its processor scales the shorter side to 40 pixels and crops the central 32."""
    transformers = import_transformers()
    processor = transformers.BitImageProcessorPil(size={"shortest_edge": 40}, crop_size=32)
    config = transformers.Dinov2Config(**VISION_SIZES, initializer_range=0.2)
    return save_model(directory, transformers.Dinov2Model, config, processor, **options)


def save_resnet(directory):
    transformers = import_transformers()
    processor = transformers.ConvNextImageProcessorPil(size={"shortest_edge": 32}, crop_pct=0.875)
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])
    return save_model(directory, transformers.ResNetForImageClassification, config, processor)


def save_vit_classifier(directory):
    """Its checkpoint has no pooler."""
    transformers = import_transformers()
    processor = transformers.ViTImageProcessorPil(size={"height": 32, "width": 32})
    config = transformers.ViTConfig(**VISION_SIZES, initializer_range=0.2)
    return save_model(directory, transformers.ViTForImageClassification, config, processor)


def save_dual_encoder(directory, family="Siglip"):
    """`family` is Siglip or CLIP. The tokenizer is case-sensitive and knows only WORDS."""
    transformers, tokenizers = import_transformers(), pytest.importorskip("tokenizers")
    vocabulary = {word: index for index, word in enumerate(["<pad>", "<unk>", *WORDS.split()])}
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "<unk>"))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, pad_token="<pad>", unk_token="<unk>", model_input_names=["input_ids"]
    )
    text_config = TRANSFORMER_SIZES | {
        "vocab_size": len(vocabulary),
        "max_position_embeddings": CONTEXT_LENGTH,
    }
    text_config |= {"pad_token_id": 0, "bos_token_id": 0, "eos_token_id": 0}
    config = getattr(transformers, f"{family}Config")(
        text_config=dict(text_config), vision_config=dict(VISION_SIZES)
    )
    processor = transformers.SiglipImageProcessorPil(size={"height": 32, "width": 32})
    return save_model(directory, getattr(transformers, f"{family}Model"), config, processor, tokenizer)


@pytest.fixture(scope="session")
def tiny_dinov2(tmp_path_factory):
    return save_dinov2(tmp_path_factory.mktemp("dinov2"))


@pytest.fixture(scope="session")
def tiny_resnet(tmp_path_factory):
    return save_resnet(tmp_path_factory.mktemp("resnet"))


@pytest.fixture(scope="session")
def tiny_vit(tmp_path_factory):
    return save_vit_classifier(tmp_path_factory.mktemp("vit"))


@pytest.fixture(scope="session")
def tiny_siglip(tmp_path_factory):
    return save_dual_encoder(tmp_path_factory.mktemp("siglip"))


@pytest.fixture(scope="session")
def tiny_clip(tmp_path_factory):
    return save_dual_encoder(tmp_path_factory.mktemp("clip"), "CLIP")
