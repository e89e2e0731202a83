"""Loading a checkpoint's processor, tokenizer and towers, without running any code that it contains."""

import contextlib
import functools
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

lazy import torch
lazy import transformers

from ...errors import CbirError
from .checkpoints import Checkpoint, build_model_error, read_config

MAX_LOADED_TOWERS = 4
_LOAD_OPTIONS = frozendict(local_files_only=True, trust_remote_code=False)
_loading_lock = threading.RLock()  # from_pretrained patches global state


@dataclass(frozen=True)
class Tower:
    """A model of which the image encoder or the text encoder is loaded.

    Attributes
    ----------
    name : str
    network : transformers.PreTrainedModel
    has_trained_pooler : bool
        False if Transformers initialised the pooler randomly, as it does for a ViT classifier's checkpoint.
    lock : threading.Lock
        Held during inference, which uses every core.
    """

    name: str
    network: Any
    has_trained_pooler: bool
    lock: threading.Lock = field(default_factory=threading.Lock)


def is_dual_encoder(network: Any) -> bool:
    """Return whether `network`, a model or its class, embeds images and texts in one space."""
    return hasattr(network, "get_image_features") and hasattr(network, "get_text_features")


def select_device() -> Any:
    """Return the accelerator that PyTorch finds, such as CUDA or MPS, or else the CPU."""
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


@contextlib.contextmanager
def translate_model_errors(name: str) -> Iterator[None]:
    """Raise CbirError for any failure: damaged and unsuitable models raise many exception types."""
    try:
        yield
    except CbirError:
        raise
    except Exception as error:
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise build_model_error(name, reason) from error


def load_processor(checkpoint: Checkpoint) -> Any:
    """Return the checkpoint's image processor."""
    with _loading_lock:
        return _load_processor(checkpoint)


def load_tokenizer(checkpoint: Checkpoint) -> Any:
    """Return the checkpoint's tokenizer."""
    with _loading_lock:
        return _load_tokenizer(checkpoint)


def load_tower(checkpoint: Checkpoint, modality: Literal["image", "text"]) -> Tower:
    """Return the checkpoint's encoder of `modality`, in float32 on the device of `select_device`."""
    with _loading_lock:
        return _load_tower(checkpoint, modality)


@contextlib.contextmanager
def _prepare_loading(checkpoint: Checkpoint) -> Iterator[None]:
    """Reject custom architectures, and silence the reports about the weights that are skipped on purpose."""
    config, logging = read_config(checkpoint.name, checkpoint.directory), transformers.logging
    verbosity, had_progress_bar = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        with translate_model_errors(checkpoint.name):
            if "auto_map" in config and config.get("model_type") not in transformers.CONFIG_MAPPING:
                raise build_model_error(
                    checkpoint.name, "it needs code from its own repository, which CBIR Lab never runs."
                )
            yield
    finally:
        logging.set_verbosity(verbosity)
        if had_progress_bar:
            logging.enable_progress_bar()


@functools.lru_cache(64)
def _load_processor(checkpoint: Checkpoint) -> Any:
    with _prepare_loading(checkpoint):
        # A fixed backend keeps the features independent of which packages are installed.
        return transformers.AutoImageProcessor.from_pretrained(
            checkpoint.directory, backend="pil", **_LOAD_OPTIONS
        )


@functools.lru_cache(MAX_LOADED_TOWERS)
def _load_tokenizer(checkpoint: Checkpoint) -> Any:
    with _prepare_loading(checkpoint):
        if not any(checkpoint.directory.glob("tokenizer*.json")):  # Transformers would build an empty one
            raise CbirError(f"The model {checkpoint.name} has no tokenizer, so it can't take a text query.")
        return transformers.AutoTokenizer.from_pretrained(checkpoint.directory, **_LOAD_OPTIONS)


@functools.lru_cache(MAX_LOADED_TOWERS)
def _load_tower(checkpoint: Checkpoint, modality: str) -> Tower:
    with _prepare_loading(checkpoint):
        config = transformers.AutoConfig.from_pretrained(checkpoint.directory, **_LOAD_OPTIONS)
        if is_dual_encoder(transformers.MODEL_MAPPING.get(type(config), None)):
            # Without layers, the other tower takes no time to load and almost no memory.
            unused_config = getattr(config, "vision_config" if modality == "text" else "text_config", None)
            if hasattr(unused_config, "num_hidden_layers"):
                unused_config.num_hidden_layers = 0  # type: ignore[union-attr]
        elif modality == "text":
            raise CbirError(
                f"The model {checkpoint.name} has no text encoder, so it can't take a text query. "
                "Use an image-text model such as SigLIP or CLIP."
            )
        if hasattr(config, "mask_ratio"):  # a masked autoencoder would drop random patches
            config.mask_ratio = 0.0
        network, report = transformers.AutoModel.from_pretrained(
            checkpoint.directory,
            config=config,
            dtype=torch.float32,
            use_safetensors=True,
            output_loading_info=True,
            **_LOAD_OPTIONS,
        )
        missing_keys = {key for key in report["missing_keys"] if not key.endswith("mask_token")}
        if required_keys := sorted(key for key in missing_keys if not key.startswith("pooler.")):
            raise build_model_error(
                checkpoint.name, f"its weights lack {len(required_keys)} tensors, such as {required_keys[0]}."
            )
        network.eval().requires_grad_(False).to(select_device())
        return Tower(checkpoint.name, network, has_trained_pooler=not missing_keys)
