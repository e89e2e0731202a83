"""Methods from and to command-line options, URL parameters and method strings."""

from collections.abc import Mapping
from typing import Any

from ..errors import SettingError
from .method import Method, select_applicable
from .presets import PRESETS, find_preset, preset
from .quoting import PART_SEPARATOR, split_unquoted, unquote_value

METHOD_SETTINGS = "rerank", "search", "effort"
"""The settings that belong to a whole method rather than to a part."""


def build_method(options: Mapping[str, Any]) -> Method:
    """Build a method from command-line options or URL parameters.

    Parameters
    ----------
    options : mapping
        `preset`, `part`, METHOD_SETTINGS and Part's settings, which override the preset's. None means unset.

    Returns
    -------
    method : Method
    """
    settings = {name: value for name, value in options.items() if value not in (None, [], ())}
    if "preset" in settings:
        base = preset(settings.pop("preset")).format_options()
        if "part" in base and (overrides := sorted(settings.keys() - set(METHOD_SETTINGS))):
            raise SettingError(
                f"The preset {options['preset']!r} has several parts, so only rerank, search and effort "
                f"adjust it, not {', '.join(overrides)}. List the parts instead."
            )
        settings = select_applicable(base | settings) | settings
    return Method(parts=settings.pop("part", ()), **settings)


def parse_method(text: str) -> Method:
    """Parse a preset's name, or a method string such as "color + lbp weight=0.5 > diffusion".

    Either may be followed by `search=` and `effort=`.
    """
    text, options = _split_search_options(text)
    if text.strip().lower() in PRESETS:
        return build_method({"preset": text} | options)
    parts, *rerank = split_unquoted(">", text, max_splits=1)
    return Method(parts=split_unquoted(PART_SEPARATOR, parts), rerank="".join(rerank) or "none", **options)


def _split_search_options(text: str) -> tuple[str, dict[str, Any]]:
    """Return `text` without its `search=` and `effort=`, and their values."""
    options: dict[str, Any] = {}
    for name in ("search", "effort"):
        text, *tails = split_unquoted(rf"(?i)\s{name}\s*=\s*", text)
        for tail in tails:
            value, *remainder = split_unquoted(r"(?=[\s+>])", tail, max_splits=1)
            if options.setdefault(name, unquote_value(value)) != unquote_value(value):
                raise SettingError(f"The method string gives {name} two values.")
            text += "".join(remainder)
    return text, options


def format_method(method: Method) -> str:
    """Return the input of `parse_method` for `method`: its preset's name, or its method string."""
    entry = find_preset(method)
    return entry.name if entry else str(method)


def get_options(method: Method) -> dict[str, str | list[str]]:
    """Return the minimal input of `build_method` for `method`, using a preset if one equals it."""
    entry = find_preset(method)
    return {"preset": entry.name} if entry and entry.name != "default" else method.format_options()
