"""Local features: from the scale space to finding one object in another photo."""

from ..lesson import Step
from . import detection_steps, matching_steps, retrieval_steps

STEPS = (
    Step(
        "Scale space",
        "Subtract two blurs, and blobs of one size stand out.",
        detection_steps.render_scale_space,
    ),
    Step(
        "Detection",
        "A keypoint is where D, the difference of two blurs, peaks in position and scale.",
        detection_steps.render_detection,
        True,
    ),
    Step(
        "The descriptor",
        "The frame rotates and scales with the image, so its content stays.",
        detection_steps.render_descriptor,
        True,
    ),
    Step(
        "The ratio test",
        "Trust a match only if the second nearest is clearly further.",
        matching_steps.render_ratio_test,
        True,
    ),
    Step(
        "RANSAC",
        "Guess a transform from three matches, and count the matches that agree.",
        matching_steps.render_ransac,
        True,
    ),
    Step(
        "Visual words",
        "Cluster the descriptors, and similar patches share a number.",
        retrieval_steps.render_visual_words,
    ),
    Step(
        "A query by region",
        "Words shortlist the photos, and geometry finds the object.",
        retrieval_steps.render_region_query,
        True,
    ),
)
