"""One measurement, and the Markdown table of them."""

from collections.abc import Iterable
from dataclasses import dataclass

HEADER = (
    "Job",
    "Images",
    "Through",
    "Score",
    "Time",
    "Peak memory",
    "Beside",
    "Its time",
    "Speed-up",
    "Target",
)


@dataclass(frozen=True)
class Row:
    """`interface` is library, command or page. Each `min_` and `max_` field is an optional target.

    `is_listed` says whether the manual shows the row. By default it shows those with a target.
    """

    job: str
    collection: str
    interface: str
    seconds: float
    peak_bytes: int | None = None
    peer: str = ""
    peer_seconds: float | None = None
    max_seconds: float | None = None
    max_bytes: float | None = None
    min_speedup: float | None = None
    max_slowdown: float | None = None
    min_score: float | None = None
    max_score: float | None = None
    score: float | None = None
    is_listed: bool | None = None

    @property
    def is_in_manual(self) -> bool:
        return bool(self.check_targets()) if self.is_listed is None else self.is_listed

    @property
    def speedup(self) -> float | None:
        return self.peer_seconds and self.peer_seconds / self.seconds

    def check_targets(self) -> dict[str, bool]:
        """Each target in words, and whether it was met."""
        results = {}
        if self.min_speedup and self.speedup:
            results[f"{self.min_speedup:g}x"] = self.speedup >= self.min_speedup
        if self.max_slowdown and self.speedup:
            results[f"within {self.max_slowdown:g}x"] = self.speedup * self.max_slowdown >= 1
        if self.max_seconds:
            results[format_time(self.max_seconds)] = self.seconds <= self.max_seconds
        if self.max_bytes and self.peak_bytes:
            results[format_memory(self.max_bytes)] = self.peak_bytes <= self.max_bytes
        if self.min_score and self.score is not None:
            results[f"at least {self.min_score:g}"] = self.score >= self.min_score
        if self.max_score and self.score is not None:
            results[f"at most {self.max_score:g}"] = self.score <= self.max_score
        return results

    def format_cells(self) -> tuple[str, ...]:
        verdicts = (
            f"{text}: {'met' if is_met else '**missed**'}" for text, is_met in self.check_targets().items()
        )
        return (
            self.job,
            self.collection,
            self.interface,
            "" if self.score is None else f"{self.score:.3f}",
            format_time(self.seconds),
            format_memory(self.peak_bytes) if self.peak_bytes else "",
            self.peer,
            format_time(self.peer_seconds) if self.peer_seconds else "",
            f"{self.speedup:.{2 if self.speedup < 2 else 1}f}x" if self.speedup else "",
            "; ".join(verdicts),
        )


def format_time(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def format_memory(size: float) -> str:
    return f"{size / 1e6:,.0f} MB"


def format_line(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cells) + " |"


def format_markdown(rows: list[Row]) -> str:
    """Columns that no row fills are left out."""
    table = [row.format_cells() for row in rows]
    used_columns = [column for column in range(len(HEADER)) if any(cells[column] for cells in table)]
    lines = [HEADER, ("---",) * len(HEADER), *table]
    return "\n".join(format_line(cells[column] for column in used_columns) for cells in lines)
