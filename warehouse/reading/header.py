"""Which row of a sheet or text file is the header."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from liftwatch.warehouse.reading.roles import USUAL_NAMES
from liftwatch.warehouse.reading.table import words

SEARCHED_ROWS = 100
UNITS = {
    "count",
    "counts",
    "number",
    "n",
    "#",
    "%",
    "unit",
    "units",
    "users",
    "people",
    "text",
    "date",
    "int",
    "integer",
    "string",
}
ROLE_WORDS = {name for names in USUAL_NAMES.values() for name in names}


class Header(NamedTuple):
    names: list[str]
    row: int
    first_data_row: int


def find_header(rows: Sequence[Sequence[str]], named: Collection[str]) -> Header | None:
    """The row that names the most columns that we know; failing that, the first full row of words."""
    known = ROLE_WORDS | {words(name) for name in named}

    def score(index: int) -> tuple[bool, int, int]:
        cells = [words(cell) for cell in rows[index] if cell.strip()]
        wordy = sum(not re.fullmatch(r"[\d %]*", cell) for cell in cells)
        hits = len(
            {cell for cell in cells if cell in known or (len(parts := cell.split()) <= 3 and known & set(parts))}
        )
        return len(cells) > 1, hits, wordy

    filled = [index for index, row in enumerate(rows[:SEARCHED_ROWS]) if any(cell.strip() for cell in row)]
    if not filled:
        return None
    # No row after the data has begun can be the header, however apt its words.
    width = max(len([cell for cell in rows[index] if cell.strip()]) for index in filled)
    full = (index for index in filled if score(index)[2] < sum(bool(cell.strip()) for cell in rows[index]) == width > 2)
    row = max(filled[: filled.index(next(full, filled[-1])) + 1], key=score)
    names = [" ".join(cell.split()) for cell in rows[row]]
    if row and len({words(name) for name in names if name}) < sum(map(bool, names)):
        names = _with_groups(names, rows[row - 1])
    below = [cell.strip().casefold() for cell in (rows[row + 1] if row + 1 < len(rows) else ()) if cell.strip()]
    units = bool(below) and all(cell in UNITS or re.fullmatch(r"[(\[]\D*[)\]]", cell) for cell in below)
    return Header(names, row, row + 1 + units)


def _with_groups(names: list[str], above: Sequence[str]) -> list[str]:
    """Repeated headings take the name that spans them, as "Control" does "visitors" and "conversions"."""
    repeated, group, result = [words(name) for name in names], "", []
    for index, name in enumerate(names):
        own = above[index].strip() if index < len(above) else ""
        group = own or group
        result.append(f"{group} {name}".strip() if repeated.count(words(name)) > 1 and name else name or own)
    return result
