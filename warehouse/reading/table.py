"""One file, sheet, frame or query result, as SQL sees it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from liftwatch.settings.values import folded
from liftwatch.warehouse.sql import Connection, identifier, listed, literal, one

SAMPLE_ROWS = 20_000
# What the format says about a decimal mark: typed cells are exact; a separator only hints.
Origin = Literal["typed", "comma", "semicolon", "other"]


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
    preamble: list[str] = field(default_factory=list)  # the rows above the header
    overflow: bool = False  # one more column holds any cell past the header's last

    def find(self, name: str) -> list[int]:
        """Letter case, spaces and underscores don't matter, unless only they tell two columns apart."""
        for key in (str.strip, folded, words):
            if found := [index for index, heading in enumerate(self.header) if heading and key(heading) == key(name)]:
                return found
        return []

    def text(self, column: int) -> str:
        return f"c{column}" if self.types[column] == "VARCHAR" else f"c{column}::varchar"


def words(heading: str) -> str:
    return " ".join(re.findall(r"[^\W_]+|%", folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading))))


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
