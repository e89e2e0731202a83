"""Evaluation: the measures, and the ways in which a score misleads."""

from ..lesson import Step
from . import comparison_steps, marking_steps, protocol_steps, uncertainty_steps

STEPS = (
    Step("Precision at k", "Mark the results, then count the first k.", marking_steps.render_precision, True),
    Step(
        "Average precision",
        "Take the precision at every hit, so that order counts.",
        marking_steps.render_average_precision,
        True,
    ),
    Step("nDCG", "Grade the results, and discount each by its rank.", marking_steps.render_ndcg),
    Step("Chance", "A score means little until you know a shuffle's.", protocol_steps.render_chance),
    Step(
        "Protocols",
        "One method on one collection has many scores.",
        protocol_steps.render_protocols,
        True,
    ),
    Step("Duplicates", "Copies raise the score and find nothing new.", protocol_steps.render_duplicates),
    Step("Intervals", "Other queries would give another score.", uncertainty_steps.render_intervals),
    Step(
        "Paired tests",
        "Compare two methods query by query.",
        uncertainty_steps.render_paired_test,
        True,
    ),
    Step(
        "Overfitting a sweep",
        "The winner of a sweep is partly good and partly lucky.",
        uncertainty_steps.render_overfitting,
        True,
    ),
    Step("Feedback", "Score feedback only on images not yet judged.", comparison_steps.render_feedback),
    Step(
        "Handcrafted or learned",
        "Features can be designed, or learned from images.",
        comparison_steps.render_learned_features,
    ),
)
