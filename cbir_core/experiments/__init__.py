"""Many evaluations at once: sweeps, their cost, simulated feedback and robustness."""

lazy from .cost_estimation import Cost, count_queries, estimate
lazy from .duplication import insert_copies, score_with_copies
lazy from .feedback_simulation import FeedbackScores, RoundScores, simulate_feedback
lazy from .recall_curve import RecallCurve, RecallPoint, measure_recall_curve
lazy from .resampling import HoldoutScores, sample_intervals, score_holdout_splits, simulate_chance
lazy from .robustness import rank_original
lazy from .subsets import sample_positions
lazy from .sweeps import Sweep, System, get_indexing_method, sweep

__all__ = [
    "Cost",
    "FeedbackScores",
    "HoldoutScores",
    "RecallCurve",
    "RecallPoint",
    "RoundScores",
    "Sweep",
    "System",
    "count_queries",
    "estimate",
    "get_indexing_method",
    "insert_copies",
    "measure_recall_curve",
    "rank_original",
    "sample_intervals",
    "sample_positions",
    "score_holdout_splits",
    "score_with_copies",
    "simulate_chance",
    "simulate_feedback",
    "sweep",
]
