"""The Cartesian product of settings, as methods."""

import itertools
import math
from typing import Any

import numpy as np

from ..errors import LimitError, SettingError
from .method import Method, select_applicable

MAX_SETTINGS = 2000
MAX_COMBINATIONS = 10 * MAX_SETTINGS


def method_grid(**choices: Any) -> list[Method]:
    """List every valid combination of the given values, once each.

    Parameters
    ----------
    **choices
        For any of `Method`'s settings, one value or an iterable of values. A setting is applied only
        to the methods that take it.

    Returns
    -------
    methods : list of Method

    Raises
    ------
    SettingError
        If a value is valid in no combination.
    """
    factors = {name: values for name, choice in choices.items() if (values := _list_values(choice))}
    if (count := math.prod(map(len, factors.values()))) > MAX_COMBINATIONS:
        raise LimitError(
            f"The grid has {count:,} combinations; a sweep takes at most {MAX_SETTINGS:,} settings."
        )
    methods: dict[Method, dict[str, Any]] = {}
    errors: dict[tuple[str, str], SettingError | None] = {}  # by (name, value); None once it was valid
    for combination in itertools.product(*factors.values()):
        options = dict(zip(factors, combination, strict=True))
        try:
            options = select_applicable(options)
            methods.setdefault(Method(**options), options)
            errors |= {(name, str(value)): None for name, value in options.items()}
        except SettingError as error:
            errors = {(name, str(value)): error for name, value in options.items()} | errors
    if first_error := next(filter(None, errors.values()), None):
        raise first_error
    # Method raises the error for a setting that applies to none of the methods.
    for name in sorted(factors.keys() - {name for name, _ in errors}):
        for value in factors[name]:
            Method(**next(iter(methods.values())) | {name: value})
    if len(methods) > MAX_SETTINGS:
        raise LimitError(f"The grid has {len(methods):,} settings; a sweep takes at most {MAX_SETTINGS:,}.")
    return list(methods)


def _list_values(choice: Any) -> list[Any]:
    if isinstance(choice, str | bytes) or not np.iterable(choice):
        return [] if choice is None else [choice]
    return list(itertools.islice(choice, MAX_COMBINATIONS + 1))  # a generator may be infinite
