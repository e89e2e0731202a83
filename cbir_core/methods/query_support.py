"""Which methods can answer text and colour queries, and the defaults for those that can't."""

import math
from collections.abc import Container

from ..errors import SettingError
from ..imaging import ColorsLike, parse_colors
from .method import Method, Part

TEXT_DESCRIPTOR = "siglip"
COLOR_DESCRIPTORS = ("color", "bin-sums")
"""The descriptors that only count colours. Any other would also measure the texture of the painting."""
COLOR_BINS = (18, 6, 4)
LAYOUT_MATCHING = "aligned"


def select_query_method(
    method: Method, *, text: bool = False, color: bool | ColorsLike = False, keep: Container[str] = ()
) -> Method:
    """Return `method` if it can answer this kind of query, and otherwise the default that can.

    Two defaults of image search can't answer colours, and are replaced. HSV 8x8x8 has one hue bin for red,
    orange and gold, and becomes 18x6x4. MSHP ignores where a block lies, and becomes the aligned matching.

    Parameters
    ----------
    method : Method
    text : bool
        The default for text is `siglip`.
    color : bool, or colours as in `parse_colors`
        The default for colours is the block colour histogram. Given 4 or 16 colours, the result has that
        many blocks. Given one, the grid and the matching are kept. True stands for one colour per block.
    keep : container of str
        The settings that the user chose explicitly, among "bins", "grid" and "matching". They are kept.

    Returns
    -------
    method : Method
    """
    if text:
        return Method(TEXT_DESCRIPTOR) if _find_text_obstacle(method) else method
    if color is False or color is None:
        return method
    method = Method() if _find_color_obstacle(method) else method
    color_count = None if color is True else len(parse_colors(color))
    parts = [_adapt_to_colors(part, color_count, keep) for part in method.parts]
    return method.replace_parts(parts)


def _adapt_to_colors(part: Part, color_count: int | None, keep: Container[str]) -> Part:
    default = Part()
    has_default_bins = (part.entry, part.space, part.bins) == (default.entry, default.space, default.bins)
    if has_default_bins and "bins" not in keep:
        part = part.replace_settings(bins=COLOR_BINS)
    if color_count == 1:
        return part
    if color_count and "grid" not in keep:
        part = part.replace_settings(grid=math.isqrt(color_count))
    if part.blocks > 1 and part.matching == default.matching and "matching" not in keep:
        part = part.replace_settings(matching=LAYOUT_MATCHING)
    return part


def check_text_support(method: Method) -> None:
    """Raise SettingError unless `method` can answer a text query."""
    if obstacle := _find_text_obstacle(method):
        raise SettingError(
            f"The method '{method}' can't answer a text query: {obstacle}. "
            f"Use the descriptor {TEXT_DESCRIPTOR}, with its default settings."
        )


def check_color_support(method: Method, color_count: int = 1) -> None:
    """Raise SettingError unless `method` can answer a query of `color_count` colours."""
    if obstacle := _find_color_obstacle(method):
        raise SettingError(
            f"The method '{method}' can't answer a colour query: {obstacle}. "
            f"Use the descriptor {' or '.join(COLOR_DESCRIPTORS)}."
        )
    for part in method.parts:
        if color_count not in (1, part.blocks):
            counts = " or ".join(map(str, sorted({1, part.blocks})))
            raise SettingError(
                f"Got {color_count} colours, but '{part}' has grid={part.grid}, which takes {counts}. "
                f"Change the count, or use grid={math.isqrt(color_count)}."
            )


def _find_text_obstacle(method: Method) -> str | None:
    for part in method.parts:
        if part.entry.encode_text is None:
            return f"{part.descriptor} has no text encoder"
        if part.whiten:
            return "whitening is fitted to images, whose embeddings have another mean than those of texts"
        if part.distance != "cosine":
            return f"texts are compared by distance=cosine, not {part.distance}"
    return None


def _find_color_obstacle(method: Method) -> str | None:
    for part in method.parts:
        if part.descriptor not in COLOR_DESCRIPTORS:
            return f"{part.descriptor} is not a plain colour histogram"
        if part.whiten:
            return "whitening merges the blocks, so it requires whiten=no"
    return None
