"""Queries that describe an image instead of showing one: words, or painted blocks."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..errors import SettingError
from ..features import FeatureMatrix, Layout, extract_features
from ..imaging import Colors, ColorsLike, WorkingImage, format_colors, paint_shades, parse_colors
from ..methods import Part

MAX_TEXT_LENGTH = 1000


class Description(NamedTuple):
    """A text query or a colour query. Exactly one attribute is set.

    Attributes
    ----------
    text : str or None
    colors : tuple of (r, g, b) or None, or None
        One colour, or one per block in row order with None for an unpainted block.
    """

    text: str | None = None
    colors: Colors | None = None

    def __str__(self) -> str:
        if self.colors is None:
            return f"“{self.text}”"
        if len(self.colors) > 1:
            return f"{sum(map(bool, self.colors))} of {len(self.colors)} blocks painted"
        return str(format_colors(self.colors)[0])

    @property
    def painted_blocks(self) -> tuple[int, ...] | None:
        """The indices of the painted blocks, or None unless some block is unpainted."""
        if self.colors is None or all(self.colors):
            return None
        return tuple(index for index, color in enumerate(self.colors) if color)


def parse_description(text: str | None = None, color: ColorsLike | None = None) -> Description | None:
    """Validate the `text` and `color` of a search. Return None if neither is given."""
    if text is None:
        return None if color is None else Description(colors=parse_colors(color))
    if color is not None:
        raise SettingError("text and color can't be combined. Name the colour in the text instead.")
    if not isinstance(text, str):
        raise SettingError(f"text must be a string, got {type(text).__name__}.")
    # Undecodable command-line bytes arrive as surrogates, which tokenizers reject.
    if not (words := " ".join(re.sub(r"[\x00-\x1f\ud800-\udfff]", " ", text).split())):
        raise SettingError('text is empty. Describe the image, as in "a red bus".')
    if len(words) > MAX_TEXT_LENGTH:
        raise SettingError(f"text has {len(words):,} characters. The maximum is {MAX_TEXT_LENGTH:,}.")
    return Description(text=words)


def encode_colors(part: Part, colors: Colors) -> FeatureMatrix:
    """Return one row: the features of a painting in shades of `colors`."""
    return extract_features(part.extractor, WorkingImage(paint_shades(colors, part.grid or 1)))


def encode_texts(part: Part, texts: Sequence[str]) -> FeatureMatrix:
    """Return one row per text, in the space of the part's image features."""
    assert part.entry.encode_text is not None  # `check_text_support` has passed
    return _pack_embeddings(part.entry.encode_text(list(texts), **part.values))


def combine_embeddings(queries: Sequence[FeatureMatrix], sample: FeatureMatrix) -> FeatureMatrix:
    """Return one row that ranks by the sum of the standard scores of the queries' cosine similarities.

    An image's similarities to other images vary several times more than a text's, so the plain mean of the
    two embeddings would rank almost as the image does.

    Parameters
    ----------
    queries : sequence of FeatureMatrix
        One embedding each.
    sample : FeatureMatrix
        The embeddings of the images over which the similarities are standardized.
    """
    embeddings = _normalize_rows(FeatureMatrix.concatenate(queries).to_dense()[:, 0])
    spreads = (embeddings @ _normalize_rows(sample.to_dense()[:, 0]).T).std(axis=1, keepdims=True)
    weighted = embeddings / spreads if spreads.all() else embeddings
    return _pack_embeddings(_normalize_rows(weighted.sum(axis=0, keepdims=True)))


def _normalize_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)


def _pack_embeddings(embeddings: np.ndarray) -> FeatureMatrix:
    return FeatureMatrix.from_rows(Layout(1, embeddings.shape[1], 0), list(embeddings.astype(np.float32)))
