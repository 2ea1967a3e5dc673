"""A report as rows of cells, and as a CSV file that is safe to open in a spreadsheet."""

import csv
from decimal import Decimal

from django.http import HttpResponse

from apps.usage.selectors import Line, Report

UNKNOWN = "unknown"

Cell = str | int | Decimal


def rows_of(report: Report) -> list[list[Cell]]:
    return [[_cell(line, column) for column in report.columns] for line in report.lines]


def _cell(line: Line, column: str) -> Cell:
    """An empty cell would be summed as zero, so a cost that is not known says so."""
    if (value := getattr(line, column)) is not None:
        return value
    return UNKNOWN if column == "cost_usd" or line.merged_tickets else ""


def as_text(text: str) -> str:
    """A spreadsheet takes what starts with no letter for a formula, a number or a date."""
    return text if not text or text[0].isalpha() else f"'{text}"


def csv_file(report: Report) -> HttpResponse:
    disposition = {"Content-Disposition": 'attachment; filename="usage.csv"'}
    file = HttpResponse(content_type="text/csv; charset=utf-8", headers=disposition)
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(report.columns)
    for row in rows_of(report):
        writer.writerow(as_text(cell) if isinstance(cell, str) else cell for cell in row)
    return file
