"""The keyword parameters of a plug-in's function, as the settings of a descriptor."""

import annotationlib
import inspect
import re
from collections.abc import Callable
from typing import Any, Literal, get_args, get_origin

from ..descriptors import RESERVED_NAMES, Parameter
from ..errors import SettingError

_SETTING_TYPES = (bool, int, float, str)
_KEYWORD_KINDS = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)

QUALIFIED_NAMES = frozenset(RESERVED_NAMES).union(
    """
    against baseline bin box browser category change channel collection color count_query crossover explain
    export feedback find gain ground_truth help image images index_bytes json k labels ladder lesson list map
    matrix measure measures method method_version name other output page pair paper per_category picks plugin
    point port precision protocol queries query_set rebuild recall region result right rounds row run rung
    runs seconds seed self set short shuffle side skipped source spot step table text turn vectors view wrong
    yes copies outliers spans text_only text_queries query_count efforts projector
    """.split()  # noqa: SIM905
)
"""Settings share a namespace with these URL parameters, options and exported fields."""


def derive_parameters(function: Callable[..., Any], descriptor_name: str) -> list[Parameter]:
    """Declare a setting for each keyword parameter that is an int, float, bool, str or Literal.

    Parameters
    ----------
    function : callable
        Its first parameter is the image. Those of other types, or with a leading underscore, keep their
        defaults.
    descriptor_name : str
        The prefix of a setting whose keyword is in QUALIFIED_NAMES.

    Returns
    -------
    parameters : list of Parameter
    """
    try:
        signature = inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF)
    except ValueError:  # some compiled functions have no signature
        return []
    parameters: dict[str, Parameter] = {}
    for argument in list(signature.parameters.values())[1:]:
        keyword, name = argument.name, argument.name.lower()
        if argument.kind not in _KEYWORD_KINDS or keyword.startswith("_"):
            continue
        if name in QUALIFIED_NAMES:
            name = re.sub(r"\W|^(?=\d)", "_", f"{descriptor_name}_{name}")
        if declaration := _declare_type(argument.default, _evaluate_annotation(argument, function)):
            label, help_text = keyword.replace("_", " ").capitalize(), f"The plug-in's parameter {keyword}."
            parameter = Parameter(name, label, help_text, keyword=keyword, **declaration)
            if _has_valid_default(parameter):
                parameters.setdefault(name, parameter)
    return list(parameters.values())


def _evaluate_annotation(argument: inspect.Parameter, function: Callable[..., Any]) -> Any:
    """`from __future__ import annotations` leaves annotations as strings."""
    if not isinstance(argument.annotation, str):
        return argument.annotation
    try:
        reference = annotationlib.ForwardRef(argument.annotation, owner=inspect.unwrap(function))
        return reference.evaluate()
    except Exception:  # any text is a legal annotation
        return None


def _declare_type(default: Any, annotation: Any) -> dict[str, Any]:
    """Return Parameter's arguments for the type, or none if it is not a setting's."""
    if type(default) not in _SETTING_TYPES:
        return {}
    if get_origin(annotation) is Literal and default in get_args(annotation):
        values = [value for value in get_args(annotation) if type(value) in _SETTING_TYPES]
        return {"default": default, "choices": {value: str(value) for value in values if _is_token(value)}}
    if annotation is float and type(default) is int:
        return {"default": float(default)}
    return {"default": default, "parser": _parse_token if isinstance(default, str) else None}


def _has_valid_default(parameter: Parameter) -> bool:
    try:
        return _is_token(parameter.parse_value(parameter.default))
    except SettingError:  # such as infinity
        return False


def _is_token(value: Any) -> bool:
    """Whether a method string can hold `value`."""
    return not isinstance(value, str) or not re.search(r"[\s+>]", value)


def _parse_token(text: str) -> str:
    if not _is_token(text):
        raise ValueError("a setting can't contain whitespace, + or >")
    return text
