"""A grid of cells as a table: the lines of a text file, a sheet, or the rows of a query."""

import csv
import glob
import re
from collections.abc import Sequence
from functools import partial
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import NamedTuple

from liftwatch.warehouse.reading.opening.header import Header, find_header, turned
from liftwatch.warehouse.reading.staging import Stage
from liftwatch.warehouse.reading.table import SAMPLE_ROWS, Grid, Lines, Origin, Table
from liftwatch.warehouse.sql import listed, literal


class OnDisk(NamedTuple):
    """A UTF-8 file that DuckDB can read where it lies."""

    path: Path
    separator: str


def grid_table(
    stage: Stage,
    lines: Lines,
    label: str,
    arm: str,
    origin: Origin,
    *,
    unit: str = "row",
    names: Sequence[str] | None = None,
    on_disk: OnDisk | None = None,
) -> Table | None:
    """With `names`, every line is data. None if no line has anything."""
    reader = lines()
    start = list(islice(reader, SAMPLE_ROWS))
    head = [row for _, row in start]
    if not names and (columns := turned(head)):
        arms = partial(enumerate, columns[1:], 2)
        return grid_table(stage, arms, label, arm, origin, unit="column", names=columns[0])
    header = Header(list(names), 0, 0) if names else find_header(head, stage.named_columns)
    if header is None:
        return None
    width, body = len(header.names), head[header.first_data_row :]
    if on_disk and body:
        parallel = not any("\n" in cell for row in body for cell in row)
        options = f"skip = {start[header.first_data_row][0] - 1}, parallel = {parallel}, buffer_size = 8_000_000"
    else:
        on_disk, options = OnDisk(stage.new_file(), ","), "parallel = false, buffer_size = 2_100_000"
        with on_disk.path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(chain(body, (row for _, row in reader)))
    sql = f"""read_csv(
        {literal(glob.escape(str(on_disk.path)))}, delim = {literal(on_disk.separator)}, quote = '"', escape = '"',
        columns = {{{listed(f"c{index}: 'VARCHAR'" for index in range(width + 1))}}}, {options},
        auto_detect = false, header = false, null_padding = true, strict_mode = false, compression = 'none',
        hive_partitioning = false
    )"""
    grid = Grid(head[header.row : header.first_data_row], lambda: islice(lines(), header.first_data_row, None), unit)

    def locate(column: int, cell: str) -> str:
        for line, row in grid.body():
            if (row[column] if column < len(row) else "").strip() == cell.strip() and "".join(row).strip():
                return f"{unit} {line}"
        return f"one {unit}"

    sample = [list(cells[1:]) for cells in islice(zip_longest(header.names, *body, fillvalue=""), width)]
    preamble = [row for row in head[: header.row] if "".join(row).strip()]
    return Table(label, arm, header.names, sql, ["VARCHAR"] * (width + 1), sample, origin, locate, preamble, grid)


def cell_text(value: object) -> str:
    """A typed cell, as text that reads back the same."""
    if isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    if isinstance(value, bytes | memoryview):  # MySQL gives some text as bytes
        return str(value, "ascii") if re.fullmatch(b"[ -~]*", value) else value.hex()
    return "" if value is None else str(value)
