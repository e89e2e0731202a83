"""Attributing the cosine similarity of two embeddings to the patches of an image."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
lazy import torch
lazy from scipy import ndimage

from ...errors import CbirError
from ...imaging import WorkingImage
from ..base import PatchMap
from .checkpoints import ensure_checkpoint
from .embedding import embed_images, encode_text, run_image_tower, stack_inputs
from .loading import Tower, load_tower, translate_model_errors
from .preprocessing import ModelInput, locate_input, preprocess_image

MAX_PREFIX_TOKENS = 8
"""Class, distillation and register tokens, which precede the patches."""
EDGE_TOLERANCE = 0.005
"""The error of `locate_input`."""


def compare_patches(
    query: WorkingImage | str, result: WorkingImage, model: str
) -> tuple[PatchMap | None, PatchMap]:
    """Compute each patch's contribution to the cosine similarity of `query` and `result`.

    A contribution is activation times gradient, in the last layer whose patches reach the embedding, with
    the embedding's norm held constant. If the model averages that layer, as ResNet does, the contributions
    sum to the cosine. With a class token, they are the cosine's first-order terms. For SigLIP's attention
    pooling, see `_pool_each_patch`.

    Parameters
    ----------
    query : WorkingImage or str
    result : WorkingImage
    model : str

    Returns
    -------
    query_map : PatchMap or None
        None for a text.
    result_map : PatchMap
        A negative value marks a patch that lowers the similarity.

    Raises
    ------
    CbirError
        If the model's patches form no grid.
    """
    result_input = preprocess_image(result, model)
    if isinstance(query, str):
        return None, _build_map(result, result_input, encode_text([query], model)[0], model)[0]
    query_input = preprocess_image(query, model)
    query_embedding = embed_images([query_input], model)[0, 0]
    result_map, result_embedding = _build_map(result, result_input, query_embedding, model)
    return _build_map(query, query_input, result_embedding, model)[0], result_map


def _build_map(
    image: WorkingImage, inputs: ModelInput, target: np.ndarray, model: str
) -> tuple[PatchMap, np.ndarray]:
    """Return the map of the image's similarity to the unit vector `target`, and the image's embedding."""
    tower = load_tower(ensure_checkpoint(model), "image")
    with tower.lock, translate_model_errors(model), torch.enable_grad():
        tensors = stack_inputs(tower, [inputs])
        pooler = next((module for module in tower.network.modules() if hasattr(module, "probe")), None)
        pixels = tensors["pixel_values"].requires_grad_(pooler is None)
        with _record_layer_norms(tower.network) as activations:
            embeddings, hidden_state = run_image_tower(tower, tensors)
        embedding = embeddings[0] / embeddings.norm().detach()
        target_vector = torch.from_numpy(target).to(embedding)
        cosine = embedding @ target_vector
        if hidden_state.ndim == 4:
            values = _weigh_by_gradient(hidden_state, cosine).sum(0)
        elif pooler is not None:
            shape = _get_grid_shape(tower, pixels.shape, hidden_state.shape[1])
            values = _pool_each_patch(pooler, hidden_state[0], target_vector, shape)
        else:
            shape = _get_grid_shape(tower, pixels.shape, hidden_state.shape[1])
            layers = (layer for layer in reversed(activations) if layer.shape == hidden_state.shape)
            maps = (_weigh_by_gradient(layer, cosine)[-math.prod(shape) :].sum(1) for layer in layers)
            # After the last attention, only the class token reaches the embedding.
            values = next(filter(np.any, maps), np.zeros(shape, np.float32)).reshape(shape)
    return _trim_padding(values, locate_input(image, model)), embedding.detach().cpu().numpy()


def _pool_each_patch(pooler: Any, tokens: Any, target: Any, shape: tuple[int, int]) -> np.ndarray:
    """Return the cosine that each patch would have if it were pooled alone, relative to the median patch.

    SigLIP stores a summary of the image in scattered background tokens (Darcet et al., 2024). They would
    dominate a map of gradients; here a median filter removes them.
    """
    embeddings = torch.nn.functional.normalize(pooler(tokens[:, None]), dim=1)
    cosines = ndimage.median_filter((embeddings @ target).detach().cpu().numpy().reshape(shape), 3)
    return cosines - np.median(cosines)


@contextlib.contextmanager
def _record_layer_norms(network: Any) -> Iterator[list[Any]]:
    """Yield a list that receives the output of each LayerNorm, in order of execution."""
    outputs: list[Any] = []
    with contextlib.ExitStack() as hooks:
        for module in network.modules():
            if isinstance(module, torch.nn.LayerNorm):
                hooks.enter_context(
                    module.register_forward_hook(lambda _, __, output: outputs.append(output))
                )
        yield outputs


def _weigh_by_gradient(activation: Any, cosine: Any) -> np.ndarray:
    (gradient,) = torch.autograd.grad(cosine, activation, retain_graph=True, materialize_grads=True)
    return (gradient * activation)[0].detach().cpu().numpy()


def _get_grid_shape(tower: Tower, input_shape: tuple[int, ...], token_count: int) -> tuple[int, int]:
    """Find the patch side that gives `token_count` tokens. Hierarchical models don't declare it."""
    # A masked autoencoder shuffles its tokens.
    if len(input_shape) == 4 and not hasattr(tower.network.config, "mask_ratio"):
        height, width = input_shape[2:]
        for side in range(1, min(height, width) + 1):
            if 0 <= token_count - (height // side) * (width // side) <= MAX_PREFIX_TOKENS:
                return height // side, width // side
    raise CbirError(f"The model {tower.name} has no regular grid of patches, so it has no heatmap.")


def _trim_padding(values: np.ndarray, box: tuple[float, float, float, float]) -> PatchMap:
    """Drop the rows and columns whose centres are outside the image."""
    indices, bounds = [], []
    for start, end, count in zip(box[:2], box[2:], values.shape[::-1], strict=True):
        edges = np.linspace(start, end, count + 1)
        offsets = np.abs((edges[:-1] + edges[1:]) / 2 - 0.5)
        indices.append(kept := np.flatnonzero(offsets <= max(0.5, offsets.min())))
        low, high = edges[[kept[0], kept[-1] + 1]].tolist()
        bounds.append((low if low > EDGE_TOLERANCE else 0.0, high if high < 1 - EDGE_TOLERANCE else 1.0))
    (x1, x2), (y1, y2) = bounds
    return PatchMap(values[np.ix_(*indices[::-1])], (x1, y1, x2, y2))
