"""The Descriptor of a pretrained model. Declaring one imports neither PyTorch nor Transformers."""

from dataclasses import dataclass
from typing import Any

from ..base import BatchedFunction, Descriptor, ModelWeights
from ..parameters import Parameter
from . import attribution, checkpoints, embedding, preprocessing


@dataclass(frozen=True)
class ModelParameter(Parameter):
    """A Parameter whose default is implied by the descriptor's label."""

    def format_label(self, value: Any) -> str:
        return "" if value == self.default else super().format_label(value)


def _parse_model(text: str) -> str:
    if not text.strip() or not text.isprintable():
        raise ValueError("expected a model's name on Hugging Face, or a directory")
    return text


def declare_model(
    name: str, label: str, summary: str, default_model: str, relative_cost: float, *, has_text: bool = False
) -> Descriptor:
    """Declare a descriptor whose `model` parameter takes any Transformers image or image-text model.

    Parameters
    ----------
    name, label, summary : str
    default_model : str
        A repository on Hugging Face.
    relative_cost : float
        That of `default_model`. See `Descriptor`.
    has_text : bool
        Whether the descriptor accepts text queries.

    Returns
    -------
    descriptor : Descriptor
    """
    model = ModelParameter(
        "model",
        "Model",
        "A Transformers image or image-text model: its name on Hugging Face, or its directory.",
        default_model,
        parser=_parse_model,
        label_template=" ({value})",
        is_owner_only=True,
    )
    return Descriptor(
        name,
        label,
        summary,
        BatchedFunction(preprocessing.preprocess_image, embedding.embed_images),
        (model,),
        distance="cosine",
        relative_cost=relative_cost,
        check_dependencies=checkpoints.check_dependencies,
        native_side=preprocessing.NATIVE_SIDE,
        weights=ModelWeights(
            checkpoints.get_local_revision,
            checkpoints.resolve_revision,
            checkpoints.get_download_bytes,
            checkpoints.ensure_checkpoint,
        ),
        encode_text=embedding.encode_text if has_text else None,
        compare_patches=attribution.compare_patches,
    )
