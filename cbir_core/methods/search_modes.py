"""The settings `search` and `effort`: whether a query is compared with every image."""

from ..descriptors import Parameter
from ..errors import SettingError

EXACT, APPROXIMATE = "exact", "approximate"
DEFAULT_EFFORT = 64
CANDIDATES_PER_EFFORT = 16
SUGGESTED_EFFORTS = 1, 2, 4, 8, 16, 32, 64, 128

SEARCH = Parameter(
    "search",
    "Search",
    "An exact search scores every image. An approximate one scores the candidates from an inverted file: "
    "it is faster in a large collection, and may miss results.",
    EXACT,
    {EXACT: "Exact", APPROXIMATE: "Approximate"},
)
EFFORT = Parameter(
    "effort",
    "Effort",
    f"How many lists an approximate search scans. It ranks at most {CANDIDATES_PER_EFFORT} images per list.",
    DEFAULT_EFFORT,
    minimum=1,
    maximum=4096,
)


def parse_search(search: str | None, effort: int | str | None) -> tuple[str, int | None]:
    """Return the canonical `search` and `effort`, or raise SettingError. An exact search has no effort."""
    if SEARCH.parse_value(search or EXACT) == APPROXIMATE:
        return APPROXIMATE, EFFORT.parse_value(DEFAULT_EFFORT if effort is None else effort)
    if effort is not None:
        raise SettingError(f"effort={effort} applies only to search={APPROXIMATE}.")
    return EXACT, None
