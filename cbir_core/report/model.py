"""Tables and reports, independent of their file format."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..runtime import Displayable, split_batches
from .cells import Cell, ComparisonCell, format_cell
from .writers import escape_markdown, format_csv_value, format_latex_table, format_markdown_cell

LATEX_PAGE_ROWS = 40


@dataclass(frozen=True)
class Table(Displayable):
    """A titled table. Each row has one cell per column, and the first is its heading."""

    title: str
    columns: list[str]
    rows: Sequence[Sequence[Cell]]

    def format_rows(self) -> list[list[str]]:
        return [[format_cell(cell) for cell in row] for row in self.rows]

    def to_dict(self) -> dict[str, Any]:
        """Return the table for JSON, with each ComparisonCell as text."""
        rows = [
            [format_cell(cell) if isinstance(cell, ComparisonCell) else cell for cell in row]
            for row in self.rows
        ]
        return vars(self) | {"rows": rows}

    def to_records(self) -> list[dict[str, Any]]:
        """Return one CSV record per cell, with the values of a ComparisonCell in separate columns."""
        return [
            {"table": self.title, "row": row[0], "column": column}
            | (cell.format_values() if isinstance(cell, ComparisonCell) else {"value": cell})
            for row in self.rows
            for column, cell in zip(self.columns[1:], row[1:], strict=True)
        ]


@dataclass(frozen=True)
class Report(Displayable):
    """One result in the forms that the exports need.

    Attributes
    ----------
    provenance : dict
        The method, protocol, collection and version.
    tables : list of Table
    records : list of dict
        The CSV rows.
    data : dict
        The JSON document.
    notes : sequence of str
        Paragraphs that follow the tables.
    csv_columns : sequence of str
        The leading CSV columns, which are written even if there is no record.
    caveats : sequence of str
        The notes without which a score would be misread. LaTeX has only these, below its first table.
    """

    title: str
    provenance: dict[str, Any]
    tables: list[Table]
    records: list[dict[str, Any]]
    data: dict[str, Any]
    notes: Sequence[str] = ()
    csv_columns: Sequence[str] = ()
    caveats: Sequence[str] = ()

    def format_provenance(self) -> str:
        provenance = dict(self.provenance)
        if label := provenance.pop("method_label", None):
            provenance["method"] += f" ({label})"
        return "; ".join(f"{name}: {value}" for name, value in provenance.items())

    def to_csv(self) -> str:
        """Return `records` as CSV. Every row repeats the provenance, so that it is self-contained."""
        records = [
            record | {name: value for name, value in self.provenance.items() if name not in record}
            for record in self.records
        ]
        stream = io.StringIO()
        columns = dict.fromkeys(name for names in (self.csv_columns, *records) for name in names)
        writer = csv.DictWriter(stream, list(columns))
        writer.writeheader()
        writer.writerows(
            {name: format_csv_value(value) for name, value in record.items()} for record in records
        )
        return stream.getvalue()

    def to_markdown(self) -> str:
        lines = [f"# {escape_markdown(self.title)}", "", escape_markdown(self.format_provenance())]
        for table in self.tables:
            rows = [list(map(format_markdown_cell, row)) for row in [table.columns, *table.format_rows()]]
            rows.insert(1, [":--", *["--:"] * (len(table.columns) - 1)])
            lines += [
                "",
                f"## {escape_markdown(table.title)}",
                "",
                *(f"| {' | '.join(row)} |" for row in rows),
            ]
        return "\n\n".join(["\n".join(lines), *map(escape_markdown, self.notes)]) + "\n"

    def to_latex(self) -> str:
        """Return tables for \\input. They need no package; with graphicx, wide ones are scaled to fit."""
        pages = [
            (f"{table.title}. {self.format_provenance()}.", table.columns, rows)
            for table in self.tables
            for rows in split_batches(table.format_rows(), LATEX_PAGE_ROWS)
        ]
        return "\n".join(
            format_latex_table(*page, note=" ".join(self.caveats) * (index == 0))
            for index, page in enumerate(pages)
        )
