"""Tables with the same header, one below another. They are one table only if nothing says otherwise."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from liftwatch.errors import Mistake, quoted, setting
from liftwatch.settings.values import folded
from liftwatch.warehouse.reading.layout.clutter import repeats_header
from liftwatch.warehouse.reading.layout.rows import Rows
from liftwatch.warehouse.reading.opening.grid import grid_table
from liftwatch.warehouse.reading.staging import Stage
from liftwatch.warehouse.reading.table import Grid, Line, Table
from liftwatch.warehouse.sql import listed, one

TITLE = "table_title"


def unstacked(stage: Stage, table: Table) -> Table:
    """One table, with a column for the title that each row was under."""
    grid, width = table.grid, len(table.header)
    if not grid or not one(stage.connection, f"select true from {table.sql} where {repeats_header(table)} limit 1"):
        return table
    titles, bodies = zip(*_parts(table, grid), strict=True)
    common = set(titles[0]).intersection(*titles)
    own = [next((line for line in reversed(lines) if line not in common), "") for lines in titles]
    titled = any(own[1:])
    names = [title if titled and title else f"table {number}" for number, title in enumerate(own, 1)]

    def lines() -> Iterator[Line]:
        for name, body in zip(names, bodies, strict=True):
            for line, row in body:
                yield line, row if _is_note(row) else [*row[:width], *[""] * (width - len(row)), name, *row[width:]]

    whole = grid_table(stage, lines, table.label, table.arm, table.origin, unit=grid.unit, names=[*table.header, TITLE])
    assert whole
    stage.notes.append(f"{table.label} has {len(names):,} tables with the same header.")
    return replace(whole, preamble=table.preamble, stack="titled" if titled else "untitled")


def require_one_table(stage: Stage, rows: Rows) -> None:
    """Unless the settings say what the titles are, or to add the tables up."""
    table, roles = rows.table, rows.roles
    title = len(table.header) - 1
    if not table.stack or title in roles.taken or (table.stack == "untitled" and roles.per_user):
        return
    if table.stack == "titled":
        keys = [roles.columns["experiment"]] if "experiment" in roles.columns else []
    else:  # pages of one export, or one day's export after another's, have no row in common
        keys = [column for column in roles.keys + roles.unused_labels() if column != title]
    _require_apart(stage, table, rows.sql, keys)


def require_titles_queried(stage: Stage, table: Table) -> None:
    if table.stack == "titled" and TITLE not in folded(stage.source.query or ""):
        _require_apart(stage, table, table.sql, [])


def _require_apart(stage: Stage, table: Table, rows: str, keys: list[int]) -> None:
    title = f"c{len(table.header) - 1}"
    groups = listed(f"lower(tidy(c{column}))" for column in keys) or "()"
    shared = f"""select list(distinct {title} order by {title}) from {rows} where {title} is not null
        group by {groups} having count(distinct {title}) > 1 order by 1 limit 1"""
    if not stage.source.add_files and (titles := one(stage.connection, shared)):
        raise Mistake(
            f"{table.label}: the tables {quoted(titles)} have the same header, and may not belong together. "
            f'Say what their titles are: give "{TITLE}" as the {setting("experiment")}, variant, metric or segment. '
            f"To add them up, set {setting('add_files')}."
        )


def _parts(table: Table, grid: Grid) -> Iterator[tuple[list[str], list[Line]]]:
    """Each table's title lines, and its rows."""
    heading = {_cells(row) for row in grid.heading}
    openings = {_cells(row)[:1] for row in table.preamble}  # such as "Experiment:", with the name in the next cell
    title, body = table.preamble, list[Line]()
    for line, row in grid.body():
        if _cells(row) not in heading:
            body.append((line, row))
        elif body:
            above: list[Sequence[str]] = []
            while body and (_is_note(body[-1][1]) or _cells(body[-1][1])[:1] in openings):
                above.insert(0, body.pop()[1])
            yield _texts(title), body
            title, body = above, []
    yield _texts(title), body


def _cells(row: Sequence[str]) -> tuple[str, ...]:
    """Where files were joined, a byte-order mark comes first, and keeps the first cell in its quotes."""
    return tuple(text for cell in row if (text := folded(cell.replace("\ufeff", "")).strip('"')))


def _is_note(row: Sequence[str]) -> bool:
    return sum(bool(cell.strip()) for cell in row) < 2 or row[0].startswith("# ")


def _texts(rows: Sequence[Sequence[str]]) -> list[str]:
    return [text for row in rows if (text := " ".join(" ".join(row).split()).strip("#-= "))]
