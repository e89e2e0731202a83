"""Registering a function of two arrays as a distance."""

from collections.abc import Callable
from typing import Any, overload

import numpy as np

from ..errors import SettingError
from ..matching import DISTANCES, CallableDistance, Distance
from ..runtime import normalize_key
from .user_function import UserFunction, apply_registration, format_label, get_summary

DistanceFunction = Callable[[np.ndarray, np.ndarray], Any]


@overload
def register_distance(function: DistanceFunction, /, **options: Any) -> DistanceFunction: ...
@overload
def register_distance(
    function: str | None = None, /, **options: Any
) -> Callable[[DistanceFunction], DistanceFunction]: ...
def register_distance(function: DistanceFunction | str | None = None, /, **options: Any) -> Any:
    """Register a distance. Use as `@cbir.register_distance` or `@cbir.register_distance(name=..., ...)`.

    Parameters
    ----------
    function : callable or str
        From query blocks of shape (m, d) and candidate blocks of shape (n, d), both float64, to finite
        distances of shape (m, n). They may be asymmetric or negative. A string is the `name`.
    name, label, summary : str, optional
        By default from the function's name and docstring.
    formula : str, optional
        LaTeX, in terms of the blocks h and g.
    histograms_only : bool, optional
        Whether to refuse descriptors that are not histograms.

    Returns
    -------
    function : callable
        `function` unchanged, or a decorator if none was given.
    """
    return apply_registration(_register_function, "register_distance", function, options)


def _register_function(
    function: DistanceFunction,
    *,
    name: str = "",
    label: str = "",
    summary: str = "",
    formula: str = "",
    histograms_only: bool = False,
) -> None:
    name = normalize_key(name or getattr(function, "__name__", ""))
    if isinstance(DISTANCES.get(name), Distance):
        raise SettingError(f"{name} is a built-in distance. Choose another name.")
    label = label or format_label(name)
    if any(other.label == label and other.name != name for other in DISTANCES.values()):
        label = f"{label} ({name})"
    user_function = UserFunction(function)
    entry = CallableDistance(
        name,
        label,
        summary or get_summary(function, "distance"),
        formula or rf"\text{{{name}}}(h, g)",
        user_function,
        user_function.compute_digest(),
        histograms_only,
    )
    DISTANCES.register(entry, replace=True)
