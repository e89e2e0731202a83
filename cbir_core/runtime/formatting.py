"""Counts and durations as text."""


def format_duration(seconds: float) -> str:
    """Format `seconds` as, for example, "40 s", "12 min" or "1.5 h"."""
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def format_count(count: int, singular: str, plural: str = "") -> str:
    """Format `count` with its noun, as in "1,000 images". `plural` defaults to `singular` + "s"."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"
