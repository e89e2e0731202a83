"""The course: lessons of steps, one idea a step. Each lesson is a subpackage that defines `STEPS`."""

import importlib

from .lesson import Step

LESSON_TITLES = {
    "color": "Colour",
    "texture": "Texture",
    "keypoints": "Keypoints",
    "indexing": "Indexing",
    "evaluation": "Evaluation",
}

FIXED_METHODS = {"texture": "the lesson's own descriptors", "keypoints": "SIFT keypoints"}
"""What these lessons show, whatever the sidebar's method."""


def load_steps(lesson: str) -> tuple[Step, ...]:
    """Import only this lesson, so that the others' libraries cost no time or memory."""
    return importlib.import_module(f".{lesson}", __name__).STEPS
