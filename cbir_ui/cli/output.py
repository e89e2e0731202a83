"""Results go to standard output; progress and warnings go to standard error."""

import contextlib
import json
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

lazy from rich.console import Console
lazy from rich.progress import BarColumn
lazy from rich.progress import Progress as ProgressBar
lazy from rich.table import Table as RichTable
lazy from rich.text import Text

from cbir_core.datasets import Collection, Skipped
from cbir_core.report import Report, Table
from cbir_core.runtime import Progress, ProgressTracker

from ..exports import FORMATS, render, render_figure_files
from .destinations import FIGURE_PLACEHOLDER, check_exports, write_atomically

MAX_WARNINGS = 10


def escape_control_characters(text: str) -> str:
    """Escape control characters other than newline, which a file name can contain."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029]", lambda match: repr(match[0])[1:-1], text)


def print_warning(text: str) -> None:
    print(escape_control_characters(text), file=sys.stderr)


def print_output(text: str) -> None:
    print(escape_control_characters(text))


def print_json(data: Any) -> None:
    print(json.dumps(data, indent=1))


def print_table(table: Table) -> None:
    """Print the cells as plain text, never wrapped or truncated, with numeric columns right-aligned."""
    header, *rows = (
        [Text(escape_control_characters(cell).replace("\n", " ")) for cell in row]
        for row in [table.columns, *table.format_rows()]
    )
    layout = RichTable(box=None, pad_edge=False)
    for heading, *cells in zip(header, *rows, strict=True):
        has_words = any(re.search(r"[^\W\d]{3}", cell.plain) for cell in cells)
        layout.add_column(heading, justify="left" if has_words else "right", no_wrap=True)
    for row in rows:
        layout.add_row(*row)
    print_output(table.title)
    for segments in Console(width=sys.maxsize).render_lines(layout, pad=False):
        print("".join(segment.text for segment in segments).rstrip())


def print_skipped(collection: Collection, skipped: Sequence[Skipped]) -> None:
    warnings = [f"Skipped {path}: {reason}" for path, reason in skipped]
    warnings += [f"{location}: {reason}" for location, reason in collection.unmatched_rows]
    for warning in warnings[:MAX_WARNINGS]:
        print_warning(warning)
    if len(warnings) > MAX_WARNINGS:
        print_warning(f"... and {len(warnings) - MAX_WARNINGS:,} more. `cbir index --json` lists them all.")


@contextlib.contextmanager
def show_progress() -> Iterator[Progress]:
    """Yield a progress callback that updates a bar on a terminal, and otherwise prints a line every 3 s.

    Standard output is redirected to standard error meanwhile, so that a plug-in can't corrupt the results.
    """
    tracker, last_display_time = ProgressTracker(), time.monotonic()
    bar: ProgressBar | None = None

    def report_progress(stage: str, done: int, total: int) -> None:
        nonlocal bar, last_display_time
        tracker.update(stage, done, total)
        if time.monotonic() - last_display_time < (0.25 if sys.stderr.isatty() else 3):
            return
        last_display_time = time.monotonic()
        if not sys.stderr.isatty():
            print_warning(tracker.text)
            return
        if bar is None:
            bar = ProgressBar(
                BarColumn(20), "{task.description}", console=Console(stderr=True), transient=True
            )
            bar.add_task("")
            bar.start()
        bar.update(bar.task_ids[0], description=tracker.text, completed=tracker.fraction, total=1)

    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield report_progress
    finally:
        if bar:
            bar.stop()


def write_file(file: Path, chunks: Iterable[bytes]) -> None:
    write_atomically(file, chunks)
    print_warning(f"Wrote {file}")


def _write_figure_files(template: Path, figures: list, description: str) -> None:
    contents = render_figure_files(figures, template.suffix, description=description)
    files = [template.with_name(template.name.replace(FIGURE_PLACEHOLDER, stem)) for stem in contents]
    check_exports(files)
    for file, content in zip(files, contents.values(), strict=True):
        write_file(file, [content])


def output_report(report: Report, options: Mapping[str, Any], figures: Callable[[], list]) -> None:
    """Write the files of --export, then print `report` as JSON or as tables."""
    for file in options["export"]:
        if FIGURE_PLACEHOLDER in file.name:
            _write_figure_files(file, figures(), report.format_provenance())
        elif file.suffix.lower() in FORMATS:
            write_file(file, [render(report, file.suffix.lower(), figures)])
    if options["as_json"]:
        print_json(report.data)
        return
    print_output(f"{report.title}\nProtocol: {report.provenance['protocol']}")
    for table in report.tables:
        print_output("")
        print_table(table)
    if report.notes:
        print_output("\n".join(["", *report.notes]))
