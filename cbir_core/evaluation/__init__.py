"""Scoring rankings against labels or ground truth, with intervals and significance tests."""

lazy from .comparability import describe_skipped, require_comparable
lazy from .confusion import get_largest_categories
lazy from .evaluator import evaluate
lazy from .formulas import RECALL_LEVELS, compute_precision, compute_recall, find_relevant_ranks
lazy from .judged_ranking import JudgedRanking, judge_rankings
lazy from .measures import (
    DEFAULT_MEASURES,
    MEASURES,
    Measure,
    MeasureInfo,
    MeasureNames,
    format_measure_names,
    get_measures_key,
    parse_measure,
    resolve_measures,
    score_ranking,
)
lazy from .protocol import Protocol, build_protocol, parse_query_list, read_queries
lazy from .query_selection import ALL_QUERIES, QuerySelection, has_categories, select_queries
lazy from .rankings import WHOLE_MATRIX_IMAGES, iterate_distance_batches, plan_rankings, rank_under_protocol
lazy from .result import Evaluation, get_provenance
lazy from .significance import Difference, PairedComparison, PairedComparisons, compare
lazy from .single_query import QueryJudgments, judge_by_labels, judge_by_topic, judge_member
lazy from .statistics import (
    PERMUTATION_COUNT,
    PERMUTATION_SEED,
    SIGNIFICANCE_LEVEL,
    ConfidenceInterval,
    average_bounds,
    compute_query_weights,
    estimate_category_mean,
)
lazy from .text_queries import format_prompt

__all__ = [
    "ALL_QUERIES",
    "DEFAULT_MEASURES",
    "MEASURES",
    "PERMUTATION_COUNT",
    "PERMUTATION_SEED",
    "RECALL_LEVELS",
    "SIGNIFICANCE_LEVEL",
    "WHOLE_MATRIX_IMAGES",
    "ConfidenceInterval",
    "Difference",
    "Evaluation",
    "JudgedRanking",
    "Measure",
    "MeasureInfo",
    "MeasureNames",
    "PairedComparison",
    "PairedComparisons",
    "Protocol",
    "QueryJudgments",
    "QuerySelection",
    "average_bounds",
    "build_protocol",
    "compare",
    "compute_precision",
    "compute_query_weights",
    "compute_recall",
    "describe_skipped",
    "estimate_category_mean",
    "evaluate",
    "find_relevant_ranks",
    "format_measure_names",
    "format_prompt",
    "get_largest_categories",
    "get_measures_key",
    "get_provenance",
    "has_categories",
    "iterate_distance_batches",
    "judge_by_labels",
    "judge_by_topic",
    "judge_member",
    "judge_rankings",
    "parse_measure",
    "parse_query_list",
    "plan_rankings",
    "rank_under_protocol",
    "read_queries",
    "require_comparable",
    "resolve_measures",
    "score_ranking",
    "select_queries",
]
