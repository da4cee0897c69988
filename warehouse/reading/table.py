"""One file, sheet, frame or query result, as SQL sees it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from liftwatch.settings.values import folded, words
from liftwatch.warehouse.reading.names import NO, YES
from liftwatch.warehouse.sql import Connection, identifier, listed, literal, one

SAMPLE_ROWS = 20_000
# What the format says about a decimal mark: typed cells are exact; a separator only hints.
Origin = Literal["typed", "comma", "semicolon", "other"]
Line = tuple[int, Sequence[str]]  # a row of cells, with its number in the file
Lines = Callable[[], Iterator[Line]]  # may be called again


class Grid(NamedTuple):
    """A table's cells as they were written. Its SQL has one more column, for any cell past the header's last."""

    heading: Sequence[Sequence[str]]
    body: Lines
    unit: str  # what messages call a row


@dataclass(frozen=True)
class Table:
    label: str  # for messages
    arm: str  # the variant's name, if no column has one
    header: list[str]
    sql: str  # a relation with the columns c0, c1, …
    types: list[str]
    sample: list[list[str]]  # by column: the first rows, as text
    origin: Origin
    locate: Callable[[int, str], str]  # from a column and a cell to "line 14"
    preamble: Sequence[Sequence[str]] = ()  # the rows above the header
    grid: Grid | None = None
    stack: Literal["titled", "untitled"] | None = None  # if it was several tables; the last column says which
    workbook: str | None = None  # if it is one of several sheets

    def find(self, name: str) -> list[int]:
        """Letter case, spaces and underscores don't matter, unless only they tell two columns apart."""
        for key in (str.strip, folded, words):
            if found := [index for index, heading in enumerate(self.header) if heading and key(heading) == key(name)]:
                return found
        return []

    def holds_labels(self, column: int) -> bool:
        """Or dates, going by the sample; not figures."""
        cells = [cell for cell in self.sample[column] if cell.strip()]
        return 2 * sum(bool(re.search(r"[^\W\d_]|\d[./-]\d\d?[./-]\d", cell)) for cell in cells) > len(cells)

    def holds_flags(self, column: int, *, digits: bool = True) -> bool:
        return set(map(folded, set(self.sample[column]))) <= {"", *YES, *NO, *"01" * digits}

    def text(self, column: int) -> str:
        return f"c{column}" if self.types[column] == "VARCHAR" else f"c{column}::varchar"


def typed_table(connection: Connection, relation: str, label: str, arm: str) -> Table:
    """For a relation that has its own column names and types."""
    names, types = zip(*(row[:2] for row in connection.execute(f"describe from {relation}").fetchall()), strict=True)
    sql = f"(select {listed(f'{identifier(name)} as c{index}' for index, name in enumerate(names))} from {relation})"
    cells = connection.execute(
        f"select coalesce(columns(*)::varchar, '') from (from {sql} limit {SAMPLE_ROWS})"
    ).fetchnumpy()

    def locate(column: int, cell: str) -> str:
        numbered = f"select row_number() over () as number, coalesce(c{column}::varchar, '') as cell from {sql}"
        return f"row {one(connection, f'select min(number) from ({numbered}) where cell = {literal(cell)}')}"

    return Table(
        label, arm, list(names), sql, list(types), [column.tolist() for column in cells.values()], "typed", locate
    )
