"""Rows that are not data: blanks, comments, footers, repeated headers and totals. Each test is SQL."""

import re

from liftwatch.settings.values import folded
from liftwatch.warehouse.reading.names import words
from liftwatch.warehouse.reading.opening.header import SEARCHED_ROWS
from liftwatch.warehouse.reading.roles import Roles
from liftwatch.warehouse.reading.staging import Stage
from liftwatch.warehouse.reading.table import SAMPLE_ROWS, Table
from liftwatch.warehouse.reading.values import cells
from liftwatch.warehouse.reading.values.numbers import number
from liftwatch.warehouse.sql import literal, one

TOTAL = r"((grand|sub) ?)?totals?( \(.*\))?|sum|summe|gesamt(ergebnis)?|overall|average"
EVERYONE = r"all|\(all\)|all (users|visitors|variants)"
SUBTOTAL = re.compile(r"(?i)^((grand|sub) ?)?totals?\b|\btotals?:?$")  # "DE Total", but only on a row with a blank


def reasons_to_leave_out(stage: Stage, roles: Roles) -> dict[str, str]:
    table, columns = roles.table, roles.columns
    reasons = {"empty or comment row{}": is_empty(table), "repeat{} of the header": repeats_header(table)}
    if totals := _totals(stage, roles):
        reasons["total row{}"] = f"coalesce({' or '.join(f'({test})' for test in totals)}, false)"
    if roles.per_user and "variant" in columns:
        reasons["row{} with no variant"] = f"{cells.label(table, columns['variant'])} is null"
    return reasons


def is_empty(table: Table) -> str:
    """No cell has anything, but for a comment, a footer or a code fence in the first."""
    width = len(table.header)
    if not table.grid:
        return f"({' and '.join(f'c{index} is null' for index in range(width))})"
    rest = "".join(f" when c{index} > '!' or trim(c{index}) <> '' then false" for index in range(1, width))
    note = r"^ *$|^#|^```" + (r"|\pL: |\pL+ \pL+ \S" if width > 1 else "")
    return f"case{rest} when c0 is null then true else regexp_matches(c0, '{note}') end"


def repeats_header(table: Table) -> str:
    first = table.grid.heading[0] if table.grid and table.grid.heading else []
    named = {index: cell.strip() for index, cell in enumerate(first) if cell.strip()}
    if len(named) < 2:
        return "false"
    same = " and ".join(f"""trim(tidy(c{index}), ' "') = tidy({literal(cell)})""" for index, cell in named.items())
    index, last = named.popitem()  # a quick test first
    return f"if(contains(c{index}, {literal(last)}), coalesce({same}, false), false)"


def says(table: Table, column: int, pattern: str = TOTAL) -> str:
    whole = f"(?i) *({pattern}):? *"
    usual = cells.is_usual(table, column, lambda text: not re.fullmatch(whole, text))
    return f"if(c{column} between '0' and ':' or {usual}, false, regexp_full_match(c{column}, {literal(whole)}))"


def names_a_total(name: str) -> bool:
    return bool(re.fullmatch(f"{TOTAL}|{EVERYONE}", folded(name)))


def _totals(stage: Stage, roles: Roles) -> list[str]:
    table, columns = roles.table, roles.columns
    keys = [columns[role] for role in ("date", "variant", "user") if role in columns]
    texts = [index for index, kind in enumerate(table.types) if kind == "VARCHAR" and index != columns.get("metric")]
    if roles.per_user:
        return [] if "event" in columns else [says(table, index) for index in texts if index in (0, *keys)]
    tests = []
    for index in texts:
        if index == len(table.header) or index == columns.get("date"):
            tests += [says(table, index), f"regexp_matches(c{index}, '{SUBTOTAL.pattern}')"]
        elif index == columns.get("variant"):
            arms = len({folded(cell) for cell in set(table.sample[index])})
            tests += [says(table, index, f"{TOTAL}|{EVERYONE}" if arms > 2 else TOTAL)] if arms > 1 else []
        elif _sums_its_neighbours(roles, index, pattern := _whole_of(table.header[index])):
            tests.append(says(table, index, pattern))
    some_blank = " or ".join(f"c{index} is null" for index, heading in enumerate(table.header) if heading)
    subtotals = [
        f"regexp_matches(c{index}, '{SUBTOTAL.pattern}')" for index in texts if index != columns.get("experiment")
    ]
    tests += [f"({some_blank}) and ({' or '.join(subtotals)})"] if subtotals else []
    unnamed = " and ".join(f"{cells.label(table, index)} is null" for index in keys)
    if len(keys) > 1:
        tests.append(unnamed)
    elif keys:
        tests += [f"{unnamed} and {says(table, 0)}"] if 0 in texts else []
        tests += _adds_up(stage, roles, keys[0], unnamed, tests)
    return tests


def _adds_up(stage: Stage, roles: Roles, key: int, unnamed: str, other_totals: list[str]) -> list[str]:
    """With one key column, a row that lacks its label is a total only if it is the sum of the rest."""
    table = roles.table
    if all(map(str.strip, table.sample[key])) and len(table.sample[key]) < SAMPLE_ROWS - SEARCHED_ROWS:
        return []
    size = number(stage, table, roles.columns.get("visitors", roles.readings[0].column), "visitors")
    no_data = " or ".join(f"coalesce({test}, false)" for test in (is_empty(table), unnamed, *other_totals))
    total = one(
        stage.connection,
        f"select sum(if({no_data}, null, {size})) from {table.sql} having count_if(not ({no_data})) > 1",
    )
    return [] if total is None else [f"if({unnamed}, {size} = {total}, false)"]


def _whole_of(heading: str) -> str:
    """Such as "All devices" under "Device"."""
    stem = re.sub("[^a-z]", "", words(heading))[:5]
    return f"{TOTAL}|{EVERYONE}" + (f"|all {stem}[a-z ]*" if stem else "")


def _sums_its_neighbours(roles: Roles, column: int, pattern: str) -> bool:
    """Beside other rows for the same arm and day, "All" is their total. On its own it is only a label."""
    sample = roles.table.sample
    totals = {cell for cell in set(sample[column]) if re.fullmatch(f"({pattern}):?", folded(cell))}
    if not totals:
        return False
    keys = [roles.columns[role] for role in ("experiment", "date", "variant", "metric") if role in roles.columns]
    rows = list(zip(sample[column], *(sample[key] for key in keys if key != column), strict=True))
    return bool({row[1:] for row in rows if row[0] in totals} & {row[1:] for row in rows if row[0] not in totals})
