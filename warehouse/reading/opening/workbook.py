"""The sheets of an Excel or OpenDocument workbook, as tables."""

import zipfile
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from liftwatch.errors import Mistake, quoted, setting
from liftwatch.settings.values import folded, words
from liftwatch.warehouse.reading.names import USUAL_NAMES
from liftwatch.warehouse.reading.opening.grid import cell_text, grid_table
from liftwatch.warehouse.reading.staging import Stage
from liftwatch.warehouse.reading.table import Table

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook

LARGEST_WORKBOOK = 10**9  # bytes, unpacked


def sheet_tables(stage: Stage, path: Path, label: str, arm: str, wanted: tuple[str, ...]) -> list[Table]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > LARGEST_WORKBOOK:
                raise Mistake(f"{label}: it unpacks to over 1 GB, the limit for a workbook. Save it as CSV or Parquet.")
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        names = [sheet.name for sheet in book.sheets_metadata if wanted or sheet.visible == SheetVisibleEnum.Visible]
        if missing := [name for name in wanted if folded(name) not in map(folded, names)]:
            raise Mistake(f"{label}: {setting('sheet')} is {quoted(missing)}, but the sheets are {quoted(names)}.")
        sheets = {name: _cells(book, name) for name in names if not wanted or folded(name) in map(folded, wanted)}
    except CalamineError as error:
        raise Mistake(f"{label}: can't be read as a workbook ({error}). Save it again, without a password.") from None
    tables = [
        table
        for name, rows in sheets.items()
        if (table := grid_table(stage, partial(enumerate, rows, 1), f'{label}, sheet "{name}"', name, "typed"))
    ]
    with_data = [table for table in tables if _looks_like_data(stage, table)] or tables[:1]
    stage.notes += [
        f"Left out {table.label}: it has none of the columns." for table in tables if table not in with_data
    ]
    if len(with_data) == 1:
        return [replace(with_data[0], arm=arm)]
    return [replace(table, workbook=label) for table in with_data]


def _cells(book: "CalamineWorkbook", name: str) -> list[list[str]]:
    """A label that is merged down over several rows is on each of them. A merged number could be their sum."""
    from python_calamine import CellError, MergedCellsNotSupported

    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    with suppress(MergedCellsNotSupported):
        for (top, column), (bottom, _) in sheet.merged_cell_ranges:
            spanned = [row for row in rows[top : bottom + 1] if column < len(row)]
            if spanned and not isinstance(spanned[0][column], int | float):
                for row in spanned:
                    row[column] = spanned[0][column]
    return [[cell.value if isinstance(cell, CellError) else cell_text(cell) for cell in row] for row in rows]


def _looks_like_data(stage: Stage, table: Table) -> bool:
    """A sheet of notes has no column of figures that we know."""
    known = {
        *map(words, stage.named_columns),
        *(name for role in ("visitors", "conversions", "value", "count", "user") for name in USUAL_NAMES[role]),
    }
    return any(
        words(heading) in known or (len(table.header) > 3 and known & set(words(heading).split()))
        for heading in table.header
    )
