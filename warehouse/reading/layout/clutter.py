"""Rows that are not data: blanks, comments, footers, repeated headers and totals. Each test is SQL."""

from liftwatch.warehouse.reading.layout.totals import any_of, total_tests
from liftwatch.warehouse.reading.names import NOT_SET
from liftwatch.warehouse.reading.roles import Roles
from liftwatch.warehouse.reading.staging import Stage
from liftwatch.warehouse.reading.table import Table
from liftwatch.warehouse.reading.values import cells
from liftwatch.warehouse.sql import literal


def reasons_to_leave_out(stage: Stage, roles: Roles) -> dict[str, str]:
    table, columns = roles.table, roles.columns
    reasons = {"empty or comment row": is_empty(table), "repeated header": repeats_header(table)}
    if "variant" in columns:  # among counts, a blank is a slip or a total
        variant = cells.label(table, columns["variant"])
        reasons["unassigned row"] = f"coalesce({variant} in {NOT_SET}, {roles.per_user})"
    if totals := total_tests(stage, roles, " or ".join(reasons.values())):
        reasons["total row"] = any_of(totals)
    return reasons


def is_empty(table: Table) -> str:
    """No cell has anything, but for a comment, a footer or a code fence in the first."""
    width = len(table.header)
    if not table.grid:
        return f"({' and '.join(f'c{index} is null' for index in range(width))})"
    rest = "".join(f" when c{index} > '!' or trim(c{index}) <> '' then false" for index in range(1, width))
    letter = r"[^\x00-@]"  # near enough, and far quicker to compile than \pL
    note = r"^ *$|^#|^```|^\(\d+ rows?\b" + (rf"|{letter}: |{letter} {letter}+ \S" if width > 1 else "")
    return f"case{rest} when c0 is null then true else regexp_matches(c0, '{note}') end"


def repeats_header(table: Table) -> str:
    first = table.grid.heading[0] if table.grid and table.grid.heading else []
    named = {index: cell.strip() for index, cell in enumerate(first) if cell.strip()}
    if len(named) < 2:
        return "false"
    same = " and ".join(f"""trim(tidy(c{index}), ' "') = tidy({literal(cell)})""" for index, cell in named.items())
    index, last = named.popitem()  # a quick test first
    return f"if(contains(c{index}, {literal(last)}), coalesce({same}, false), false)"
