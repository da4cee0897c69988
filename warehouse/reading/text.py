"""Delimited text, and any other grid of cells, as a table."""

import csv
import glob
import gzip
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import IO, Any

from liftwatch.errors import Mistake, setting
from liftwatch.warehouse.reading.header import Header, find_header
from liftwatch.warehouse.reading.staging import Stage
from liftwatch.warehouse.reading.table import SAMPLE_ROWS, Origin, Table
from liftwatch.warehouse.sql import listed, literal

# The fewer code pages there are to choose from, the less often one accented label passes for another script.
USUAL_ENCODINGS = [
    "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32",
    "cp1252", "cp1250", "cp1251", "cp932", "cp949", "gb18030",
]  # fmt: skip
LARGE = 16_000_000  # bytes; past this, DuckDB reads plain UTF-8 where it lies
Rows = Callable[[], Iterator[tuple[int, Sequence[str]]]]  # each with its line number; may be called again


def text_table(stage: Stage, path: Path, label: str, arm: str) -> Table | None:
    import chardet
    import clevercsv

    opener: Callable[..., IO[Any]] = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rb") as file:
        start = file.read(LARGE)
    encoding = (
        stage.source.encoding or chardet.detect(start, include_encodings=USUAL_ENCODINGS, max_bytes=LARGE)["encoding"]
    )
    if encoding is None:
        raise Mistake(f"{label}: this is not text. Save it as CSV, Parquet, JSON or a workbook, with that extension.")

    encoding = encoding.replace("ascii", "utf-8")  # only the start was looked at
    if not encoding.lower().startswith("utf"):
        stage.notes.append(f"Read as {encoding}; if names look wrong, set {setting('encoding')}.")

    def lines() -> Iterator[str]:
        try:
            with opener(path, "rt", encoding=encoding) as file:
                yield from file
        except (UnicodeError, LookupError):
            raise Mistake(
                f"{label}: can't be read as {encoding}. Save it as UTF-8, or name its {setting('encoding')}."
            ) from None

    first = [line[:2000].replace("\0", "") for line in islice(lines(), 40) if line.strip()]
    body = "".join([line for line in first if not line.startswith(("# ", "#\n", "#-"))] or first)
    dialect = clevercsv.Detector().detect(body, delimiters=list(",;\t|")) if body else None
    separator = (dialect and dialect.delimiter) or ","

    def rows() -> Iterator[tuple[int, Sequence[str]]]:
        reader, line, row = csv.reader(lines(), delimiter=separator, skipinitialspace=True), 0, list[str]()
        try:
            for row in reader:
                began, line = line + 1, reader.line_num
                yield began, row
        except csv.Error:
            began, row = line + 1, ["\n\n"]
        if row and row[-1].count("\n") > row[-1].endswith("\n") and (separator in row[-1] or not row[-1].strip()):
            raise Mistake(f'{label}, line {began}: a quote (") opens here and never closes. Close or remove it.')

    origin: Origin = "comma" if separator == "," else "semicolon" if separator == ";" else "other"
    in_place = len(start) == LARGE and opener is open and encoding.lower().startswith("utf-8")
    return grid_table(stage, rows, label, arm, origin, "line", (path, separator) if in_place else None)


def grid_table(
    stage: Stage,
    rows: Rows,
    label: str,
    arm: str,
    origin: Origin,
    unit: str,
    in_place: tuple[Path, str] | None = None,
    *,
    headed: bool = False,
) -> Table | None:
    """`headed` says that the first row is the header, so that it needn't be looked for."""
    reader = rows()
    start = list(islice(reader, SAMPLE_ROWS))
    head = [row for _, row in start]
    header = Header(list(head[0]), 0, 1) if headed else find_header(head, stage.named_columns)
    if header is None:
        return None
    width, body = len(header.names), head[header.first_data_row :]
    if in_place:
        (path, separator), skip = in_place, start[header.first_data_row][0] - 1
        parallel = not any("\n" in cell for row in body for cell in row)
    else:
        path, separator, skip, parallel = stage.new_file(), ",", 0, False
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(chain(body, (row for _, row in reader)))
    columns = listed(f"c{index}: 'VARCHAR'" for index in range(width + 1))
    sql = (
        f"read_csv({literal(glob.escape(str(path)))}, auto_detect = false, header = false, skip = {skip}, "
        f"columns = {{{columns}}}, "
        f"""delim = {literal(separator)}, quote = '"', escape = '"', null_padding = true, strict_mode = false, """
        f"compression = 'none', hive_partitioning = false, parallel = {parallel}, "
        f"buffer_size = {8_000_000 if in_place else 2_100_000})"
    )

    def locate(column: int, cell: str) -> str:
        for line, row in islice(rows(), header.first_data_row, None):
            if (row[column] if column < len(row) else "").strip() == cell.strip() and "".join(row).strip():
                return f"{unit} {line}"
        return f"one {unit}"

    sample = [list(cells) for cells in islice(zip_longest(header.names, *body, fillvalue=""), width)]
    preamble = [" ".join(row) for row in head[: header.row] if "".join(row).strip()]
    return Table(
        label,
        arm,
        header.names,
        sql,
        ["VARCHAR"] * (width + 1),
        [cells[1:] for cells in sample],
        origin,
        locate,
        preamble,
        overflow=True,
    )


def cell_text(value: object) -> str:
    """A typed cell, as text that reads back the same."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return "" if value is None else value.hex() if isinstance(value, bytes | memoryview) else str(value)
