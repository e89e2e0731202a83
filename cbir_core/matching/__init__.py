"""From two images' blocks to one distance, and from distances to a ranking."""

lazy from .asmk import AsmkScorer, CodeBatch
lazy from .assignment import MATCHINGS, MAX_BLOCKS, Matching
lazy from .callable_distance import CallableDistance, CallableScorer
lazy from .candidate_distances import compute_candidate_distances
lazy from .correspondences import (
    NearestNeighbors,
    compute_match_errors,
    find_counterparts,
    find_nearest_keypoints,
)
lazy from .cosine_product import CosineProduct
lazy from .distances import DISTANCES, Distance, compute_difference, compute_minimum, compute_product
lazy from .geometric import (
    CHANCE_INLIERS,
    MAX_DISTANCE_RATIO,
    UNIT_SQUARE,
    GeometricVerifier,
    Geometry,
    project_points,
)
lazy from .pairwise import TiledScorer
lazy from .partial_matching import PartialMatching
lazy from .pruning import Pruning
lazy from .ranking import rank_distances, select_top_k
lazy from .ransac import RansacTrials, run_ransac_trials
lazy from .root_distances import compute_root_distances
lazy from .tiles import Tiles

__all__ = [
    "CHANCE_INLIERS",
    "DISTANCES",
    "MATCHINGS",
    "MAX_BLOCKS",
    "MAX_DISTANCE_RATIO",
    "UNIT_SQUARE",
    "AsmkScorer",
    "CallableDistance",
    "CallableScorer",
    "CodeBatch",
    "CosineProduct",
    "Distance",
    "GeometricVerifier",
    "Geometry",
    "Matching",
    "NearestNeighbors",
    "PartialMatching",
    "Pruning",
    "RansacTrials",
    "TiledScorer",
    "Tiles",
    "compute_candidate_distances",
    "compute_difference",
    "compute_match_errors",
    "compute_minimum",
    "compute_product",
    "compute_root_distances",
    "find_counterparts",
    "find_nearest_keypoints",
    "project_points",
    "rank_distances",
    "run_ransac_trials",
    "select_top_k",
]
