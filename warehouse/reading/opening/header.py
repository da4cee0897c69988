"""Which rows of a sheet or text file are the header."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import combinations, zip_longest
from typing import NamedTuple

from liftwatch.settings.values import words
from liftwatch.warehouse.reading.names import PIVOTED, USUAL_NAMES, known_names

SEARCHED_ROWS = 100
UNIT = re.compile(r"(?i)counts?|number|n|#|%|units?|users|people|text|date|int|integer|string|[(\[]\D*[)\]]|[-+=:]{3,}")


class Header(NamedTuple):
    names: list[str]
    row: int
    first_data_row: int


def find_header(rows: Sequence[Sequence[str]], named: Collection[str]) -> Header | None:
    tidy = [[" ".join(cell.split()) for cell in row] for row in rows[: SEARCHED_ROWS + 2]] + [[], []]
    if (row := _likeliest(tidy[:SEARCHED_ROWS], named)) is None:
        return None
    for top in range(max(row - 1, 0), row + 1):
        if names := _in_two_rows(tidy[top], tidy[top + 1]):
            # pandas names the index in a third row.
            if _filled(third := tidy[top + 2]) == third[:1] and known_names(third, named):
                return Header([third[0], *names[1:]], top, top + 3)
            return Header(names, top, top + 2)
    below = _filled(tidy[row + 1])
    return Header(tidy[row], row, row + 1 + (bool(below) and all(map(UNIT.fullmatch, below))))


def turned(rows: Sequence[Sequence[str]]) -> list[Sequence[str]] | None:
    """Its columns as rows, if it has the arms across and "Visitors" and "Conversions" down the side."""
    full = [row for row in rows if len(_filled(row)) > 1] if len(rows) < SEARCHED_ROWS else []
    side = [words(row[0]) for row in full[1:]]
    if len(set(side)) < len(side) or not _names_counts(side):
        return None
    if any(_names_counts([*map(words, row), *words(" ".join(row)).split()]) for row in full):
        return None  # it has a header of the usual kind
    periods = all(re.search(r"\d{4}|\d[./-]\d|(?i:day|week) \d", heading) for heading in _filled(full[0][1:]))
    names, *columns = zip_longest(["date" if periods else "variant", *full[0][1:]], *full[1:], fillvalue="")
    visitors = next(row for row, name in enumerate(side, 1) if name in USUAL_NAMES["visitors"])
    return [names, *(column if column[visitors].strip() else () for column in columns)]  # a lift has no visitors


def _names_counts(names: Collection[str]) -> bool:
    return all(set(names) & set(USUAL_NAMES[role]) for role in ("visitors", "conversions"))


def _filled(row: Sequence[str]) -> list[str]:
    return [cell for cell in row if cell]


def _likeliest(rows: Sequence[Sequence[str]], named: Collection[str]) -> int | None:
    """The row that names the most columns that we know; failing that, the first full row of words."""
    filled = {index: cells for index, row in enumerate(rows) if (cells := _filled(row))}
    if not filled:
        return None
    wordy = {index: sum(not re.fullmatch(r"[\d %]*", words(cell)) for cell in filled[index]) for index in filled}
    # No row after the data has begun can be the header, however apt its words.
    width = max(map(len, filled.values()))
    data = next((index for index in filled if wordy[index] < len(filled[index]) == width > 2), len(rows))
    return max(
        (index for index in filled if index <= data),
        key=lambda index: (len(filled[index]) > 1, known_names(filled[index], named), wordy[index]),
    )


def _in_two_rows(upper: Sequence[str], lower: Sequence[str]) -> list[str] | None:
    """The names, if the upper headings span the same lower ones: arms over measures, or measures over arms."""
    span, columns, under = "", [], defaultdict[str, set[str]](set)
    for above, name in zip_longest(upper, lower, fillvalue=""):
        above, name = PIVOTED.sub("", above), PIVOTED.sub("", name)
        span = above or span
        columns.append((span, name, name or above))
        under[span] |= {words(name)} if span and name else set()
    if not any(len(first & second) > 1 for first, second in combinations(under.values(), 2)):
        return None
    repeated = {name for first, second in combinations(under.values(), 2) for name in first & second}
    return [f"{span} {name}" if words(name) in repeated else alone for span, name, alone in columns]
