"""Check the four tasks against small examples that can be worked by hand: python check.py"""

import runpy
import sys
from pathlib import Path
from unittest import mock

import numpy as np

import cbir_core as cbir

COLORS = np.array([[[0, 0, 0], [63, 64, 128]], [[255, 0, 0], [255, 255, 255]]], np.uint8)
CODES = np.array([[0, 5, 5, 5, 5], [5, 5, 5, 5, 0], [5, 5, 5, 5, 5], [5, 0, 5, 5, 5]])
INTERIOR = np.array([[0, 0, 0, 0, 0], [0, 1, 1, 0, 0], [0, 0, 1, 1, 0], [0, 0, 0, 0, 0]], bool)
SPECKLE = np.pad([[1]], 2)
AROUND_SPECKLE = np.pad(np.array([[1, 0, 1], [0, 0, 0], [1, 0, 1]], bool), 1)
QUERIES = np.array([[255, 0, 0], [1, 127, 127]]) / 255
CANDIDATES = np.array([[0, 255, 0], [127, 1, 127], [255, 0, 0]]) / 255

# For each task's function: (arguments, expected result) pairs.
EXAMPLES = {
    "quantize_colors": [((COLORS, 4), [[0, 6], [48, 63]]), ((COLORS, 2), [[0, 1], [4, 7]])],
    "find_interior_pixels": [((CODES,), INTERIOR), ((SPECKLE,), AROUND_SPECKLE)],
    "count_pixels": [((CODES, INTERIOR, 8), [3, 0, 0, 0, 0, 13, 0, 0, 0, 0, 0, 0, 0, 4, 0, 0])],
    "compute_log_distances": [((QUERIES, CANDIDATES), [[16.0, 9.0, 0.0], [9.0, 12.0, 21.0]])],
}
DTYPE_NAMES = {"b": "booleans", "i": "integers", "u": "integers", "f": "floats"}


def load_functions():
    """Run the plug-in without registering it, since registration calls the unfinished functions."""
    skip_registration = mock.Mock(return_value=lambda function: function)
    with mock.patch.multiple(cbir, register=skip_registration, register_distance=skip_registration):
        return runpy.run_path(str(Path(__file__).with_name("border_interior.py")))


def describe_failure(function, arguments, expected):
    """Return how `function(*arguments)` differs from `expected`, or "" if it doesn't."""
    actual, expected = np.asarray(function(*arguments)), np.asarray(expected)
    dtype_name = DTYPE_NAMES[expected.dtype.kind]
    if DTYPE_NAMES.get(actual.dtype.kind) != dtype_name:
        return f"it must return an array of {dtype_name}, but returned:\n{actual!r}"
    if actual.shape != expected.shape or not np.allclose(actual, expected):
        return f"for the arguments\n{arguments}\nit must return\n{expected}\nbut returned\n{actual}"
    return ""


def check_tasks():
    """Print one result per task, and return the number of tasks that failed."""
    functions, failure_count = load_functions(), 0
    for number, (name, examples) in enumerate(EXAMPLES.items(), 1):
        function = functions[name]
        try:
            failures = [text for example in examples if (text := describe_failure(function, *example))]
        except NotImplementedError:
            failures = ["not written yet"]
        print(f"Task {number}, {name}: {failures[0] if failures else 'correct'}")
        failure_count += bool(failures)
    return failure_count


if __name__ == "__main__":
    sys.exit(check_tasks())
