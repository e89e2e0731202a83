"""The index and its components: query encoding, scoring, search backends, explanations and feedback."""

lazy from .backends import ApproximateBackend, SearchBackend
lazy from .building import assemble_index, build_index
lazy from .candidate_index import load_candidate_index
lazy from .catalog import Catalog
lazy from .context import ExampleImage, SearchContext
lazy from .descriptions import Description, parse_description
lazy from .distance_sample import search_with_distances
lazy from .distance_scale import measure_scale
lazy from .doubtful_labels import DoubtfulLabel, find_doubtful_labels
lazy from .duplicate_comparison import Relation
lazy from .duplicate_grouping import PARTS as DUPLICATE_PARTS
lazy from .duplicates import DuplicateGroup, DuplicateMember, Duplicates, find_duplicates
lazy from .explanation import Explanation, PartExplanation
lazy from .feedback import compute_example_distances, learn_distances
lazy from .index import Index, SearchResult
lazy from .inverted_file import InvertedFile, count_color_words
lazy from .neighbors import find_closest_pairs, is_search_exact
lazy from .partial_indexes import build_index_progressively
lazy from .patches import compare_patches, find_patch_part
lazy from .projection import Projection, compute_projection
lazy from .queries import QueryBatch, QueryEncoder
lazy from .query_paths import MemberPath, PathResolver, find_member
lazy from .representatives import select_representatives
lazy from .result_frame import ResultFrame
lazy from .scoring import BATCH_DISTANCES, Scorer
lazy from .small_world import GraphWalk, SmallWorldGraph

__all__ = [
    "BATCH_DISTANCES",
    "DUPLICATE_PARTS",
    "ApproximateBackend",
    "Catalog",
    "Description",
    "DoubtfulLabel",
    "DuplicateGroup",
    "DuplicateMember",
    "Duplicates",
    "ExampleImage",
    "Explanation",
    "GraphWalk",
    "Index",
    "InvertedFile",
    "MemberPath",
    "PartExplanation",
    "PathResolver",
    "Projection",
    "QueryBatch",
    "QueryEncoder",
    "Relation",
    "ResultFrame",
    "Scorer",
    "SearchBackend",
    "SearchContext",
    "SearchResult",
    "SmallWorldGraph",
    "assemble_index",
    "build_index",
    "build_index_progressively",
    "compare_patches",
    "compute_example_distances",
    "compute_projection",
    "count_color_words",
    "find_closest_pairs",
    "find_doubtful_labels",
    "find_duplicates",
    "find_member",
    "find_patch_part",
    "is_search_exact",
    "learn_distances",
    "load_candidate_index",
    "measure_scale",
    "parse_description",
    "search_with_distances",
    "select_representatives",
]
