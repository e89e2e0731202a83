"""A retrieval method as a value: its parts, its re-ranker, its text form, presets and grids."""

lazy from .diffusion import OVERLAP_WEIGHT
lazy from .method import (
    DEFAULT_DESCRIPTOR,
    DEFAULT_MATCHING,
    MAX_PARTS,
    Method,
    Part,
    list_factors,
    list_parameters,
    list_part_options,
    list_setting_spellings,
    list_valid_distances,
    list_valid_rerankers,
    list_valid_searches,
)
lazy from .parameter_grid import method_grid
lazy from .parsing import METHOD_SETTINGS, build_method, format_method, get_options, parse_method
lazy from .presets import PRESETS, find_preset, list_ablation_methods, paper_settings, preset
lazy from .query_support import TEXT_DESCRIPTOR, check_color_support, check_text_support, select_query_method
lazy from .reranking import RERANKERS, Reranker, RerankerContext, RerankerEntry
lazy from .search_modes import CANDIDATES_PER_EFFORT, EFFORT, SEARCH, SUGGESTED_EFFORTS

__all__ = [
    "CANDIDATES_PER_EFFORT",
    "DEFAULT_DESCRIPTOR",
    "DEFAULT_MATCHING",
    "EFFORT",
    "MAX_PARTS",
    "METHOD_SETTINGS",
    "OVERLAP_WEIGHT",
    "PRESETS",
    "RERANKERS",
    "SEARCH",
    "SUGGESTED_EFFORTS",
    "TEXT_DESCRIPTOR",
    "Method",
    "Part",
    "Reranker",
    "RerankerContext",
    "RerankerEntry",
    "build_method",
    "check_color_support",
    "check_text_support",
    "find_preset",
    "format_method",
    "get_options",
    "list_ablation_methods",
    "list_factors",
    "list_parameters",
    "list_part_options",
    "list_setting_spellings",
    "list_valid_distances",
    "list_valid_rerankers",
    "list_valid_searches",
    "method_grid",
    "paper_settings",
    "parse_method",
    "preset",
    "select_query_method",
]
