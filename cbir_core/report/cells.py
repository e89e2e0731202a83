"""The values in a table, and their text form."""

import math
from dataclasses import dataclass

MISSING_VALUE = "–"


@dataclass(frozen=True)
class ComparisonCell:
    """A published value beside the measured one.

    Parameters
    ----------
    published : float
        NaN if nothing was published.
    measured : float
    format_specs : (str, str)
        The format specification of each.
    """

    published: float
    measured: float
    format_specs: tuple[str, str]

    def format_values(self) -> dict[str, str]:
        return {
            "published": _format_number(self.published, self.format_specs[0]),
            "measured": _format_number(self.measured, self.format_specs[1]),
        }


class BoldText(str):
    """Text that Markdown, HTML and LaTeX tables set in bold."""


type Cell = str | int | float | ComparisonCell | None


def _format_number(value: float, format_spec: str) -> str:
    return MISSING_VALUE if math.isnan(value) else format(value, format_spec)


def format_cell(cell: Cell) -> str:
    """Return the text of a cell: three decimals for a float, a dash for NaN, and "" for None."""
    if isinstance(cell, ComparisonCell):
        return " / ".join(cell.format_values().values())
    if isinstance(cell, float):
        return _format_number(cell, ".3f")
    return "" if cell is None else cell if isinstance(cell, BoldText) else str(cell)


def format_interval(low: float, high: float) -> str:
    """Return an interval as in "0.250 to 0.300"."""
    return f"{low:.3f} to {high:.3f}"
