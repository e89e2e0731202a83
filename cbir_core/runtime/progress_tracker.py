"""Progress as text: the count, the rate and the time remaining."""

import time

from .formatting import format_duration


class ProgressTracker:
    def __init__(self) -> None:
        self.text, self.fraction = "Starting", 0.0
        self._stage, self._update_count, self._start = "", 0, (0.0, 0)

    def update(self, stage: str, done: int, total: int) -> None:
        if stage != self._stage or done < self._start[1]:
            self._stage, self._update_count = stage, 0
        self._update_count += 1
        if self._update_count <= 2:  # the first step includes loading and JIT compilation
            self._start = time.monotonic(), done
        seconds, completed_count = time.monotonic() - self._start[0], done - self._start[1]
        text = f"{stage}: {done:,}" + (f" of {total:,}" if total else "")
        if completed_count and seconds > 0.2 and total:
            rate = completed_count / seconds
            text += f", {rate:,.{int(rate < 10)}f} a second, {format_duration((total - done) / rate)} left"
        self.text, self.fraction = text, min(done / total, 1) if total else 0.0
