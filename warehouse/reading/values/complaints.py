"""Stopping a query at a bad cell, and then saying where it is."""

import re

import duckdb

from liftwatch.errors import Mistake, setting
from liftwatch.settings.values import words
from liftwatch.warehouse.reading.names import ROLE_WORDS
from liftwatch.warehouse.reading.staging import Stage
from liftwatch.warehouse.reading.table import Table


def complaint(stage: Stage, table: Table, column: int, fault: str) -> str:
    """SQL that stops the query, so that `explained` can say where the cell is."""
    stage.suspects.append((table, column, fault))
    return f"bad_cell({len(stage.suspects) - 1}, {table.text(column)})"


def bad_cell(table: Table, column: int, cell: str, fault: str) -> Mistake:
    place = f'in column "{table.header[column]}"' if column < len(table.header) else "after the last column"
    what = f'"{cell.strip()[:60]}"' if cell.strip() else "a blank"
    if not cell.strip() and table.grid:
        fault += f" If a blank stands for the label above it, name the column with {setting('fill_down')}."
    elif words(cell) in ROLE_WORDS:
        fault += " If another table starts here, give it a file or sheet of its own."
    return Mistake(f"{table.label}, {table.locate(column, cell)}: {what} {place} {fault}")


def explained(stage: Stage, error: duckdb.Error) -> Mistake:
    if found := re.search(r"bad cell (\d+):(.*)", str(error), re.DOTALL):
        table, column, fault = stage.suspects[int(found[1])]
        return bad_cell(table, column, found[2], fault)
    reason = " ".join(str(error).replace(str(stage.scratch), "").split("\n\n")[0].splitlines()[:3])
    return Mistake(f"{stage.name}: {reason} Check the files, and the source's `where` or `query` if it has one.")
