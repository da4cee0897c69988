"""Labels that are written once for a run of rows, as a pivot table writes them."""

from collections.abc import Iterator
from dataclasses import replace

from liftwatch.errors import Mistake, setting
from liftwatch.warehouse.reading.layout.totals import SUBTOTAL
from liftwatch.warehouse.reading.opening.grid import grid_table
from liftwatch.warehouse.reading.roles import Roles
from liftwatch.warehouse.reading.staging import Stage
from liftwatch.warehouse.reading.table import Line, Table


def filled_down(stage: Stage, table: Table) -> Table:
    if not stage.source.fill_down:
        return table
    if not (grid := table.grid):
        raise Mistake(f"{table.label}: {setting('fill_down')} is for text files and workbooks. Leave it out.")
    columns = [Roles(table).claim(name, "fill_down") for name in stage.source.fill_down]
    others = [column for column in range(len(table.header)) if column not in columns]
    inner = [column for column in others if table.holds_labels(column)] or others

    def lines() -> Iterator[Line]:
        above = dict.fromkeys(columns, "")
        for line, row in grid.body():
            cells = [*row, *[""] * (len(table.header) - len(row))]
            # An empty row or a total has no label of its own, and takes none.
            if any(cells[column].strip() for column in inner) and not any(map(SUBTOTAL.search, cells)):
                for column in columns:
                    cells[column] = above[column] = cells[column].strip() or above[column]
            yield line, cells

    filled = grid_table(stage, lines, table.label, table.arm, table.origin, unit=grid.unit, names=table.header)
    assert filled
    return replace(filled, preamble=table.preamble, stack=table.stack)
