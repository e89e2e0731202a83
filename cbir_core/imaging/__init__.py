"""From a file's bytes to the working image, and its color spaces."""

lazy from .color_spaces import SPACES, quantize_colors
lazy from .decoding import SIDE, get_image_size, has_image_signature, load_preview, load_working_image
lazy from .distortions import DISTORTIONS, rotate_and_scale, shuffle_tiles
lazy from .encoding import encode_data_url, encode_image
lazy from .heatmaps import HEATMAP_LEGEND, overlay_heatmap
lazy from .painting import Colors, ColorsLike, format_colors, paint_blocks, parse_colors
lazy from .regions import Region, RegionLike, parse_region
lazy from .shades import paint_shades
lazy from .tiff import CAMERA_RAW_REASON
lazy from .working_image import WorkingImage

__all__ = [
    "CAMERA_RAW_REASON",
    "DISTORTIONS",
    "HEATMAP_LEGEND",
    "SIDE",
    "SPACES",
    "Colors",
    "ColorsLike",
    "Region",
    "RegionLike",
    "WorkingImage",
    "encode_data_url",
    "encode_image",
    "format_colors",
    "get_image_size",
    "has_image_signature",
    "load_preview",
    "load_working_image",
    "overlay_heatmap",
    "paint_blocks",
    "paint_shades",
    "parse_colors",
    "parse_region",
    "quantize_colors",
    "rotate_and_scale",
    "shuffle_tiles",
]
