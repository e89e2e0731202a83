"""The parameters that descriptors declare. Options, method strings, widgets and sweeps derive from them."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import limits
from ..errors import SettingError
from ..imaging import SPACES
from ..runtime import get_choice, normalize_key
from .histograms import WAVELET_VARIANTS

BOOLEANS = {"yes": True, "no": False, "true": True, "false": False}
_BIN_SEPARATOR = re.compile(r"\s*[x×*,]\s*|\s+")

PAPER_SCHEMES = {"hsv": (4, 8, 16), "yiq": (10, 32, 18), "ycbcr": (6, 12, 24)}
"""Girgis and Reda's bins per channel, in the order of their tables' columns."""


@dataclass(frozen=True)
class Parameter:
    """A keyword argument of a descriptor's function.

    Parameters
    ----------
    name : str
        A lower-case identifier.
    label, help : str
        For widgets and `--help`.
    default : hashable
    choices : mapping of value to label, optional
        The only valid values.
    parser : callable, optional
        From text to a hashable value, raising ValueError for invalid text. By default `type(default)`.
    formatter : callable, optional
        From a value to text without spaces that `parser` accepts. Numbers and strings need none.
    minimum, maximum : number, optional
        Inclusive bounds.
    label_template : str
        Its part of a method's label, with the fields `name`, `value` and `choice` (the value's label).
    portable : bool
        Whether `Part.replace_settings(descriptor=...)` passes the value on to the other descriptor.
    keyword : str
        Its name in a plug-in's signature. If that differs from `name`, it is accepted as an alias.
    affects_features : bool
        False for a setting of the index, which the function doesn't get. Its values share cached features.
    is_owner_only : bool
        Whether only the default is valid under `limits.HOSTED`, as for a value that names a file or download.
    """

    name: str
    label: str
    help: str
    default: Any
    choices: Mapping[Any, str] = field(default_factory=dict, hash=False)
    parser: Callable[[str], Any] | None = None
    formatter: Callable[[Any], str] | None = None
    minimum: float | None = None
    maximum: float | None = None
    label_template: str = ", {name} {value}"
    portable: bool = False
    keyword: str = ""
    affects_features: bool = True
    is_owner_only: bool = False

    def parse_value(self, raw_value: Any, preceding: Mapping[str, Any] = frozendict()) -> Any:
        """Return the canonical value for `raw_value`, or raise SettingError.

        Parameters
        ----------
        raw_value : str or value
        preceding : mapping
            The values of the parameters that the descriptor declares before this one.
        """
        if self.is_owner_only and limits.current == limits.HOSTED and raw_value != self.default:
            raise SettingError(
                f"On a shared server, {self.name} must be {self.default}. Run CBIR Lab locally to change it."
            )
        if self.choices:
            return get_choice(self.name, raw_value, {normalize_key(key): key for key in self.choices})
        if isinstance(self.default, bool):
            return get_choice(f"{self.name} value", raw_value, BOOLEANS)
        try:
            text = raw_value if isinstance(raw_value, str) else str(self.format_value(raw_value))
            value = (self.parser or type(self.default))(text)
        except (TypeError, ValueError) as error:
            raise SettingError(f"Invalid {self.name} {raw_value!r}: {error}.") from error
        if isinstance(value, float) and not np.isfinite(value):
            raise SettingError(f"Invalid {self.name} {raw_value!r}. Give a finite number.")
        if self.minimum is not None and value < self.minimum:
            raise SettingError(f"Invalid {self.name} {raw_value!r}. The minimum is {self.minimum}.")
        if self.maximum is not None and value > self.maximum:
            raise SettingError(f"Invalid {self.name} {raw_value!r}. The maximum is {self.maximum}.")
        return value

    def format_value(self, value: Any) -> Any:
        """Return `value` as JSON records it and the command line spells it."""
        return self.formatter(value) if self.formatter else value

    def format_label(self, value: Any) -> str:
        """Return `label_template` filled in for `value`."""
        choice = self.choices.get(value, value)
        return self.label_template.format(name=self.name, value=self.format_value(value), choice=choice)

    def list_suggestions(self, values: Mapping[str, Any]) -> list[Any]:
        """Return typical values for a menu, given the `values` of the part's other parameters."""
        return [self.default]

    def adapt_value(self, value: Any, settings: Mapping[str, Any]) -> Any:
        """Return the nearest valid value after the part's other `settings` have changed."""
        return value


@dataclass(frozen=True)
class BinsParameter(Parameter):
    """A Parameter with one bin count per channel of the preceding `space` parameter.

    Parameters
    ----------
    joint : bool
        True for one histogram over all channels, False for concatenated per-channel histograms.
    """

    joint: bool = True

    def parse_value(self, raw_value: Any, preceding: Mapping[str, Any] = frozendict()) -> tuple[int, ...]:
        space = preceding.get(SPACE.name, SPACE.default)
        channel_count = len(SPACES[space].channels)
        items = list(raw_value) if np.iterable(raw_value) and not isinstance(raw_value, str) else [raw_value]
        texts = [text for item in items for text in _BIN_SEPARATOR.split(str(item).strip().lower())]
        counts = tuple(int(text) if re.fullmatch("[0-9]{1,4}", text) else 0 for text in texts)
        if len(counts) in (1, 3) and len(set(counts)) == 1:
            counts = counts[:1] * channel_count
        if len(counts) != channel_count or min(counts) < 1 or max(counts) > (self.maximum or np.inf):
            expected = "one number, or one per channel such as 8x4x4"
            expected = expected if channel_count > 1 else f"one number for {space}"
            raise SettingError(
                f"Invalid {self.name} {raw_value!r}. Give {expected}, from 1 to {self.maximum}."
            )
        return counts

    def format_value(self, value: tuple[int, ...]) -> str:
        return "x".join(map(str, value if self.joint or len(set(value)) > 1 else value[:1]))

    def list_suggestions(self, values: Mapping[str, Any]) -> list[Any]:
        if not self.joint:
            return [4, 8, 16, 32, 64, 256]
        return sorted({2, *PAPER_SCHEMES.get(values.get(SPACE.name, ""), (4, 8, 16)), 32})

    def adapt_value(self, value: tuple[int, ...], settings: Mapping[str, Any]) -> tuple[int, ...]:
        return value[: len(SPACES[SPACE.parse_value(settings.get(SPACE.name) or SPACE.default)].channels)]


SPACE = Parameter(
    "space",
    "Colour space",
    "The colour space of the channels.",
    "hsv",
    {name: space.label for name, space in SPACES.items()},
    label_template=", {choice}",
    portable=True,
)
BINS = BinsParameter(
    "bins",
    "Bins",
    "Bins per channel: one number, or one per channel such as 8x4x4.",
    8,
    minimum=1,
    maximum=32,
    label_template=" {value}",
)
GRID = Parameter(
    "grid",
    "Partition into blocks",
    "Blocks per side. Each block gets a vector of its own.",
    2,
    {side: f"{side} × {side}" for side in (1, 2, 4)},
)
READING = Parameter(
    "reading",
    "Reading of the paper",
    "How the Haar bands become histograms.",
    "literal",
    {name: reading.label for name, reading in WAVELET_VARIANTS.items()},
    label_template=" ({value})",
    portable=True,
)
