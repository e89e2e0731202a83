"""The patches that make a query and a result similar under a pretrained model."""

from ..descriptors import PatchMap
from ..imaging import WorkingImage
from ..methods import Method, Part, check_text_support

type PatchMaps = tuple[PatchMap | None, PatchMap]


def find_patch_part(method: Method) -> Part | None:
    """Return the part with the largest weight among those that can compare patches, or None."""
    parts = [part for part in method.parts if part.entry.compare_patches]
    return max(parts, key=lambda part: part.weight, default=None)


def compare_patches(
    method: Method, result: WorkingImage, image: WorkingImage | None, text: str | None
) -> PatchMaps | None:
    """See `Index.explain_patches`. Return None without a part that has patches, or without a query."""
    if (part := find_patch_part(method)) is None or (compare := part.entry.compare_patches) is None:
        return None
    image_maps = None if image is None else compare(image, result, **part.values)
    if text is None:
        return image_maps
    check_text_support(method)
    return image_maps[0] if image_maps else None, compare(text, result, **part.values)[1]
