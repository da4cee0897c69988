"""Rows that are not data: blanks, comments, footers, repeated headers and totals. Each test is SQL."""

import re

from liftwatch.settings.values import folded
from liftwatch.warehouse.reading import cells
from liftwatch.warehouse.reading.roles import Roles
from liftwatch.warehouse.reading.table import Table, words
from liftwatch.warehouse.sql import literal

TOTAL = r"((grand|sub) ?)?totals?( \(.*\))?|sum|summe|gesamt(ergebnis)?|overall|average"
EVERYONE = r"all|\(all\)|all (users|visitors|variants)"
SUBTOTAL = r"(?i)^((grand|sub) ?)?totals?\b|\btotals?:?$"  # "DE Total", but only on a row with a blank


def reasons_to_leave_out(roles: Roles) -> dict[str, str]:
    table, columns = roles.table, roles.columns
    reasons = {"empty or comment row{}": is_empty(table)}
    if table.overflow and len(named := [index for index, heading in enumerate(table.header) if heading]) > 1:
        same = " and ".join(f"trim(c{index}) = {literal(table.header[index])}" for index in named)
        reasons["repeat{} of the header"] = (
            f"coalesce(c{named[0]} = {literal(table.header[named[0]])} and {same}, false)"
        )
    if totals := _totals(roles):
        reasons["total row{}"] = f"coalesce({' or '.join(f'({test})' for test in totals)}, false)"
    if roles.per_user and "variant" in columns:
        reasons["row{} with no variant"] = f"{cells.label(table, columns['variant'])} is null"
    return reasons


def is_empty(table: Table) -> str:
    """No cell has anything, but for a comment, a footer or a code fence in the first."""
    width = len(table.header)
    if not table.overflow:
        return f"({' and '.join(f'c{index} is null' for index in range(width))})"
    rest = "".join(f" when c{index} > '!' or trim(c{index}) <> '' then false" for index in range(1, width))
    note = r"^ *$|^#|^```" + (r"|\pL: |\pL+ \pL+ \S" if width > 1 else "")
    return f"case{rest} when c0 is null then true else regexp_matches(c0, '{note}') end"


def says(pattern: str, column: int) -> str:
    return f"regexp_full_match(c{column}, {literal(f'(?i) *({pattern}):? *')})"


def names_a_total(name: str) -> bool:
    return bool(re.fullmatch(f"{TOTAL}|{EVERYONE}", folded(name)))


def _totals(roles: Roles) -> list[str]:
    table, columns = roles.table, roles.columns
    keys = [columns[role] for role in ("date", "variant", "user") if role in columns]
    texts = [index for index, kind in enumerate(table.types) if kind == "VARCHAR" and index != columns.get("metric")]
    if roles.per_user:
        return [] if "event" in columns else [says(TOTAL, index) for index in texts if index in (0, *keys)]
    tests = []
    for index in texts:
        if index == len(table.header) or index == columns.get("date"):
            tests += [says(TOTAL, index), f"regexp_matches(c{index}, '{SUBTOTAL}')"]
        elif index == columns.get("variant"):
            arms = len({folded(cell) for cell in set(table.sample[index])})
            tests += [says(f"{TOTAL}|{EVERYONE}" if arms > 2 else TOTAL, index)] if arms > 1 else []
        elif _sums_its_neighbours(roles, index, pattern := _whole_of(table.header[index])):
            tests.append(says(pattern, index))
    some_blank = " or ".join(f"c{index} is null" for index, heading in enumerate(table.header) if heading)
    subtotals = [f"regexp_matches(c{index}, '{SUBTOTAL}')" for index in texts if index != columns.get("experiment")]
    tests += [f"({some_blank}) and ({' or '.join(subtotals)})"] if subtotals else []
    if keys:
        unnamed = " and ".join(f"{cells.label(table, index)} is null" for index in keys)
        tests += [unnamed] if len(keys) > 1 else [f"{unnamed} and {says(TOTAL, 0)}"] if 0 in texts else []
    return tests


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
