"""Unit-length embeddings of images and texts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
lazy import torch

from ...errors import SettingError
from .checkpoints import build_model_error, ensure_checkpoint
from .inference import run_batches
from .loading import Tower, is_dual_encoder, load_tokenizer, load_tower, translate_model_errors
from .preprocessing import ModelInput

MAX_TEXT_CHARACTERS = 10_000
"""Far beyond any model's context, so it only bounds the tokenizer's work."""


def embed_images(inputs: Sequence[ModelInput], model: str) -> np.ndarray:
    """Embed preprocessed images. Only inputs of equal shape share a batch, so none is padded.

    Parameters
    ----------
    inputs : sequence of dict
        Results of `preprocess_image`.
    model : str

    Returns
    -------
    ndarray of float32, shape (image_count, 1, dimension)
    """
    tower = load_tower(ensure_checkpoint(model), "image")

    def embed_batch(batch: Sequence[ModelInput]) -> np.ndarray:
        return _normalize_embeddings(tower, run_image_tower(tower, stack_inputs(tower, batch))[0])

    def get_shapes(arrays: ModelInput) -> tuple[tuple[int, ...], ...]:
        return tuple(array.shape for array in arrays.values())

    return run_batches(tower, embed_batch, inputs, get_shapes)[:, np.newaxis]


def encode_text(texts: Sequence[str], model: str) -> np.ndarray:
    """Embed texts in the space of the model's image embeddings.

    Parameters
    ----------
    texts : sequence of str
        Each is truncated to the model's context, which is 64 tokens for SigLIP.
    model : str

    Returns
    -------
    ndarray of float32, shape (text_count, dimension)

    Raises
    ------
    CbirError
        If a text is blank, or `model` has no text encoder.
    """
    if isinstance(texts, str) or not len(texts):
        raise SettingError(f"texts must be a non-empty list of strings, got {texts!r}.")
    texts = [_clean_text(text) for text in texts]
    checkpoint = ensure_checkpoint(model)
    tower, tokenizer = load_tower(checkpoint, "text"), load_tokenizer(checkpoint)
    config = tower.network.config
    if config.model_type.startswith("siglip"):  # trained on lower case, which not all its tokenizers apply
        texts = [text.lower() for text in texts]
    with tower.lock, translate_model_errors(model):  # a tokenizer is not thread-safe
        max_length = min(tokenizer.model_max_length, config.text_config.max_position_embeddings)
        # SigLIP pools the last position, so it needs the padding that it was trained with.
        options = {"padding": "max_length", "truncation": True, "max_length": max_length}
        inputs = [dict(tokenizer([text], return_tensors="np", **options)) for text in texts]

    def embed_batch(batch: Sequence[ModelInput]) -> np.ndarray:
        output = tower.network.get_text_features(**stack_inputs(tower, batch))
        return _normalize_embeddings(tower, output.pooler_output)

    return run_batches(tower, embed_batch, inputs)


def stack_inputs(tower: Tower, inputs: Sequence[ModelInput]) -> dict[str, Any]:
    """Return `inputs` as one batch of tensors on the tower's device."""
    arrays = {name: np.concatenate([one[name] for one in inputs]) for name in inputs[0]}
    return {name: torch.from_numpy(array).to(tower.network.device) for name, array in arrays.items()}


def run_image_tower(tower: Tower, tensors: dict[str, Any]) -> tuple[Any, Any]:
    """Return the embeddings, of shape (image_count, dimension), and the last hidden state.

    The embedding is the model's pooled output. Without a trained pooler it is the class token, which is
    what a classifier's head reads, or else the mean over all positions.
    """
    network = tower.network
    output = network.get_image_features(**tensors) if is_dual_encoder(network) else network(**tensors)
    hidden_state, pooled_output = output.last_hidden_state, getattr(output, "pooler_output", None)
    if pooled_output is not None and tower.has_trained_pooler:
        return pooled_output.flatten(1), hidden_state
    if hidden_state.ndim == 4:
        return hidden_state.mean((2, 3)), hidden_state
    has_class_token = any(name.endswith("cls_token") for name, _ in network.named_parameters())
    return hidden_state[:, 0] if has_class_token else hidden_state.mean(1), hidden_state


def _normalize_embeddings(tower: Tower, embeddings: Any) -> np.ndarray:
    if not embeddings.isfinite().all():
        raise build_model_error(tower.name, "its output contains NaN or infinity.")
    return torch.nn.functional.normalize(embeddings, dim=1).cpu().numpy()


def _clean_text(text: str) -> str:
    if not isinstance(text, str) or not text.strip():
        raise SettingError(f"text must be a string with at least one word, got {text!r}.")
    # Tokenizers reject the lone surrogates that stand for undecodable bytes of a command line.
    return text.strip()[:MAX_TEXT_CHARACTERS].encode(errors="replace").decode()
