"""Delimited text as a table."""

import csv
import gzip
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from liftwatch.errors import Mistake, setting
from liftwatch.warehouse.reading.opening.grid import OnDisk, grid_table
from liftwatch.warehouse.reading.staging import Stage
from liftwatch.warehouse.reading.table import Line, Origin, Table

# The fewer code pages there are to choose from, the less often one accented label passes for another script.
USUAL_ENCODINGS = [
    "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32",
    "cp1252", "cp1250", "cp1251", "cp932", "cp949", "gb18030",
]  # fmt: skip
LARGE = 16_000_000  # bytes; past this, DuckDB reads plain UTF-8 where it lies


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def opened(path: Path, mode: str, encoding: str | None = None) -> Any:
    return (gzip.open if is_gzipped(path) else open)(path, mode, encoding=encoding)


def text_table(stage: Stage, path: Path, label: str, arm: str) -> Table | None:
    import chardet
    import clevercsv

    with opened(path, "rb") as file:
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
            with opened(path, "rt", encoding=encoding) as file:
                yield from file
        except (UnicodeError, LookupError):
            raise Mistake(
                f"{label}: can't be read as {encoding}. Save it as UTF-8, or name its {setting('encoding')}."
            ) from None

    first = [line[:2000].replace("\0", "") for line in islice(lines(), 40) if line.strip()]
    body = "".join([line for line in first if not line.startswith(("# ", "#\n", "#-"))] or first)
    dialect = clevercsv.Detector().detect(body, delimiters=list(",;\t|")) if body else None
    separator = (dialect and dialect.delimiter) or ","

    def rows() -> Iterator[Line]:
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
    in_place = len(start) == LARGE and not is_gzipped(path) and encoding.lower().startswith("utf-8")
    return grid_table(
        stage, rows, label, arm, origin, unit="line", on_disk=OnDisk(path, separator) if in_place else None
    )
