"""Measure groups of jobs, and print their tables."""

import argparse
import compileall
import importlib
import os
import sys
import tempfile
from pathlib import Path

from .harness import ROOT, Workspace
from .table import format_line, format_markdown

GROUPS = (
    "kernels",
    "measures",
    "descriptors",
    "indexing",
    "sweep",
    "scale",
    "million",
    "best",
    "neighbors",
    "instance",
    "models",
    "everyday",
    "browser",
    "browser_map",
    "browser_hosting",
)
UNLISTED_GROUPS = "descriptors", "everyday"
"""The manual has no table for these."""
PERFORMANCE_PAGE = ROOT / "docs" / "performance.md"


def write_table(group: str, table: str) -> None:
    start, end = f"<!-- {group} -->\n", "<!-- end -->"
    before, rest = PERFORMANCE_PAGE.read_text(encoding="utf-8").split(start)
    PERFORMANCE_PAGE.write_text(f"{before}{start}{table}\n{rest[rest.index(end) :]}", encoding="utf-8")


def main() -> None:
    shared_directory = Path(os.environ.get("CBIR_SHARED") or ROOT.parent / "shared")
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"{', '.join(GROUPS)} (default: all)")
    parser.add_argument("--data", type=Path, default=shared_directory / "data", help="holds the real images")
    parser.add_argument("--work", type=Path, help="keeps the derived images (8 GB) between runs")
    parser.add_argument(
        "--write", action="store_true", help=f"replace the groups' tables in {PERFORMANCE_PAGE.name}"
    )
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"there is no group {unknown.pop()}; choose from {', '.join(GROUPS)}")
    if not all((options.data / name).exists() for name in ("wang", "flowers17", "coreldb80.zip")):
        parser.error(f"{options.data} must hold wang, flowers17 and coreldb80.zip")

    for package in "cbir_core", "cbir_ui":  # as pip does, even where Python is told to write no bytecode
        compileall.compile_dir(ROOT / package, quiet=1)
    with tempfile.TemporaryDirectory(prefix="cbir-benchmarks-") as directory:
        workspace = Workspace(
            options.data.resolve(), (options.work or Path(directory)).resolve(), Path(directory)
        )
        for group in options.groups or GROUPS:
            module, rows = importlib.import_module(f".{group}", __package__), []
            workspace.reset_cache()
            for row in module.measure_rows(workspace):
                print(format_line(filter(None, row.format_cells())), file=sys.stderr, flush=True)
                rows.append(row)
            title = (module.__doc__ or group).splitlines()[0].rstrip(".")
            print(f"### {title}\n\n{format_markdown(rows)}\n", flush=True)
            if options.write and group not in UNLISTED_GROUPS:
                listed_rows = [row for row in rows if row.is_in_manual]
                write_table(group, f"### {title}\n\n{format_markdown(listed_rows)}\n")


if __name__ == "__main__":
    main()
